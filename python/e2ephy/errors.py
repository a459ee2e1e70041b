"""The one exception that stands for a fault in the user's input or set-up."""


class E2EError(ValueError):
    """A fault that the user can mend. Its text is one line that names the cause."""


def check_version(what: str, found: object, known: int) -> None:
    """Raise unless the format version that was `found` in `what` is the `known` one."""
    if str(found) != str(known):
        raise E2EError(
            f"{what} has format version {found}, and this release reads version {known}; "
            "upgrade gr-e2e"
        )

"""The one exception that stands for a fault in the user's input or set-up."""


class E2EError(ValueError):
    """A fault that the user can mend. Its text is one line that names the cause.

    It is a `ValueError`. Commands print its text, and exit with status 1.

    Example:
        >>> import e2ephy
        >>> try:
        ...     e2ephy.load("qam16").encode([16])
        ... except e2ephy.E2EError as error:
        ...     print(error)
        message 16 is outside this model's 0 to 15
    """


def check_version(what: str, found: object, known: int) -> None:
    """Raise unless the format version that was `found` in `what` is from 1 to `known`."""
    if str(found) not in map(str, range(1, known + 1)):
        raise E2EError(
            f"{what} has format version {found}, and this release reads up to version {known}; "
            "upgrade gr-e2e"
        )

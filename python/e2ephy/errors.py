"""The one exception that stands for a fault in the user's input or set-up."""


class E2EError(ValueError):
    """A fault that the user can mend. Its text is one line that names the cause."""

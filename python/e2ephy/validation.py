"""The base of all settings: frozen, checked once, and refused in one clear line."""

from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationError

from e2ephy.errors import E2EError


def explain(error: ValidationError) -> str:
    """Return the first complaint of `error` as one line that quotes the bad value."""
    first = error.errors()[0]
    reason = first["msg"].removeprefix("Value error, ")
    if not first["loc"]:
        return reason
    name = ".".join(map(str, first["loc"]))
    if first["type"] == "missing":
        return f"{name} is missing"
    if first["type"] == "extra_forbidden":
        return f"there is no setting named {name!r}"
    return f"{name} is {first['input']!r:.60}: {reason[0].lower()}{reason[1:]}"


class Settings(BaseModel):
    """Named values whose constructor raises `E2EError`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise E2EError(explain(error)) from None

"""What to learn, and the few choices in how."""

from collections.abc import Callable
from importlib.metadata import version
from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator, model_validator

from e2ephy.model.labels import bits_per_message
from e2ephy.model.model import MAX_LENGTH, MAX_MESSAGES
from e2ephy.model.power import Constraint
from e2ephy.validation import Settings

Bound = Literal["infonce", "dv", "nwj", "smile"] | Callable[..., Any]
Objective = Literal["mi", "gmi"]
BUILT_IN = {
    "bound": ("infonce", "dv", "nwj", "smile"),
    "critic": ("mixture", "paper"),
    "encoder": ("table", "dense"),
}


class Design(Settings):
    """The settings of one learning run. `e2ephy.learn` describes them."""

    messages: int = Field(64, ge=2, le=MAX_MESSAGES)
    length: int = Field(1, ge=1, le=MAX_LENGTH)
    objective: Objective = "mi"
    constraint: Constraint = "average"
    method: Literal["mine", "density"] = "mine"
    bound: Bound = "infonce"
    critic: Literal["mixture", "paper"] | Callable[..., Any] = "mixture"
    critic_width: int = Field(20, ge=1, le=1024)
    encoder: Literal["table", "dense"] | Callable[..., Any] = "table"
    penalty: Callable[..., Any] | None = None
    device: str = Field("cpu", pattern=r"^(cpu|cuda(:\d+)?)$")
    seed: int = Field(0, ge=0, lt=2**63)

    @field_validator(*BUILT_IN, mode="before")
    @classmethod
    def _named_or_callable(cls, value: Any, field: ValidationInfo) -> Any:
        names = BUILT_IN[str(field.field_name)]
        if not (callable(value) or (isinstance(value, str) and value in names)):
            raise ValueError(
                f"expected {', '.join(names)} or your own function (file.py:name in a command)"
            )
        return value

    @model_validator(mode="after")
    def _choices_agree(self) -> "Design":
        if self.objective == "gmi":
            bits_per_message(self.messages)
        if self.method == "density" and self.critic != "mixture":
            raise ValueError("method 'density' needs the mixture critic; use method 'mine'")
        return self

    @property
    def min_pairs(self) -> int:
        """The fewest pairs of words that a design can be learned from."""
        return max(256 * self.length, 2 * self.messages)

    def origin(self) -> dict[str, Any]:
        """Return what a model file records about this run. A user's part leaves only its name."""
        settings = {
            key: f"own:{getattr(value, '__name__', type(value).__name__)}"
            if callable(value)
            else value
            for key, value in self
        }
        return {"method": self.method, "release": version("gr-e2e"), "settings": settings}

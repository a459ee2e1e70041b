"""What to learn, and the few choices in how."""

from importlib.metadata import version
from typing import Any, Literal

from pydantic import Field, model_validator

from e2ephy.model.labels import bits_per_message
from e2ephy.model.model import MAX_LENGTH, MAX_MESSAGES
from e2ephy.model.power import Constraint
from e2ephy.validation import Settings

Bound = Literal["dv", "nwj", "infonce", "smile"]
Objective = Literal["mi", "gmi"]


class Design(Settings):
    """The settings of one learning run. `e2ephy.learn` describes them."""

    messages: int = Field(64, ge=2, le=MAX_MESSAGES)
    length: int = Field(1, ge=1, le=MAX_LENGTH)
    objective: Objective = "mi"
    constraint: Constraint = "average"
    bound: Bound = "dv"
    critic: Literal["mixture", "paper"] = "mixture"
    critic_width: int = Field(20, ge=1, le=1024)
    encoder: Literal["table", "dense"] = "table"
    device: str = Field("cpu", pattern=r"^(cpu|cuda(:\d+)?)$")
    seed: int = Field(0, ge=0, lt=2**63)

    @model_validator(mode="after")
    def _gmi_needs_bits(self) -> "Design":
        if self.objective == "gmi":
            bits_per_message(self.messages)
        return self

    @property
    def min_pairs(self) -> int:
        """The fewest pairs of words that a design can be learned from."""
        return max(256 * self.length, 2 * self.messages)

    def origin(self) -> dict[str, Any]:
        """Return what a model file records about this run's settings."""
        return {"method": "learned", "release": version("gr-e2e"), "settings": self.model_dump()}

"""What the live trainer tells of its work. Each event's `str` is a line for the user."""

from dataclasses import dataclass

from e2ephy.measure.leakage import Leakage
from e2ephy.model.model import Model
from e2ephy.trainer.referee import Standing


@dataclass(frozen=True)
class Measured:
    """The model on the air has been measured."""

    standing: Standing

    def __str__(self) -> str:
        tally, goodput = self.standing.trial.tally, self.standing.goodput
        return (
            f"Model {self.standing.model.name}, measured: {tally.mi.mean:.3f} bit, symbol error "
            f"rate {100 * tally.blocks.mean:.3g}%{f'; it delivers {goodput}' if goodput else ''}."
        )


@dataclass(frozen=True)
class Estimated:
    """A round of learning has ended, with the learner's own estimate of its rate in bits a word."""

    channel_uses: int
    rate_bits: float

    def __str__(self) -> str:
        return f"After {self.channel_uses} channel uses: about {self.rate_bits:.3f} bit."


@dataclass(frozen=True)
class Outcome:
    """The end of one attempt to improve the link: the model on the air, and why it is that one.

    Attributes:
        reference: To watch the channel against; None if it has changed already.
        withheld: A model that does what the user asked for, but would harm the link as it is.
        leakage: Of what is on the air now.
    """

    model: Model
    adopted: bool
    reason: str
    reference: Standing | None
    withheld: Model | None = None
    leakage: Leakage | None = None

    def __str__(self) -> str:
        verdict = f"{'Published' if self.adopted else 'Kept'} model {self.model.name}"
        return f"{verdict}: {self.reason}.{f' {self.leakage}.' if self.leakage else ''}"


TOO_LEAKY = "at any drive, the candidate would leak too much into the next channel"
Event = Measured | Estimated | Outcome

"""What a model would deliver on the modem's link: its frames' fate under the link's own code."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc, betaincinv

from e2ephy.link.modes import FIXED_PILOTS, FULL_UNITS
from e2ephy.measure.trial import Trial
from e2ephy.model.labels import label_bits
from e2ephy.model.scoring import noise_hint
from e2ephy.phy.frame import VERSION_1, version_2
from e2ephy.phy.mcs import Mcs
from e2ephy.phy.modulation import ModelModulation
from e2ephy.phy.payload import Code, Layout

_QUANTILES = (np.arange(2000) + 0.5) / 2000


@dataclass(frozen=True)
class Goodput:
    """A count of probe frames, each judged as a full frame of data would be."""

    frame_bytes: int
    frames: int
    good: int
    residual_errors: int  # bits that the code left wrong
    period: float = VERSION_1.length  # symbols of air time for each

    @classmethod
    def of(cls, trial: Trial, code: Code, code_rate: float | None = None) -> "Goodput":
        """Decode each frame of `trial` as if it had been sent with `code`, at any `code_rate`."""
        model, symbols = trial.model, VERSION_1.payload
        signs = 2 * label_bits(model.messages).astype(np.float32) - 1
        layout: Layout | Mcs = Layout(symbols // model.length, model.bits, code != "none")
        period: float = VERSION_1.length
        if code_rate:
            layout, full = (
                Mcs(ModelModulation(model), symbols, code_rate),
                version_2(FULL_UNITS, FIXED_PILOTS),
            )
            period = symbols * full.length / full.payload

        def errors(sent: np.ndarray, y: np.ndarray) -> int:
            if code == "none":
                return layout.residual_errors(signs[model.decode(y)] * signs[sent])
            return layout.residual_errors(model.llr(y, noise_hint(model, sent, y)) * signs[sent])

        counts = list(map(errors, trial.messages, trial.received))
        return cls(layout.capacity, len(counts), counts.count(0), sum(counts), period)

    def __add__(self, other: "Goodput") -> "Goodput":
        return Goodput(
            self.frame_bytes,
            self.frames + other.frames,
            self.good + other.good,
            self.residual_errors + other.residual_errors,
            self.period,
        )

    def __str__(self) -> str:
        return f"{self.bits:.2f} bit a symbol ({self.good} of {self.frames} frames)"

    @property
    def bits(self) -> float:
        """Payload bits that arrive for each symbol period."""
        return 8 * self.frame_bytes * self.good / self.frames / self.period

    @property
    def is_flawless(self) -> bool:
        """Whether every frame arrived."""
        return self.good == self.frames

    def chance_below(self, other: "Goodput", share: float = 1.0) -> float:
        """Return the probability that the true goodput is less than `share` of `other`'s.

        Each one's share of good frames has Jeffreys' prior.
        """
        theirs = betaincinv(other.good + 0.5, other.frames - other.good + 0.5, _QUANTILES)
        needed = np.minimum(share * theirs * other.frame_bytes / self.frame_bytes, 1)
        return float(betainc(self.good + 0.5, self.frames - self.good + 0.5, needed).mean())

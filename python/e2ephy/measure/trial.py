"""What one model sent and what arrived, kept so that it can be counted, decoded or learned from."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from e2ephy.measure.tally import Tally
from e2ephy.model.model import Model


@dataclass(frozen=True)
class Trial:
    """Undithered words of one model: each frame's `messages` (N,) and `received` words (N, n)."""

    model: Model
    messages: list[np.ndarray]
    received: list[np.ndarray]

    @cached_property
    def tally(self) -> Tally:
        """Its errors and information, with each frame as one batch."""
        tally = Tally()
        for messages, y in zip(self.messages, self.received, strict=True):
            tally.count(self.model, messages, y)
        return tally

    def pooled(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the messages (N,) and received words (N, n) of all frames, less any not finite."""
        messages, y = np.concatenate(self.messages), np.concatenate(self.received)
        finite = np.isfinite(y).all(1)
        return messages[finite], y[finite]

    def rates(self, objective: str) -> np.ndarray:
        """Return each frame's "mi" or "gmi" in bits a channel use; NaN for GMI with no bits."""
        totals = getattr(self.tally, objective).totals or math.nan
        return np.divide(totals, self.tally.blocks.sizes) / self.model.length

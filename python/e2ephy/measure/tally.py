"""Counts at one noise level, and their 95% intervals."""

import cmath
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import betaincinv, stdtrit

from e2ephy.model.labels import has_bits
from e2ephy.model.model import Model
from e2ephy.model.scoring import noise_hint, wrong_bits

Interval = tuple[float, float]


def binomial_interval(errors: float, trials: float) -> Interval:
    """Return Jeffreys' 95% interval for a rate, with the exact one-sided bound at the ends."""
    if trials <= 0:
        return 0.0, 1.0
    if errors <= 0 or errors >= trials:
        edge = -math.expm1(math.log(0.025) / trials)
        return (0.0, edge) if errors <= 0 else (1 - edge, 1.0)
    low, high = betaincinv(errors + 0.5, trials - errors + 0.5, [0.025, 0.975])
    return float(low), float(high)


@dataclass
class Counter:
    """The mean of a value over words, which come in batches that may share their luck."""

    totals: list[float] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    total: float = 0.0
    size: int = 0
    squares: float = 0.0

    def add(self, values: np.ndarray, size: int) -> None:
        """Add a batch of `size` values, of which any that are 0 may be left out of `values`."""
        self.totals.append(float(values.sum(dtype=float)))
        self.sizes.append(size)
        self.total, self.size = self.total + self.totals[-1], self.size + size
        self.squares += float(np.square(values).sum(dtype=float))

    @property
    def mean(self) -> float:
        """The mean, or NaN before any batch."""
        return self.total / self.size if self.size else math.nan

    def variance(self) -> float:
        """Return the mean's variance: that of independent words, unless the batches show more."""
        alone = max(self.squares / self.size - self.mean**2, 0) / self.size
        if not (spare := len(self.sizes) - 1):
            return alone
        residuals = np.array(self.totals) - np.array(self.sizes) * self.mean
        between = (spare + 1) / spare * (residuals**2).sum() / self.size**2
        if between <= (1 + 2 * (2 / spare) ** 0.5) * alone:  # no more than chance would give
            return alone
        return float(between * (stdtrit(spare, 0.975) / 1.96) ** 2)

    def rate_interval(self) -> Interval:
        """Return the interval of a mean of values from 0 to 1."""
        mean, size = self.mean, self.size
        trials = mean * (1 - mean) / self.variance() if self.sizes and self.variance() > 0 else size
        return binomial_interval(mean * trials, trials)

    def mean_interval(self) -> Interval:
        """Return the interval of a mean of any values."""
        margin = 1.96 * self.variance() ** 0.5 if self.sizes else math.nan
        return self.mean - margin, self.mean + margin


@dataclass
class Tally:
    """What one model did at one noise level.

    The means of `blocks`, `bits` and `coded` are the error rates of words, of bits and of the outer
    code's blocks. Those of `mi` and `gmi` are in bits a word.
    """

    blocks: Counter = field(default_factory=Counter)
    bits: Counter = field(default_factory=Counter)
    mi: Counter = field(default_factory=Counter)
    gmi: Counter = field(default_factory=Counter)
    coded: Counter = field(default_factory=Counter)
    frames_missed: int = 0
    gain: complex = 1  # on what arrived, before decoding

    def count(self, model: Model, messages: np.ndarray, y: np.ndarray, soft: bool = True) -> None:
        """Add a batch of `messages` (N,) that arrived as `y` (N, n), with MI and GMI if `soft`."""
        wrong, size = wrong_bits(messages, model.decoder.decide(y)), len(y)
        self.blocks.add(wrong > 0, size)
        if whole_bits := has_bits(model.messages):
            self.bits.add(wrong / model.bits, size)
        if soft:
            mi, gmi = model.decoder_at(noise_hint(model, messages, y)).information(messages, y)
            self.mi.add(mi, size)
            if whole_bits:
                self.gmi.add(gmi, size)

    def figures(self) -> dict[str, Any]:
        """Return the rates and their intervals. With no words received, each is None, never 0."""
        facts: dict[str, Any] = {"words": self.blocks.size, "errors": round(self.blocks.total)}
        for name, counter, interval in (
            ("bler", self.blocks, Counter.rate_interval),
            ("ber", self.bits, Counter.rate_interval),
            ("coded_bler", self.coded, Counter.rate_interval),
            ("mi_bits", self.mi, Counter.mean_interval),
            ("gmi_bits", self.gmi, Counter.mean_interval),
        ):
            facts[name] = counter.mean if counter.sizes else None
            facts[f"{name}_interval"] = list(interval(counter)) if counter.sizes else None
        return facts | {
            "frames_missed": self.frames_missed,
            "missed_share": self.frames_missed / (self.frames_missed + len(self.blocks.sizes) or 1),
            "receiver_gain_db": 20 * math.log10(abs(self.gain)),
            "receiver_phase_rad": cmath.phase(self.gain),
        }

"""Counts at one noise level, and their 95% intervals."""

import cmath
import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import betaincinv, stdtrit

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


def _between(totals: list[float], sizes: list[int]) -> float:
    """Return the variance of sum(totals) / sum(sizes) that the scatter between batches shows."""
    if len(sizes) < 2:
        return 0.0
    residuals = np.array(totals) - np.array(sizes) * sum(totals) / sum(sizes)
    allowance = (stdtrit(len(sizes) - 1, 0.975) / 1.96) ** 2
    return float(allowance * len(sizes) / (len(sizes) - 1) * (residuals**2).sum() / sum(sizes) ** 2)


@dataclass
class Counter:
    """The mean of a value over words, which come in batches that may share their luck."""

    totals: list[float] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)
    squares: float = 0.0

    def add(self, total: float, squares: float, size: int) -> None:
        """Add a batch of `size` values, given their sum and the sum of their squares."""
        self.totals.append(float(total))
        self.sizes.append(size)
        self.squares += float(squares)

    @property
    def mean(self) -> float:
        """The mean, or NaN before any batch."""
        return sum(self.totals) / sum(self.sizes) if self.sizes else math.nan

    def variance(self) -> float:
        """Return the mean's variance: that of independent words, unless the batches show more."""
        size = sum(self.sizes)
        alone = max(self.squares / size - self.mean**2, 0) / size
        between, spare = _between(self.totals, self.sizes), max(len(self.sizes) - 1, 1)
        chance = (stdtrit(spare, 0.975) / 1.96) ** 2 * (1 + 2 * (2 / spare) ** 0.5)
        return between if between > chance * alone else alone

    def rate_interval(self) -> Interval:
        """Return the interval of a mean of values from 0 to 1."""
        mean, size = self.mean, sum(self.sizes)
        trials = mean * (1 - mean) / self.variance() if self.sizes and self.variance() > 0 else size
        return binomial_interval(mean * trials, trials)

    def mean_interval(self) -> Interval:
        """Return the interval of a mean of any values."""
        margin = 1.96 * self.variance() ** 0.5 if self.sizes else math.nan
        return self.mean - margin, self.mean + margin


@dataclass
class Tally:
    """What one model did at one noise level. `coded` counts the outer code's blocks."""

    blocks: Counter = field(default_factory=Counter)
    bits: Counter = field(default_factory=Counter)
    mi: Counter = field(default_factory=Counter)
    gmi: Counter = field(default_factory=Counter)
    coded: Counter = field(default_factory=Counter)
    frames_missed: int = 0
    gain: complex = 1  # on what arrived, before decoding

    def figures(self) -> dict[str, Any]:
        """Return the rates and their intervals. With no words received, each is None, never 0."""
        facts: dict[str, Any] = {
            "words": sum(self.blocks.sizes),
            "errors": round(sum(self.blocks.totals)),
        }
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

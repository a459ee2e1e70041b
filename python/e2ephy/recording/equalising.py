"""Linear filters on aligned pairs: what the link did, and the equaliser that undoes it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.linalg import block_diag

from e2ephy.errors import E2EError
from e2ephy.recording.aligned import Aligned

REACH = 16  # taps on each side of the centre
_FITTED = 2**16
_CHUNK = 2**13
# Like white noise 25 dB down, this holds the equaliser at unit gain where the signal has no power.
_RIDGE = 3e-3


def windows(series: np.ndarray, reach: int = REACH) -> np.ndarray:
    """Return (N, 2 reach + 1): each sample's neighbours, earliest first, padded with zeros."""
    return sliding_window_view(np.pad(series, reach), 2 * reach + 1)


def _chunks(parts: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield the matrix that has `parts`, (N,) or (N, k), side by side, some rows at a time."""
    for start in range(0, len(parts[0]), _CHUNK):
        yield np.column_stack([part[start : start + _CHUNK] for part in parts]).astype(np.complex64)


def moments(parts: list[np.ndarray]) -> np.ndarray:
    """Return the mean of the outer products of the rows of `parts`."""
    return np.sum([rows.conj().T @ rows for rows in _chunks(parts)], 0, complex) / len(parts[0])


def combine(parts: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Return the matrix of `parts` times `weights`."""
    return np.concatenate([rows @ weights for rows in _chunks(parts)])


def _inputs(pairs: Aligned, reach: int) -> list[np.ndarray]:
    """Return the signal, its images at the transmitter and the receiver, and their two DCs."""
    turn = pairs.carrier / abs(pairs.carrier)
    series = (pairs.y, pairs.y.conj(), pairs.mirror())
    return [*(windows(each, reach) for each in series), np.ones(len(turn)), turn.conj()]


@dataclass(frozen=True)
class Equaliser:
    """A widely linear filter with unit gain, like the live receiver's."""

    taps: np.ndarray

    @classmethod
    def fit(cls, pairs: Aligned) -> "Equaliser":
        """Return the longest filter that earns its taps on `pairs`, which must be in order."""
        pairs, best = pairs[:_FITTED], (np.inf, np.zeros(0))
        for reach in (0, 4, REACH):
            gram = moments([*_inputs(pairs, reach), pairs.x])
            taps = np.zeros(len(gram) - 1, complex)
            taps[reach] = 1
            ridge = _RIDGE * np.eye(len(taps))
            taps = np.linalg.solve(gram[:-1, :-1] + ridge, gram[:-1, -1] + _RIDGE * taps)
            taps *= gram[-1, -1] / (gram[-1, :-1] @ taps)
            noise = (taps.conj() @ gram[:-1, :-1] @ taps - gram[-1, -1]).real
            cost = max(noise, 1e-6) * (1.01 ** bool(reach) + 4 * len(taps) / len(pairs.x))
            best = min(best, (cost, taps), key=lambda each: each[0])
        return cls(best[1].astype(np.complex64))

    def __call__(self, pairs: Aligned) -> np.ndarray:
        """Return the equalised `y`."""
        return combine(_inputs(pairs, self.reach), self.taps)

    def transfer(self, pairs: Aligned) -> np.ndarray:
        """Return the equalised `y` of another recording of the same link.

        That has its own carrier phase, which turns each of the filter's five branches differently,
        so each gets one new gain. Under skew, it may also have been aligned to the other rail.
        """
        ends = np.cumsum([2 * self.reach + 1] * 3 + [1])
        by_branch = block_diag(*np.split(self.taps, ends)).T
        branches = combine(_inputs(pairs, self.reach), by_branch)
        moved = (np.roll(branches, lag, 0) for lag in (0, -1, 1))
        tries = (
            each @ np.linalg.lstsq(each[:_FITTED], pairs.x[:_FITTED], rcond=1e-3)[0]
            for each in moved
        )
        y = min(tries, key=lambda each: float(np.mean(abs(each - pairs.x) ** 2)))
        return y * (np.vdot(pairs.x, pairs.x) / np.vdot(pairs.x, y))

    @property
    def reach(self) -> int:
        """The taps on each side of the centre."""
        return (len(self.taps) - 5) // 6

    def to_json(self) -> list[list[float]]:
        """Return the taps as [real, imaginary] pairs, for a model's origin."""
        return self.taps.view(np.float32).reshape(-1, 2).tolist()

    @classmethod
    def from_json(cls, value: Any) -> "Equaliser":
        """Return the equaliser that `to_json` described."""
        try:
            taps = np.array(value, np.float32).reshape(-1, 2).view(np.complex64)[:, 0]
        except (ValueError, TypeError):
            taps = np.zeros(0, np.complex64)
        if len(taps) % 6 != 5 or not np.isfinite(taps).all():
            raise E2EError("the model's equaliser is damaged")
        return cls(taps)

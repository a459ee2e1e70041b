"""The equaliser that takes linear memory out of aligned pairs."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from e2ephy.recording.aligned import REACH, Aligned
from e2ephy.recording.forward import combine, curves, explain, moments, solve, studied, windows

# Like white noise 25 or 45 dB down, these hold the filter at unit gain where there is no signal.
# The weaker lets it restore an amplifier's out-of-band products, if a filter has cut them.
_RIDGES = (3e-3, 3e-5)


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
    def fit(cls, pairs: Aligned, allowed: np.ndarray | bool = True) -> "Equaliser":
        """Return the shortest filter that leaves `y` a function of `x` alone, but for noise.

        The function may be any amplifier's curve. A filter that aimed at `x` itself would cut the
        curve's out-of-band products, and so give a memoryless link memory. Nor does a filter get
        credit for leaving less than the link's noise, which it can on an oversampled signal.

        Args:
            pairs: In order of time.
            allowed: A mask (N,) of the pairs to fit on.
        """
        pairs, rows = studied(pairs, allowed)
        floor = max(float(np.mean(abs(explain(pairs, rows).error) ** 2)), 1e-6)
        inputs = [each[rows] for each in (*_inputs(pairs, REACH), curves(pairs.x), pairs.x)]
        gram, count = moments(inputs), 6 * REACH + 5
        shapes = slice(count, -1)
        left = gram[:count, :count] - gram[:count, shapes] @ solve(
            gram[shapes, shapes], gram[shapes, :count]
        )
        distance, best = np.append(np.tile(abs(np.arange(-REACH, REACH + 1)), 3), [0, 0]), []
        for reach, ridge in ((0, _RIDGES[0]), *((n, r) for n in (4, REACH) for r in _RIDGES)):
            used = np.flatnonzero(distance <= reach)
            error, wanted = left[np.ix_(used, used)], gram[used, -1] / gram[-1, -1]
            plain = ridge * (np.arange(len(used)) == reach)
            free, pull = np.linalg.solve(error + ridge * np.eye(len(used)), np.c_[plain, wanted]).T
            taps = free + pull * (1 - np.vdot(wanted, free)) / np.vdot(wanted, pull)
            price = 1.01 ** bool(reach) * 1.05 ** (ridge < _RIDGES[0]) + 4 * len(used) / rows.sum()
            best.append((max((taps.conj() @ error @ taps).real, floor) * price, taps))
        return cls(min(best, key=lambda each: each[0])[1].astype(np.complex64))

    def __call__(self, pairs: Aligned) -> np.ndarray:
        """Return the equalised `y`, which holds only where the pairs are `inner`."""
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
        rows = np.flatnonzero(pairs.inner)[:: max(1, len(pairs.x) // 2**16)]
        tries = (each @ np.linalg.lstsq(each[rows], pairs.x[rows], rcond=1e-3)[0] for each in moved)
        y = min(tries, key=lambda each: float(np.mean(abs(each - pairs.x)[rows] ** 2)))
        return y * (np.vdot(pairs.x, pairs.x) / np.vdot(pairs.x, y))

    @property
    def reach(self) -> int:
        """The taps on each side of the centre."""
        return (len(self.taps) - 5) // 6

"""A channel's impulse response, from the known symbols in a frame's head.

The matched filter's output is taken twice a symbol, and each of those two phases is the symbols
through one set of taps. Few taps matter, so each is kept only as far as it stands out of the noise
or did so in earlier frames: sparse Bayesian learning, one tap at a time. Symbols that are not known
count as noise, so the preamble alone gives a first response, through which the header can be read.
"""

from typing import NamedTuple

import numpy as np

from e2ephy.kernels.jit import kernel
from e2ephy.phy.frame import GUARD, HEAD

REACH = 48  # symbols on each side of the frame's start
TAPS = 2 * REACH
CLEAN_ROWS = slice(2 * REACH - 2 * GUARD, HEAD)  # that no payload reaches, once the header is known
_SWEEPS = 7
_EVIDENCE = 3.5  # a new tap's power over its own error's; noise passes 1 time in 70


class Sounding(NamedTuple):
    """What one head showed.

    Attributes:
        taps: (2, TAPS) complex64, for each phase. Tap j is the path that is j - REACH symbols late.
        n0: The power of what they leave unexplained.
        error: The summed variance of the taps.
        residual: (2, rows): what they leave in `CLEAN_ROWS`.
    """

    taps: np.ndarray
    n0: float
    error: float
    residual: np.ndarray

    @property
    def profile(self) -> np.ndarray:
        """The power of each tap."""
        return (self.taps.real**2 + self.taps.imag**2).mean(0)


def sound(
    halves: np.ndarray, known: np.ndarray, profile: np.ndarray, start: Sounding | None = None
) -> Sounding:
    """Return the response that best turns a frame's first `known` symbols into `halves`.

    Args:
        halves: (2, symbols), from `REACH` symbols before the frame's start.
        profile: The power that each tap has had of late, as a share of all, or zeros.
        start: A rougher response to begin with.
    """
    rows, first = len(known) + REACH + GUARD, 2 * REACH - 1
    symbols, unknown = np.zeros(rows + TAPS, np.complex64), np.ones(rows + TAPS, np.float32)
    symbols[first : first + len(known)], unknown[first - 2 * GUARD : first + len(known)] = known, 0
    seen = halves[:, :rows]
    power = float(np.mean(abs(seen[:, REACH:]) ** 2)) + 1e-20
    taps = start.taps.copy() if start else np.zeros((2, TAPS), np.complex64)
    left = np.ascontiguousarray(np.stack([seen.real, seen.imag], 1))
    sent, prior = np.stack([symbols.real, symbols.imag, unknown]), np.float32(power) * profile
    n0, error = _sweep(left, sent, taps, prior, start.n0 if start else power)
    return Sounding(taps, n0, error, left[:, 0, CLEAN_ROWS] + 1j * left[:, 1, CLEAN_ROWS])


@kernel
def _subtract(left: np.ndarray, i: np.ndarray, q: np.ndarray, tap: complex) -> None:
    """Take one tap's part out of `left`, which is (2, rows) for I and Q."""
    a, b = np.float32(tap.real), np.float32(tap.imag)
    for r in range(left.shape[1]):
        left[0, r] -= a * i[r] - b * q[r]
        left[1, r] -= a * q[r] + b * i[r]


@kernel
def _match(
    left: np.ndarray, i: np.ndarray, q: np.ndarray, weights: np.ndarray
) -> tuple[float, complex]:
    """Return the weighted energy of the symbols `i` and `q`, and their correlation with `left`."""
    energy = real = imag = np.float32(0)
    for r in range(len(weights)):
        a, b = weights[r] * i[r], weights[r] * q[r]
        energy += a * i[r] + b * q[r]
        real += a * left[0, r] + b * left[1, r]
        imag += a * left[1, r] - b * left[0, r]
    return float(energy), complex(real, imag)


@kernel
def _sweep(
    left: np.ndarray, sent: np.ndarray, taps: np.ndarray, prior: np.ndarray, n0: float
) -> tuple[float, float]:
    """Improve `taps` in place, and return the noise and the taps' summed variance.

    `left` is (2, 2, rows): each phase's I and Q. `sent` is (3, rows + TAPS): I, Q, 1 if unknown.
    """
    rows, count = left.shape[2], taps.shape[1]
    powers, weights, fits = prior.copy(), np.empty(rows, np.float32), np.empty(2, np.complex128)
    error, least = 0.0, 1e-6 * n0
    for j in range(count):
        if abs(taps[0, j]) + abs(taps[1, j]) > 0:
            powers[j] = (abs(taps[0, j]) ** 2 + abs(taps[1, j]) ** 2) / 2
            for phase in range(2):
                i, q = sent[0, count - 1 - j :], sent[1, count - 1 - j :]
                _subtract(left[phase], i, q, complex(taps[phase, j]))
    for _ in range(_SWEEPS):
        weights[:] = n0
        error = used = 0.0
        for j in range(count):
            unknown, power = sent[2, count - 1 - j :], powers[j]
            for r in range(rows if power > 0 else 0):
                weights[r] += power * unknown[r]
        for r in range(rows):
            weights[r] = np.float32(1) / weights[r]
        for j in range(count):
            i, q = sent[0, count - 1 - j :], sent[1, count - 1 - j :]
            precision, match = _match(left[0], i, q, weights)
            variance = 1 / (precision + 1e-30)
            fits[0] = taps[0, j] + match * variance
            fits[1] = taps[1, j] + _match(left[1], i, q, weights)[1] * variance
            energy = (abs(fits[0]) ** 2 + abs(fits[1]) ** 2) / 2
            stands_out = energy > _EVIDENCE * variance
            powers[j] = energy - variance if stands_out else min(prior[j], 2 * variance)
            share = powers[j] / (powers[j] + variance)
            error, used = error + share * variance, used + share
            for phase in range(2):
                change = share * fits[phase] - taps[phase, j]
                if change.real != 0 or change.imag != 0:
                    _subtract(left[phase], i, q, change)
                    taps[phase, j] += change
        # Rows that unknown symbols swamp say little of the noise.
        misfit = total = 0.0
        for r in range(rows):
            square = (
                left[0, 0, r] ** 2 + left[0, 1, r] ** 2 + left[1, 0, r] ** 2 + left[1, 1, r] ** 2
            )
            misfit, total = misfit + weights[r] ** 2 * square / 2, total + weights[r]
        clean = n0 * total
        n0 = max(n0 * misfit / total * clean / max(clean - used, clean / 2), least)
    return n0, error

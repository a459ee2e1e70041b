"""Follow a frame's complex gain from its known symbols, through fades, and each symbol's noise.

The gain is a smoothing spline through the runs of known symbols, as lively as they themselves
suggest: the one with the highest marginal likelihood.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from e2ephy.phy.frame import FrameFormat
from e2ephy.phy.tracking import runs_of

STEP = 8  # symbols that share one gain and one noise variance
_LIVELINESS = 10.0 ** np.arange(-13, 0, 0.5)[:, None]  # of the gain's slope, over the noise
_EVIDENCE = 3.0  # the log likelihood by which a gain that moves must beat a line


class Gains(NamedTuple):
    """What the known symbols showed.

    Attributes:
        gains, noise: For each `STEP` symbols of the body; the noise is after division by the gain.
        frequency: The gain's mean rotation, in cycles a symbol.
        freedom: The degrees of freedom that it took to describe the gain; a line has two.
        floor, excess: The mean noise that was expected, and the pilots' own over that.
    """

    gains: np.ndarray
    noise: np.ndarray
    frequency: float
    freedom: float
    floor: float
    excess: float


@lru_cache(64)
def _modes(layout: FrameFormat) -> tuple[np.ndarray, np.ndarray]:
    """Return the spline's modes (R, R) over the runs, weighted by their sizes, and their variances.

    They are those of a twice-integrated white noise, less the straight line, which is left free.
    """
    runs = runs_of(layout)
    times, weights = runs.times, np.sqrt(np.diff(runs.edges))
    early, late = np.minimum.outer(times, times), np.maximum.outer(times, times)
    covariance = early**2 * (3 * late - early) / 6 * np.outer(weights, weights)
    basis = np.linalg.qr(np.stack([weights, weights * times], 1), "complete")[0]
    line, rest = basis[:, :2], basis[:, 2:]
    variances, modes = np.linalg.eigh(rest.T @ covariance @ rest)
    return np.hstack([line, rest @ modes]).astype(np.float32), variances.clip(0)


def _smoothed(values: np.ndarray, layout: FrameFormat, n0: float) -> tuple[np.ndarray, float]:
    """Return the spline through each run's mean, and its degrees of freedom."""
    (modes, variances), weights = _modes(layout), np.sqrt(np.diff(runs_of(layout).edges))
    parts = np.einsum("rm,r->m", modes, (values * weights).astype(np.complex64))
    spread = 1 + _LIVELINESS * variances
    costs = (np.log(spread) + abs(parts[2:]) ** 2 / n0 / spread).sum(1)
    costs[0] -= _EVIDENCE
    kept = np.concatenate([[1, 1], 1 - 1 / spread[costs.argmin()]])
    return np.einsum("rm,m->r", modes, (parts * kept).astype(np.complex64)) / weights, kept.sum()


def follow_gain(
    body: np.ndarray, known: np.ndarray, layout: FrameFormat, expected: np.ndarray
) -> Gains:
    """Return the gain and the noise in an equalised `body`.

    `expected` is the shape of the noise that the equaliser leaves, for each `STEP` symbols.
    """
    runs = runs_of(layout)
    starts, counts, positions = runs.edges[:-1], np.diff(runs.edges), layout.known_positions
    products = body[positions] * known.conj()
    means = np.add.reduceat(products, starts) / counts
    scatter = np.add.reduceat(abs(products - means.repeat(counts)) ** 2, starts) / (counts - 1)
    pilots = slice(len(counts) - layout.segments, None)
    steps = means[pilots][1:] * means[pilots][:-1].conj()
    frequency = float(np.angle(steps.sum())) / (2 * np.pi * (layout.segment + layout.burst))
    turn = np.exp(2j * np.pi * frequency * runs.times)
    fitted, freedom = _smoothed(means / turn, layout, float(scatter[pilots].mean()) + 1e-12)
    grid = np.arange(0, layout.body, STEP) + (STEP - 1) / 2
    gains = np.interp(grid, runs.times, fitted) * np.exp(2j * np.pi * frequency * grid)
    # Some noise is added after the channel. The rest follows the signal: distortion and jitter, and
    # the error of an equaliser that was sounded at the frame's two ends.
    power, middle = abs(gains) ** 2 + 1e-12, 4 * grid / layout.body * (1 - grid / layout.body)
    shapes = np.stack([expected, power, power * middle**2])
    errors = scatter + (abs(means - fitted * turn) ** 2 * counts - scatter) / counts
    errors *= len(counts) * layout.burst / max(len(counts) * layout.burst - freedom, 1)
    at_runs = shapes[:, (runs.times / STEP).astype(int)]
    sizes = np.array([0.8, 0.1, 0.1]) * errors.mean() / at_runs.mean(1)
    for _ in range(8):  # towards the likeliest sizes that are not negative
        model = sizes @ at_runs + 1e-20
        sizes *= (at_runs @ (counts * errors / model**2)) / (at_runs @ (counts / model))
    noise = sizes @ shapes * (1 + freedom / len(positions))  # with the gain's own error
    excess = float(np.mean(noise / (expected + 1e-4)))
    return Gains(gains, noise / power, frequency, freedom, float(expected.mean()), excess)

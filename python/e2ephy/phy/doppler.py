"""How fast a channel's response changes from head to head, and what it is between them."""

import math
from typing import NamedTuple

import numpy as np

_COHERENT = 1.1  # radians of Doppler between two heads, past which their phases say nothing
_BEND = 0.004  # the interpolation's error, over (change of shape) x (change of all) between heads
_TOLERATED = 0.15  # that error over the noise; with less, more heads cost more than they save
_MEMORY = 8  # frames


class Knots(NamedTuple):
    """Soundings along one carrier: a frame's own, and then those of its neighbours.

    Attributes:
        times: In symbols from the frame's start.
        gram: (K, K), the inner products of their responses.
        errors: The variance of each response, over its power.
    """

    times: np.ndarray
    gram: np.ndarray
    errors: np.ndarray


class Doppler(NamedTuple):
    """Running means. `whole` and `shape` are squared changes in a symbol squared.

    Attributes:
        whole: Of the response, in the units of its `power`.
        shape: Of the response at unit power, with its phase left out.
    """

    power: float = 0.0
    whole: float = 0.0
    shape: float = 0.0
    frames: int = 0

    def after(self, knots: Knots) -> "Doppler":
        """Return the means with the first two `knots` added."""
        if len(knots.times) < 2:
            return self
        gram, span = knots.gram, float(np.ptp(knots.times[:2])) ** 2
        powers = gram.diagonal().real[:2]
        alike = abs(gram[0, 1]) ** 2 / powers.prod()
        whole = max(powers.sum() - 2 * gram[0, 1].real - powers @ knots.errors[:2], 0)
        shape = max(-math.log(alike + 1e-9) - knots.errors[:2].sum(), 0)
        old, new = np.array(self[:3]), np.array([powers.mean(), whole / span, shape / span])
        power, whole, shape = (old + (new - old) / min(1 + self.frames, _MEMORY)).tolist()
        return Doppler(power, whole, shape, self.frames + 1)

    @property
    def speed(self) -> float:
        """The rms Doppler shift, in radians a symbol."""
        return math.sqrt(self.whole / (self.power + 1e-30))

    def longest(self, noise: float) -> float:
        """Return the best spacing of heads, in symbols, where the signal has so much `noise`."""
        return (_TOLERATED * noise / (_BEND * self.shape * self.speed**2 + 1e-40)) ** 0.25

    def mixes(self, knots: Knots, times: np.ndarray) -> np.ndarray:
        """Return Wiener's weights (times, K) on the responses.

        Each mix has their mean strength, and the phase of the one before: pilots find the rest.
        """
        norms, errors = np.sqrt(knots.gram.diagonal().real), knots.errors
        if self.speed * np.ptp(knots.times[:2]) < _COHERENT:
            speed, scales = self.speed, np.ones(len(norms))
            errors = errors * norms**2 / max(self.power, norms.min() ** 2)
        else:
            speed, scales = math.sqrt(self.shape), np.exp(-1j * np.angle(knots.gram[0])) / norms
        among, towards = (
            np.exp(-((speed * (t - knots.times[:, None])) ** 2) / 2) for t in (knots.times, times)
        )
        mixes = np.linalg.solve(among + np.diag(errors + 1e-6), towards + 1e-9).T * scales
        products = mixes.conj() @ knots.gram @ mixes.T
        turns = np.exp(-1j * np.angle(np.append(1, products.diagonal(1))).cumsum())
        return mixes * (norms.mean() * turns / np.sqrt(products.diagonal().real + 1e-30))[:, None]

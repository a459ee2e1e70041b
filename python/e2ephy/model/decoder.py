"""The decoder network as exported weights, run without PyTorch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.model import grid, kernels
from e2ephy.model.labels import bits_per_message, has_bits

MAX_COMPONENTS = 16
_FEWEST_UNITS_FOR_A_GRID = 64


def feature_count(length: int) -> int:
    """Return how many monomials of degree 0 to 2 the 2n real inputs have."""
    return (length + 1) * (2 * length + 1)


def as_real(words: np.ndarray) -> np.ndarray:
    """Return complex (..., n) as float32 (..., 2n), with I and Q interleaved."""
    return np.ascontiguousarray(words, dtype=np.complex64).view(np.float32)


@dataclass(frozen=True, eq=False)
class Decoder:
    """A quadratic layer, a dense layer, and log-sum-exp pooling over K mixture components.

        z = (y - centre) * gain                       as 2n real values
        features = [1, z_a, z_a z_b for a <= b]
        logit_m = log sum_k exp(weights[m, k] . features)

    `weights` is (M, K, F) float32. `affine` is float32: the centre's 2n values, then the gain.
    The methods take received words as (N, n) complex.
    """

    weights: np.ndarray
    affine: np.ndarray

    @classmethod
    def nearest_point(cls, codebook: np.ndarray, n0: float) -> "Decoder":
        """Return the maximum-likelihood decoder for white Gaussian noise of variance `n0`."""
        points = as_real(codebook).astype(np.float64)
        messages, width = points.shape
        weights = np.zeros((messages, 1, feature_count(width // 2)), np.float32)
        weights[:, 0, 0] = -(points**2).sum(1) / n0
        weights[:, 0, 1 : 1 + width] = 2 * points / n0
        return cls(weights, np.array([0] * width + [1], np.float32))

    def check_fits(self, messages: int, length: int) -> None:
        """Raise unless this is a finite decoder for a codebook shaped (messages, length)."""
        shape = self.weights.shape
        if (
            len(shape) != 3
            or (shape[0], shape[2]) != (messages, feature_count(length))
            or not 1 <= shape[1] <= MAX_COMPONENTS
            or self.affine.shape != (2 * length + 1,)
        ):
            raise E2EError(f"decoder weights {shape} do not fit a codebook {(messages, length)}")
        if not (np.isfinite(self.weights).all() and np.isfinite(self.affine).all()):
            raise E2EError("the decoder holds NaN or infinite values")

    @cached_property
    def _grid(self) -> np.ndarray | None:
        messages, components, features = self.weights.shape
        pays = features == feature_count(1) and messages * components >= _FEWEST_UNITS_FOR_A_GRID
        return grid.build(self.weights) if pays else None

    def decide(self, y: np.ndarray) -> np.ndarray:
        """Return the most probable message of each word, shaped (N,)."""
        words = as_real(y)
        if self._grid is None:
            return self._decide_by_network(words)
        choices, unsure = grid.look_up(words, self.affine, self._grid)
        if len(unsure):
            choices[unsure] = self._decide_by_network(words.take(unsure, 0))
        return choices

    def _decide_by_network(self, words: np.ndarray) -> np.ndarray:
        choices, leads = kernels.decide(words, self.affine, self.weights)
        if self.weights.shape[1] == 1:
            return choices
        # Pooling adds at most log K to a logit, so only a smaller lead needs the exponentials.
        close = np.flatnonzero(leads < np.log(self.weights.shape[1]))
        choices[close] = kernels.decide_exactly(words.take(close, 0), self.affine, self.weights)
        return choices

    def information(self, sent: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return (2, N): each word's terms of the MI and GMI, in bits, given what was `sent`.

        Unless M is a power of two, the second row is NaN.
        """
        messages = len(self.weights)
        bits = bits_per_message(messages) if has_bits(messages) else 0
        sent = sent.astype(np.int32, copy=False)
        terms = np.log2(kernels.beliefs(as_real(y), self.affine, self.weights, sent, bits))
        return terms + np.array([[np.log2(messages)], [bits or np.nan]], np.float32)

    def llr(self, y: np.ndarray) -> np.ndarray:
        """Return each bit's log-likelihood ratio, log P(1) / P(0), shaped (N, log2 M)."""
        bits = bits_per_message(len(self.weights))
        ratios = kernels.bit_ratios(as_real(y), self.affine, self.weights, bits)
        return np.log(ratios, out=ratios)

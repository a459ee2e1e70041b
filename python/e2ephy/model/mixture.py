"""A decoder read as what it expects to receive: a Gaussian mixture for each message.

Each unit of a decoder is a quadratic in y, and so the logarithm of a weighted Gaussian. That gives
the points as they arrive and the noise around them from the weights alone, for a file of any age.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from e2ephy.kernels.jit import kernel
from e2ephy.model.decoder import Decoder


@dataclass(frozen=True, eq=False)
class Mixture:
    """K Gaussian components for each of M messages, in the D = 2n values z of a decoder's input.

    Attributes:
        log_masses: (M, K), the logarithm of each component's integral, up to one constant.
        centres: (M, K, D).
        variances: (M, K, D), along each of a component's `axes`.
        axes: (M, K, D, D), as columns.
        affine: The decoder's input layer, which turns y into z.
    """

    log_masses: np.ndarray
    centres: np.ndarray
    variances: np.ndarray
    axes: np.ndarray
    affine: np.ndarray

    @classmethod
    def of(cls, decoder: Decoder) -> "Mixture | None":
        """Return the mixture whose posteriors `decoder` computes, or None if there is none."""
        weights, width = decoder.weights.astype(float), len(decoder.affine) - 1
        constant, pull = weights[..., 0], weights[..., 1 : 1 + width]
        upper = np.zeros((*constant.shape, width, width))
        upper[(..., *np.triu_indices(width))] = -weights[..., 1 + width :]
        if not upper.any() and constant.sum() < 0:
            # Decisions by distance leave out |z|^2 / N0, which all messages share.
            upper += np.eye(width) * np.square(pull).sum() / (-4 * constant.sum())
        precisions, axes = np.linalg.eigh(upper + upper.swapaxes(-1, -2))
        if precisions.min() <= 0 or not decoder.affine[-1]:
            return None
        along = np.einsum("mkad,mka->mkd", axes, pull) / precisions
        centres = np.einsum("mkad,mkd->mka", axes, along)
        log_masses = constant + ((pull * centres).sum(-1) - np.log(precisions).sum(-1)) / 2
        return cls(log_masses - log_masses.max(), centres, 1 / precisions, axes, decoder.affine)

    @cached_property
    def _shares(self) -> np.ndarray:
        shares = np.exp(self.log_masses - self.log_masses.max(1, keepdims=True))
        return shares / shares.sum(1, keepdims=True)

    @cached_property
    def _means(self) -> np.ndarray:
        return np.einsum("mk,mkd->md", self._shares, self.centres)

    def _as_words(self, z: np.ndarray) -> np.ndarray:
        return (z / self.affine[-1] + self.affine[:-1]).astype(np.float32, "C").view(np.complex64)

    @cached_property
    def points(self) -> np.ndarray:
        """(M, n) complex64: the mean of what arrives for each message."""
        return self._as_words(self._means)

    @cached_property
    def peak_power(self) -> float:
        """The largest |y|^2 of a whole word among the `points`, with its noise."""
        return float((abs(self.points) ** 2 + self.n0).sum(1).max())

    @cached_property
    def least_n0(self) -> float:
        """The noise variance below which float32 rounding swamps the likelihood."""
        return 1e-6 * float(np.square(self._means).sum(1).max() / self.affine[-1] ** 2 + self.n0)

    @cached_property
    def n0(self) -> float:
        """The variance of a complex symbol about its point, averaged over the messages."""
        scatter = (self.variances + (self.centres - self._means[:, None]) ** 2).mean(-1)
        return float(2 * (self._shares * scatter).sum(1).mean() / self.affine[-1] ** 2)

    def weights_at(self, n0: float) -> np.ndarray:
        """Return decoder weights (M, K, F) for a noise variance of `n0`.

        Noise beyond the mixture's own is taken to be white, and widens every component alike. With
        less, each message's mixture shrinks about its mean. Either way the units stay densities
        up to one constant, so their sum is a likelihood of `n0`.
        """
        added = max(n0 - self.n0, 0.0) * float(self.affine[-1]) ** 2 / 2
        shape = self.log_masses, self._means, self.centres, self.variances, self.axes
        return _weights(*shape, min(n0 / self.n0, 1.0), added)

    def draw(self, messages: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Return words (N, n) as the decoder expects `messages` (N,) to arrive."""
        passed = rng.random((len(messages), 1)) > self._shares.cumsum(1)[messages, :-1]
        unit = messages, passed.sum(1)
        along = self.variances[unit] ** 0.5 * rng.standard_normal(self.centres[unit].shape)
        return self._as_words(self.centres[unit] + np.einsum("nad,nd->na", self.axes[unit], along))


@kernel
def _weights(
    log_masses: np.ndarray,
    means: np.ndarray,
    centres: np.ndarray,
    variances: np.ndarray,
    axes: np.ndarray,
    factor: float,
    added: float,
) -> np.ndarray:
    """Return each unit's coefficients, with its variances times `factor` and plus `added`."""
    messages, components, width = centres.shape
    out = np.empty((messages, components, (width + 1) * (width + 2) // 2), np.float32)
    unit, shrink = np.empty(out.shape[2]), np.sqrt(factor)
    for m in range(messages):
        for k in range(components):
            unit[:], volume = 0.0, 1.0
            for d in range(width):
                precision, along = 1 / (factor * variances[m, k, d] + added), 0.0
                for a in range(width):
                    centre = means[m, a] + shrink * (centres[m, k, a] - means[m, a])
                    along += axes[m, k, a, d] * centre
                unit[0] -= precision * along**2 / 2
                volume, f = volume / precision, 1 + width
                for a in range(width):
                    pull = precision * axes[m, k, a, d]
                    unit[1 + a] += pull * along
                    for b in range(a, width):
                        unit[f] -= pull * axes[m, k, b, d] * (0.5 if a == b else 1.0)
                        f += 1
            unit[0] += log_masses[m, k] - np.log(volume) / 2
            for f in range(len(unit)):
                out[m, k, f] = unit[f]
    return out

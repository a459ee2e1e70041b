"""First guesses at codebooks and probes, before anything is known of the channel.

All are complex, shaped (M, n), at unit average power.
"""

import numpy as np

from e2ephy.model.classical import qam
from e2ephy.model.labels import bits_per_message, gray_positions

_GOLDEN_ANGLE = np.pi * (3 - 5**0.5)


def even_spacing(messages: int, width: int) -> float:
    """Return about how far apart evenly spread codewords lie, for each of `width` coordinates."""
    return min(1.0, (2.4 if width == 2 else 3.6) * messages ** (-1 / width) / width**0.5)


def _unit_power(words: np.ndarray) -> np.ndarray:
    return (words / np.sqrt(np.mean(abs(words) ** 2))).astype(np.complex64)


def _radii(count: int, taper: float) -> np.ndarray:
    """Return even quantiles of a Gaussian's radius, cut off where it holds `taper` of its mass."""
    return np.sqrt(-np.log1p(-taper * (np.arange(count) + 0.5) / count))


def spiral(count: int, taper: float) -> np.ndarray:
    """Return a sunflower spiral in the plane: a disc at taper near 0, a Gaussian at 1."""
    return _unit_power(_radii(count, taper) * np.exp(1j * _GOLDEN_ANGLE * np.arange(count)))[
        :, None
    ]


def scattered(messages: int, length: int, rng: np.random.Generator) -> np.ndarray:
    """Return a codebook with no structure but, in the plane, evenness."""
    if length == 1:
        return spiral(messages, rng.uniform(0.3, 0.8))
    return _unit_power(rng.standard_normal((messages, 2 * length)).view(np.complex128))


def wide_probes(count: int, length: int, taper: float, rng: np.random.Generator) -> np.ndarray:
    """Return `count` words that cover the plane evenly in each channel use, in random order."""
    plane = spiral(count, taper)[:, 0]
    return np.stack([rng.permutation(plane) for _ in range(length)], axis=1)


def gray_designs(messages: int, length: int) -> list[np.ndarray]:
    """Return Gray-labelled codebooks: QAM in each use, and in the plane also rings of PSK."""
    bits = bits_per_message(messages)
    shares = [len(part) for part in np.array_split(np.arange(bits), length)]
    planes = [qam(2**share) if share else np.zeros(1) for share in shares]
    designs = [np.stack(np.meshgrid(*planes, indexing="ij"), -1).reshape(messages, length)]
    if length == 1:
        for ring_bits in range(max(0, bits // 2 - 2), bits // 2 + 1):
            rings, spokes = 2**ring_bits, messages >> ring_bits
            angles = np.exp(2j * np.pi * (gray_positions(spokes) + 0.5) / spokes)
            designs.append(
                np.outer(_radii(rings, 0.85)[gray_positions(rings)], angles).reshape(-1, 1)
            )
    return [_unit_power(design + 0j) for design in designs]

"""First guesses at codebooks and probes, before anything is known of the channel.

All are complex, shaped (M, n), at unit average power.
"""

import numpy as np

from e2ephy.model.classical import side_by_side
from e2ephy.model.labels import bits_per_message, gray_positions, share_out
from e2ephy.model.power import at_unit_power

_GOLDEN_ANGLE = np.pi * (3 - 5**0.5)


def even_spacing(messages: int, width: int) -> float:
    """Return about how far apart evenly spread codewords lie, for each of `width` coordinates."""
    return min(1.0, (2.4 if width == 2 else 3.6) * messages ** (-1 / width) / width**0.5)


def _unit_power(words: np.ndarray) -> np.ndarray:
    return at_unit_power(words).astype(np.complex64)


def _radii(count: int, taper: float) -> np.ndarray:
    """Return even quantiles of a Gaussian's radius, cut off where it holds `taper` of its mass."""
    return np.sqrt(-np.log1p(-taper * (np.arange(count) + 0.5) / count))


def spiral(count: int, taper: float) -> np.ndarray:
    """Return a sunflower spiral in the plane: a disc at taper near 0, a Gaussian at 1."""
    points = _radii(count, taper) * np.exp(1j * _GOLDEN_ANGLE * np.arange(count))
    return _unit_power(points[:, None])


def wide_probes(count: int, length: int, taper: float, rng: np.random.Generator) -> np.ndarray:
    """Return `count` words that cover the plane evenly in each channel use, in random order."""
    plane = spiral(count, taper)[:, 0]
    return np.stack([rng.permutation(plane) for _ in range(length)], axis=1)


def gray_designs(messages: int, length: int) -> list[np.ndarray]:
    """Return Gray-labelled codebooks: QAM in each use, and in the plane also rings of PSK."""
    bits = bits_per_message(messages)
    designs = [side_by_side(*share_out(bits, length))]
    if length == 1:
        for ring_bits in range(max(0, bits // 2 - 2), bits // 2 + 1):
            rings, spokes = 2**ring_bits, messages >> ring_bits
            angles = np.exp(2j * np.pi * (gray_positions(spokes) + 0.5) / spokes)
            radii = _radii(rings, 0.85)[gray_positions(rings)]
            designs.append(np.outer(radii, angles).reshape(-1, 1))
    return [_unit_power(design) for design in designs]

"""Classical designs by name, at unit average power."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from e2ephy.model.decoder import Decoder
from e2ephy.model.labels import bits_per_message, gray_positions, label_bits
from e2ephy.model.model import Model
from e2ephy.model.power import Constraint, at_unit_power


def _unit_power(points: np.ndarray) -> np.ndarray:
    # Rounding makes the bytes, and so the model id, the same with any maths library.
    return np.round(at_unit_power(points), 9) + 0.0


def qam(messages: int) -> np.ndarray:
    """Return Gray square QAM; for odd bit counts, a rectangle that from 32 on folds to a cross."""
    bits = bits_per_message(messages)
    columns, rows = 1 << (bits - bits // 2), 1 << (bits // 2)
    i = np.repeat(2 * gray_positions(columns) - (columns - 1), rows)
    q = np.tile(2 * gray_positions(rows) - (rows - 1), columns)
    if bits % 2 and bits >= 5:
        wing, outer = abs(i) > 3 * rows // 2, abs(q) > rows // 2
        folded_i = np.sign(i) * np.where(outer, abs(i) - rows, 2 * rows - abs(i))
        folded_q = np.sign(q) * np.where(outer, 2 * rows - abs(q), abs(q) + rows)
        i, q = np.where(wing, folded_i, i), np.where(wing, folded_q, q)
    return _unit_power(i + 1j * q)


def psk(messages: int) -> np.ndarray:
    """Return Gray PSK. Binary PSK sends +1 for a 1."""
    if messages == 2:
        return qam(2)
    return _unit_power(np.exp(2j * np.pi * gray_positions(messages) / messages))


def _apsk(radii: tuple[float, ...], rings: str, angles: tuple[int, ...]) -> np.ndarray:
    radius = np.array([radii[int(ring)] for ring in rings])
    return _unit_power(radius * np.exp(1j * np.pi / 24 * np.array(angles)))


def hamming(extended: bool) -> np.ndarray:
    """Return the (7, 4) code on BPSK, or the (8, 4) code on QPSK, for decoding by distance."""
    data = label_bits(16)
    bits = np.hstack([data, data @ (1 - np.eye(4, dtype=int))[:, : 3 + extended] % 2]) * 2.0 - 1
    return _unit_power(bits[:, ::2] + 1j * bits[:, 1::2] if extended else bits + 0j)


def repeated(name: str, times: int) -> np.ndarray:
    """Return a design with each point sent several `times`."""
    return np.tile(DESIGNS[name]()[:, None], times)


def side_by_side(*bits: int) -> np.ndarray:
    """Return uncoded QAM as a block code, with so many `bits` in each channel use."""
    planes = [qam(2**count) if count else np.zeros(1, complex) for count in bits]
    return np.stack(np.meshgrid(*planes, indexing="ij"), -1).reshape(-1, len(bits))


# DVB-S2's constellations for code rate 3/4: each label's ring, and its angle in steps of 7.5°.
_APSK16 = (6, -6, 18, -18, 2, -2, 22, -22, 10, -10, 14, -14, 6, -6, 18, -18)
_APSK32 = (
    *(6, 10, -6, -10, 18, 14, -18, -14, 3, 9, -6, -12, 18, 12, -21, -15),
    *(2, 6, -2, -6, 22, 18, -22, -18, 0, 6, -3, -9, 21, 15, 24, -18),
)

DESIGNS: dict[str, Callable[[], np.ndarray]] = {
    **{f"qam{2**bits}": partial(qam, 2**bits) for bits in range(1, 13)},
    **{f"psk{2**bits}": partial(psk, 2**bits) for bits in range(1, 7)},
    "bpsk": partial(qam, 2),
    "qpsk": partial(qam, 4),
    "apsk16": partial(_apsk, (1, 2.85), "1" * 12 + "0" * 4, _APSK16),
    "apsk32": partial(_apsk, (1, 2.84, 5.27), "1" * 8 + "2" * 8 + "10" * 4 + "2" * 8, _APSK32),
}
DESIGNS |= {f"{name}x{n}": partial(repeated, name, n) for name in DESIGNS for n in range(2, 9)}
DESIGNS |= {
    f"qam{2**b}^{n}": partial(side_by_side, *[b] * n)
    for n in range(2, 9)
    for b in range(1, 12 // n + 1)
}
DESIGNS |= {"hamming74": partial(hamming, False), "hamming84": partial(hamming, True)}


def with_nearest_point_decoder(
    codebook: np.ndarray, origin: dict[str, Any], constraint: Constraint = "average"
) -> Model:
    """Return a model that decides by distance. Its weights are for N0 = 1 / (2 M^(1/n))."""
    words = codebook.astype(np.complex64)
    n0 = 1 / (2 * len(words) ** (1 / words.shape[1]))
    return Model(words, Decoder.nearest_point(words, n0), constraint, origin, n0)


def classical(name: str) -> Model:
    """Return one of the `DESIGNS`."""
    points = DESIGNS[name]()
    origin = {"method": "classical", "name": name}
    return with_nearest_point_decoder(points.reshape(len(points), -1), origin)

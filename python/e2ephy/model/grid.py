"""A table over the plane that decides most words at once, and never differs from the network.

Within a small square, the lead of one unit over another is a quadratic, which cannot fall much
below its least value at the corners. So a unit that leads clearly at all four leads throughout.
"""

import math

import numpy as np

from e2ephy.kernels.jit import kernel
from e2ephy.model import kernels

_REACH = 2.4  # of the table, after the decoder's input layer, which brings the rms near 1
_SQUARES = 20  # along a side, over the root of M
_MAX_SIDE = 640
_UNSURE = -1
_UNSCALED = np.array([0, 0, 1], np.float32)


def build(weights: np.ndarray) -> np.ndarray:
    """Return each square's message, or `_UNSURE`, for a decoder's `weights` with n = 1."""
    messages, components, _ = weights.shape
    side = min(round(_SQUARES * messages**0.5), _MAX_SIDE)
    line = np.linspace(-_REACH, _REACH, side + 1, dtype=np.float32)
    corners = np.stack(np.meshgrid(line, line, indexing="ij"), -1).reshape(-1, 2)
    units, leads = kernels.decide(corners, _UNSCALED, weights)
    if components > 1:
        units = kernels.decide(corners, _UNSCALED, weights.reshape(messages * components, 1, -1))[0]
    flat = weights.reshape(-1, 6).astype(float)
    sag = (np.ptp(flat[:, 3]) + np.ptp(flat[:, 5])) * (_REACH / side) ** 2
    rounding = 2e-6 * (abs(flat) * _REACH ** np.array([0, 1, 1, 2, 2, 2])).sum(1).max()
    margin = math.log(components) + sag + rounding
    clear = np.where(leads > margin, units, _UNSURE).reshape(side + 1, -1)
    first = clear[:-1, :-1]
    agreed = (first == clear[1:, :-1]) & (first == clear[:-1, 1:]) & (first == clear[1:, 1:])
    return np.where(agreed, first // components, _UNSURE).astype(np.int16)


@kernel
def look_up(y: np.ndarray, affine: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the message of each word in `y` (N, 2), and the rows that the table cannot decide."""
    choices, unsure, count = np.empty(len(y), np.int32), np.empty(len(y), np.int64), 0
    middle = np.float32(len(table) / 2)
    scale = affine[2] * middle / np.float32(_REACH)
    for n in range(len(y)):
        i, q = (y[n, 0] - affine[0]) * scale, (y[n, 1] - affine[1]) * scale
        inside = abs(i) < middle - 1 and abs(q) < middle - 1  # false for NaN
        choices[n] = table[np.uint32(i + middle), np.uint32(q + middle)] if inside else _UNSURE
        unsure[np.uintp(count)] = n
        count += choices[n] == _UNSURE
    return choices, unsure[:count]

"""Unit phasors, many at a time."""

import numpy as np

from e2ephy.kernels.jit import kernel
from e2ephy.kernels.simd import WIDTH, cos_sin, load, store_complex


@kernel
def phasors(turns: np.ndarray) -> np.ndarray:
    """Return exp(2 pi j turns) as complex64."""
    wrapped = np.zeros(len(turns) + WIDTH, np.float32)
    for n in range(len(turns)):
        wrapped[n] = turns[n] - np.rint(turns[n])
    out = np.empty(len(wrapped), np.complex64)
    for n in range(0, len(turns), WIDTH):
        cos, sin = cos_sin(load(wrapped, n))
        store_complex(out, n, cos, sin)
    return out[: len(turns)]

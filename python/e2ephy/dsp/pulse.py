"""The root-raised-cosine pulse, and the transmit filter that applies it at a fixed scale."""

from functools import cache

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.kernels.jit import kernel
from e2ephy.kernels.simd import WIDTH, load, spread, store

ROLLOFF = 0.35
HALF_SPAN = 8  # symbols on each side of the peak
TX_RMS = 0.15
"""The rms of the samples for symbols at unit power. No symbols within the peak cap can then add
up to full scale."""


def check_sps(sps: int) -> int:
    """Return `sps` if the modem supports that many samples a symbol."""
    if sps not in range(2, 9):
        raise E2EError(f"sps is {sps!r}; expected a whole number of samples a symbol from 2 to 8")
    return int(sps)


def root_raised_cosine(t: np.ndarray) -> np.ndarray:
    """Return the pulse of unit energy at times `t`, in symbols, with its last symbol tapered."""
    centre = (1 - ROLLOFF) * np.sinc((1 - ROLLOFF) * t)
    wings = sum(np.cos(np.pi * (t + q)) * np.sinc(ROLLOFF * t + q) for q in (-0.25, 0.25))
    return (centre + ROLLOFF * wings) * np.clip(HALF_SPAN - abs(t), 0, 1)


@cache
def _polyphase(sps: int) -> np.ndarray:
    times = np.arange(HALF_SPAN, -HALF_SPAN - 1, -1) + np.arange(check_sps(sps))[:, None] / sps
    return (TX_RMS * root_raised_cosine(times)).astype(np.float32)


def transmit_filter(symbols: np.ndarray, sps: int) -> np.ndarray:
    """Return the samples of `symbols`, with `HALF_SPAN` symbol periods of tail on each side."""
    padded = np.zeros(len(symbols) + 4 * HALF_SPAN + 2 * WIDTH, np.complex64)
    padded[2 * HALF_SPAN :][: len(symbols)] = symbols
    return _interpolate(padded, _polyphase(sps), len(symbols) + 2 * HALF_SPAN)


@kernel
def _interpolate(symbols: np.ndarray, taps: np.ndarray, count: int) -> np.ndarray:
    sps = len(taps)
    out, tile = np.empty((count + 2 * WIDTH) * sps, np.complex64), np.empty(2 * WIDTH, np.complex64)
    for start in range(0, count, 2 * WIDTH):
        for phase in range(sps):
            a = b = c = d = spread(0)
            for j in range(2 * HALF_SPAN + 1):
                tap, at = taps[phase, j], 2 * (start + j)
                a += tap * load(symbols, at)
                b += tap * load(symbols, at + WIDTH)
                c += tap * load(symbols, at + 2 * WIDTH)
                d += tap * load(symbols, at + 3 * WIDTH)
            for quarter, lanes in enumerate((a, b, c, d)):
                store(tile, quarter * WIDTH, lanes)
            for t in range(2 * WIDTH):
                out[np.uintp((start + t) * sps + phase)] = tile[t]
    return out[: count * sps]

"""Finding a preamble at any level, frequency offset and phase, with I and Q either way round."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from e2ephy.kernels.jit import kernel
from e2ephy.kernels.simd import WIDTH, load, maximum, spread, store
from e2ephy.phy import frame, frontend
from e2ephy.phy.frontend import Filter, Taps, Track

# Both scores are squared correlation coefficients. Noise gives about 1/64.
_ROUGH_THRESHOLD = 0.17
_FINE_THRESHOLD = 0.3
_FREQUENCIES = 2048
_STEPS = frame.PREAMBLE_SYMBOLS[1:] * frame.PREAMBLE_SYMBOLS[:-1].conj()
_PREAMBLE_TILES = frontend.tiles_over(0, frame.PREAMBLE)


class Detection(NamedTuple):
    """A likely preamble."""

    start: float  # the sample of its first symbol
    frequency: float  # cycles a symbol, after I and Q are put right
    swapped: bool


@cache
def _matched(sps: int) -> Filter:
    return frontend.build_filter(Taps.plain(), 0.0, sps)


def _matched_symbols(planes: np.ndarray, start: float, tiles: np.ndarray) -> np.ndarray:
    sps = len(planes)
    return frontend.read_tiles(planes, _matched(sps), Track.steady(start, sps, 0.0), tiles)


def detections(planes: np.ndarray, first: int, symbols: int) -> Iterator[Detection]:
    """Yield, in order, the preambles that start within `symbols` symbols from sample `first`."""
    sps = len(planes)
    tiles = frontend.tiles_over(0, symbols + frame.PREAMBLE)
    halves = [_matched_symbols(planes, first + half * sps, tiles) for half in (0, 0.5)]
    scores = np.stack([_differential_scores(half, symbols) for half in halves], 2).reshape(2, -1)
    best = np.maximum(*scores)
    for place in np.flatnonzero(best > _ROUGH_THRESHOLD):
        if best[place] >= best[max(0, place - 12) : place + 13].max():  # an echo is not a frame
            detection = _confirm(planes, first + place * sps / 2, bool(scores[:, place].argmax()))
            if detection:
                yield detection


def _confirm(planes: np.ndarray, start: float, swapped: bool) -> Detection | None:
    """Search time and frequency finely around `start`, adding the symbols coherently."""
    sps = len(planes)
    starts = start + np.arange(-3, 4) * sps / 8
    seen = np.stack([_matched_symbols(planes, each, _PREAMBLE_TILES) for each in starts])
    seen = (seen.conj() if swapped else seen).astype(complex)
    power = abs(np.fft.fft(seen * frame.PREAMBLE_SYMBOLS.conj(), _FREQUENCIES)) ** 2
    row, column = np.unravel_index(power.argmax(), power.shape)
    if not power[row, column] > _FINE_THRESHOLD * frame.PREAMBLE * (abs(seen[row]) ** 2).sum():
        return None
    return Detection(float(starts[row]), float(np.fft.fftfreq(_FREQUENCIES)[column]), swapped)


@kernel
def _differential_scores(symbols: np.ndarray, count: int) -> np.ndarray:
    """Correlate the turn from each symbol to the next with the preamble's and its mirror's."""
    steps = np.zeros((2, len(symbols) + WIDTH), np.float32)
    for k in range(len(symbols) - 1):
        step = symbols[k + 1] * symbols[k].conjugate()
        steps[0, k], steps[1, k] = step.real, step.imag
    scores = np.empty((2, count + WIDTH), np.float32)
    for k in range(0, count, WIDTH):
        rc = rs = ic = is_ = energy = spread(0)
        for j in range(len(_STEPS)):
            r, i = load(steps, k + j), load(steps, steps.shape[1] + k + j)
            cos, sin = _STEPS[j].real, _STEPS[j].imag
            rc, rs, ic, is_ = rc + r * cos, rs + r * sin, ic + i * cos, is_ + i * sin
            energy += r * r + i * i
        scale = 1 / (len(_STEPS) * energy + 1e-30)
        for row, (real, imag) in enumerate(((rc + is_, ic - rs), (rc - is_, ic + rs))):
            score = maximum((real * real + imag * imag) * scale, 0)  # 0 for NaN
            store(scores, row * scores.shape[1] + k, score)
    return scores[:, :count]

"""Finding a preamble at any level, frequency offset and phase, with I and Q either way round."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from e2ephy.dsp import frame, frontend
from e2ephy.dsp.frontend import Filter, Taps, Track
from e2ephy.jit import kernel

# Both scores are squared correlation coefficients. Noise gives about 1/64.
_ROUGH_THRESHOLD = 0.17
_FINE_THRESHOLD = 0.3
_FREQUENCIES = 2048
_STEPS = frame.PREAMBLE_SYMBOLS[1:] * frame.PREAMBLE_SYMBOLS[:-1].conj()
_PREAMBLE_TILES = frontend.tiles_over(0, frame.PREAMBLE)


class Sighting(NamedTuple):
    """A likely preamble."""

    start: float  # the sample of its first symbol
    frequency: float  # cycles a symbol, after I and Q are put right
    swapped: bool


@cache
def _matched(sps: int) -> Filter:
    return frontend.build_filter(Taps.plain(), 0.0, sps)


def sightings(planes: np.ndarray, first: int, symbols: int) -> Iterator[Sighting]:
    """Yield, in order, the preambles that start within `symbols` symbols from sample `first`."""
    sps = len(planes)
    tiles = frontend.tiles_over(0, symbols + frame.PREAMBLE)
    halves = [
        frontend.read_tiles(
            planes, _matched(sps), Track.steady(first + half * sps, sps, 0.0), tiles
        )
        for half in (0, 0.5)
    ]
    scores = np.stack([_differential_scores(half, symbols) for half in halves], 1).reshape(-1, 2)
    best = scores.max(1)
    for place in np.flatnonzero(best > _ROUGH_THRESHOLD):
        if best[place] >= best[max(0, place - 12) : place + 13].max():  # an echo is not a frame
            sighting = _confirm(planes, first + place * sps / 2, bool(scores[place].argmax()))
            if sighting:
                yield sighting


def _confirm(planes: np.ndarray, start: float, swapped: bool) -> Sighting | None:
    """Search time and frequency finely around `start`, adding the symbols coherently."""
    sps = len(planes)
    starts = start + np.arange(-3, 4) * sps / 8
    tracks = (Track.steady(each, sps, 0.0) for each in starts)
    seen = np.stack(
        [frontend.read_tiles(planes, _matched(sps), t, _PREAMBLE_TILES) for t in tracks]
    )
    seen = (seen.conj() if swapped else seen).astype(complex)
    power = abs(np.fft.fft(seen * frame.PREAMBLE_SYMBOLS.conj(), _FREQUENCIES)) ** 2
    row, column = np.unravel_index(power.argmax(), power.shape)
    if not power[row, column] > _FINE_THRESHOLD * frame.PREAMBLE * (abs(seen[row]) ** 2).sum():
        return None
    return Sighting(float(starts[row]), float(np.fft.fftfreq(_FREQUENCIES)[column]), swapped)


@kernel
def _differential_scores(symbols: np.ndarray, count: int) -> np.ndarray:
    """Correlate the turn from each symbol to the next with the preamble's, and its mirror's."""
    real, imag = np.empty(len(symbols) - 1), np.empty(len(symbols) - 1)
    for k in range(len(real)):
        step = np.complex128(symbols[k + 1]) * np.complex128(symbols[k]).conjugate()
        real[k], imag[k] = step.real, step.imag
    cos, sin = _STEPS.real.astype(np.float64), _STEPS.imag.astype(np.float64)
    scores = np.empty((count, 2))
    for k in range(count):
        rc = rs = ic = is_ = energy = 0.0
        for j in range(len(cos)):
            r, i = real[np.uintp(k + j)], imag[np.uintp(k + j)]
            rc, rs, ic, is_ = rc + r * cos[j], rs + r * sin[j], ic + i * cos[j], is_ + i * sin[j]
            energy += r * r + i * i
        scale = 1 / (len(cos) * energy + 1e-200)
        scores[k, 0] = ((rc + is_) ** 2 + (ic - rs) ** 2) * scale
        scores[k, 1] = ((rc - is_) ** 2 + (ic + rs) ** 2) * scale
    return scores

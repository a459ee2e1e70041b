"""The receive filter: matching, resampling, equalising and derotating, in one pass over samples.

With r the samples, u their matched filter's output, v that of their conjugate, and e the carrier
correction exp(-j theta) / gain, a symbol is

    z = e (a * u + b * v + dc) + conj(e (c * u + d * v)) + leak

`a` undoes echoes, `b` and `dc` the receiver's I/Q faults, and `c` and `leak` the transmitter's.
When I and Q are swapped, u and v change roles; `d` is for faults at both ends.
The taps lie half a symbol apart, and are folded into the matched filter before any sample is read.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from e2ephy.dsp.pulse import HALF_SPAN, root_raised_cosine
from e2ephy.kernels.jit import inlined, kernel
from e2ephy.kernels.simd import RAMP, WIDTH, Lanes, cos_sin, load, spread, store_complex

TILE = 2 * WIDTH  # symbols that share one sampling phase
TAP_TIMES = np.arange(-44, 17) / 2  # symbols: an echo's inverse reaches back further than forward
CENTRE_TAP = int(np.flatnonzero(TAP_TIMES == 0)[0])
REACH_BACK = HALF_SPAN - int(TAP_TIMES[0])
REACH_AHEAD = HALF_SPAN + int(TAP_TIMES[-1]) + 1
MAX_CLOCK = 7e-4
RETUNE = 0.002  # cycles a symbol by which the carrier may leave a filter's centre
_PHASES_PER_SYMBOL = 256


class Taps(NamedTuple):
    """An equaliser: rows a, b, c and d over `TAP_TIMES`, and the two constants."""

    rows: np.ndarray
    dc: complex = 0j
    leak: complex = 0j

    @classmethod
    def plain(cls, swapped: bool = False) -> "Taps":
        """Return no equaliser at all, but for exchanging I and Q if they are `swapped`."""
        rows = np.zeros((4, len(TAP_TIMES)), complex)
        rows[int(swapped), CENTRE_TAP] = 1
        return cls(rows)


class Filter(NamedTuple):
    """`Taps` and the matched filter as real 2x2 sample-rate taps, for each sampling phase."""

    banks: np.ndarray  # (1 or 2, phases, taps, 4); the second is for c and d
    first: int  # the first tap's sample, relative to the symbol
    dc: complex
    leak: complex


class Timing(NamedTuple):
    """The sample at which a frame starts, the samples a symbol, and the carrier's offset."""

    start: float
    period: float
    frequency: float


class Track(NamedTuple):
    """Where a frame's symbols lie, and how its carrier turns."""

    start: float  # the sample of symbol 0
    period: float  # samples between symbols
    times: np.ndarray  # symbols, rising; the carrier's phase is linear between and beyond them
    turns: np.ndarray
    gain: float

    @classmethod
    def steady(cls, start: float, period: float, frequency: float, gain: float = 1.0) -> "Track":
        """Return a track whose carrier turns by `frequency` cycles a symbol, from phase 0."""
        times = np.array([0.0, 1.0])
        return cls(float(start), float(period), times, frequency * times, gain)


@cache
def _pulses(sps: int) -> tuple[np.ndarray, np.ndarray]:
    """Return times (phases, samples) from a symbol, and the pulse there for each tap."""
    phases = _PHASES_PER_SYMBOL // sps
    samples = np.arange(-REACH_BACK * sps, REACH_AHEAD * sps)
    times = (samples - (np.arange(phases)[:, None] + 0.5) / phases) / sps
    grid = np.rint((times[..., None] - TAP_TIMES) * 2 * phases * sps).astype(int)
    pulse = root_raised_cosine(np.arange(grid.min(), grid.max() + 1) / (2 * phases * sps)) / sps
    return times, pulse.astype(np.float32)[grid - grid.min()]


def build_filter(taps: Taps, frequency: float, sps: int) -> Filter:
    """Return the filter for a carrier that is `frequency` cycles a symbol off."""
    times, pulses = _pulses(sps)
    used = np.flatnonzero(abs(taps.rows).sum(0))
    first = int(sps * (TAP_TIMES[used[0]] - HALF_SPAN))
    last = int(sps * (TAP_TIMES[used[-1]] + HALF_SPAN))
    span = slice(first + REACH_BACK * sps, last + 1 + REACH_BACK * sps)
    weights = np.ascontiguousarray(taps.rows[:, used].T, np.complex64).view(np.float32)
    shaped = (pulses[:, span, used] @ weights).view(np.complex64)
    turn = np.exp(-2j * np.pi * frequency * times[:, span]).astype(np.complex64)
    a, b, c, d = np.moveaxis(shaped, -1, 0) * turn
    # A bank holds what a sample's I adds to the symbol, and then what its Q adds.
    banks = [(a + b, 1j * (a - b))] + ([(c + d, 1j * (c - d))] if taps.rows[2:].any() else [])
    stacked = np.stack([np.stack(bank, -1) for bank in banks]).astype(np.complex64, order="C")
    return Filter(stacked.view(np.float32), first, complex(taps.dc), complex(taps.leak))


@kernel
def split_phases(samples: np.ndarray, sps: int, offset: complex, scale: float) -> np.ndarray:
    """Return (samples - offset) * scale as planes (sps, 2, symbols), padded. NaN becomes 0."""
    symbols = len(samples) // sps
    planes = np.empty((sps, 2, symbols + 2 * TILE), np.float32)
    planes[:, :, symbols:] = 0
    floats, factor = samples.view(np.float32), np.float32(scale)
    for phase in range(sps):
        for rail, bias in enumerate((np.float32(offset.real), np.float32(offset.imag))):
            plane, source = planes[phase, rail], floats[2 * phase + rail :]
            for k in range(symbols):
                value = (source[np.uintp(2 * sps * k)] - bias) * factor
                plane[k] = value if abs(value) < np.float32(1e8) else np.float32(0)
    return planes


@inlined
def _convolve(
    planes: np.ndarray, taps: np.ndarray, sample: int
) -> tuple[tuple[Lanes, Lanes], tuple[Lanes, Lanes]]:
    """Return I and Q for each half of the tile whose first tap reads `sample`."""
    sps, _, stride = planes.shape
    symbol, plane = divmod(sample, sps)
    ii0 = qi0 = iq0 = qq0 = ii1 = qi1 = iq1 = qq1 = spread(0)
    for j in range(len(taps)):
        at = 2 * plane * stride + symbol
        i0, i1 = load(planes, at), load(planes, at + WIDTH)
        q0, q1 = load(planes, at + stride), load(planes, at + stride + WIDTH)
        w0, w1, w2, w3 = taps[j, 0], taps[j, 1], taps[j, 2], taps[j, 3]
        ii0, qi0, iq0, qq0 = ii0 + w0 * i0, qi0 + w1 * i0, iq0 + w2 * q0, qq0 + w3 * q0
        ii1, qi1, iq1, qq1 = ii1 + w0 * i1, qi1 + w1 * i1, iq1 + w2 * q1, qq1 + w3 * q1
        plane += 1
        if plane == sps:
            symbol, plane = symbol + 1, 0
    return (ii0 + iq0, qi0 + qq0), (ii1 + iq1, qi1 + qq1)


@inlined
def turns_at(times: np.ndarray, turns: np.ndarray, time: float, hint: int) -> tuple[float, int]:
    """Return the carrier's phase at `time`, and a `hint` that speeds up a later time's search."""
    while hint < len(times) - 2 and times[hint + 1] < time:
        hint += 1
    slope = (turns[hint + 1] - turns[hint]) / (times[hint + 1] - times[hint])
    return turns[hint] + slope * (time - times[hint]), hint


@kernel
def read_tiles(planes: np.ndarray, shape: Filter, track: Track, firsts: np.ndarray) -> np.ndarray:
    """Return `TILE` symbols from each of the rising positions `firsts`, end to end.

    A tile that would read outside `planes` is left at zero.
    """
    sps, _, stride = planes.shape
    banks = shape.banks
    out = np.zeros(len(firsts) * TILE, np.complex64)
    hint = 0
    for tile, first in enumerate(firsts):
        position = track.start + first * track.period + (TILE - 1) / 2 * (track.period - sps)
        if not -shape.first <= position < (stride - TILE - 1) * sps - shape.first - banks.shape[2]:
            continue
        sample = int(position)
        phase = int((position - sample) * banks.shape[1])
        direct = image = _convolve(planes, banks[0, phase], sample + shape.first)
        if len(banks) > 1:
            image = _convolve(planes, banks[1, phase], sample + shape.first)
        begin, hint = turns_at(track.times, track.turns, first, hint)
        step = (turns_at(track.times, track.turns, first + TILE, hint)[0] - begin) / TILE
        for half in range(2):
            cos, sin = cos_sin((begin + half * WIDTH * step) % 1 + step * load(RAMP, 0))
            cos, sin = cos * (1 / track.gain), sin * (1 / track.gain)
            i, q = direct[half][0] + shape.dc.real, direct[half][1] + shape.dc.imag
            real, imag = i * cos + q * sin + shape.leak.real, q * cos - i * sin + shape.leak.imag
            if len(banks) > 1:
                i, q = image[half]
                real, imag = real + (i * cos + q * sin), imag - (q * cos - i * sin)
            store_complex(out, tile * TILE + half * WIDTH, real, imag)
    return out


def tiles_over(first: int, stop: int) -> np.ndarray:
    """Return the tiles that cover the symbols from `first` up to `stop`."""
    return np.arange(first, stop, TILE)


def read_halves(
    planes: np.ndarray, shape: Filter, track: Track, first: int, stop: int
) -> np.ndarray:
    """Return (2, symbols): those from `first` on along a steady `track`, and those between."""
    later = track._replace(
        start=track.start + track.period / 2, turns=track.turns + track.turns[1] / 2
    )
    return np.stack(
        [read_tiles(planes, shape, each, tiles_over(first, stop)) for each in (track, later)]
    )

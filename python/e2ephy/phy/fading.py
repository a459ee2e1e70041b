"""Reads frames through a channel that moves, or whose echoes are too long for `frontend`'s filter.

The channel is sounded at each frame's head, and the next frame's. Between them its shape is
interpolated, and a linear minimum mean square error (MMSE) equaliser undoes it, a block at a time
in the frequency domain. Its gain and phase, which move faster, are then followed from the pilots.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from e2ephy.dsp.pulse import ROLLOFF
from e2ephy.kernels.jit import kernel
from e2ephy.phy import frame, tracking
from e2ephy.phy.doppler import Doppler, Knots
from e2ephy.phy.frontend import MAX_CLOCK, Timing, Track
from e2ephy.phy.gain import STEP, Gains, follow_gain
from e2ephy.phy.header import NUMBER_MODULUS, Header, read_either_header
from e2ephy.phy.image import MatchedFilter
from e2ephy.phy.sounding import REACH, TAPS, Sounding, sound

HEAD_SPAN = tracking.HEAD_SPAN + REACH  # symbols that a head needs from the frame's start on
_BLOCK, _HOP = 1024, 704  # symbols; the rest of a block holds the equaliser's tails
_ASTRAY = 0.1  # symbols by which the next head may be off before the frame is read again
_SAME_SHAPE = 0.7  # the correlation of two responses below which their lag says nothing
_FREQUENCIES = fft.fftfreq(2 * _BLOCK, 0.5)
# The noise's spectrum after the matched filter, with a floor for where the taps hold only errors.
_WHITENING = 1 / (
    0.5 - 0.5 * np.sin(np.pi * np.clip((abs(_FREQUENCIES) - 0.5) / ROLLOFF, -0.5, 0.5)) + 0.01
).astype(np.float32)


class Head(NamedTuple):
    """A frame's header and sounding, and the carrier's turn that it shows, in cycles a symbol."""

    header: Header
    sounding: Sounding
    frequency: float

    def turned(self, turn: np.complex64) -> "Head":
        """Return it as it would be along a carrier with another phase."""
        taps, n0, error, residual = self.sounding
        return self._replace(sounding=Sounding(taps * turn, n0, error, residual * turn))


class Reading(NamedTuple):
    """One frame.

    Attributes:
        body: Its symbols, equalised.
        timing: As it turned out.
        following: The next frame's head, if that was where it belongs.
    """

    body: np.ndarray
    gains: Gains
    timing: Timing
    head: Head
    following: Head | None
    doppler: Doppler


def _spectrum(taps: np.ndarray) -> np.ndarray:
    """Return the response (2 BLOCK,) at twice the symbol rate, scaled so that QAM alone gives 1."""
    padded = np.zeros(2 * _BLOCK, np.complex64)
    padded[:TAPS], padded[-TAPS:] = np.split(taps.T.ravel(), 2)[::-1]
    return fft.fft(padded) / np.float32(2)


def _lag(early: np.ndarray, late: np.ndarray) -> tuple[float, float]:
    """Return the symbols by which one spectrum's response lags another's, and their likeness."""
    curve = abs(fft.ifft(late * early.conj()))
    peak = int(np.roll(curve, 32)[:65].argmax()) - 32
    left, top, right = np.log(curve[[peak - 1, peak, peak + 1]] + 1e-20)
    lag = (peak + 0.5 * (left - right) / min(left - 2 * top + right, -1e-9)) / 2
    return float(lag), 2 * _BLOCK * math.exp(top) / (_norm(early) * _norm(late))


def _norm(values: np.ndarray) -> float:
    return math.sqrt(np.vdot(values, values).real) + 1e-20


def _equalise(
    halves: np.ndarray, spectra: np.ndarray, mixes: np.ndarray, n0: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return unbiased symbols from the frame's start on, and each block's noise variance.

    Block b has the response `mixes[b] @ spectra`.
    """
    lead = (_BLOCK - _HOP) // 2 - REACH
    padded = np.zeros((len(mixes) * _HOP + _BLOCK, 2), np.complex64)
    padded[lead : lead + halves.shape[1]] = halves.T[: len(padded) - lead]
    blocks = sliding_window_view(padded.ravel(), 2 * _BLOCK)[:: 2 * _HOP][: len(mixes)]
    shapes = np.ascontiguousarray(spectra, np.complex64), mixes.astype(np.complex64, "C")
    folded, noise = _mmse(fft.fft(blocks), *shapes, _WHITENING, n0)
    return fft.ifft(folded, overwrite_x=True)[:, lead + REACH :][:, :_HOP].ravel(), noise


@kernel
def _mmse(
    blocks: np.ndarray, spectra: np.ndarray, mixes: np.ndarray, whitening: np.ndarray, n0: float
) -> tuple[np.ndarray, np.ndarray]:
    size = blocks.shape[1] // 2
    folded, noise = np.empty((len(blocks), size), np.complex64), np.empty(len(blocks))
    response, floor = np.empty(4 * size, np.float32), np.float32(n0)
    for b in range(len(blocks)):
        response[:] = 0
        for knot in range(len(spectra)):
            rails, mix = spectra[knot].view(np.float32), mixes[b, knot]
            for f in range(2 * size):
                response[2 * f] += mix.real * rails[2 * f] - mix.imag * rails[2 * f + 1]
                response[2 * f + 1] += mix.real * rails[2 * f + 1] + mix.imag * rails[2 * f]
        y, out, unexplained = blocks[b].view(np.float32), folded[b].view(np.float32), np.float32(0)
        for f in range(size):
            real = imag = power = np.float32(0)
            for alias in (f, f + size):
                i, q, w = response[2 * alias], response[2 * alias + 1], whitening[alias]
                real += w * (i * y[2 * alias] + q * y[2 * alias + 1])
                imag += w * (i * y[2 * alias + 1] - q * y[2 * alias])
                power += w * (i * i + q * q)
            scale = np.float32(1) / (power + floor)
            out[2 * f], out[2 * f + 1] = real * scale, imag * scale
            unexplained += floor * scale
        bias = max(1 - float(unexplained) / size, 1e-6)
        noise[b] = unexplained / size / bias
        for f in range(2 * size):
            out[f] *= np.float32(0.5 / bias)
    return folded, noise


class FadingReader:
    """Keeps the channel's delay profile, its last response, and how fast that changes."""

    def __init__(self, sps: int, swapped: bool) -> None:
        self._matched = MatchedFilter(sps, swapped)
        self._profile = np.zeros(TAPS, np.float32)
        self._before: tuple[Head, int] | None = None  # the last frame's head, and its length
        self._frames, self._doppler = 0, Doppler()

    def read_head(self, planes: np.ndarray, timing: Timing) -> Head | None:
        """Return the head of the frame at `timing`, or None if no header can be read there."""
        return self._head(self._matched(planes, timing, HEAD_SPAN))

    def _head(self, halves: np.ndarray, header: Header | None = None) -> Head | None:
        rough, frequency = None, 0.0
        if header is None:
            rough = sound(halves, frame.PREAMBLE_SYMBOLS, self._profile)
            n0 = rough.n0 + rough.error
            symbols = _equalise(halves, _spectrum(rough.taps)[None], np.ones((1, 1)), n0)[0]
            symbols, track = tracking.lock_head(symbols, Track.steady(0, 1, 0))
            header, frequency = read_either_header(symbols), track.turns[1] - track.turns[0]
        if header is None:
            return None
        known = header.known_symbols()[: header.format.head]
        return Head(header, sound(halves, known, self._profile, rough), frequency)

    def read(
        self, planes: np.ndarray, timing: Timing, header: Header, head: Head | None
    ) -> Reading:
        """Read the frame with this `header`. `head` saves sounding it, if it was sounded here."""
        reading = self._read(planes, timing, header, head)
        for _ in range(3):
            period, frequency = reading.timing.period, reading.timing.frequency
            astray = abs(period / timing.period - 1) * header.format.length > _ASTRAY
            if not (astray or abs(frequency - timing.frequency) > 1e-4):
                break
            again = self._read(planes, timing := Timing(timing.start, period, frequency), header)
            if not np.log(again.gains.noise).mean() < np.log(reading.gains.noise).mean() + 0.1:
                return reading._replace(following=None)
            reading = again
        return reading

    def _read(
        self, planes: np.ndarray, timing: Timing, header: Header, head: Head | None = None
    ) -> Reading:
        layout = header.format
        halves = self._matched(planes, timing, layout.length + HEAD_SPAN)
        head, following = head or self._head(halves, header), self._head(halves[:, layout.length :])
        assert head
        if following and not _follows(following.header, header):
            following = None
        knots = {0: head.sounding} | ({layout.length: following.sounding} if following else {})
        if self._before and _follows(header, self._before[0].header):
            knots[-self._before[1]] = self._before[0].sounding
        spectra = np.stack([_spectrum(each.taps) for each in knots.values()])
        lag, likeness = _lag(*spectra[:2]) if following else (0.0, 0.0)
        lag *= likeness > _SAME_SHAPE and abs(lag) < 2 * MAX_CLOCK * layout.length
        errors = np.array([each.error / (each.profile.sum() + 1e-20) for each in knots.values()])
        gram = np.array([[np.vdot(a, b) for b in spectra] for a in spectra], complex) + 1e-20
        facts = Knots(np.array(list(knots)) + frame.HEAD / 2, gram, errors)
        doppler = self._doppler.after(facts)
        mixes = doppler.mixes(facts, _HOP * (np.arange(-(-layout.body // _HOP)) + 0.5))
        n0 = float(np.mean([each.n0 + each.error for each in knots.values()]))
        body, noise = _equalise(halves, spectra, mixes, n0)
        expected = noise.repeat(_HOP // STEP)[: -(-layout.body // STEP)]
        gains = follow_gain(body, header.known_symbols(), layout, expected)
        body = (
            body[: layout.body] * (1 / gains.gains).astype(np.complex64).repeat(STEP)[: layout.body]
        )
        period = timing.period * (1 + lag / layout.length)
        timing = Timing(timing.start, period, timing.frequency + gains.frequency)
        return Reading(body, gains, timing, head, following, doppler)

    def accept(
        self, planes: np.ndarray, reading: Reading, before: Timing
    ) -> tuple[Timing, Head | None]:
        """Learn from a `reading` that is to be used. Return the next frame's timing and head."""
        head, following, layout = reading.head, reading.following, reading.head.header.format
        self._frames += 1
        trust, profile = max(1 / self._frames, 0.15), head.sounding.profile
        self._profile += np.float32(trust) * (profile / (profile.sum() + 1e-20) - self._profile)
        # Both heads were sounded along this frame's carrier, and the next starts at phase 0 again.
        carrier = reading.timing.frequency - reading.gains.frequency
        turn = np.complex64(np.exp(2j * np.pi * carrier * layout.length))
        following = following and following.turned(turn)
        self._doppler, self._before = reading.doppler, (head.turned(turn), layout.length)
        found = reading.timing
        is_astray = abs(found.period / before.period - 1) * layout.length > _ASTRAY
        period = before.period + (1 if is_astray else trust) * (found.period - before.period)
        frequency = before.frequency + trust * (found.frequency - before.frequency)
        start = before.start + layout.length * (period if is_astray else before.period)
        if following and not is_astray:
            self._matched.learn(planes, Timing(start, before.period, carrier), following.sounding)
        # Keep the paths in the middle of the taps.
        centre = round(float(self._profile @ np.arange(-REACH, REACH)))
        if abs(centre) > 8:
            self._profile, self._before = np.roll(self._profile, -centre), None
            start, following = start + centre * period, None
        return Timing(start, period, frequency), following


def _follows(later: Header, earlier: Header) -> bool:
    return (later.run, later.number) == (earlier.run, (earlier.number + 1) % NUMBER_MODULUS)

"""Aligned pairs, and the fine step that makes them from two stretches that nearly agree."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import fft

from e2ephy.dsp.phasors import phasors
from e2ephy.recording.correlation import block_sums, carrier_frequency, fine_peak, tapered

REACH = 16  # the longest filter's taps on each side of its centre
_SKEWED_SAMPLES = 0.25
_LEAST_LAG = 0.02


@dataclass(frozen=True)
class Aligned:
    """Pairs in which `y` is `x` plus whatever the link added. All arrays are (N,).

    Attributes:
        x: Sent samples, at unit mean power.
        y: Received samples, with the delay and the carrier taken out.
        carrier: What was taken out: `y * carrier` is as received, once I and Q are put right.
        times: Where in the received recording each pair is.
        inner: Whether a pair's neighbours within `REACH` rows were also its neighbours in time.
        delay_samples: How far the received recording lags.
        gain: Received over sent, in the files' units, with the phase at the first received sample.
        frequency_offset: In cycles a sample.
        clipped: The share of the received samples that lie on a rail's extreme value.
        drawn_from: The length of the capture that the pairs are a sample of, or 0 if they are all.
        breaks: Each break in the capture, in plain words.
    """

    x: np.ndarray
    y: np.ndarray
    carrier: np.ndarray
    times: np.ndarray
    inner: np.ndarray
    gain: complex = 1 + 0j
    delay_samples: float = 0.0
    frequency_offset: float = 0.0
    clock_ppm: float = 0.0
    swapped: bool = False
    repeats: float = 1.0
    clipped: float = 0.0
    dropped: int = 0
    drawn_from: int = 0
    breaks: tuple[str, ...] = ()

    def __getitem__(self, rows: slice | np.ndarray) -> "Aligned":
        x, y, carrier = self.x[rows], self.y[rows], self.carrier[rows]
        return replace(
            self, x=x, y=y, carrier=carrier, times=self.times[rows], inner=self.inner[rows]
        )

    def mirror(self) -> np.ndarray:
        """Return the conjugate of what was received, with the same carrier taken out as for `y`."""
        return (self.y * self.carrier).conj() / self.carrier


class Settled(NamedTuple):
    """A stretch that arrived as `y * carrier`, `lag` samples late, at an offset of `frequency`."""

    y: np.ndarray
    carrier: np.ndarray
    lag: float
    frequency: float


def _carrier(product: np.ndarray, guess: float, size: int) -> tuple[float, np.ndarray]:
    """Return the frequency offset, and the carrier's phasors with any wander between blocks."""
    time, frequency = np.arange(len(product)), carrier_frequency(product, guess)
    frequency = frequency if abs(frequency) * len(time) > 0.01 else 0.0
    turn = phasors(frequency * time)
    product = product * turn.conj()
    sums, short = block_sums(product, size), block_sums(product, size // 16)
    if len(sums) > 3:
        wander = np.unwrap(np.angle(sums * sums.sum().conjugate()))
        by_noise = np.angle(short[1:] * short[:-1].conj()).std() / 32**0.5
        if wander.std() > max(0.01, 3 * by_noise):
            middles = (np.arange(len(sums)) + 0.5) * size
            middles, wander = (
                np.pad(v, 1, "reflect", reflect_type="odd") for v in (middles, wander)
            )
            turn *= phasors(np.interp(time, middles, wander) / (2 * np.pi))
    return frequency, turn


class Timing:
    """Measures the lag of one stretch after another, all by the same rule.

    With echoes, or I and Q at different delays, several lags fit about as well. So the first long
    stretch chooses one, and the others are lined up with its impulse response.
    """

    def __init__(self) -> None:
        self._response: np.ndarray | None = None
        self._bias = 0.0

    def __call__(self, x: np.ndarray, y: np.ndarray) -> float:
        """Return the few samples by which `y` lags `x`."""
        if self._response is not None:
            lag = self._against(self._response, x, y) - self._bias
            return lag if abs(lag - round(lag)) >= _LEAST_LAG else round(lag)
        (lag, gain), (i_lag, _), (q_lag, _) = (fine_peak(y, each) for each in (x, x.real, x.imag))
        strong = abs(gain) ** 2 * np.vdot(x, x).real > 0.2 * np.vdot(y, y).real
        # If I and Q have different delays, no fraction is the delay of both.
        if abs(lag - round(lag)) < _LEAST_LAG or (abs(i_lag - q_lag) > _SKEWED_SAMPLES and strong):
            lag = max(range(-3, 4), key=lambda whole: abs(np.vdot(x, np.roll(y, -whole))))
        if len(x) >= 2048:
            taps = np.array([np.vdot(x, np.roll(y, -k)) for k in range(-REACH, REACH + 1)])
            self._response = (taps / (abs(taps).max() + 1e-30)).astype(np.complex64)
            self._bias = self._against(self._response, x, y) - lag
        return lag

    @staticmethod
    def _against(response: np.ndarray, x: np.ndarray, y: np.ndarray) -> float:
        expected = np.convolve(x, response)[REACH:-REACH]
        return fine_peak(tapered(y), tapered(expected), REACH)[0]


def advanced(samples: np.ndarray, lag: float) -> np.ndarray:
    """Return `samples` brought forward by `lag`, which may be a fraction."""
    count = fft.next_fast_len(len(samples) + 64)
    return fft.ifft(fft.fft(samples, count) * phasors(fft.fftfreq(count) * lag))[: len(samples)]


def settle(
    x: np.ndarray, raw: np.ndarray, rows: slice, guess: float, size: int, timing: Timing
) -> Settled:
    """Take the carrier, fractional delay and gain out of `raw[rows]`, which is `x` as received.

    `guess` is at the frequency offset, and phase wander is followed in blocks of `size`.
    """
    spread, steady = x - x.mean(), raw[rows] - np.complex64(raw[rows].mean(dtype=complex))
    frequency, turn = _carrier(steady * spread.conj(), guess, size)
    y = raw[rows]
    if lag := timing(spread, steady * turn.conj()):
        first = max(0, rows.start - 256)
        around = raw[first : rows.stop + 256]
        spin = phasors(frequency * np.arange(len(around)))
        y = (advanced(around * spin.conj(), lag) * spin)[rows.start - first :][: len(x)]
        late = np.complex64(np.exp(2j * np.pi * frequency * lag))
        y, turn = y * late, turn * late
    y = y * turn.conj()
    gain = np.sum(spread.conj() * y, dtype=complex) / np.sum(abs(spread) ** 2, dtype=float)
    return Settled(y / np.complex64(gain), turn * np.complex64(gain), lag, frequency)

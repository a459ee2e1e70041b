"""Aligned pairs, and the fine step that makes them from two stretches that nearly agree."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from e2ephy.dsp.phasors import phasors
from e2ephy.recording.correlation import Match, fine_peak, tone

_SKEWED_SAMPLES = 0.25


@dataclass(frozen=True)
class Aligned:
    """Pairs in which `y` is `x` plus whatever the link added.

    Attributes:
        x: Sent samples, at unit mean power.
        y: Received samples, with the delay and the carrier taken out.
        carrier: What was taken out: `y * carrier` is as received, once I and Q are put right.
        delay_samples: How far the received recording lags.
        gain: Received over sent, in the files' units, with the phase at the first received sample.
        frequency_offset: In cycles a sample.
        clipped: The share of the received samples that lie on a rail's extreme value.
    """

    x: np.ndarray
    y: np.ndarray
    carrier: np.ndarray
    gain: complex = 1 + 0j
    delay_samples: float = 0.0
    frequency_offset: float = 0.0
    clock_ppm: float = 0.0
    swapped: bool = False
    repeats: float = 1.0
    clipped: float = 0.0
    dropped: int = 0

    def __getitem__(self, rows: slice | np.ndarray) -> "Aligned":
        return replace(self, x=self.x[rows], y=self.y[rows], carrier=self.carrier[rows])

    def mirror(self) -> np.ndarray:
        """Return the conjugate of what was received, with the same carrier taken out as for `y`."""
        return (self.y * self.carrier).conj() / self.carrier


def _blocks(product: np.ndarray, size: int) -> np.ndarray:
    """Return the sums of `product` over blocks of `size`. A short last one joins its neighbour."""
    starts = np.arange(0, max(1, len(product) - size // 2), size)
    return np.add.reduceat(product, starts, dtype=complex)


def _carrier(
    x: np.ndarray, steady: np.ndarray, guess: float, size: int
) -> tuple[float, np.ndarray]:
    """Return the frequency offset, and the carrier's phasors with any wander between blocks."""
    time, step = np.arange(len(x)), max(1, len(x) // 2**14)
    product = steady * (x - x.mean()).conj() * phasors(-guess * time)
    frequency = guess + tone(_blocks(product, step))[0] / step
    frequency = frequency if abs(frequency) * len(x) > 0.01 else 0.0
    turn = phasors(frequency * time)
    sums = _blocks(steady * x.conj() * turn.conj(), size)
    wander = np.unwrap(np.angle(sums * sums.sum().conjugate()))
    if len(sums) > 3 and wander.std() > max(0.03, 2 * np.diff(wander).std()):
        turn *= phasors(np.interp(time, (np.arange(len(sums)) + 0.5) * size, wander) / (2 * np.pi))
    return float(frequency), turn


def _lag(x: np.ndarray, y: np.ndarray, strength: float) -> float:
    """Return the few samples by which `y` still lags: a fraction, or else a whole number."""
    lag, i_lag, q_lag = (fine_peak(y, part)[0] for part in (x, x.real, x.imag))
    # If I and Q have different delays, no fraction is the delay of both.
    if abs(lag) < 0.02 or (abs(i_lag - q_lag) > _SKEWED_SAMPLES and strength > 0.2):
        return max(range(-3, 4), key=lambda whole: abs(np.vdot(x, np.roll(y, -whole))))
    return lag


def settle(x: np.ndarray, raw: np.ndarray, first: int, match: Match, size: int) -> Aligned:
    """Take out the carrier, fractional delay and gain. `raw` starts at sample `first`."""
    level = float(np.sqrt(np.mean(abs(x) ** 2, dtype=float)))
    x, steady = x / np.float32(level), raw - np.complex64(raw.mean(dtype=complex))
    frequency, turn = _carrier(x, steady, match.frequency, size)
    y, rows = raw * turn.conj(), slice(2**17)
    if lag := _lag(x[rows], steady[rows] * turn[rows].conj(), match.strength):
        count = fft.next_fast_len(len(y) + 64)
        y = fft.ifft(fft.fft(y, count) * phasors(fft.fftfreq(count) * lag))[: len(y)]
        turn *= np.complex64(np.exp(2j * np.pi * frequency * lag))
    spread, rails = x - x.mean(), abs(raw.view(np.float32))
    gain = complex(np.sum(spread.conj() * y, dtype=complex) / np.sum(abs(spread) ** 2, dtype=float))
    return Aligned(
        x,
        y / np.complex64(gain),
        carrier=turn * np.complex64(gain),
        gain=complex(gain / level * np.exp(-2j * np.pi * frequency * first)),
        delay_samples=lag,
        frequency_offset=frequency,
        swapped=match.swapped,
        clipped=float(np.mean(rails >= 0.999 * rails.max())),
    )

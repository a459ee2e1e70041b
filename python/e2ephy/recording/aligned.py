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
    return np.add.reduceat(
        product, np.arange(0, max(1, len(product) - size // 2), size), dtype=complex
    )


def settle(x: np.ndarray, raw: np.ndarray, first: int, match: Match, size: int) -> Aligned:
    """Take out the carrier, fractional delay and gain. `raw` starts at sample `first`."""
    level = float(np.sqrt(np.mean(abs(x) ** 2, dtype=float)))
    x, time = x / np.float32(level), np.arange(len(x))
    steady = raw - np.complex64(raw.mean(dtype=complex))
    product = steady * (x - x.mean()).conj() * phasors(-match.frequency * time)
    step = max(1, len(x) // 2**14)
    frequency = match.frequency + tone(_blocks(product, step))[0] / step
    frequency = frequency if abs(frequency) * len(x) > 0.01 else 0.0
    turn = phasors(frequency * time)
    sums = _blocks(steady * x.conj() * turn.conj(), size)
    wander = np.unwrap(np.angle(sums * sums.sum().conjugate()))
    if len(sums) > 3 and wander.std() > max(0.03, 2 * np.diff(wander).std()):
        turn *= phasors(np.interp(time, (np.arange(len(sums)) + 0.5) * size, wander) / (2 * np.pi))
    rows, y = slice(2**17), raw * turn.conj()
    plain = (steady * turn.conj())[rows]
    lag, rails = (
        fine_peak(plain, x[rows])[0],
        [fine_peak(plain, rail[rows])[0] for rail in (x.real, x.imag)],
    )
    # If I and Q have different delays, no fraction is the delay of both.
    if abs(lag) < 0.02 or (abs(rails[0] - rails[1]) > _SKEWED_SAMPLES and match.strength > 0.2):
        lag = max(range(-3, 4), key=lambda whole: abs(np.vdot(x[rows], np.roll(plain, -whole))))
    rails_seen = abs(raw.view(np.float32))
    clipped = float(np.mean(rails_seen >= 0.999 * rails_seen.max()))
    if lag:
        count = fft.next_fast_len(len(y) + 64)
        y = fft.ifft(fft.fft(y, count) * phasors(fft.fftfreq(count) * lag))[: len(y)]
        turn *= np.complex64(np.exp(2j * np.pi * frequency * lag))
    spread = x - x.mean()
    gain = complex(np.sum(spread.conj() * y, dtype=complex) / np.sum(abs(spread) ** 2, dtype=float))
    at_start = gain / level * np.exp(-2j * np.pi * frequency * first)
    return Aligned(
        x,
        y / np.complex64(gain),
        turn * np.complex64(gain),
        complex(at_start),
        lag,
        float(frequency),
        swapped=match.swapped,
        clipped=clipped,
    )

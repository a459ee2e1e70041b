"""Crest-factor reduction (CFR) by peak cancellation."""

from functools import cache

import numpy as np

from e2ephy.dsp.pulse import ROLLOFF, root_raised_cosine
from e2ephy.kernels.jit import kernel
from e2ephy.kernels.simd import WIDTH, greater_bits, load, spread, store, zip_low

PASSES = 6  # twice as many gain under 0.01 dB
_AIM = 0.99  # just under the ceiling, so that a neighbour's pulse seldom lifts a peak over it again
_HALF_SPAN = 6  # symbols
_IN_BAND_COST = 0.3  # at 0.1 the pulses have side lobes that make new peaks, and can run away


@cache
def cancelling_pulses(sps: int, leakage_cost: float) -> np.ndarray:
    """Return (sps, taps): the pulse that cancels a peak at each sample of a symbol period.

    Each is 1 in the middle, and has the least error at the receiver's symbols plus `leakage_cost`
    times its energy outside the channel. Between two symbols, much of it lies in the roll-off,
    where the receiver's sampling does not see it.
    """
    lags = np.arange(-_HALF_SPAN * sps, _HALF_SPAN * sps + 1)
    band, unit = (1 + ROLLOFF) / sps, np.eye(len(lags))
    energy = _IN_BAND_COST * unit + leakage_cost * (
        unit - band * np.sinc(band * (lags[:, None] - lags))
    )
    pulses = []
    for phase in range(sps):
        seen = root_raised_cosine((lags + phase) / sps - np.arange(-16, 17)[:, None])
        pulse = np.linalg.solve(seen.T @ seen / sps + energy, lags == 0)
        pulses.append(pulse / pulse[len(lags) // 2])
    return np.array(pulses, np.float32)


def band_pulse(signal: np.ndarray) -> np.ndarray:
    """Return (1, 129): a pulse within the band about 0 Hz that holds 99% of `signal`'s power."""
    density, places = abs(np.fft.fft(signal)) ** 2, abs(np.fft.fftfreq(len(signal)))
    order = np.argsort(places)
    edge = places[order][np.searchsorted(density[order].cumsum(), 0.99 * density.sum())]
    return (np.sinc(max(2 * edge - 0.05, edge) * np.arange(-64, 65)) * np.kaiser(129, 6))[None]


@kernel
def cancel_peaks(samples: np.ndarray, pulses: np.ndarray) -> np.ndarray:
    """Return complex64 `samples` with their peaks above 1 brought down to about 1.

    A peak at sample n takes row n mod len(`pulses`). Each pass acts on the peaks that it found at
    its start, so no sample is moved by one that is over `PASSES` half pulses away.
    """
    count, (phases, taps) = len(samples), pulses.shape
    half, row = taps // 2, -(-2 * taps // WIDTH) * WIDTH
    doubled = np.zeros((phases, row), np.float32)  # for I and Q
    for phase in range(phases):
        for tap in range(2 * taps):
            doubled[phase, tap] = pulses[phase, tap >> 1]
    padded = np.zeros(count + row + WIDTH, np.complex64)
    out, power = padded[half : half + count], np.zeros(count + WIDTH + 2, np.float32)
    for n in range(count):
        out[n] = samples[n]
    places, excess = np.empty(count, np.int64), np.empty(count, np.complex64)
    for _ in range(PASSES):
        for n in range(count):
            power[n + 1] = out[n].real ** 2 + out[n].imag ** 2
        found = 0
        for first in range(0, count, WIDTH):
            here = load(power, first + 1)
            peaks = greater_bits(here, 1) & greater_bits(here, load(power, first + 2))
            peaks &= ~greater_bits(load(power, first), here)
            while peaks:
                n = first + int(np.log2(np.float32(peaks & -peaks)) + 0.5)
                places[found], excess[found] = n, out[n] * (1 - _AIM / np.sqrt(power[n + 1]))
                found, peaks = found + 1, peaks & (peaks - 1)
        for peak in range(found):
            n = places[peak]
            size, start = zip_low(spread(excess[peak].real), excess[peak].imag), n % phases * row
            for at in range(0, row, WIDTH):
                lowered = load(padded, 2 * n + at) - size * load(doubled, start + at)
                store(padded, 2 * n + at, lowered)
        if not found:
            break
    return out

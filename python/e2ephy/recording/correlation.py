"""Finding one waveform in another, at any frequency offset and with I and Q either way round."""

import math
from collections.abc import Iterable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import fft

from e2ephy.dsp.phasors import phasors
from e2ephy.recording.columns import Column

WINDOW = 2**18
MIN_OVERLAP = 256
_SIGNIFICANT = 32.0  # a peak over its surroundings; noise passes this once in 1e14 tries
_TEMPLATE = 2048
_SEARCHED_OFFSET = 0.06  # cycles a sample, when only the slow search finds anything


class Match(NamedTuple):
    """Near n = `anchor`, received[n + lag] is sent[n] turning at `frequency` cycles a sample."""

    lag: int
    frequency: float
    swapped: bool
    anchor: int
    strength: float  # the share of the received power that one tap explains


def swap(samples: np.ndarray) -> np.ndarray:
    """Return `samples` with I and Q exchanged."""
    return np.complex64(1j) * samples.conj()


def centred(samples: np.ndarray) -> np.ndarray:
    """Return `samples` at zero mean and unit power, with 0 for any that is not finite."""
    good = np.isfinite(samples)
    if not good.any():
        return np.zeros(len(samples), np.complex64)
    mean = np.complex64(samples[good].mean(dtype=complex))
    clean = np.where(good, samples - mean, np.complex64(0))
    return clean / np.float32(np.sqrt(np.mean(abs(clean) ** 2, dtype=float)) or 1)


def correlate(received: np.ndarray, sent: np.ndarray) -> np.ndarray:
    """Return sum over n of received[n + lag] conj(sent[n]). Negative lags index from the end."""
    size = fft.next_fast_len(len(received) + len(sent))
    return fft.ifft(fft.fft(received, size) * fft.fft(sent, size).conj())


def tone(product: np.ndarray) -> tuple[float, float, float]:
    """Return the frequency and power of the strongest line in `product`, and its contrast."""
    size = fft.next_fast_len(4 * len(product))
    power = abs(fft.fft(product, size)) ** 2
    peak = int(power.argmax())
    near = power.take(peak + np.arange(-400, 401), mode="wrap")
    left, top, right = near[399:402].astype(float)
    shift = 0.5 * (left - right) / min(left - 2 * top + right, -1e-30)
    floor = max(np.median(near) / np.log(2), power.mean()) + 1e-30
    return float(((peak + shift) / size + 0.5) % 1 - 0.5), float(top), float(top / floor)


def block_sums(values: np.ndarray, size: int) -> np.ndarray:
    """Return the sums of `values` over blocks of `size`. A short last one joins its neighbour."""
    starts = np.arange(0, max(1, len(values) - size // 2), size)
    return np.add.reduceat(values, starts, dtype=complex)


def carrier_frequency(product: np.ndarray, guess: float) -> float:
    """Return the frequency of the line in `product`, in cycles a sample, looking near `guess`."""
    step = max(1, len(product) // 2**10)
    near, _, contrast = tone(block_sums(product * phasors(-guess * np.arange(len(product))), step))
    if contrast > _SIGNIFICANT * 8 or (step == 1 and contrast > _SIGNIFICANT):
        return guess + near / step
    far, _, stands_out = tone(product)
    return far if stands_out > _SIGNIFICANT else guess


def _verify(received: np.ndarray, sent: np.ndarray, lag: int, swapped: bool) -> Match | None:
    """Test one lag coherently, on the short stretch where it does best."""
    first, stop = max(0, -lag), min(len(sent), len(received) - lag)
    if stop - first < MIN_OVERLAP:
        return None
    found, stretches = [], min(8, math.ceil((stop - first) / 2**15))
    for start in np.linspace(first, stop, stretches, endpoint=False).astype(int):
        rows = slice(start, min(stop, start + 2**15))
        x, y = sent[rows], received[rows.start + lag : rows.stop + lag]
        frequency, power, contrast = tone((swap(y) if swapped else y) * x.conj())
        if contrast > _SIGNIFICANT:
            strength = power / float(np.vdot(x, x).real * np.vdot(y, y).real)
            found.append(Match(lag, frequency, swapped, int(start), strength))
    return _best(found)


def _best(tries: Iterable[Match | None]) -> Match | None:
    # A real-valued signal fits as well swapped as not; then the plain reading is the likelier.
    return max(filter(None, tries), key=lambda m: m.strength * (1 - m.swapped / 10), default=None)


def _peak(values: np.ndarray, received: int) -> tuple[int, float]:
    """Return the lag of the largest of `values` from `correlate`, and how far it stands out."""
    power = abs(values) ** 2
    peak = int(power.argmax())
    floor = power.take(peak + np.arange(-4096, 4097), mode="wrap").mean() + 1e-30
    return peak if peak < received else peak - len(values), float(power[peak] / floor)


def quick_match(received: np.ndarray, sent: np.ndarray) -> Match | None:
    """Correlate the samples, and their turns from one to the next, which no offset changes.

    Both signals are `centred`. Returns None if they agree nowhere.
    """
    turns = [centred(each[1:] * each[:-1].conj()) for each in (received, sent)]
    lags = set()
    for y, x in (turns, (received, sent)):
        for view in (y, y.conj()):
            lag, contrast = _peak(correlate(view, x), len(y))
            if contrast > 14:
                lags.add(lag)
    tries = ((lag, swapped) for lag in sorted(lags) for swapped in (False, True))
    return _best(_verify(received, sent, *each) for each in tries)


def _piecemeal(received: np.ndarray, sent: np.ndarray) -> Match | None:
    """Look for a few short pieces of a capture, which may break too often to agree as a whole."""
    for start in np.linspace(0, max(0, min(len(received), len(sent)) - 1024), 5, dtype=int)[:4]:
        piece = centred(received[start : start + 1024])
        if piece.any() and (found := quick_match(piece, sent)) and found.strength > 0.25:
            return found._replace(lag=found.lag + int(start))
    return None


def _thorough(received: np.ndarray, sent: np.ndarray) -> Match | None:
    """Try every frequency in turn with a short template. This is slow, and works in deep noise."""
    start = max(0, min(len(sent), len(received)) // 2 - _TEMPLATE // 2)
    template = sent[start : start + _TEMPLATE]
    size = fft.next_fast_len(len(received) + len(template))
    pattern, step = fft.fft(template, size).conj(), max(1, round(0.7 * size / len(template)))
    peaks, reach = [], int(_SEARCHED_OFFSET * size / step)
    for swapped in (False, True):
        spectrum = fft.fft(swap(received) if swapped else received, size)
        for shift in np.arange(-reach, reach + 1) * step:
            power = abs(fft.ifft(np.roll(spectrum, -shift) * pattern))
            peak = int(power.argmax())
            lag = (peak if peak < len(received) else peak - size) - start
            peaks.append((power[peak], lag, swapped))
    return _best([_verify(received, sent, lag, swapped) for _, lag, swapped in sorted(peaks)[-3:]])


def matches(received: Column, sent: Column) -> Iterator[Match]:
    """Yield places where the two agree, the earliest first. Little of either is held at once."""
    heads = [centred(column.head(WINDOW)) for column in (received, sent)]
    found = quick_match(*heads)
    if not found or found.strength < 0.25:
        found = _best([found, _piecemeal(*heads)])
    if found:
        yield found
    if found := _thorough(heads[0][: WINDOW // 2], heads[1][: WINDOW // 2]):
        yield found
    for start in range(WINDOW, max(received.size, sent.size), WINDOW):
        if start + MIN_OVERLAP < received.size:
            later = centred(received.read(start, min(start + WINDOW, received.size)))
            if found := quick_match(later, heads[1]):
                yield found._replace(lag=found.lag + start)
        if start + MIN_OVERLAP < sent.size:
            later = centred(sent.read(start, min(start + WINDOW, sent.size)))
            if found := quick_match(heads[0], later):
                yield found._replace(lag=found.lag - start, anchor=found.anchor + start)


def tapered(samples: np.ndarray) -> np.ndarray:
    """Return `samples` faded in and out, so that their ends do not move a correlation's peak."""
    rows = np.arange(len(samples), dtype=np.float32)
    return samples * np.minimum(1, np.minimum(rows, rows[::-1]) / 96)


@cache
def _fine_grid(reach: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return whole lags, fine lags within ±`reach`, and the matrix from values at one to other."""
    taps, lags = np.arange(-reach - 24, reach + 25), np.arange(-128 * reach, 128 * reach + 1) / 128
    distance = lags[:, None] - taps
    return taps, lags, np.sinc(distance) * np.cos(np.pi / 2 * np.clip(distance / 24, -1, 1)) ** 2


def fine_peak(received: np.ndarray, sent: np.ndarray, reach: int = 3) -> tuple[float, complex]:
    """Return the fractional lag within ±`reach` at which two signals agree, and the gain."""
    size = fft.next_fast_len(len(sent) + 64 + reach)
    values = fft.ifft(fft.fft(received, size) * fft.fft(sent, size).conj())
    taps, lags, interpolator = _fine_grid(reach)
    curve = interpolator @ values[taps]
    best = int(abs(curve).argmax())
    return float(lags[best]), complex(curve[best] / (np.vdot(sent, sent).real + 1e-30))

"""Delay, clock offset and echoes: a sum of band-limited readings of one stream."""

from functools import cache

import numpy as np

from e2ephy.kernels.jit import kernel
from e2ephy.kernels.simd import WIDTH, load, total

_HALF = WIDTH // 2
_MARGIN = WIDTH  # zeros on each side of the history
_PHASES = 4096


@cache
def _interpolator() -> np.ndarray:
    """Return a Kaiser-windowed sinc for each fraction of a sample, shaped (phases + 1, taps)."""
    t = np.arange(1 - _HALF, _HALF + 1) - np.arange(_PHASES + 1)[:, None] / _PHASES
    window = np.i0(7.5 * np.sqrt(1 - (t / _HALF) ** 2)) / np.i0(7.5)
    return np.round(np.sinc(t) * window, 12).astype(np.float32)


class Resampler:
    """out[n] = sum over paths of gain * x(n * step - delay), with x zero before its start.

    It holds back the few samples for which the interpolator has yet to see the input.
    """

    def __init__(self, delays: list[float], gains: list[complex], step: float = 1.0) -> None:
        self._delays, self._gains = np.array(delays, float), np.array(gains, np.complex64)
        self._step = step
        self._history = np.zeros(0, np.complex64)
        self._forgotten = self._produced = 0

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """Return the output that `samples` make known."""
        history = np.concatenate([self._history, samples], dtype=np.complex64)
        known = self._forgotten + len(history) - _HALF + self._delays.min()
        count = max(0, int(np.ceil(known / self._step)) - self._produced)
        times = np.arange(self._produced, self._produced + count) * self._step
        out = np.zeros(count, np.complex64)
        rails = np.zeros((2, len(history) + 2 * _MARGIN), np.float32)
        rails[0, _MARGIN:-_MARGIN], rails[1, _MARGIN:-_MARGIN] = history.real, history.imag
        for delay, gain in zip(self._delays, self._gains, strict=True):
            _add_path(out, rails, self._forgotten - _MARGIN, times - delay, gain, _interpolator())
        self._produced += count
        needed = int(self._produced * self._step - self._delays.max()) - _HALF - 1
        spent = min(max(0, needed - self._forgotten), len(history))
        self._history, self._forgotten = history[spent:], self._forgotten + spent
        return out


def read_whole_band(samples: np.ndarray, first: float, step: float, count: int) -> np.ndarray:
    """Return `samples` at times `first` + n `step`, with a response that is flat throughout."""
    size = -(-(len(samples) + _MARGIN) // 2048) * 2048
    low, high = np.split(np.fft.fft(samples, size), 2)
    doubled = 2 * np.fft.ifft(np.concatenate([low, np.zeros(size), high]))
    return np.resize(Resampler([-2 * first], [1], 2 * step)(doubled), count)


@kernel
def _add_path(
    out: np.ndarray,
    rails: np.ndarray,
    origin: int,
    times: np.ndarray,
    gain: complex,
    taps: np.ndarray,
) -> None:
    """Add `gain` times the signal at `times`. `rails` has its I and Q from sample `origin` on."""
    for n in range(len(out)):
        whole = np.floor(times[n])
        first = int(whole) - origin + 1 - _HALF
        if first >= 0:
            weights = load(taps, WIDTH * int((times[n] - whole) * _PHASES + 0.5))
            real, imag = load(rails, first), load(rails, rails.shape[1] + first)
            out[n] += gain * complex(total(weights * real), total(weights * imag))

"""Delay, clock offset and echoes: a sum of band-limited readings of one stream."""

from functools import cache

import numpy as np

from e2ephy.jit import kernel
from e2ephy.simd import WIDTH, load, total

_HALF = WIDTH // 2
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
        out = _read(
            history,
            self._forgotten,
            self._produced,
            count,
            self._step,
            self._delays,
            self._gains,
            _interpolator(),
        )
        self._produced += count
        needed = int(self._produced * self._step - self._delays.max()) - _HALF - 1
        spent = min(max(0, needed - self._forgotten), len(history))
        self._history, self._forgotten = history[spent:], self._forgotten + spent
        return out


@kernel
def _read(
    history: np.ndarray,
    forgotten: int,
    produced: int,
    count: int,
    step: float,
    delays: np.ndarray,
    gains: np.ndarray,
    taps: np.ndarray,
) -> np.ndarray:
    out = np.zeros(count, np.complex64)
    margin = 2 * _HALF
    real, imag = (
        np.zeros(len(history) + 2 * margin, np.float32),
        np.zeros(len(history) + 2 * margin, np.float32),
    )
    for n in range(len(history)):
        real[margin + n], imag[margin + n] = history[n].real, history[n].imag
    for path in range(len(delays)):
        for n in range(count):
            time = (produced + n) * step - delays[path]
            whole = np.floor(time)
            first = int(whole) - forgotten + margin + 1 - _HALF
            if first >= 0:
                at = 2 * _HALF * int((time - whole) * _PHASES + 0.5)
                weights = load(taps, at)
                value = complex(
                    total(weights * load(real, first)), total(weights * load(imag, first))
                )
                out[n] += gains[path] * value
    return out

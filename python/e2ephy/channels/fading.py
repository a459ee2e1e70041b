"""Frequency-selective fading: a tapped delay line whose paths each have Clarke's spectrum."""

import math

import numpy as np

from e2ephy.channels.profiles import Profile
from e2ephy.dsp.phasors import phasors
from e2ephy.dsp.resampling import Resampler
from e2ephy.kernels.jit import kernel

RAYS = 32
FADING_STEP = 0.005  # Doppler cycles between the points at which fading is evaluated
_DIRECT_DOPPLER = 0.7  # of the largest shift, as in TR 38.901, section 7.7.2
_REACH = 8  # samples on each side of a path, which its fractional delay spreads over
_LONGEST_STEP, _STEPS_AT_ONCE = 1024, 256  # so that the work stays in the cache


class SelectiveFading:
    """y[n] = sum over paths of g(n) x(n - delay), at unit mean power.

    Each g is a sum of rays from random bearings. It holds back the few samples for which the
    interpolator has yet to see the input.

    Args:
        delays: (P,), in samples, for the paths of `profile`.
        doppler: The largest shift, in cycles a sample. At 0, the paths are drawn once and stay.
    """

    def __init__(
        self, profile: Profile, delays: np.ndarray, doppler: float, rng: np.random.Generator
    ) -> None:
        shares, direct = profile.shares()
        span = math.ceil(delays.max()) + 2 * _REACH + 1
        impulse = np.eye(1, span + _REACH, dtype=np.complex64)[0]
        shapes = np.array([Resampler([d + _REACH], [1])(impulse)[:span].real for d in delays])
        self._lags = np.flatnonzero(shapes.any(0))
        self._shapes = shapes[:, self._lags].astype(np.complex64)
        # One ray from each sector of a half circle. No two share a shift, so none beat for long.
        cosines = np.cos(np.pi * (np.arange(RAYS) + rng.random((len(delays), RAYS))) / RAYS)
        self._shifts = doppler * np.c_[cosines, np.full(len(delays), _DIRECT_DOPPLER)]
        self._phases = rng.random(self._shifts.shape)
        powers = np.c_[shares[:, None].repeat(RAYS, 1) / RAYS, direct * np.eye(len(delays), 1)]
        self._sizes = np.sqrt(powers).astype(np.complex64)
        self._step = max(int(FADING_STEP / max(doppler, FADING_STEP / _LONGEST_STEP)), 1)
        self._history, self._elapsed = np.zeros((2, span - 1), np.float32), 0

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """Return the output that complex64 `samples` make known."""
        out, early = np.empty(len(samples), np.complex64), max(_REACH - self._elapsed, 0)
        size = self._step * _STEPS_AT_ONCE
        for first in range(0, len(samples), size):
            self._filter(samples[first : first + size], out[first : first + size])
        return out[early:]

    def _filter(self, x: np.ndarray, out: np.ndarray) -> None:
        step, (first, offset) = self._step, divmod(self._elapsed, self._step)
        knots = step * np.arange(first, first + (offset + len(x)) // step + 2)
        turns = knots[:, None, None] * self._shifts + self._phases
        gains = np.einsum("kpr,pr->kp", phasors(turns.ravel()).reshape(turns.shape), self._sizes)
        taps = np.einsum("kp,pt->kt", gains, self._shapes)
        rails = np.concatenate([self._history, [x.real, x.imag]], 1)
        _varying_filter(rails[0], rails[1], taps, self._lags, offset, step, out)
        self._history, self._elapsed = rails[:, len(x) :], self._elapsed + len(x)


@kernel
def _varying_filter(
    real: np.ndarray,
    imag: np.ndarray,
    taps: np.ndarray,
    lags: np.ndarray,
    offset: int,
    step: int,
    out: np.ndarray,
) -> None:
    """Filter the rails, which start with their history, by `taps` that are `step` samples apart."""
    history = len(real) - len(out)
    ramp = np.empty(step, np.float32)
    sum_i, sum_q = np.empty_like(ramp), np.empty_like(ramp)
    for knot in range(len(taps) - 1):
        first = max(knot * step - offset, 0)
        count = min((knot + 1) * step - offset, len(out)) - first
        for n in range(count):
            ramp[n], sum_i[n], sum_q[n] = (first + offset + n) / step - knot, 0, 0
        for index, lag in enumerate(lags):
            tap, change = taps[knot, index], taps[knot + 1, index] - taps[knot, index]
            x_i, x_q = real[history + first - lag :], imag[history + first - lag :]
            for n in range(count):
                tap_i, tap_q = tap.real + ramp[n] * change.real, tap.imag + ramp[n] * change.imag
                sum_i[n] += tap_i * x_i[n] - tap_q * x_q[n]
                sum_q[n] += tap_i * x_q[n] + tap_q * x_i[n]
        for n in range(count):
            out[first + n] = complex(sum_i[n], sum_q[n])

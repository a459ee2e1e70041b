"""`e2ephy.learn_stage`: a predistorter for any waveform, through a black box."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from e2ephy.dsp.bursts import delay, in_step
from e2ephy.dsp.crest import band_pulse
from e2ephy.dsp.predistortion import convolve, look_up
from e2ephy.errors import E2EError
from e2ephy.learner.inverse import PATH_TAPS, InverseFit, fitted_filter
from e2ephy.model.stage import FULL_SCALE, Stage

_FEWEST_SAMPLES, _MOST_SAMPLES = 2000, 2**17
_LAST_ROUNDS = 2  # in which only the filter and the level settle
_CLIPPED = 0.999 * FULL_SCALE
_SILENCE = 512  # samples to each side, which is also the longest delay


def _checked(signal: ArrayLike) -> np.ndarray:
    x = np.asarray(signal)
    if x.ndim != 1 or x.dtype.kind != "c" or len(x) < _FEWEST_SAMPLES:
        raise E2EError(
            f"the signal is {x.dtype} shaped {x.shape}; expected at least {_FEWEST_SAMPLES} "
            "complex samples, shaped (N,)"
        )
    if not 0 < (peak := abs(x).max()) <= 1.0001:
        raise E2EError(f"the signal peaks at {peak:.4g}; expected above 0, and at most 1")
    return x.astype(np.complex64)


def learn_stage(
    amplifier: Callable[[np.ndarray], ArrayLike],
    signal: ArrayLike,
    *,
    rounds: int = 12,
    memory: int = 20,
    backoff_db: float = 0.0,
) -> Stage:
    """Learn a stage that makes `amplifier` linear for waveforms like `signal`.

    It sends `signal` as it is, and then once in each round through the stage so far. The output
    keeps the power that it had, less `backoff_db`. Peaks that the amplifier cannot give at that
    power are cancelled within the signal's own band.

    Args:
        amplifier: From (N,) complex64 samples to the (N,) that arrive, on the same clock and
            carrier. It may add noise, a gain, a phase, and a delay of up to 512 samples.
        signal: (N,) complex, at the level at which it will be sent, with no |x| over 1. It needs
            room for its neighbours: three samples or more for each hertz of its width. A round
            takes the next 131,072 samples, or all.
        rounds: From 3 to 100.
        memory: How many samples back and forward the predistorter looks, from 1 to 64.
        backoff_db: From 0 to 30.

    Returns:
        The stage, which `e2e.predistorter` runs.

    Raises:
        E2EError: If a setting or the signal is bad, or the amplifier's answer is not of its shape,
            not finite, or unrelated to it.

    Example:
        >>> noise = np.random.default_rng(0).normal(size=(8000, 2)).view(complex)[:, 0]
        >>> x = 0.12 * np.convolve(noise, np.hanning(19) / 2.6, "same")
        >>> def amplifier(x): return x / (1 + abs(x / 0.8) ** 2) ** 0.5
        >>> def evm(y): return np.std(y / np.vdot(x, y) * np.vdot(x, x) - x) / np.std(x)
        >>> stage = learn_stage(amplifier, x, rounds=6, memory=1)
        >>> bool(evm(amplifier(stage(x))) < evm(amplifier(x)) / 5)
        True
    """
    x = _checked(signal)
    for name, value, least, most in ("rounds", rounds, 3, 100), ("memory", memory, 1, 64):
        if value not in range(least, most + 1):
            raise E2EError(f"{name} is {value!r}; expected a whole number from {least} to {most}")
    if not 0 <= backoff_db <= 30:
        raise E2EError(f"backoff_db is {backoff_db!r}; expected 0 to 30")
    parts = [
        np.pad(each, _SILENCE) for each in np.array_split(x, math.ceil(len(x) / _MOST_SAMPLES))
    ]

    def heard(sent: np.ndarray) -> np.ndarray:
        y = np.asarray(amplifier(sent.copy()))
        if y.shape != sent.shape or y.dtype.kind != "c" or not (np.isfinite(y).all() and y.any()):
            raise E2EError(
                f"the amplifier gave {y.dtype} shaped {y.shape}; expected {len(sent)} finite "
                "complex samples, not all 0"
            )
        return y

    plain = heard(parts[0])
    lags = [lag for lag in range(1, int(memory) + 1) if lag <= 4 or lag % 2 == 0]
    fit = InverseFit.of(lambda each: [in_step(parts[0], plain, each)], lags, int(memory))
    burst = in_step(parts[0], plain, fit.predistorter)
    if abs(np.vdot(burst.wanted, burst.received)) ** 2 < 0.1 * _energy(burst.wanted) * _energy(
        burst.received
    ):
        raise E2EError("what the amplifier gave does not follow from the signal; check its carrier")
    pulse, power = band_pulse(x), _energy(plain) / _energy(parts[0]) * 10 ** (-backoff_db / 10)
    level = (_energy(burst.wanted) / _energy(parts[0])) ** 0.5 * 10 ** (-backoff_db / 20)
    taps = np.ones(1, np.complex64)
    for index in range(int(rounds)):
        part, stage = parts[(index + 1) % len(parts)], Stage(level * taps, pulse, fit.predistorter)
        wanted = look_up(stage.wanted(part), np.ones(2, np.complex64))[0]
        y = heard(sent := stage(part))
        # No equaliser may follow, so the filter undoes the path, up to a whole number of samples.
        taps = fitted_filter(np.roll(y, -round(delay(wanted, y))), wanted, PATH_TAPS)
        taps *= (_energy(part) / _energy(convolve(part, taps))) ** 0.5
        share = _energy(y) / _energy(part) / power
        level /= min(max(share, 0.8), 1.25) ** 0.5
        if index < rounds - _LAST_ROUNDS:
            burst = in_step(sent, y, fit.predistorter)
            wanted, known = (
                np.pad(wanted, (0, len(burst.sent) - len(part))),
                abs(burst.sent) < _CLIPPED,
            )
            fit.improve([burst._replace(wanted=wanted, known=known)])
    return Stage(level * taps, pulse, fit.predistorter)


def _energy(samples: np.ndarray) -> float:
    return float(np.vdot(samples, samples).real)

"""The classical transmitter: crest-factor reduction (CFR) and digital predistortion (DPD).

The predistorter is a memory polynomial, fitted by indirect learning: by least squares from the
amplifier's output back to its input, and then put in front of it.
"""

import math
from collections.abc import Sequence

import numpy as np

from e2ephy.channels.settings import ChannelSettings
from e2ephy.dsp.crest import cancelling_pulses
from e2ephy.dsp.predistortion import Predistorter
from e2ephy.dsp.pulse import HALF_SPAN, TX_RMS, transmit_filter
from e2ephy.measure.emissions import BlackBox, drawn_payloads, emissions_of, frames_of
from e2ephy.model.model import Model
from e2ephy.model.stage import MAX_ORDERS, Stage
from e2ephy.phy.frame import VERSION_1

_FRAMES = 60  # of air time, as the learner has
# The rest were chosen on Rapp's amplifier at 1.2 times the rms, with memory and without, for limits
# of 30 to 42 dB. Noise in the regressors biases the fit, so a short burst is repeated and averaged.
_BURST = 630  # symbols
_CEILINGS = 0.78, 0.86, 0.92, 0.97, 1.0  # clipping levels, over the amplifier's highest output
_TRAINING_DRIVE, _MOST_DRIVE = 0.7, 0.95  # the rms over the clipping level
_LEAKAGE_COSTS = 1.0, 5.0, 30.0  # from wide cancelling pulses to those that stay in the channel
_REACH_SYMBOLS = 1.5  # of the memory, to each side
_MEMORY_RIDGE = 1e-3  # with less, the memory terms follow the noise and leak
_STEP_DB, _STEPS, _JUDGED_FRAMES = 0.5, 60, 2


def _inverse(sent: np.ndarray, heard: np.ndarray, reach: int) -> Predistorter:
    """Fit `sent` from `heard` up to a size of 1. Both are (bursts, samples), and periodic."""
    lags = np.arange(-reach, reach + 1)
    near = np.stack([np.roll(heard, lag, axis=1).ravel() for lag in lags], 1)
    rows = (abs(near) < 1.02).all(1)
    near = near[rows, :, None]
    terms = (near * abs(near) ** np.arange(MAX_ORDERS)).reshape(len(near), -1)
    ridge = len(near) * np.repeat(np.where(lags, _MEMORY_RIDGE, 1e-10), MAX_ORDERS)
    adjoint = terms.conj().T
    weights = np.linalg.solve(adjoint @ terms + np.diag(ridge), adjoint @ sent.ravel()[rows])
    return Predistorter(np.ones(2), np.stack([lags, lags], 1), weights.reshape(len(lags), -1))


def fit_cfr_dpd(amplifier: BlackBox, sps: int, seed: int = 0) -> list[Stage]:
    """Return classical stages for `amplifier`, from 60 frames' worth of samples through it.

    There is one for each clipping level and cancelling pulse, with memory and without, each at the
    highest drive worth trying. `best_stage` chooses among them.

    Args:
        amplifier: From samples (N,), at an rms of 0.15 at full drive, to as many of its output.
            They may have noise, any gain, and a delay of up to 300 symbols.
    """
    rng, reach = np.random.default_rng(seed), round(_REACH_SYMBOLS * sps)
    repeats = _FRAMES * VERSION_1.length // (_BURST + 2 * HALF_SPAN) // (1 + len(_CEILINGS))

    def burst() -> np.ndarray:
        return transmit_filter(rng.normal(0, 0.5**0.5, (_BURST, 2)).view(complex).ravel(), sps)

    def averaged(samples: np.ndarray) -> np.ndarray:
        return amplifier(np.tile(samples, repeats)).reshape(repeats, -1)[1:].mean(0, dtype=complex)

    bare = averaged(first := burst())
    match = np.fft.ifft(np.fft.fft(bare) * np.fft.fft(first).conj())
    delay = int(abs(match).argmax())
    highest = abs(np.roll(bare, -delay))[np.argsort(abs(first))[-len(first) // 100 :]].mean()
    gain, full = highest * match[delay] / abs(match[delay]), np.std(bare) / highest
    sent, heard = first[None], np.roll(bare, -delay)[None] / gain

    def stage(ceiling: float, drive: float, cost: float, inverse: Predistorter) -> Stage:
        taps = np.array([min(drive, full / ceiling) / TX_RMS])
        return Stage(taps, cancelling_pulses(sps, cost), inverse)

    for ceiling in _CEILINGS:  # each burst goes through the fit to all the earlier ones
        inverse = _inverse(sent, heard / ceiling, reach)
        samples = stage(ceiling, _TRAINING_DRIVE, _LEAKAGE_COSTS[1], inverse)(burst())
        sent = np.vstack([sent, samples])
        heard = np.vstack([heard, np.roll(averaged(samples), -delay) / gain])
    return [
        stage(ceiling, _MOST_DRIVE, cost, inverse)
        for ceiling in reversed(_CEILINGS)
        for inverse in (_inverse(sent, heard / ceiling, memory) for memory in (0, reach))
        for cost in _LEAKAGE_COSTS
    ]


def best_stage(
    stages: Sequence[Stage],
    model: Model,
    channel: ChannelSettings | BlackBox,
    esn0_db: float,
    aclr_db: float,
) -> Stage:
    """Return the stage and drive that keep `aclr_db` with the least noise and distortion together.

    Plain back-off takes part too. `model` gives the points, and `channel` is as for `emissions`,
    with a small-signal gain of 1. For an adaptive link, give points drawn from a Gaussian.
    """
    sps, payloads = stages[0].sps, drawn_payloads(model.codebook, _JUDGED_FRAMES)
    best, least = Stage.backoff(0, sps), math.inf
    for stage in best, *stages:
        before = math.inf
        for step in range(_STEPS):
            driven = stage.backed_off(step * _STEP_DB)
            emitted = emissions_of(frames_of(payloads, sps, driven), channel, sps)
            noise = 10 ** (-(esn0_db + emitted.power_db) / 10)
            error = noise + (emitted.evm_percent / 100) ** 2
            if noise >= least or error > 1.01 * before:
                break
            if emitted.aclr_db >= aclr_db:
                before = error
                if error < least:
                    best, least = driven, error
    return best

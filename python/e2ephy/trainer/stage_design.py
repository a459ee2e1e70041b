"""From a predistorter to a whole stage for the modem. That takes no air time."""

import math
from dataclasses import replace

import numpy as np

from e2ephy.dsp.crest import cancelling_pulses
from e2ephy.dsp.predistortion import Predistorter, convolve, look_up
from e2ephy.dsp.pulse import TX_RMS, transmit_filter
from e2ephy.learner.inverse import fitted_filter
from e2ephy.measure.emissions import aclr_db
from e2ephy.measure.gauge import GAUSSIAN
from e2ephy.model.stage import Stage

_LAGS = 1, 2, 4, 8  # in quarters of a symbol
_LEAKAGE_COSTS = np.geomspace(1000, 0.1, 25).tolist()  # of the pulses, the cleanest first
_MOST_POWER = 0.98  # of full drive, so that no frame has to be turned down
_SYMBOLS = 5000


def memory_lags(sps: int) -> list[int]:
    """Return the lags, in samples, of a predistorter for the modem."""
    return sorted({round(lag * sps / 4) for lag in _LAGS} - {0})


def disc(count: int) -> np.ndarray:
    """Return (count, 1) words that fill a disc evenly, as good points do under a limit on peaks."""
    sizes, turns = np.random.default_rng(0).random((2, count, 1))
    return (np.sqrt(sizes / sizes.mean()) * np.exp(2j * np.pi * turns)).astype(np.complex64)


class StageDesigner:
    """For the modem's pulse at `sps`. Leakage is that of Gaussian symbols, which leak most."""

    def __init__(self, sps: int) -> None:
        self._sps = sps
        self._signals = [transmit_filter(x[:_SYMBOLS, 0], sps) for x in (GAUSSIAN, disc(_SYMBOLS))]

    def stage(self, inverse: Predistorter, papr_db: float, leakage: float = 0.0) -> Stage:
        """Return the one that cuts the peaks `papr_db` above the mean, or more if power requires.

        Its pulses are the sharpest whose `own_leakage` is at most `leakage`, or else the cleanest.
        """
        gaussian = self._signals[0]
        small = gaussian * np.float32(0.4 / TX_RMS)
        # The stage as a whole stays flat, so the receiver's equaliser suits frames with or without.
        taps = fitted_filter(inverse(small), small, 4 * self._sps + 1)
        taps /= np.std(convolve(gaussian, taps))
        stage = Stage(taps, cancelling_pulses(self._sps, _LEAKAGE_COSTS[0]), inverse)
        stage = self._within_power(stage.backed_off(papr_db))
        for cost in _LEAKAGE_COSTS[1:] if leakage > 0 else ():
            sharper = replace(stage, pulses=cancelling_pulses(self._sps, cost))
            if self.own_leakage(sharper) > leakage:
                break
            stage = sharper
        return self._within_power(stage)

    def _within_power(self, stage: Stage) -> Stage:
        while (power := max(np.var(stage(x)) for x in self._signals) / TX_RMS**2) > _MOST_POWER:
            stage = stage.backed_off(10 * math.log10(power / _MOST_POWER) + 0.01)
        return stage

    def papr_db(self, stage: Stage) -> float:
        """Return how far above the mean power `stage` cuts the peaks."""
        return -20 * math.log10(np.std(convolve(self._signals[0], stage.filter)))

    def own_leakage(self, stage: Stage, symbols: np.ndarray | None = None) -> float:
        """Return the share of the power that would leak if the amplifier were quite straight."""
        signal = self._signals[0] if symbols is None else transmit_filter(symbols, self._sps)
        clipped = look_up(stage.wanted(signal), np.ones(2, np.complex64))[0]
        return 10 ** (-aclr_db(clipped, self._sps) / 10)

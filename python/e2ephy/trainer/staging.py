"""Learns a stage on a live link: the predistorter from waveforms, and its drive by MI."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from e2ephy.learner.estimate import estimate_mi
from e2ephy.learner.inverse import InverseFit, level_at, narrowed, sounded
from e2ephy.measure.channel import Channel
from e2ephy.measure.gauge import GAUSSIAN, Gauge
from e2ephy.model.stage import Stage
from e2ephy.trainer.stage_design import StageDesigner, disc, memory_lags

_ROUND_FRAMES = 4, 4, 4, 4, 6, 8
# How steep the table may be where the peaks are cut, round by round. At the last, a Rapp amplifier
# gives 97% of its limit.
_EXPANSIONS = 1.8, 3, 6, 12
_LEARNING_PAPR_DB, _USUAL_PAPR_DB, _PAPR_STEP_DB = 5.0, 3.5, 0.8
_MOST_STEPS, _MOST_EXTRA_ROUNDS = 14, 4
_SOUNDING = 10**-4.9  # of the power, in each neighbour: as much as the pulse itself leaks
_SPARE_DB = 1.0  # over the limit, so that a few frames can show that it is kept
_JUDGED_SYMBOLS = 10_000
_log = logging.getLogger("e2ephy")


class Stager:
    """Makes stages for one amplifier, which keep an ACLR whatever symbols go through them.

    Args:
        channel: The link's probes, with any design noise.
    """

    def __init__(self, gauge: Gauge, channel: Channel) -> None:
        self._gauge, self._channel, self._designer = gauge, channel, StageDesigner(gauge.sps)
        lags = memory_lags(gauge.sps)
        self._fit = InverseFit.of(lambda each: gauge.bursts(gauge.first, each), lags, lags[-1])
        self._step, self._caution_db = 0, 0.0
        self._left = 0.0  # the share of the power that the predistorter leaves leaking

    @property
    def _level(self) -> float:
        """Where in the table the peaks are cut."""
        level = level_at(self._fit.predistorter, _EXPANSIONS[self._step])
        return level * 10 ** (-self._caution_db / 20)

    def _stage(self, papr_db: float, aclr_db: float = 100) -> Stage:
        inverse = narrowed(self._fit.predistorter, self._level)
        return self._designer.stage(inverse, papr_db, 10 ** (-aclr_db / 10) - self._left)

    def _straighten(self, least_db: float, rounds: Sequence[int]) -> None:
        """Improve the predistorter. The probes climb its table only while they keep `least_db`."""
        for frames in rounds:
            whole = sounded(self._fit.predistorter, _SOUNDING)
            stage = self._stage(_LEARNING_PAPR_DB + (not self._step))
            stage = replace(stage, predistorter=narrowed(whole, self._level))
            waveforms = self._gauge.waveforms(self._gauge.payloads(GAUSSIAN, frames // 2), stage)
            found = self._gauge.correlated(waveforms, stage).leakage()
            self._fit.improve(self._gauge.bursts(waveforms, whole), _SOUNDING)
            self._left = max(
                10 ** (-found.aclr_db / 10) - _SOUNDING - self._designer.own_leakage(stage), 0
            )
            _log.debug("With the peaks at %.2f of the table: %s.", self._level, found)
            if found.aclr_db + found.stderr_db < least_db:
                self._caution_db += 0.4
            else:
                self._step = min(self._step + 1, len(_EXPANSIONS) - 1)
                self._caution_db *= 1 if found.aclr_db < least_db + 3 else 0.5

    def _best_papr_db(self, aclr_db: float) -> float:
        """Return where cutting the peaks leaves the most MI, from a parabola at the best step."""
        words, lowest = disc(_JUDGED_SYMBOLS), self._designer.papr_db(self._stage(0))

        @cache
        def information(steps: int) -> float:
            stage = self._stage(lowest + steps * _PAPR_STEP_DB, aclr_db)
            return estimate_mi(words, self._channel.exchange(words, stage)).bits

        steps = max(round((_USUAL_PAPR_DB - lowest) / _PAPR_STEP_DB), 0)
        while steps < _MOST_STEPS:
            before, steps = steps, max(range(max(steps - 1, 0), steps + 2), key=information)
            if steps == before:
                break
        if not 0 < steps < _MOST_STEPS:
            return lowest + steps * _PAPR_STEP_DB
        low, middle, high = map(information, range(steps - 1, steps + 2))
        vertex = (high - low) / (4 * middle - 2 * (low + high) + 1e-9)
        return lowest + (steps + vertex) * _PAPR_STEP_DB

    def best(self, least_db: float) -> tuple[Stage, bool]:
        """Return the stage with most MI near an ACLR of `least_db`, and whether it keeps that."""
        self._straighten(least_db, _ROUND_FRAMES)
        for _ in range(_MOST_EXTRA_ROUNDS):
            if self._left < 10 ** (-least_db / 10) / 2:
                break
            self._straighten(least_db + 2, _ROUND_FRAMES[-1:])
        aim_db = least_db + _SPARE_DB
        papr_db = self._best_papr_db(aim_db)
        for _ in range(2):
            stage = self._stage(papr_db, aim_db)
            found = self._gauge.leakage(GAUSSIAN, stage, lambda found: found.decides(least_db))
            _log.debug("With the peaks %.1f dB over the mean: %s.", papr_db, found)
            if found.assured_db >= least_db:
                return stage, True
            aim_db += least_db + _SPARE_DB - found.assured_db
        return self._stage(papr_db, aim_db), False

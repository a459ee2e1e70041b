"""Chooses each frame's mode and code rate from the receiver's reports. It reads no clock.

A frame that decodes gives its exact GMI, which foretells the code rate that the next can have. The
margin below that is the one that would have delivered most over the recent errors of such forecasts.
Now and then a frame tries a neighbouring mode, so that the drive level, the shaping and the pilots
suit a channel that is not white noise. When the SNR jumps, all that is dropped for a table.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from e2ephy.link.modes import FULL_UNITS, LOWEST_RATE, Mode, awgn_gmi_bits, best_qam
from e2ephy.phy.header import DRIVES_DB
from e2ephy.phy.modulation import Modulation, Qam, qam_family

# All in bits a symbol, and chosen on white noise, steps of SNR and a compressing amplifier.
_CAUTION = 0.2  # for a mode that has not been measured, or a short frame, at a GMI of 3 or more
_MARGINS = np.geomspace(0.01, 4, 60)
_WATERFALL = 0.008  # the spread of the GMI at which a full frame just decodes
_MOVED = 0.2  # a change in the best mode's GMI that outdates what the others measured
_HOPELESS = 0.4  # a neighbour that the table puts this far behind is not tried

_JUMP_DB = 1.5  # six standard errors of the SNR that one frame's head gives
_SAFE_DB = 6.0  # given up when the reports stop for good
_SPARE_HEADER_DB = 1.8  # below this, a single header is lost more often than the spare one costs
_MEMORY, _ERRORS, _REVISIT = 5, 200, 24  # frames


@dataclass
class _Estimate:
    gmi_bits: float
    weight: float  # in full frames
    frame: int  # when it was last measured


class Choice(NamedTuple):
    """A mode and code rate for one frame."""

    mode: Mode
    code_rate: float
    spare_header: bool
    forecast_bits: float = 0.0  # the GMI that was expected
    margin_bits: float = 0.0
    snr_db: float | None = None  # that was expected; None for a frame that tries another drive
    is_trial: bool = False


class RateControl:
    """Call `choose` and `sent` for each frame, and `hear` with each report."""

    def __init__(self) -> None:
        self.learned: Modulation | None = None
        self._qam = self._best = Mode(qam_family()[1, 0])  # the best classical mode, and of all
        self._snr_db: float | None = None  # at the drive of `_best`
        self._estimates: dict[Mode, _Estimate] = {}
        self._anchor_bits: float | None = None
        self._flying: dict[int, tuple[Choice, float]] = {}
        self._errors: deque[float] = deque([-0.015, 0.0, 0.0, 0.015] * 2, _ERRORS)
        self._margin_bits, self._failures, self._frame, self._tried = 0.05, 0, 0, 0

    @property
    def best(self) -> Mode:
        """The mode of all frames but the trials."""
        return self._best

    @property
    def goodput(self) -> float | None:
        """The bits a symbol that it delivers at its GMI, with no margin; None if not measured."""
        estimate = self._estimates.get(self._best)
        return estimate and self._best.goodput(estimate.gmi_bits)

    def lose_track(self) -> None:
        """Go to the most robust mode, until the next report."""
        self._snr_db = None

    def blind(self) -> Choice:
        """Return a choice that is safe with no reports: well below the last SNR that was known."""
        snr_db = -math.inf if self._snr_db is None else self._snr_db - _SAFE_DB
        mode = Mode(best_qam(_rounded(snr_db)), self._qam.drive * (snr_db > 0))
        rate = mode.code_rate(self._table(mode, snr_db)) if snr_db > -3 else LOWEST_RATE
        return Choice(mode, rate, snr_db < _SPARE_HEADER_DB + _SAFE_DB)

    def choose(self, is_full: bool = True) -> Choice:
        """Return the choice for the next frame, which may be shorter than a full one."""
        if self._snr_db is None:
            return self.blind()
        trial = self._trial()
        mode = trial or self._best
        forecast = self._forecast(mode)
        unsure = mode not in self._estimates or not is_full
        margin = self._margin_bits + unsure * _CAUTION * min(1, forecast / 3)
        spare = self._snr_db < _SPARE_HEADER_DB
        snr_db = self._snr_db if mode.drive == self._best.drive else None
        if not mode.goodput(forecast - margin):  # its code has no rate that low
            qam = best_qam(_rounded(self._snr_db - 3 * margin / min(1, forecast / 2 + 0.1)))
            mode = self._best._replace(modulation=qam)
            forecast, snr_db = self._forecast(mode), self._snr_db
        rate = mode.code_rate(forecast - margin)
        return Choice(mode, rate, spare, forecast, margin, snr_db, mode != self._best)

    def sent(self, number: int, choice: Choice, units: int) -> None:
        """Note that frame `number` went out with `choice`."""
        self._flying[number], self._frame = (choice, units / FULL_UNITS), self._frame + 1
        if choice.is_trial:
            self._tried = self._frame
        if len(self._flying) > 4 * _ERRORS:
            del self._flying[next(iter(self._flying))]

    def hear(self, number: int, snr_db: float, gmi_bits: float | None) -> None:
        """Learn from a frame's SNR and its GMI, which is None if it failed. Repeats do nothing."""
        if number not in self._flying:
            return
        while (oldest := next(iter(self._flying))) != number:
            del self._flying[oldest]
        choice, weight = self._flying.pop(oldest)
        mode, failed = choice.mode, gmi_bits is None
        if gmi_bits is None:
            # It lay below what was needed, by as much as the SNR shows, and more at each failure.
            fall = 0 if choice.snr_db is None else _capacity(choice.snr_db) - _capacity(snr_db)
            below = 0.2 if choice.is_trial else 0.02 * 2 ** min(self._failures, 6)
            gmi_bits = choice.forecast_bits - max(choice.margin_bits + below, fall)
        if choice.forecast_bits and not choice.is_trial:
            self._failures = self._failures + 1 if failed else 0
            if weight > 0.5 and (mode in self._estimates or self._failures):
                self._errors.append(gmi_bits - choice.forecast_bits)
                self._margin_bits = _best_margin(self._errors, choice.forecast_bits)
        jumped = self._follow_snr(mode, snr_db)
        stale = choice.snr_db is not None and abs(choice.snr_db - (self._snr_db or 0)) > _JUMP_DB
        if choice.forecast_bits and not (jumped or stale):
            self._measured(mode, gmi_bits, weight)
        self._decide()

    def _follow_snr(self, mode: Mode, snr_db: float) -> bool:
        """Track the SNR. If it has jumped, start again from the table and return True."""
        known, step_db = self._snr_db, DRIVES_DB[mode.drive] - DRIVES_DB[self._best.drive]
        # Another drive gives another SNR: higher or lower, if the amplifier compresses.
        if known is not None and abs(snr_db - known) < _JUMP_DB + 2 * abs(step_db):
            self._snr_db = known + (snr_db - known) / _MEMORY * (not step_db)
            return False
        drive = mode.drive if known is None or snr_db > known else 0
        self._snr_db = snr_db + (DRIVES_DB[drive] - DRIVES_DB[mode.drive]) / 2
        self._qam = self._best = Mode(best_qam(_rounded(snr_db - 0.5)), drive, self._qam.pilots)
        self._estimates, self._anchor_bits, self._failures = {}, None, 0
        return True

    def _measured(self, mode: Mode, gmi_bits: float, weight: float) -> None:
        estimate = self._estimates.setdefault(mode, _Estimate(gmi_bits, 0.0, 0))
        fresh = self._frame - estimate.frame < _REVISIT
        estimate.weight = min(estimate.weight * fresh + weight, _MEMORY)
        surprise = gmi_bits - estimate.gmi_bits
        estimate.gmi_bits += surprise * (1 if abs(surprise) > _MOVED else weight / estimate.weight)
        estimate.frame = self._frame
        if mode == self._best:
            if abs(estimate.gmi_bits - (self._anchor_bits or estimate.gmi_bits)) > _MOVED:
                self._estimates, self._anchor_bits = {mode: estimate}, None
            self._anchor_bits = self._anchor_bits or estimate.gmi_bits

    def _worth(self, mode: Mode) -> float:
        return mode.goodput(self._forecast(mode) - self._margin_bits)

    def _decide(self) -> None:
        """Make the best of the modes that were measured the one in use."""
        measured = [m for m in self._estimates if isinstance(m.modulation, Qam)]
        qam = max(measured, key=self._worth, default=self._qam)
        if self._snr_db is not None and not self._worth(qam):
            qam = qam._replace(modulation=best_qam(_rounded(self._snr_db - 1)))
            while not self._worth(qam) and (size := qam.modulation.bits) > 1:
                qam = qam._replace(modulation=qam_family()[size - 1, 0])
        learned = [m for m in self._estimates if m.modulation is self.learned]
        best = max([qam, *learned], key=self._worth)
        if best != self._best:
            self._anchor_bits = None
            if best.drive != self._best.drive and self._snr_db is not None:
                self._snr_db += (DRIVES_DB[best.drive] - DRIVES_DB[self._best.drive]) / 2
        self._qam, self._best = qam, best

    def _table(self, mode: Mode, snr_db: float) -> float:
        """Return the GMI on white noise. A learned model is taken to be as good as QAM."""
        qam = mode.modulation
        if not isinstance(qam, Qam):
            rail_bits = min(math.ceil(qam.bits * qam.density / 2), 6)
            return min(awgn_gmi_bits(qam_family()[rail_bits, 0], snr_db), qam.bits * qam.density)
        return awgn_gmi_bits(qam, snr_db)

    def _forecast(self, mode: Mode) -> float:
        """Return a mode's GMI as measured or else from the table, less what the best falls short."""
        if mode in self._estimates:
            return self._estimates[mode].gmi_bits
        snr_db, known = self._snr_db or 0.0, self._estimates.get(self._qam)
        short = self._table(self._qam, snr_db) - known.gmi_bits if known else 0.0
        quieter_db = min(DRIVES_DB[mode.drive] - DRIVES_DB[self._qam.drive], 0)
        return max(self._table(mode, snr_db + quieter_db) - short, 0.0)

    def _trial(self) -> Mode | None:
        """Return a mode that is due to be measured, if the best one is known."""
        if self._best not in self._estimates or self._frame == self._tried:
            return None
        flying = {choice.mode for choice, _ in self._flying.values()}
        modes = [Mode(self.learned, 0, self._best.pilots)] if self.learned else []
        modes += [self._qam, *self._best.neighbours(), *self._qam.neighbours()]
        modes.append(self._qam._replace(modulation=best_qam(_rounded(self._snr_db or 0))))
        least = self._worth(self._qam) - _HOPELESS
        modes = [
            mode
            for mode in modes
            if mode not in flying
            and mode != self._best
            and mode.goodput(self._forecast(mode) - self._margin_bits - _CAUTION)
            and (mode.modulation is self.learned or self._worth(mode) > least)
        ]
        if new := next((mode for mode in modes if mode not in self._estimates), None):
            return new
        if self._frame - self._tried < _REVISIT:
            return None
        return min(modes, key=lambda mode: self._estimates[mode].frame, default=None)


def _rounded(snr_db: float) -> float:
    return round(min(max(snr_db, -10), 45) * 4) / 4


def _capacity(snr_db: float) -> float:
    return math.log2(1 + 10 ** (snr_db / 10))


def _best_margin(errors: deque[float], gmi_bits: float) -> float:
    """Return the margin that would have delivered most, given these `errors` of the forecasts."""
    decoded = ndtr((np.array(errors)[:, None] + _MARGINS) / _WATERFALL).mean(0)
    return float(_MARGINS[(decoded * (gmi_bits - _MARGINS)).argmax()])

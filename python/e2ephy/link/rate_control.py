"""Chooses each frame's mode and code rate from the receiver's reports. It reads no clock.

A frame that decodes gives its exact GMI, which foretells the code rate that the next can have. Now
and then a frame tries a neighbouring mode, so that the drive level, the shaping and the pilots suit
a channel that is not white noise. When the SNR jumps, all that is dropped for a table; and
when it keeps jumping, `FadingControl` takes over.
"""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from e2ephy.link.fading_control import FadingControl
from e2ephy.link.margin import Margin
from e2ephy.link.modes import FULL_UNITS, LOWEST_RATE, Choice, Mode, best_qam
from e2ephy.phy.header import DRIVES_DB
from e2ephy.phy.modulation import Modulation, Qam
from e2ephy.transport.messages import FrameReport

# All in bits a symbol, and chosen on white noise, steps of SNR and a compressing amplifier.
_MOVED = 0.2  # a change in the best mode's GMI that outdates what the others measured
_HOPELESS = 0.4  # a neighbour that the table puts this far behind is not tried

_JUMP_DB = 1.5  # six standard errors of the SNR that one frame's head gives
_SAFE_DB = 6.0  # given up when the reports stop for good
_SPARE_HEADER_DB = 1.8  # below this, a single header is lost more often than the spare one costs
_FADING_JUMPS, _FADING_FRAMES = 3, 16  # so many jumps in so many frames are fading
_MEMORY, _REVISIT, _MOST_SHUNNED, _MOST_FLYING = 6, 24, 500, 1000  # frames


@dataclass
class _Estimate:
    gmi_bits: float
    weight: float = 0.0  # in full frames
    frame: int = 0  # when it was last measured
    failed: bool = False  # then


class RateControl:
    """Call `choose` and `sent` for each frame, and `hear` with each report.

    Attributes:
        best: The mode of all frames but the trials.
        learned: Modulations to try besides QAM.
    """

    def __init__(self) -> None:
        self.learned: list[Modulation] = []
        self.best = self._qam = Mode(best_qam(-math.inf))  # `_qam` is the best classical mode
        self._snr_db: float | None = None  # of the head, at the drive of `best`
        self._estimates: dict[Mode, _Estimate] = {}
        self._anchor_bits: float | None = None
        self._flying: dict[int, tuple[Choice, float, np.ndarray]] = {}
        self._margin, self._guess_margin = Margin(0.015, 0.5), Margin(0.12, 0.5)
        self._fading, self.is_fading = FadingControl(), False
        self._jumps: deque[bool] = deque(maxlen=2 * _FADING_FRAMES)
        self._recent: deque[FrameReport] = deque(maxlen=_MEMORY)
        self._failures = self._frame = self._tried = self._jumped = 0
        self._on_their_way = -1  # the last frame that was sent before a failure was known

    @property
    def goodput(self) -> float | None:
        """The bits a symbol that `best` would deliver with no margin, if it has been measured."""
        if self.is_fading:
            return self._fading.goodput(self._qam, self.learned)
        estimate = self._estimates.get(self.best)
        return self.best.goodput(estimate.gmi_bits) if estimate else None

    def lose_track(self) -> None:
        """Go to the most robust mode, until the next report."""
        self._snr_db = None

    def blind(self) -> Choice:
        """Return a choice that is safe with no reports: well below the last SNR that was known."""
        if self._snr_db is None:
            return Choice(Mode(best_qam(-math.inf)), LOWEST_RATE, True)
        snr_db = self._effective_snr_db() - _SAFE_DB
        mode = Mode(best_qam(snr_db), self._qam.drive)
        return Choice(mode, mode.code_rate(mode.awgn_gmi_bits(snr_db)), snr_db < _SPARE_HEADER_DB)

    def choose(self, is_full: bool = True) -> Choice:
        """Return the choice for the next frame, which may be shorter than a full one."""
        if self._snr_db is None:
            return self.blind()
        pilots = int(np.median([report.pilots for report in self._recent]) + 0.5)
        units = min(int(np.median([report.units for report in self._recent])), FULL_UNITS)
        if not self.is_fading:
            return self._steady_choice(self._snr_db, is_full)._replace(units=units)
        choice = self._fading.choose(self._qam._replace(pilots=pilots), self.learned, is_full)
        return choice._replace(
            units=units, spare_header=choice.snr_db < _SPARE_HEADER_DB + _SAFE_DB
        )

    def _steady_choice(self, snr_db: float, is_full: bool) -> Choice:
        trial = self._trial()
        mode = trial or self.best
        forecast, is_guess = self._forecast(mode), mode not in self._estimates
        margin = self._wide_margin(forecast) if is_guess or not is_full else self._margin.bits
        if not mode.goodput(forecast - margin):  # its code has no rate that low
            expected_db, safe_db = mode.awgn_snr_db(forecast), mode.awgn_snr_db(forecast - margin)
            mode = mode._replace(modulation=best_qam(safe_db))
            forecast = mode.awgn_gmi_bits(expected_db)
            margin, is_guess = forecast - mode.awgn_gmi_bits(safe_db), True
        rate, spare = mode.code_rate(forecast - margin), snr_db < _SPARE_HEADER_DB
        return Choice(mode, rate, spare, forecast, margin, snr_db, is_guess, bool(trial))

    def _wide_margin(self, forecast: float) -> float:
        return max(self._guess_margin.bits * min(1, 0.2 + forecast / 4), self._margin.bits + 0.03)

    def sent(self, number: int, choice: Choice, units: int) -> None:
        """Note that frame `number` went out with `choice`."""
        self._flying[number] = choice, units / FULL_UNITS, self._fading.clues()
        self._frame += 1
        if choice.is_trial:
            self._tried = self._frame
        if len(self._flying) > _MOST_FLYING:
            del self._flying[next(iter(self._flying))]

    def hear(self, number: int, report: FrameReport) -> None:
        """Learn from the fate of frame `number`. A report that was heard before does nothing."""
        if number not in self._flying:
            return
        while (oldest := next(iter(self._flying))) != number:
            del self._flying[oldest]
        choice, weight, clues = self._flying.pop(oldest)
        gmi_bits, snr_db = report.gmi_bits, report.snr_db
        needed = choice.gmi_bits - choice.margin_bits
        self._recent.append(report)
        # Frames that were on their way when one failed share its mistake, which counts once.
        is_echo = not report.good and number <= self._on_their_way
        if choice.gmi_bits and not (choice.is_trial or is_echo):
            misled = not report.good and gmi_bits > needed - _MOVED
            self._failures = self._failures + 1 if misled else 0
            self._on_their_way = max(self._flying, default=number) if misled else -1
        if choice.gmi_bits and not report.good:
            # Whatever its LLRs claim, it lay below its need: further, each time that they mislead.
            below = 0.02 * 2 ** min(
                self._failures + 2 * (choice.is_guess and not choice.is_fading), 6
            )
            gmi_bits = min(gmi_bits, needed - below)
        self._fading.hear(
            choice,
            clues,
            snr_db - DRIVES_DB[choice.mode.drive] + DRIVES_DB[self._qam.drive],
            gmi_bits,
            weight,
        )
        if (
            choice.gmi_bits
            and weight > 0.5
            and not (choice.is_trial or choice.is_fading or is_echo)
        ):
            margin = self._guess_margin if choice.is_guess else self._margin
            margin.add(gmi_bits - choice.gmi_bits, choice.gmi_bits)
        self._jumps.append(jumped := self._follow_snr(choice.mode, snr_db))
        lately = sum(list(self._jumps)[-_FADING_FRAMES:])
        self.is_fading = any(self._jumps) if self.is_fading else lately >= _FADING_JUMPS
        if choice.gmi_bits and not jumped and abs(choice.snr_db - (self._snr_db or 0)) < _JUMP_DB:
            if self._failures > 2 and not choice.is_trial:  # then nothing that is known still holds
                self._estimates = {}
            self._measured(choice.mode, gmi_bits, weight)
            self._estimates[choice.mode].failed = not report.good
        self._fading.keep(self._has)
        self._decide()

    def _follow_snr(self, mode: Mode, snr_db: float) -> bool:
        """Track the SNR. If it has jumped, start again from the table and return True."""
        known, step_db = self._snr_db, DRIVES_DB[mode.drive] - DRIVES_DB[self.best.drive]
        # Another drive gives another SNR: higher or lower, if the amplifier compresses.
        if known is not None and abs(snr_db - known) < _JUMP_DB + abs(step_db):
            self._snr_db = known + (snr_db - known) / _MEMORY * (not step_db)
            return False
        drive = mode.drive if known is None or snr_db > known else 0
        self._snr_db = snr_db
        self._qam = self.best = Mode(best_qam(snr_db - 1), drive, self.best.pilots)
        self._estimates, self._anchor_bits, self._failures = {}, None, 0
        self._jumped = self._frame
        return True

    def _measured(self, mode: Mode, gmi_bits: float, weight: float) -> None:
        estimate = self._estimates.setdefault(mode, _Estimate(gmi_bits))
        earlier = estimate.weight if self._frame - estimate.frame < _REVISIT else weight
        estimate.weight, estimate.frame = min(earlier + weight, _MEMORY), self._frame
        surprise = gmi_bits - estimate.gmi_bits
        estimate.gmi_bits += surprise * (1 if abs(surprise) > _MOVED else weight / estimate.weight)
        if mode == self.best:
            if abs(estimate.gmi_bits - (self._anchor_bits or estimate.gmi_bits)) > _MOVED:
                self._estimates, self._anchor_bits = {mode: estimate}, None
            self._anchor_bits = self._anchor_bits or estimate.gmi_bits

    def _has(self, modulation: Modulation) -> bool:
        return isinstance(modulation, Qam) or modulation in self.learned

    def _worth(self, mode: Mode) -> float:
        return mode.goodput(self._forecast(mode) - self._margin.bits)

    def _decide(self) -> None:
        """Use the best of the modes that were measured or, if none would decode, the table's."""
        # A failure may have been the demapper's, so such a mode gets another try, ever more seldom.
        since = self._frame - min(max(_REVISIT, (self._frame - self._jumped) // 2), _MOST_SHUNNED)
        self._estimates = {
            mode: each
            for mode, each in self._estimates.items()
            if (not each.failed or each.frame > since) and self._has(mode.modulation)
        }
        measured = [mode for mode in self._estimates if isinstance(mode.modulation, Qam)]
        self._qam = qam = max(measured, key=self._worth, default=self._qam)
        if not self._worth(qam):
            qam = qam._replace(modulation=best_qam(self._effective_snr_db() - 0.5))
        learned = [mode for mode in self._estimates if mode.modulation in self.learned]
        if (best := max([qam, *learned], key=self._worth)) != self.best:
            self.best, self._anchor_bits = best, None

    def _effective_snr_db(self) -> float:
        """Return the white noise that would give the best QAM the GMI that it has."""
        snr_db, known = self._snr_db or 0.0, self._estimates.get(self._qam)
        return min(self._qam.awgn_snr_db(known.gmi_bits), snr_db + 1) if known else snr_db

    def _forecast(self, mode: Mode) -> float:
        if mode in self._estimates:
            return self._estimates[mode].gmi_bits
        quieter_db = min(DRIVES_DB[mode.drive] - DRIVES_DB[self._qam.drive], 0)
        return mode.awgn_gmi_bits(self._effective_snr_db() + quieter_db)

    def _trial(self) -> Mode | None:
        """Return a mode that is due to be measured, if the best one is known."""
        if self.best not in self._estimates or self._frame == self._tried:
            return None
        modes = [Mode(modulation, 0, self.best.pilots) for modulation in self.learned]
        modes += [self._qam, *self.best.neighbours(), *self._qam.neighbours()]
        modes += [self._qam._replace(modulation=best_qam(self._effective_snr_db()))]
        busy = {self.best, *(choice.mode for choice, *_ in self._flying.values())}
        if self._frame - self._tried < _REVISIT:
            busy |= self._estimates.keys()
        least = max(self._worth(self.best) - _HOPELESS, 0)
        due = [
            mode
            for mode in modes
            if mode not in busy
            and self._worth(mode) > (0 if mode.modulation in self.learned else least)
            and mode.goodput(self._forecast(mode) - self._wide_margin(self._forecast(mode)))
        ]
        if untried := [mode for mode in due if mode not in self._estimates]:
            return (
                untried[0]
                if untried[0].modulation in self.learned
                else max(untried, key=self._hope)
            )
        return min(due, key=lambda mode: self._estimates[mode].frame, default=None)

    def _hope(self, mode: Mode) -> float:
        """Return what an untried mode may deliver. A lower drive can only help if it is tried."""
        return self._worth(
            mode._replace(drive=self._qam.drive) if mode.drive > self._qam.drive else mode
        )

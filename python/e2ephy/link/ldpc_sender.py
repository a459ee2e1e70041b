"""Fills LDPC frames, at a fixed rate or at whatever the receiver's reports allow."""

import logging
import math
from fractions import Fraction

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.fec.ldpc import MAX_K
from e2ephy.link.arq import SendWindow
from e2ephy.link.auto import auto, is_auto
from e2ephy.link.chunks import Stream, unwrap
from e2ephy.link.ends import SendingEnd
from e2ephy.link.harq import Harq
from e2ephy.link.modes import FIXED_PILOTS, HIGHEST_RATE, LOWEST_RATE, Choice, Mode, rate_index
from e2ephy.link.pdus import PduQueue
from e2ephy.link.rate_control import RateControl
from e2ephy.link.stage_switch import StageSwitch
from e2ephy.model.model import Model
from e2ephy.model.stage import Stage
from e2ephy.phy import frame
from e2ephy.phy.header import CODE_RATES, DRIVES_DB, NUMBER_MODULUS, PROBE_MODEL, Header, Kind
from e2ephy.phy.mcs import Mcs, mcs_of
from e2ephy.phy.modulation import Modulation, modulation_of
from e2ephy.transport.messages import LinkState

_SHORTEST_UNITS = 3  # an idle frame's; a PDU waits for one to end
_LEAST_BYTES = 32  # in any frame
_PROBE_UNITS = frame.VERSION_1.payload // frame.UNIT
_OUTAGE_SYMBOLS = 24_000  # with no frame heard; one lost header alone is less
_MOST_LEARNED = 4  # models that the link keeps, each for the SNR that it was learned at
_UNHEARD_FRAMES, _ALONE_FRAMES = 1000, 10  # before the user is told of no receiver; no collector
_log = logging.getLogger("e2ephy")


def check_code_rate(code_rate: float | str) -> float:
    """Return `code_rate`, which may be written "3/4", if the LDPC code has it."""
    try:
        rate = float(Fraction(str(code_rate).replace(" ", "")))
    except (ValueError, ZeroDivisionError):
        rate = math.nan
    if not LOWEST_RATE <= rate <= HIGHEST_RATE:
        raise E2EError(
            f"code_rate is {code_rate!r}; expected {LOWEST_RATE} to {HIGHEST_RATE}, such as 0.75"
        )
    return rate


class LdpcSender:
    """With a `code_rate`, it sends `end.model` at that rate, and nothing twice.

    With none, the link is adaptive, and `end.model` is one more mode for it to try. It then keeps
    each byte until it is acknowledged, for as long as the collector answers.
    """

    def __init__(self, end: SendingEnd, pdus: PduQueue, code_rate: float | None) -> None:
        self._end, self._pdus, self._code_rate = end, pdus, code_rate
        self._windows = self._bytes, self._packets = (
            SendWindow(Stream.BYTES),
            SendWindow(Stream.PDUS),
        )
        self._plain, self._staged, self._harq = RateControl(), RateControl(), Harq()
        self._model: Model | None = None
        self._modulation: Modulation = self._plain.best.modulation
        self._learned: dict[Modulation, bool] = {}  # the latest first; whether each needs a stage
        self._switch = StageSwitch()
        self._state: LinkState | None = None
        self._number = self._heard = -1  # of the last frame, and the last reported; they never wrap
        self._unheard = self._alone = 0

    @property
    def has_data(self) -> bool:
        """Whether anything has yet to be sent or acknowledged."""
        return bool(self._pdus) or any(self._windows)

    @property
    def stage(self) -> Stage | None:
        """For the frame that was last packed."""
        return self._model.stage if self._model and self._switch.is_on else None

    @property
    def _control(self) -> RateControl:
        return self._staged if self.stage else self._plain

    def probe_header(self, number: int) -> Header:
        """Return the header of a probe frame, which has the pilots that data has."""
        self._advance(number)
        choice = self._choose(is_full=True)
        layout = frame.version_2(_PROBE_UNITS, choice.mode.pilots, choice.spare_header)
        return self._header(number, PROBE_MODEL, Kind.PROBE, layout)

    def pack(self, number: int, stream: np.ndarray) -> tuple[Header, np.ndarray, int]:
        """Return frame `number`'s header and payload, and how many bytes of `stream` it took."""
        self._advance(number)
        if self._harq.waiting and (parity := self._parity(number)):
            return *parity, 0
        while self._pdus and self._packets.room and self._packets.waiting < MAX_K // 8:
            self._packets.write(self._pdus.pop())
        offered = min(len(stream), self._bytes.room)
        queued = self._bytes.waiting + self._packets.waiting
        wanted = queued + (offered and offered + Stream.BYTES.overhead)
        choice, units, rate, mcs = self._plan(wanted)
        # When both streams wait, each gets half of the frame.
        share = min(self._packets.waiting, mcs.capacity // 2) + self._bytes.waiting
        taken = max(0, min(offered, mcs.capacity - share - Stream.BYTES.overhead))
        self._bytes.write(stream[:taken].tobytes())
        data = self._chunks(mcs.capacity, idle=not wanted)
        mode, kind = choice.mode, Kind.BYTES if wanted else Kind.IDLE
        layout = frame.version_2(units, mode.pilots, choice.spare_header)
        header = self._header(number, mode.modulation.id, kind, layout)
        header = header._replace(rate=rate, drive=mode.drive)
        bits = mcs.information(header, data)
        if self._is_supervised:
            self._control.sent(self._number, choice, units)
            if wanted and choice.gmi_bits:
                needed = mode.needed_gmi_bits(CODE_RATES[rate])
                self._harq.open(self._number, mcs, bits, layout.payload, needed)
        else:
            self._harq = Harq()
            for window in self._windows:
                window.give_up()
        if not choice.is_trial:
            self._end.mode = header.describe_mode(mode.modulation.name)
            self._end.figures |= {
                "mode_goodput": self._control.goodput,
                "mode_model": mode.modulation.id,
                "mode_drive_db": DRIVES_DB[mode.drive],
                "mode_staged": int(header.staged),
            }
        return header, mode.modulation.symbols(mcs.planes(bits)), taken

    def _parity(self, number: int) -> tuple[Header, np.ndarray] | None:
        """Return a frame of further parity for one that failed, unless it is too late for all."""
        choice = self._choose(is_full=True)
        if not (found := self._harq.parity(self._number, choice.gmi_bits, choice.units)):
            return None
        parity, qam, symbols = found
        mode, units = choice.mode._replace(modulation=qam), len(symbols) // frame.UNIT
        self._control.sent(self._number, Choice(mode, 0, choice.spare_header), units)
        self._end.count("retransmissions")
        layout = frame.version_2(units, mode.pilots, choice.spare_header)
        header = self._header(number, parity.packed(), Kind.PARITY, layout)
        return header._replace(drive=mode.drive), symbols

    @property
    def _is_supervised(self) -> bool:
        return self._code_rate is None and self._end.has_collector

    def _header(self, number: int, model: int, kind: Kind, layout: frame.FrameFormat) -> Header:
        adaptive = self._code_rate is None
        header = Header(self._end.run, number, model, kind, format=layout, adaptive=adaptive)
        return header._replace(staged=bool(self.stage))

    def _advance(self, number: int) -> None:
        """Take any new model, and any new report."""
        self._number = unwrap(number, self._number, NUMBER_MODULUS) if self._model else number
        if (model := self._end.model) is not self._model:
            self._take(model)
        self._unheard = (self._unheard + 1) * self._is_supervised
        if (state := self._end.link_state) is not self._state and state is not None:
            self._state = state
            self._hear(state)
        if self._code_rate is None and not (self._state or self._end.has_collector):
            self._alone += 1
            if self._alone == _ALONE_FRAMES:
                _log.warning(
                    'No collector answers, so the "auto" link stays at its lowest rate and sends '
                    "nothing twice. Run 'gr-e2e collect', and give both ends its endpoint."
                )
        if self._unheard == _UNHEARD_FRAMES and self._state and not self._state.receiver:
            _log.warning(
                "No receiver reports through the collector, so the link stays at its lowest rate "
                "and holds its input back. Give the receiver the same endpoint."
            )

    def _take(self, model: Model) -> None:
        before, self._model, self._modulation = self.stage, model, modulation_of(model)
        latest = [each for each in self._learned.items() if each[0].id != model.id]
        if model.name != auto().name:  # with a stage, that brings no points of its own
            latest.insert(0, (self._modulation, bool(model.stage)))
        self._learned = {} if is_auto(model) else dict(latest[:_MOST_LEARNED])
        self._switch = StageSwitch(None if before else self._plain.goodput)
        if (before and before.to_bytes()) != (model.stage and model.stage.to_bytes()):
            self._staged = RateControl()

    def _hear(self, state: LinkState) -> None:
        receiver = state.receiver
        if not (receiver and (feedback := receiver.feedback)) or feedback.run != self._end.run:
            self._control.lose_track()
            return
        last = unwrap(feedback.frame, self._number, NUMBER_MODULUS)
        if last >= self._number or last < self._heard:
            return  # it is from the future, or was overtaken
        frames, self._heard, self._unheard = last - self._heard, last, 0
        is_optional = self._model and self._model.stage and not self._model.stage.aclr_db
        if is_optional and not self._control.is_fading:  # else the fades would decide
            self._switch.hear(frames, self._control.goodput)
        self._control.learned = [
            each
            for each, needs_stage in self._learned.items()
            if each.id in receiver.holds and (self.stage or not needs_stage)
        ]
        reports = {unwrap(r.frame, self._number, NUMBER_MODULUS): r for r in feedback.reports}
        for number, report in reports.items():
            self._plain.hear(number, report)
            self._staged.hear(number, report)
        kept = {unwrap(number, self._number, NUMBER_MODULUS) for number in feedback.kept}
        self._harq.hear(reports, last, kept)
        for window, held in zip(self._windows, feedback.held, strict=True):
            window.acknowledge(held, last, self._harq.busy)
        if feedback.silent_symbols > _OUTAGE_SYMBOLS:
            self._control.lose_track()

    def _choose(self, is_full: bool) -> Choice:
        if self._code_rate is None:
            return self._control.choose(is_full) if self._is_supervised else self._control.blind()
        mode = Mode(self._modulation, 0, FIXED_PILOTS)
        # A payload of under a bit a symbol decodes where a single header would not.
        bits = self._code_rate * self._modulation.bits * self._modulation.density
        return Choice(mode, self._code_rate, spare_header=bits < 1.25)

    def _plan(self, wanted: int) -> tuple[Choice, int, int, Mcs]:
        """Return the choice, units, rate index and MCS of the shortest frame for `wanted` bytes."""

        def plan(choice: Choice, units: int) -> tuple[Choice, int, int, Mcs]:
            modulation, rate = choice.mode.modulation, rate_index(choice.mode, choice.code_rate)
            unit_bits = frame.UNIT * modulation.density * modulation.bits * CODE_RATES[rate]
            units = max(min(units, int(MAX_K / unit_bits)), math.ceil(9 * _LEAST_BYTES / unit_bits))
            return (
                choice,
                units,
                rate,
                mcs_of(modulation, units * frame.UNIT, CODE_RATES[rate], not self._code_rate),
            )

        choice = self._choose(is_full=True)
        full = plan(choice, choice.units)
        if 2 * wanted > full[3].capacity:
            return full
        choice, units = self._choose(is_full=False), _SHORTEST_UNITS
        while (short := plan(choice, units))[3].capacity < wanted and units < choice.units:
            units += _SHORTEST_UNITS
        return short

    def _chunks(self, capacity: int, idle: bool) -> bytes:
        data, resent = b"", False
        for window in self._windows:
            left = min(self._packets.waiting, capacity // 2) * (window is self._bytes)
            for chunk in window.fill(self._number, capacity - len(data) - left, idle):
                data, resent = data + chunk.to_bytes(), resent or chunk.resent
        self._end.count("retransmissions", resent)
        return data

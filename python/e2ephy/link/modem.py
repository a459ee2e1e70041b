"""The modem's two halves: data to frames of samples, and samples back to data."""

import math
from contextlib import suppress
from functools import lru_cache
from typing import get_args

import numpy as np

from e2ephy.dsp.pulse import check_sps
from e2ephy.errors import E2EError
from e2ephy.link.auto import is_auto, named_designs
from e2ephy.link.chunks import Stream
from e2ephy.link.delivery import UNKNOWN, Delivery, Piece
from e2ephy.link.ends import ReceivingEnd, SendingEnd
from e2ephy.link.ldpc_reader import LdpcReader
from e2ephy.link.ldpc_sender import LdpcSender, check_code_rate
from e2ephy.link.meter import Meter
from e2ephy.link.pdus import PduQueue
from e2ephy.link.plain import PlainReader, PlainSender
from e2ephy.model.model import Model
from e2ephy.model.power import within_frame_cap
from e2ephy.phy.demodulator import Demodulator
from e2ephy.phy.frame import VERSION_1
from e2ephy.phy.header import NUMBER_MODULUS, RUN_BITS, Header, Kind
from e2ephy.phy.lock import Reception
from e2ephy.phy.modulation import known_modulations, modulation_of
from e2ephy.phy.modulator import frame_samples
from e2ephy.phy.payload import Code
from e2ephy.transport.address import Address

_USUAL_RATE = 0.75
_modulation = lru_cache(64)(modulation_of)


def _prepare_to_decode(model: Model) -> None:
    model.decode(model.codebook)  # builds its tables now, and not when its first frame is waiting


def _check_code(adaptive: bool, code: Code, code_rate: float | None) -> tuple[Code, float | None]:
    """Return the link's code, and its rate if that is a fixed LDPC code's."""
    if code not in get_args(Code):
        raise E2EError(f"code is {code!r}; expected one of {', '.join(get_args(Code))}")
    if adaptive and (code == "convolutional" or code_rate is not None):
        raise E2EError(
            'the model "auto" chooses its own LDPC code; leave code and code_rate out, or name a '
            "model such as qam64"
        )
    if adaptive:
        return "ldpc", None
    if code == "ldpc":
        return code, check_code_rate(_USUAL_RATE if code_rate is None else code_rate)
    if code_rate is not None:
        raise E2EError(f'code_rate is for code="ldpc", and the code is {code!r}')
    return code, None


class Transmitter:
    """Makes one frame at a time, from a probe, packets or bytes, or else from nothing."""

    def __init__(
        self,
        model: Model,
        sps: int,
        code: Code = "none",
        address: Address | None = None,
        probe_share: float = 0.25,
        code_rate: float | None = None,
    ) -> None:
        code, rate = _check_code(is_auto(model), code, code_rate)
        self._sps = check_sps(sps)
        self.end = SendingEnd(
            model, address, "bits", VERSION_1.payload, probe_share, code, rate, sps=self._sps
        )
        self.end.figures |= {"frames": 0, "pdus_dropped": 0, "retransmissions": 0}
        self.pdus = PduQueue()
        self.number = 0
        """The next frame's number."""
        self.last_frame: tuple[Header, np.ndarray] | None = None
        """The header and the payload's symbols."""
        self._sender: LdpcSender | PlainSender
        if code == "ldpc":
            self.end.run >>= 32 - RUN_BITS
            self._sender = LdpcSender(self.end, self.pdus, rate)
        else:
            self._sender = PlainSender(self.end, self.pdus, code != "none")

    @property
    def has_data(self) -> bool:
        """Whether anything that it took has yet to be sent or, if it may be, acknowledged."""
        return self._sender.has_data

    def next_frame(self, stream: np.ndarray) -> tuple[np.ndarray, int]:
        """Return a frame's samples, and how many of the bytes in `stream` it took."""
        number, taken, busy = self.number, 0, bool(len(stream)) or self.has_data
        self.number = self.end.figures["frames"] = (number + 1) % NUMBER_MODULUS
        elapsed = self.last_frame[0].format.payload / VERSION_1.payload if self.last_frame else 1
        if probe := self.end.next_probe(busy, elapsed):
            header, payload = self._sender.probe_header(number), probe.symbols
            header = header.asking_for_waveform() if probe.wants_waveform else header
            own = self.end.model.stage  # under a hard limit, nothing goes without a stage
            stage = probe.stage or (own if own and own.aclr_db else None)
        else:
            header, payload, taken = self._sender.pack(number, stream)
            payload, stage = within_frame_cap(payload), self._sender.stage
        samples = frame_samples(header, payload, self._sps, stage)
        if probe:
            self.end.report_probe(probe, number, samples, stage)
        self.last_frame = header, payload
        return samples, taken


class Receiver:
    """Turns samples into deliveries, and passes probes and feedback to the collector.

    It reads frames of either version, whatever its `model`.
    """

    def __init__(self, model: Model, sps: int, address: Address | None = None) -> None:
        others = named_designs() if is_auto(model) else {}
        self.end = ReceivingEnd(model, address, "bits", _prepare_to_decode, others)
        _prepare_to_decode(model)
        self._demodulator, self._meter = Demodulator(sps), Meter(self.end)
        self._plain, self._ldpc = PlainReader(), LdpcReader()
        self._last: Header | None = None
        self._gap = 0  # at the end of the bytes so far

    def push(self, samples: np.ndarray, soft: bool = False) -> list[Delivery]:
        """Return a delivery, with `soft` bits or not, for each frame that brings anything."""
        deliveries = [self._read(reception, soft) for reception in self._demodulator.push(samples)]
        if self._last and self._last.adaptive:
            silence = max(self._demodulator.searched, 0)
            self.end.report(self._ldpc.feedback(self._last, silence), bool(deliveries))
        return [d for d in deliveries if d.header.kind.is_data or d.stream or d.packets]

    def _read(self, reception: Reception, soft: bool) -> Delivery:
        header, name = reception.header, None
        delivery = Delivery(header, reception.payload, gaps={0: self._gap} if self._gap else {})
        self._follow_run(reception, delivery)
        if header.kind == Kind.PROBE:
            if reception.intact and header.format.payload == VERSION_1.payload:
                heard = reception.payload, reception.each_n0, reception.waveform
                self.end.report_probe(header.run, header.number, *heard)
        elif header.format.version == 2 and header.kind == Kind.PARITY:
            with suppress(E2EError):
                self._ldpc.combine(reception, delivery)
        elif header.format.version == 2:
            modulation = known_modulations().get(header.model)
            if not modulation and (model := self.end.model(header.model)):
                modulation = _modulation(model)
            if modulation:
                with suppress(E2EError):  # no transmitter of ours names an MCS that cannot be
                    self._ldpc.read(reception, modulation, delivery)
                name = modulation.name
        elif header.kind.is_data:
            model = self.end.model(header.model)
            self._plain.read(reception, model, delivery, soft)
            name = model.name if model else None
        self._meter.count(reception, delivery, name, len(delivery.gaps) - bool(self._gap))
        self._gap = delivery.gaps.pop(len(delivery.stream), 0)
        return delivery

    def _follow_run(self, reception: Reception, delivery: Delivery) -> None:
        """Count the frames that were lost before this one, and notice a new run."""
        header, last = reception.header, self._last
        self._last, self.end.run = header, header.run
        missed = (header.number - last.number - 1) % NUMBER_MODULUS if last else 0
        # Numbers that go back are those of a recording that is played in a loop.
        anew = not last or last.run != header.run or missed > NUMBER_MODULUS // 2
        if anew:  # of the frames before this one, those that came while the receiver was listening
            heard_for = math.ceil(reception.idle_symbols / header.format.length - 0.01)
            missed = min(header.number, max(heard_for, 0))
            self._ldpc.close(delivery)
            self._plain, self._ldpc = PlainReader(), LdpcReader()
            delivery.add(Stream.BYTES, [Piece(gap=UNKNOWN)] if last else [])
        self.end.count("frames_lost", missed)
        if header.format.version == 1 and (missed or (anew and header.number)):
            self._plain.interrupt(delivery)

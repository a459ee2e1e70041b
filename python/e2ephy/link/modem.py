"""The modem's two halves: data to frames of samples, and samples back to data."""

import math
from dataclasses import dataclass, field
from functools import cache
from typing import get_args

import numpy as np

from e2ephy.dsp.pulse import check_sps
from e2ephy.errors import E2EError
from e2ephy.link.ends import ReceivingEnd, SendingEnd
from e2ephy.link.pdus import PduAssembler, PduQueue
from e2ephy.model.classical import classical
from e2ephy.model.decoder import Decoder
from e2ephy.model.model import Model
from e2ephy.phy import frame
from e2ephy.phy.demodulator import Demodulator
from e2ephy.phy.header import NUMBER_MODULUS, PROBE_MODEL, Header, Kind
from e2ephy.phy.lock import Reception
from e2ephy.phy.modulator import frame_samples
from e2ephy.phy.payload import Code, Layout
from e2ephy.transport.address import Address


def _prepare_to_decode(model: Model) -> None:
    model.decode(model.codebook)  # builds its tables now, and not when its first frame is waiting


def _layout(model: Model, code: Code) -> Layout:
    return Layout(frame.VERSION_1.payload // model.length, model.bits, code)


class Transmitter:
    """Makes one frame at a time, from a probe, packets or bytes, or else from nothing."""

    def __init__(
        self,
        model: Model,
        sps: int,
        code: Code = "none",
        address: Address | None = None,
        probe_share: float = 0.25,
    ) -> None:
        if code not in get_args(Code):
            raise E2EError(f"code is {code!r}; expected one of {', '.join(get_args(Code))}")
        self.end = SendingEnd(model, address, "bits", frame.VERSION_1.payload, probe_share, code)
        self.end.figures |= {"frames": 0, "pdus_dropped": 0}
        self.pdus = PduQueue()
        self.number = 0
        """The next frame's number."""
        self._sps, self._code = check_sps(sps), code
        self._last_kind = Kind.IDLE

    def next_frame(self, stream: np.ndarray) -> tuple[np.ndarray, int]:
        """Return a frame's samples, and how many of the bytes in `stream` it took."""
        number, model, taken = self.number, self.end.model, 0
        self.number = (number + 1) % NUMBER_MODULUS
        payload = self.end.next_probe(number, bool(len(stream) or self.pdus))
        if payload is not None:
            header = Header(self.end.run, number, PROBE_MODEL, Kind.PROBE)
        else:
            layout = _layout(model, self._code)
            if self.pdus and not (len(stream) and self._last_kind == Kind.PDUS):  # they take turns
                kind, data = Kind.PDUS, self.pdus.fill(layout.capacity)
            else:
                data = stream[: layout.capacity].tobytes()
                kind, taken = Kind.BYTES if data else Kind.IDLE, len(data)
            header = Header(self.end.run, number, model.id, kind, self._code != "none", len(data))
            payload, self._last_kind = model.codebook.take(layout.pack(header, data), axis=0), kind
        self.end.figures["frames"] = self.number
        return frame_samples(header, payload, self._sps), taken


@dataclass
class Delivery:
    """What one data frame gave. `stream` and `packets` hold only what passed its checksum.

    `gap_frames` counts the frames just before `stream` that failed or never came.
    """

    header: Header
    symbols: np.ndarray
    good: bool = False
    stream: bytes = b""
    gap_frames: int = 0
    packets: list[bytes] = field(default_factory=list)
    soft_bits: np.ndarray | None = None


class Receiver:
    """Turns samples into deliveries, passes probes to the collector, and keeps the counts."""

    def __init__(self, model: Model, sps: int, address: Address | None = None) -> None:
        self.end = ReceivingEnd(model, address, "bits", _prepare_to_decode)
        _prepare_to_decode(model)
        self.end.figures |= {"bytes": 0, "swaps": 0, "gaps": 0}
        self.end.figures |= dict.fromkeys(("snr_db", "frequency_offset", "clock_ppm"))
        self._demodulator = Demodulator(sps)
        self._missing = 0  # frames that may have held bytes, since the last that delivered some
        self._assembler = PduAssembler()
        self._last: Header | None = None
        self._last_model: int | None = None

    def push(self, samples: np.ndarray, soft: bool = False) -> list[Delivery]:
        """Return a delivery, with `soft` bits or not, for each data frame that is complete."""
        deliveries = []
        for reception in self._demodulator.push(samples):
            header = reception.header
            self._account(reception)
            if header.kind == Kind.PROBE and reception.intact:
                self.end.report_probe(header.run, header.number, reception.payload)
            elif header.kind in (Kind.BYTES, Kind.PDUS):
                deliveries.append(self._deliver(reception, soft))
            elif not reception.intact:
                self.end.count("frames_bad")
        return deliveries

    def _account(self, reception: Reception) -> None:
        header, last = reception.header, self._last
        if last and last.run == header.run:
            missed = (header.number - last.number - 1) % NUMBER_MODULUS
            if missed > NUMBER_MODULUS // 2:  # a recording that is played in a loop
                missed = header.number
        else:  # of the frames before this one, those that came while the receiver was listening
            missed = min(
                header.number, math.ceil(reception.idle_symbols / frame.VERSION_1.length - 0.01)
            )
        if missed or not last or last.run != header.run:
            self.end.count("frames_lost", missed)
            self._assembler.interrupt()
        # What an earlier run sent last, or this one before the receiver listened, is missing too.
        joined = not last or last.run != header.run
        self._miss(missed or int(joined and bool(last or header.number)))
        if header.kind != Kind.PROBE:
            self.end.count("swaps", self._last_model not in (None, header.model))
            self._last_model = header.model
        self._last, self.end.run = header, header.run
        self.end.figures.update(
            snr_db=-10 * math.log10(reception.n0),
            frequency_offset=reception.frequency,
            clock_ppm=reception.clock_ppm,
        )

    def _miss(self, frames: int) -> None:
        self.end.count("gaps", bool(frames and not self._missing))
        self._missing += frames

    def _deliver(self, reception: Reception, soft: bool) -> Delivery:
        header = reception.header
        delivery, data = Delivery(header, reception.payload), None
        model = self.end.model(header.model)
        if model:
            layout = _layout(model, "convolutional" if header.coded else "none")
            words = reception.payload.reshape(-1, model.length)
            if soft or header.coded:
                bits = layout.soft_bits(header, model.llr(words, reception.n0))
                delivery.soft_bits = bits if header.coded else bits[: 8 * header.size]
            if header.coded:
                data = layout.unpack_soft(header, bits)
            else:
                data = layout.unpack_hard(header, model.decoder.decide(words))
        self.end.count("frames_bad" if data is None else "frames_good")
        if data is None:
            if header.kind == Kind.PDUS:
                self._assembler.interrupt()
            else:
                self._miss(1)
            return delivery
        delivery.good = True
        self.end.count("bytes", len(data))
        if header.kind == Kind.PDUS:
            delivery.packets = list(self._assembler.read(data))
        else:
            delivery.stream, delivery.gap_frames, self._missing = data, self._missing, 0
        return delivery


@cache
def warm_up_transmitter() -> np.ndarray:
    """Compile or load the kernels now, and not while a radio runs dry. Return two frames."""
    sender = Transmitter(classical("qam4"), 2)
    return np.concatenate([sender.next_frame(np.zeros(1, np.uint8))[0] for _ in range(2)])


@cache
def warm_up() -> None:
    """Do the same for both halves of the modem."""
    Receiver(classical("qam4"), 2).push(warm_up_transmitter(), soft=True)
    # A learned model may need kernels that QAM does not: the grid, and pooling over parts.
    Decoder(np.zeros((64, 2, 6), np.float32), np.ones(3, np.float32)).decide(np.zeros((1, 1)))

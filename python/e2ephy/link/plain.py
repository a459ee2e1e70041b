"""Version 1 frames: one model, uncoded or under the convolutional code, and nothing sent twice."""

import numpy as np

from e2ephy.link.chunks import Stream
from e2ephy.link.delivery import UNKNOWN, Delivery, Piece
from e2ephy.link.ends import SendingEnd
from e2ephy.link.pdus import PduAssembler, PduQueue
from e2ephy.model.model import Model
from e2ephy.model.stage import Stage
from e2ephy.phy.frame import VERSION_1
from e2ephy.phy.header import PROBE_MODEL, Header, Kind
from e2ephy.phy.lock import Reception
from e2ephy.phy.modulation import llr_by_level
from e2ephy.phy.payload import Layout


def _layout(model: Model, coded: bool) -> Layout:
    return Layout(VERSION_1.payload // model.length, model.bits, coded)


class PlainSender:
    """Fills each frame with packets or with bytes. When both wait, they take turns."""

    def __init__(self, end: SendingEnd, pdus: PduQueue, coded: bool) -> None:
        self._end, self._pdus, self._coded, self._last_kind = end, pdus, coded, Kind.IDLE
        self.stage: Stage | None = None
        """For the frame that was last packed."""

    @property
    def has_data(self) -> bool:
        """Whether anything has yet to be sent."""
        return bool(self._pdus)

    def probe_header(self, number: int) -> Header:
        """Return the header of a probe frame."""
        return Header(self._end.run, number, PROBE_MODEL, Kind.PROBE)

    def pack(self, number: int, stream: np.ndarray) -> tuple[Header, np.ndarray, int]:
        """Return frame `number`'s header and payload, and how many bytes of `stream` it took."""
        model, taken = self._end.model, 0
        layout, self.stage = _layout(model, self._coded), model.stage
        if self._pdus and not (len(stream) and self._last_kind == Kind.PDUS):
            kind, data = Kind.PDUS, self._pdus.fill(layout.capacity)
        else:
            data = stream[: layout.capacity].tobytes()
            kind, taken = Kind.BYTES if data else Kind.IDLE, len(data)
        header = Header(self._end.run, number, model.id, kind, self._coded, len(data))
        self._last_kind, self._end.mode = kind, header.describe_mode(model.name)
        return header, model.codebook.take(layout.pack(header, data), axis=0), taken


class PlainReader:
    """For one run of one transmitter."""

    def __init__(self) -> None:
        self._assembler = PduAssembler()

    def interrupt(self, delivery: Delivery) -> None:
        """Note that frames were lost, which may have held anything."""
        self._assembler.interrupt()
        delivery.add(Stream.BYTES, [Piece(gap=UNKNOWN)])

    def read(
        self, reception: Reception, model: Model | None, delivery: Delivery, soft: bool
    ) -> None:
        """Fill in `delivery` from one data frame, with its `soft` bits or not."""
        header, data = reception.header, None
        if model:
            layout = _layout(model, header.coded)
            words = reception.payload.reshape(-1, model.length)
            if soft or header.coded:
                llr = llr_by_level(model.decoder_at, words, reception.each_n0)
                bits = layout.soft_bits(header, llr)
                delivery.soft_bits = bits if header.coded else bits[: 8 * header.size]
            if header.coded:
                data = layout.unpack_soft(header, bits)
            else:
                data = layout.unpack_hard(header, model.decoder.decide(words))
        delivery.good = data is not None
        if header.kind == Kind.BYTES:
            delivery.add(Stream.BYTES, [Piece(gap=header.size) if data is None else Piece(data)])
        elif data is None:
            self._assembler.interrupt()
        else:
            delivery.packets += self._assembler.read(data)

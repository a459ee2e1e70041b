"""A frame's identity, under a checksum and a rate-1/3 convolutional code on QPSK."""

import struct
import zlib
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from e2ephy.fec.convolutional import ConvolutionalCode
from e2ephy.phy import frame

NUMBER_MODULUS = 2**32
PROBE_MODEL = 0  # the model id of a probe frame

_FIELDS = struct.Struct(">IIIH")
_BITS = 8 * (_FIELDS.size + 4)
_CODE = ConvolutionalCode((0o133, 0o171, 0o165))
_WHITENER = np.unpackbits(frame.fixed_noise("header", frame.HEADER // 4 + 1))[: 2 * frame.HEADER]
_SIGNS = 1 - 2 * _WHITENER.astype(np.float32)


class Kind(IntEnum):
    """What a frame's payload holds."""

    IDLE = 0
    BYTES = 1
    PDUS = 2
    PROBE = 3


class Header(NamedTuple):
    """The run, frame number and model of a frame, and what its payload holds."""

    run: int
    number: int
    model: int
    kind: Kind
    coded: bool = False
    size: int = 0  # bytes of data
    format: frame.FrameFormat = frame.VERSION_1

    def fields(self) -> bytes:
        """Return the header's bytes, without their checksum."""
        flags = self.kind << 14 | self.coded << 13 | self.size
        return _FIELDS.pack(self.run, self.number, self.model, flags)

    def symbols(self) -> np.ndarray:
        """Return the header on the air."""
        fields = self.fields()
        data = np.frombuffer(fields + zlib.crc32(fields).to_bytes(4, "big"), np.uint8)
        return frame.qpsk(_CODE.encode(np.unpackbits(data)) ^ _WHITENER)

    def known_symbols(self) -> np.ndarray:
        """Return the symbols at the `known_positions` of this header's frame."""
        return self.format.known_symbols(self.symbols(), self.number)


def read_header(symbols: np.ndarray) -> Header | None:
    """Return the header in equalised `symbols`, or None if its checksum fails."""
    data = np.packbits(_CODE.decode(symbols.view(np.float32) * _SIGNS, _BITS)).tobytes()
    if zlib.crc32(data[:-4]) != int.from_bytes(data[-4:], "big"):
        return None
    run, number, model, flags = _FIELDS.unpack(data[:-4])
    return Header(run, number, model, Kind(flags >> 14), bool(flags >> 13 & 1), flags & 0x1FFF)

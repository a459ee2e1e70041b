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
RUN_BITS = 23  # in version 2
CODE_RATES = (192 + np.arange(1024)) / 1280
DRIVES_DB = 0, -1, -2, -3, -4.5, -6, -8, -11

_VERSION_MASKS = {1: 0, 2: 0xFFFFFFFF}  # on the checksum, so that each version ignores the other
_FIELDS = struct.Struct(">IIIH")
_BITS = 8 * (_FIELDS.size + 4)
_CODE = ConvolutionalCode((0o133, 0o171, 0o165))
_WHITENER = np.unpackbits(frame.fixed_noise("header", frame.HEADER // 4 + 1))[: 2 * frame.HEADER]
_SIGNS = 1 - 2 * _WHITENER.astype(np.float32)


class Kind(IntEnum):
    """What a frame's payload holds. In version 2, a frame of `BYTES` may hold PDUs too."""

    IDLE = 0
    BYTES = 1
    PDUS = 2
    PARITY = 2  # in version 2: more of an earlier frame's codeword
    PROBE = 3

    @property
    def is_data(self) -> bool:
        """Whether it is the user's."""
        return self in (Kind.BYTES, Kind.PDUS)


class Header(NamedTuple):
    """The run, frame number and model of a frame, and what its payload holds.

    Attributes:
        coded, size: Version 1 only: whether it has the convolutional code, and its bytes of data.
        rate: Version 2 only, like the rest: an index into `CODE_RATES`.
        drive: An index into `DRIVES_DB`. It applies to the whole frame.
        adaptive: Whether the transmitter wants feedback.
        staged: Whether the frame has passed a model's stage, and so meets another distortion.
    """

    run: int
    number: int
    model: int
    kind: Kind
    coded: bool = False
    size: int = 0
    format: frame.FrameFormat = frame.VERSION_1
    rate: int = 0
    drive: int = 0
    adaptive: bool = False
    staged: bool = False

    @property
    def wants_waveform(self) -> bool:
        """Whether it is a probe whose samples the receiver is to report."""
        return self.kind == Kind.PROBE and 1 in (self.size, self.rate)

    def asking_for_waveform(self) -> "Header":
        """Return a probe's header with the request in a field that a probe has no use for."""
        return self._replace(size=1) if self.format.version == 1 else self._replace(rate=1)

    def describe_mode(self, modulation: str) -> str:
        """Return the frame's MCS in words, given the name of its `modulation`."""
        if self.format.version == 1:
            return f"{modulation}, {'convolutional code' if self.coded else 'uncoded'}"
        backoff = f", {-DRIVES_DB[self.drive]:g} dB back-off" if self.drive else ""
        stage = ", with the model's stage" * self.staged
        return f"{modulation}, LDPC rate {CODE_RATES[self.rate]:.2f}{backoff}{stage}"

    def fields(self) -> bytes:
        """Return the header's bytes, without their checksum."""
        layout = self.format
        if layout.version == 1:
            run, flags = self.run, self.kind << 14 | self.coded << 13 | self.size
        else:
            pilots = frame.PILOT_PATTERNS.index((layout.segment, layout.burst))
            shape = layout.spare_header << 7 | pilots << 5 | layout.payload // frame.UNIT - 1
            run = (shape << 1 | self.staged) << RUN_BITS | self.run
            flags = self.kind << 14 | self.adaptive << 13 | self.drive << 10 | self.rate
        return _FIELDS.pack(run, self.number, self.model, flags)

    def symbols(self) -> np.ndarray:
        """Return the header on the air."""
        fields = self.fields()
        check = (zlib.crc32(fields) ^ _VERSION_MASKS[self.format.version]).to_bytes(4, "big")
        bits = np.unpackbits(np.frombuffer(fields + check, np.uint8))
        return frame.qpsk(_CODE.encode(bits) ^ _WHITENER)

    def known_symbols(self) -> np.ndarray:
        """Return the symbols at the `known_positions` of this header's frame."""
        return self.format.known_symbols(self.symbols(), self.number)


def read_header(symbols: np.ndarray) -> Header | None:
    """Return the header in equalised `symbols`, or None if its checksum fails."""
    data = np.packbits(_CODE.decode(symbols.view(np.float32) * _SIGNS, _BITS)).tobytes()
    mask = zlib.crc32(data[:-4]) ^ int.from_bytes(data[-4:], "big")
    run, number, model, flags = _FIELDS.unpack(data[:-4])
    kind, flag = Kind(flags >> 14), bool(flags >> 13 & 1)
    if mask == _VERSION_MASKS[1]:
        return Header(run, number, model, kind, flag, flags & 0x1FFF)
    if mask != _VERSION_MASKS[2]:
        return None
    shape, staged, run = run >> RUN_BITS + 1, bool(run >> RUN_BITS & 1), run % (1 << RUN_BITS)
    layout = frame.version_2(1 + (shape & 31), shape >> 5 & 3, bool(shape >> 7))
    rate, drive = flags & 1023, flags >> 10 & 7
    return Header(run, number, model, kind, False, 0, layout, rate, drive, flag, staged)


def read_either_header(symbols: np.ndarray) -> Header | None:
    """Return the header in the `symbols` after a preamble, alone or with the help of its spare."""
    first, spare = symbols[: frame.HEADER], symbols[: -frame.HEADER - 1 : -1]
    return read_header(first) or read_header(first + spare)

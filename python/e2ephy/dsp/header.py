"""A frame's identity, under a checksum and a rate-1/3 convolutional code on QPSK."""

import struct
import zlib
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from e2ephy.dsp import frame
from e2ephy.jit import inlined, kernel

NUMBER_MODULUS = 2**32
PROBE_MODEL = 0  # the model id of a probe frame

_FIELDS = struct.Struct(">IIIH")
_BITS = 8 * (_FIELDS.size + 4)
_MEMORY = 6
_GENERATORS = (0o133, 0o171, 0o165)  # the newest bit is the least significant
_OUTPUTS = np.array(
    [[(register & taps).bit_count() & 1 for taps in _GENERATORS] for register in range(128)],
    np.uint8,
)
_WHITENER = np.unpackbits(frame.fixed_noise("header", frame.HEADER // 4 + 1))[: 2 * frame.HEADER]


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

    def fields(self) -> bytes:
        """Return the header's bytes, without their checksum."""
        flags = self.kind << 14 | self.coded << 13 | self.size
        return _FIELDS.pack(self.run, self.number, self.model, flags)

    def symbols(self) -> np.ndarray:
        """Return the header on the air."""
        fields = self.fields()
        return _encode(np.frombuffer(fields + zlib.crc32(fields).to_bytes(4, "big"), np.uint8))

    def known_symbols(self) -> np.ndarray:
        """Return the symbols at `frame.KNOWN_POSITIONS` in this header's frame."""
        return frame.known_symbols(self.symbols(), self.number)


def read_header(symbols: np.ndarray) -> Header | None:
    """Return the header in equalised `symbols`, or None if its checksum fails."""
    for decode in (_unwind, _viterbi):
        data = decode(symbols.view(np.float32)).tobytes()
        if zlib.crc32(data[:-4]) == int.from_bytes(data[-4:], "big"):
            run, number, model, flags = _FIELDS.unpack(data[:-4])
            kind, coded, size = Kind(flags >> 14), bool(flags >> 13 & 1), flags & 0x1FFF
            return Header(run, number, model, kind, coded, size)
    return None


@inlined
def _sign(register: int, step: int, output: int) -> float:
    """Return +1 or -1: what goes on the air for one of the code's three outputs at one step."""
    return 2.0 * (_OUTPUTS[register, output] ^ _WHITENER[3 * step + output]) - 1


@inlined
def _agreement(soft: np.ndarray, register: int, step: int) -> float:
    """Return how well the received values of one step go with this state of the register."""
    total = 0.0
    for j in range(3):
        total += soft[3 * step + j] * _sign(register, step, j)
    return total


@kernel
def _encode(data: np.ndarray) -> np.ndarray:
    out = np.empty(2 * frame.HEADER, np.float32)
    register = 0
    for i in range(_BITS + _MEMORY):
        bit = data[i // 8] >> (7 - i % 8) & 1 if i < _BITS else 0
        register = (register << 1 | bit) & 127
        for j in range(3):
            out[3 * i + j] = 0.5**0.5 * _sign(register, i, j)
    return out.view(np.complex64)


@kernel
def _unwind(soft: np.ndarray) -> np.ndarray:
    """Decode one bit at a time, with no look ahead. On a good link that is enough."""
    data = np.zeros(_BITS // 8, np.uint8)
    register = 0
    for i in range(_BITS):
        register = register << 1 & 127
        if _agreement(soft, register, i) < 0:
            register |= 1
            data[i // 8] |= 128 >> i % 8
    return data


@kernel
def _viterbi(soft: np.ndarray) -> np.ndarray:
    steps = _BITS + _MEMORY
    scores, updated = np.empty(64), np.empty(64)
    for state in range(64):
        scores[state] = -1e30 if state else 0
    dropped = np.empty((steps, 64), np.bool_)
    for i in range(steps):
        for state in range(64):
            # Every generator uses the oldest bit, so the two ways into a state are opposites.
            branch = _agreement(soft, state, i)
            zero, one = scores[state >> 1] + branch, scores[state >> 1 | 32] - branch
            dropped[i, state], updated[state] = one > zero, max(zero, one)
        scores, updated = updated, scores
    data = np.zeros(_BITS // 8, np.uint8)
    state = 0
    for i in range(steps - 1, -1, -1):
        if i < _BITS and state & 1:
            data[i // 8] |= 128 >> i % 8
        state = state >> 1 | (32 if dropped[i, state] else 0)
    return data

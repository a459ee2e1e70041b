"""Bytes to a version 1 frame's messages and back: checksum, code, interleaver and whitener."""

import zlib
from functools import cache
from typing import Literal

import numpy as np

from e2ephy.fec.convolutional import ConvolutionalCode
from e2ephy.kernels.jit import kernel
from e2ephy.phy import frame
from e2ephy.phy.header import Header

Code = Literal["none", "convolutional", "ldpc"]

CHECKSUM_BYTES = 4
_CONVOLUTIONAL = ConvolutionalCode()
_WHITENER_CYCLE = 251
_WHITENER = frame.fixed_noise("payload", _WHITENER_CYCLE + 2**14)


class Layout:
    """How data fills a payload of `words` messages with `bits` bits each, `coded` or not."""

    def __init__(self, words: int, bits: int, coded: bool) -> None:
        self._words, self._bits, self._code = words, bits, _CONVOLUTIONAL if coded else None
        self._bytes = self._channel_bytes = words * bits // 8
        if self._code:
            self._bytes = self._code.data_bits(8 * self._channel_bytes) // 8
        self.capacity = self._bytes - CHECKSUM_BYTES

    def pack(self, header: Header, data: bytes) -> np.ndarray:
        """Return the messages that carry `data`, which is at most `capacity` bytes."""
        block = data + checksum(header, data)
        packed = np.frombuffer(block.ljust(self._bytes, b"\0"), np.uint8)
        if self._code:
            coded = self._code.encode(np.unpackbits(packed))
            bits = np.zeros(8 * self._channel_bytes, np.uint8)
            bits[_interleaver(len(bits))[: len(coded)]] = coded
            packed = np.packbits(bits)
        return _regroup(packed ^ whitener(header, self._channel_bytes), 8, self._bits, self._words)

    def soft_bits(self, header: Header, llr: np.ndarray) -> np.ndarray:
        """Turn the messages' soft bits into the data's or, under a code, its codeword's."""
        soft = _flip(llr.ravel(), whitener(header, self._channel_bytes))
        return soft[_interleaver(len(soft))] if self._code else soft

    def unpack_soft(self, header: Header, soft: np.ndarray) -> bytes | None:
        """Return the data behind the result of `soft_bits`, or None if its checksum fails."""
        bits = self._code.decode(soft, 8 * self._bytes) if self._code else soft > 0
        return _checked(header, np.packbits(bits))

    def residual_errors(self, margins: np.ndarray) -> int:
        """Return how many bits of a full frame the code would leave wrong.

        `margins` are the messages' LLRs, signed to be positive where they are right. The code is
        linear and the payload is whitened, so any random messages stand for a codeword.
        """
        soft = -margins.ravel()[: 8 * self._channel_bytes]
        if self._code:
            return int(self._code.decode(soft[_interleaver(len(soft))], 8 * self._bytes).sum())
        return int((soft >= 0).sum())

    def unpack_hard(self, header: Header, messages: np.ndarray) -> bytes | None:
        """Return the uncoded data in `messages`, or None if its checksum fails."""
        packed = _regroup(messages, self._bits, 8, self._channel_bytes).astype(np.uint8)
        return _checked(header, packed ^ whitener(header, self._channel_bytes))


def whitener(header: Header, size: int) -> np.ndarray:
    """Return the `size` bytes that are XORed with a frame's, so that its symbols look random."""
    return _WHITENER[header.number % _WHITENER_CYCLE :][:size]


def checksum(header: Header, data: bytes) -> bytes:
    """Return the CRC-32 of the header's fields and `data`."""
    return zlib.crc32(data, zlib.crc32(header.fields())).to_bytes(CHECKSUM_BYTES, "big")


def _checked(header: Header, block: np.ndarray) -> bytes | None:
    data = block[: header.size].tobytes()
    found = block[header.size : header.size + CHECKSUM_BYTES].tobytes()
    return data if found == checksum(header, data) else None


@cache
def _interleaver(size: int) -> np.ndarray:
    """Return each coded bit's place, so that neighbours do not share a symbol's fate."""
    return np.argsort(frame.fixed_noise("interleaver", 4 * size).view(">u4"), kind="stable")


@kernel
def _regroup(values: np.ndarray, bits_in: int, bits_out: int, count: int) -> np.ndarray:
    """Return `count` values of `bits_out` bits, most significant first, padded with zeros."""
    out = np.empty(count, np.int32)
    pool = held = taken = 0
    for i in range(count):
        while held < bits_out:
            pool = pool << bits_in | (values[np.uintp(taken)] if taken < len(values) else 0)
            held, taken = held + bits_in, taken + 1
        held -= bits_out
        out[i] = pool >> held & ((1 << bits_out) - 1)
    return out


@kernel
def _flip(llr: np.ndarray, mask: np.ndarray) -> np.ndarray:
    out = np.empty(8 * len(mask), np.float32)
    for i in range(len(mask)):
        for j in range(8):
            out[8 * i + j] = -llr[8 * i + j] if mask[i] & 128 >> j else llr[8 * i + j]
    return out

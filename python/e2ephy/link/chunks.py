"""What an LDPC frame holds: chunks of two numbered streams, the user's bytes and their PDUs.

A chunk says where in its stream it belongs, so what failed can be cut again for a smaller frame.
"""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

OFFSET_MODULUS = 2**32
LENGTH_BYTES = 4  # before each packet in the stream of PDUs
_PDUS, _RESENT, _SIZE = 0x8000, 0x4000, 0x3FFF


class Stream(IntEnum):
    """The two streams."""

    BYTES = 0
    PDUS = 1

    @property
    def overhead(self) -> int:
        """The bytes before a chunk's data."""
        return 9 + 4 * self


class Chunk(NamedTuple):
    """Some of a stream.

    Attributes:
        offset: Of its first byte in the stream. It wraps on the air.
        back: How many bytes before that the transmitter still holds. Older ones will never come.
        ahead: In the stream of PDUs, how many bytes after `offset` the next packet starts.
    """

    stream: Stream
    offset: int
    back: int
    data: bytes = b""
    resent: bool = False
    ahead: int = 0

    def to_bytes(self) -> bytes:
        """Return the chunk as it goes into a frame."""
        flags = self.stream * _PDUS | self.resent * _RESENT | len(self.data) + 1
        fields = (flags, 2), (self.offset % OFFSET_MODULUS, 4), (self.back, 3), (self.ahead, 4)
        head = b"".join(value.to_bytes(size, "big") for value, size in fields)
        return head[: self.stream.overhead] + self.data


def read_chunks(block: bytes) -> Iterator[Chunk]:
    """Yield the chunks in a frame's data, which end at a zero or where one does not fit."""
    place = 0
    while (flags := int.from_bytes(block[place : place + 2], "big")) & _SIZE:
        stream = Stream(flags >> 15)
        start = place + stream.overhead
        head, place = block[place:start], start + (flags & _SIZE) - 1
        if place > len(block):
            return
        offset, back, ahead = (int.from_bytes(f, "big") for f in (head[2:6], head[6:9], head[9:]))
        yield Chunk(stream, offset, back, block[start:place], bool(flags & _RESENT), ahead)


def unwrap(value: int, near: int, modulus: int = OFFSET_MODULUS) -> int:
    """Return the number closest to `near` that equals `value` on the air."""
    return near + (value - near + modulus // 2) % modulus - modulus // 2

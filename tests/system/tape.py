"""A stream whose every stretch tells where it belongs, and a check of what a receiver made of it.

Each 8 bytes are one number: which life of the transmitter sent them, and their place in its stream.
A tape is a file of records: the size of a gap or 0, the size of the bytes after it, and those.
"""

import struct

import numpy as np

from e2ephy.link.delivery import UNKNOWN

RECORD = struct.Struct("<qq")


def numbered(life, start, size):
    words = np.arange(start // 8, (start + size) // 8 + 1) + (life << 32)
    return words.astype("<i8").tobytes()[start % 8 :][:size]


def locate(data):
    """Return the life and the offset of `data`, which must be one unbroken stretch."""
    for skip in range(8):
        life, word = divmod(int.from_bytes(data[skip : skip + 8], "little"), 2**32)
        if life < 2**31 and data == numbered(life, 8 * word - skip, len(data)):
            return life, 8 * word - skip
    raise AssertionError(f"these {len(data)} bytes were never sent: {data[:32].hex()}")


class Tape:
    """What one receiver has delivered. It checks each byte and each gap's size as it reads them."""

    def __init__(self, path):
        self.path, self.size, self.gaps = path, 0, []
        self._read, self._life, self._next = 0, None, 0
        self._gap, self._unplaced = 0, b""

    def read(self):
        """Check what has come since the last call, and return the count of bytes so far."""
        with self.path.open("rb") as file:
            file.seek(self._read)
            while len(head := file.read(RECORD.size)) == RECORD.size:
                gap, size = RECORD.unpack(head)
                if len(data := file.read(size)) < size:
                    break
                self._read, self.size = file.tell(), self.size + size
                self._add(gap, data)
        return self.size

    def _add(self, gap, data):
        if gap:
            self.gaps.append(gap)
            known = UNKNOWN not in (gap, self._gap)
            self._gap = self._gap + len(self._unplaced) + gap if known else UNKNOWN
            self._unplaced = b""
        self._unplaced += data
        if len(self._unplaced) < 24:  # too few to tell their place
            return
        life, start = locate(self._unplaced)
        last = life if self._life is None else self._life
        if self._gap == UNKNOWN:
            assert (life, start) >= (last, self._next), "bytes came twice"
        else:
            assert (life, start) == (last, self._next + self._gap), (
                "a gap has no tag, or a wrong one"
            )
        self._life, self._next = life, start + len(self._unplaced)
        self._gap, self._unplaced = 0, b""

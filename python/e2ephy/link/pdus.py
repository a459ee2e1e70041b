"""Packets that wait, and packets in version 1 frames. Small ones share a frame, and large ones
are cut across several.

Each piece has a 16-bit prefix: a bit for a packet's first piece, one for its last, and its size.
"""

import threading
from collections import deque
from collections.abc import Iterator

from e2ephy.errors import E2EError

MAX_PDU_BYTES = 2**24
MAX_QUEUED_BYTES = 2**26
_FIRST, _LAST, _SIZE, _PREFIX = 0x8000, 0x4000, 0x3FFF, 2
_BOOKKEEPING = 64  # bytes that each queued packet is taken to cost


class PduQueue:
    """Packets that wait for a frame."""

    def __init__(self) -> None:
        self._packets: deque[bytes] = deque()
        self._sent = self._queued = 0
        self._lock = threading.Lock()

    def __bool__(self) -> bool:
        return bool(self._packets)

    def add(self, packet: bytes) -> None:
        """Queue `packet`, or raise if it is too large or too much is waiting."""
        if len(packet) > MAX_PDU_BYTES:
            raise E2EError(f"a PDU of {len(packet)} bytes is past the limit of {MAX_PDU_BYTES}")
        with self._lock:
            if self._queued + len(packet) > MAX_QUEUED_BYTES:
                raise E2EError(
                    f"PDUs arrive faster than the link carries them: {self._queued} bytes wait"
                )
            self._packets.append(packet)
            self._queued += len(packet) + _BOOKKEEPING

    def pop(self) -> bytes:
        """Return the next packet whole."""
        with self._lock:
            self._queued -= len(self._packets[0]) + _BOOKKEEPING
            return self._packets.popleft()

    def fill(self, capacity: int) -> bytes:
        """Return the next pieces, in at most `capacity` bytes."""
        data = bytearray()
        with self._lock:
            while self._packets and (room := capacity - len(data) - _PREFIX) > 0:
                packet = self._packets[0]
                piece = packet[self._sent : self._sent + room]
                last = self._sent + len(piece) == len(packet)
                prefix = _FIRST * (not self._sent) | _LAST * last | len(piece)
                data += prefix.to_bytes(_PREFIX, "big") + piece
                self._sent = 0 if last else self._sent + len(piece)
                if last:
                    self._queued -= len(self._packets.popleft()) + _BOOKKEEPING
        return bytes(data)


class PduAssembler:
    """Puts packets together again. One with a missing piece is never passed on."""

    def __init__(self) -> None:
        self._partial: bytearray | None = None

    def interrupt(self) -> None:
        """Note that a frame was lost."""
        self._partial = None

    def read(self, data: bytes) -> Iterator[bytes]:
        """Yield the packets that one frame's `data` completes."""
        place = 0
        while place + _PREFIX <= len(data):
            prefix = int.from_bytes(data[place : place + _PREFIX], "big")
            start, place = place + _PREFIX, place + _PREFIX + (prefix & _SIZE)
            if prefix & _FIRST:
                self._partial = bytearray()
            if self._partial is None or place > len(data) or len(self._partial) > MAX_PDU_BYTES:
                self._partial = None
                continue
            self._partial += data[start:place]
            if prefix & _LAST:
                yield bytes(self._partial)
                self._partial = None

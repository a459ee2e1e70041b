"""Selective-repeat automatic repeat request (ARQ) on one stream of bytes.

Acknowledgements are state: the receiver repeats the ranges that it holds, and the transmitter sends
whatever is neither held nor on its way. So any report may be lost or repeated.
"""

from bisect import bisect_left, insort
from collections import deque
from collections.abc import Container, Iterator, Sequence

from e2ephy.link.chunks import LENGTH_BYTES, OFFSET_MODULUS, Chunk, Stream, unwrap
from e2ephy.link.delivery import Piece
from e2ephy.link.pdus import MAX_PDU_BYTES
from e2ephy.transport.messages import MAX_RANGES

WINDOW_BYTES = 2**22  # sent and not acknowledged: a round trip of 0.2 s at 160 Mbit/s
_MOST_CHUNKS = 8192  # that either end keeps track of; any more are sent again

Range = tuple[int, int]


class SendWindow:
    """Holds a stream's bytes from the first that is not acknowledged."""

    def __init__(self, stream: Stream) -> None:
        self.stream, self._log = stream, bytearray()
        self._floor = self._sent = 0  # offsets: of the log's start, and of its first unsent byte
        self._flying: deque[tuple[int, Range]] = deque(maxlen=_MOST_CHUNKS)  # by frame
        self._missing: deque[Range] = deque()
        self._packets: list[int] = []  # the offsets at which they start

    def __bool__(self) -> bool:
        return bool(self._log)

    @property
    def _end(self) -> int:
        return self._floor + len(self._log)

    @property
    def room(self) -> int:
        """How many more bytes could be written and sent."""
        return max(0, WINDOW_BYTES - len(self._log))

    @property
    def waiting(self) -> int:
        """How many bytes the chunks that can be sent now would take."""
        ranges = *self._missing, self._fresh()
        return sum(stop - start + self.stream.overhead for start, stop in ranges if stop > start)

    def _fresh(self) -> Range:
        return self._sent, min(self._end, self._floor + WINDOW_BYTES)

    def write(self, data: bytes) -> None:
        """Add bytes or, in the stream of PDUs, one packet."""
        if self.stream == Stream.PDUS:
            self._packets.append(self._end)
            self._log += len(data).to_bytes(LENGTH_BYTES, "big")
        self._log += data

    def fill(self, frame: int, space: int, idle: bool = False) -> Iterator[Chunk]:
        """Yield chunks for `space` bytes of frame number `frame`, what is missing first.

        An `idle` frame gets an empty one, from which the receiver learns of a gap at the end.
        """
        while (space := space - self.stream.overhead) > 0:
            resent = bool(self._missing)
            start, whole = self._missing.popleft() if resent else self._fresh()
            stop = min(whole, start + space)
            if resent and stop < whole:
                self._missing.appendleft((stop, whole))
            if stop > start:
                self._flying.append((frame, (start, stop)))
            elif not (idle and self._end):
                return
            self._sent, space, idle = max(self._sent, stop), space - (stop - start), False
            later = self._packets[bisect_left(self._packets, start) :][:1] or [self._end]
            data = bytes(self._log[start - self._floor : stop - self._floor])
            yield Chunk(self.stream, start, start - self._floor, data, resent, later[0] - start)

    def acknowledge(
        self, held: Sequence[Range], last_frame: int, busy: Container[int] = ()
    ) -> None:
        """Take the receiver's word that it has the ranges `held`, as of frame `last_frame`.

        The first range stands for everything before its end. The frames in `busy` may yet decode.
        """
        ranges = [(unwrap(a, self._floor), unwrap(b, self._floor)) for a, b in held]
        if ranges:
            self._release(ranges[0][1])
        flying = (each for each in self._flying if each[0] > last_frame or each[0] in busy)
        self._flying = deque(flying, _MOST_CHUNKS)
        self._missing, place = deque(), self._floor
        for start, stop in sorted(
            [*ranges, *(each for _, each in self._flying), (self._sent,) * 2]
        ):
            if place < min(start, self._sent):
                self._missing.append((place, min(start, self._sent)))
            place = max(place, start, stop)

    def give_up(self) -> None:
        """Forget what was sent, since nobody will say whether it arrived."""
        self._release(self._sent)
        self._flying.clear()
        self._missing.clear()

    def _release(self, offset: int) -> None:
        offset = min(max(offset, self._floor), self._sent)
        del self._log[: offset - self._floor], self._packets[: bisect_left(self._packets, offset)]
        self._floor = offset


class ReceiveWindow:
    """Puts a stream's chunks in order, and passes each byte on once."""

    def __init__(self) -> None:
        self._next: int | None = None
        self._held: list[Chunk] = []
        self._held_bytes = 0
        self._packet: bytearray | None = None  # from a packet's start; None until one is known

    def ranges(self) -> list[Range]:
        """Return what it holds, as `SendWindow.acknowledge` takes it."""
        if self._next is None:
            return []
        ranges = [[self._next, self._next]]
        for chunk in self._held:
            if chunk.offset > ranges[-1][1]:
                ranges.append([chunk.offset, chunk.offset])
            ranges[-1][1] = max(ranges[-1][1], chunk.offset + len(chunk.data))
        return [(a % OFFSET_MODULUS, b % OFFSET_MODULUS) for a, b in ranges[:MAX_RANGES]]

    def add(self, chunk: Chunk) -> Iterator[Piece]:
        """Yield what `chunk` lets through."""
        if self._next is None:
            self._next = 0 if chunk.offset < OFFSET_MODULUS // 2 else OFFSET_MODULUS // 2
        chunk = chunk._replace(offset=unwrap(chunk.offset, self._next))
        floor = chunk.offset - chunk.back
        has_room = len(self._held) < _MOST_CHUNKS and self._held_bytes < 2 * WINDOW_BYTES
        if chunk.data and (has_room or chunk.offset <= max(self._next, floor)):
            insort(self._held, chunk, key=lambda each: each.offset)
            self._held_bytes += len(chunk.data)
        while self._held and self._held[0].offset <= max(self._next, floor):
            first = self._held.pop(0)
            self._held_bytes -= len(first.data)
            yield from self._skip_to(first.offset)
            if fresh := first.data[self._next - first.offset :]:
                ahead = first.offset + first.ahead - self._next
                self._next += len(fresh)
                yield from self._packets(fresh, ahead) if chunk.stream else [Piece(fresh)]
        yield from self._skip_to(floor)

    def flush(self) -> Iterator[Piece]:
        """Yield all that waits behind a gap."""
        if self._held:
            yield from self.add(self._held[-1]._replace(back=0, data=b""))

    def _skip_to(self, offset: int) -> Iterator[Piece]:
        if self._next is not None and offset > self._next:
            gap, self._next, self._packet = offset - self._next, offset, None
            yield Piece(gap=gap)

    def _packets(self, data: bytes, ahead: int) -> Iterator[Piece]:
        if self._packet is None:
            if not 0 <= ahead <= len(data):
                return
            self._packet, data = bytearray(), data[ahead:]
        self._packet += data
        while self._packet is not None and len(self._packet) >= LENGTH_BYTES:
            size = int.from_bytes(self._packet[:LENGTH_BYTES], "big")
            if size > MAX_PDU_BYTES:
                self._packet = None
            elif len(self._packet) < LENGTH_BYTES + size:
                return
            else:
                packet = bytes(self._packet[LENGTH_BYTES : LENGTH_BYTES + size])
                del self._packet[: LENGTH_BYTES + size]
                yield Piece(packet)

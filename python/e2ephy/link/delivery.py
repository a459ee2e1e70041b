"""What the receiver makes of one frame."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from e2ephy.link.chunks import Stream
from e2ephy.phy.header import Header

UNKNOWN = -1  # the size of a gap


class Piece(NamedTuple):
    """The next bytes of a stream, or a whole packet, or else a `gap` of so many bytes."""

    data: bytes = b""
    gap: int = 0


@dataclass
class Delivery:
    """`stream` and `packets` hold only what passed its checksum, in order.

    Attributes:
        gaps: Where bytes are missing before a place in `stream`, and how many, or `UNKNOWN`. One at
            the end is told again with the next bytes that come.
        resent: Whether the frame was a retransmission.
        gmi_bits: The information that the channel gave its soft bits, for each symbol.
    """

    header: Header
    symbols: np.ndarray
    good: bool = False
    stream: bytes = b""
    gaps: dict[int, int] = field(default_factory=dict)
    packets: list[bytes] = field(default_factory=list)
    packet_gaps: int = 0
    soft_bits: np.ndarray | None = None
    resent: bool = False
    gmi_bits: float | None = None

    def add(self, stream: Stream, pieces: Iterable[Piece]) -> None:
        """Append `pieces` of one of the streams."""
        arrived = bytearray()  # a whole window may come at once, in thousands of pieces
        for data, gap in pieces:
            if stream == Stream.PDUS:
                self.packet_gaps += bool(gap)
                self.packets += [] if gap else [data]
            elif gap:
                before = self.gaps.get(place := len(self.stream) + len(arrived), 0)
                self.gaps[place] = UNKNOWN if UNKNOWN in (before, gap) else before + gap
            else:
                arrived += data
        self.stream += arrived

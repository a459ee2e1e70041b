"""Hybrid ARQ (HARQ) with incremental redundancy.

The receiver keeps the soft bits of a frame that failed. The transmitter then sends just as much
further parity of the same codeword as its GMI lacked, in a short frame of plain QAM.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from e2ephy.phy.frame import MOST_UNITS, UNIT
from e2ephy.phy.mcs import Mcs
from e2ephy.phy.modulation import RAIL_BITS, Qam, qam_family
from e2ephy.transport.messages import FrameReport

MOST_BLOCKS = 24  # that the receiver keeps the soft bits of
_FARTHEST = 255  # frames back that further parity can name
_MOST_TRIES = 4
LAST_START = (_MOST_TRIES - 1) * MOST_UNITS * 2 * max(RAIL_BITS)  # of any further parity
_CODE_GAP = 0.03  # bits that the code wastes of each further one
_WORTHWHILE = 0.5  # of what a frame needed; with less, it is sent again whole
_MISLED_BITS = 0.3  # soft bits that claim this much more than was needed, and failed, are wrong
_LEAST_LACK, _SPARE = 0.025, 1.25  # of what was needed; and on what is lacking


class Parity(NamedTuple):
    """What a frame of further parity has in its header, in place of a model's id."""

    start: int  # how many `UNIT`s of further parity came before it
    back: int  # how many frames earlier the codeword began
    rail_bits: int

    def packed(self) -> int:
        """Return it as 32 bits."""
        return self.start << 16 | self.back << 8 | self.rail_bits

    @classmethod
    def unpacked(cls, value: int) -> "Parity":
        """Undo `packed`."""
        return cls(value >> 16, value >> 8 & 255, value & 255)


@dataclass
class Block:
    """A codeword that has been sent in part."""

    number: int
    mcs: Mcs
    bits: np.ndarray
    needs_bits: float  # of GMI, in all
    has_bits: float = 0.0
    sent: int = 0  # bits of further parity
    tries: int = 0


class Harq:
    """The transmitter's side. Frame numbers do not wrap here."""

    def __init__(self) -> None:
        self._flying: dict[int, tuple[Block, int, float]] = {}  # with its symbols, and their waste
        self.waiting: deque[Block] = deque()

    @property
    def busy(self) -> set[int]:
        """The frames whose data may yet arrive with no need to send it again."""
        blocks = *self.waiting, *(block for block, *_ in self._flying.values())
        return {block.number for block in blocks}

    def open(self, number: int, mcs: Mcs, bits: np.ndarray, symbols: int, gmi_bits: float) -> None:
        """Keep frame `number`'s codeword, which needs so much GMI for each of its `symbols`."""
        self._flying[number] = Block(number, mcs, bits, symbols * gmi_bits), symbols, 0
        while (oldest := next(iter(self._flying))) <= number - 4 * MOST_BLOCKS:
            del self._flying[oldest]

    def hear(self, reports: dict[int, FrameReport], last: int, kept: set[int]) -> None:
        """Settle the frames up to `last`, given which ones' soft bits the receiver has `kept`."""
        for number in [number for number in self._flying if number <= last]:
            block, symbols, waste = self._flying.pop(number)
            if (report := reports.get(number)) and block.number in kept:
                block.has_bits += symbols * max(report.gmi_bits - waste, 0)
                misled = (
                    not block.tries and block.has_bits > block.needs_bits + _MISLED_BITS * symbols
                )
                enough = block.has_bits > _WORTHWHILE * block.needs_bits
                if enough and not misled and block.tries < _MOST_TRIES:
                    self.waiting.append(block)

    def parity(
        self, number: int, gmi_bits: float, most_units: int
    ) -> tuple[Parity, Qam, np.ndarray] | None:
        """Return the next further parity, for a channel that is expected to give `gmi_bits`."""
        while self.waiting and number - self.waiting[0].number > _FARTHEST:
            self.waiting.popleft()
        if not self.waiting:
            return None
        block = self.waiting.popleft()
        qam = qam_family()[min(max(math.ceil(gmi_bits / 2 + 0.4), 1), 6), 0]
        waste = 2 * qam.bits * _CODE_GAP
        lacks = max(
            block.needs_bits - block.has_bits, _LEAST_LACK * block.needs_bits * 2**block.tries
        )
        units = min(
            math.ceil(_SPARE * lacks / UNIT / max(0.93 * gmi_bits - waste, 0.2)), most_units
        )
        start, block.tries = block.sent, block.tries + 1
        block.sent += units * UNIT * 2 * qam.bits
        self._flying[number] = block, units * UNIT, waste
        planes = block.mcs.parity(block.bits, start, block.sent).reshape(qam.bits, -1)
        return Parity(start // UNIT, number - block.number, qam.bits), qam, qam.symbols(planes)

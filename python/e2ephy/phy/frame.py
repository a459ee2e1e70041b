"""Where everything lies in a frame. Positions count symbols from the preamble's first.

    guard | preamble | header | midamble | [header] | segments x (payload, pilots) | pilots | guard

All formats share the head, which tells the receiver the format of the rest. Everything but the
payload is QPSK at unit power, whatever the model.
"""

import hashlib
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from e2ephy.dsp.pulse import HALF_SPAN

GUARD = HALF_SPAN  # silent symbols at each end, which hold the pulse's tails
PREAMBLE, HEADER, MIDAMBLE = 64, 225, 16
HEAD = PREAMBLE + HEADER + MIDAMBLE
LAST_BURST = 16  # pilots, enough to tell whether a frame ends where it should
_PILOT_CYCLE = 1021


def fixed_noise(name: str, size: int) -> np.ndarray:
    """Return `size` bytes that both ends know: SHAKE-128 of "gr-e2e " and `name`."""
    return np.frombuffer(hashlib.shake_128(f"gr-e2e {name}".encode()).digest(size), np.uint8)


def qpsk(bits: np.ndarray) -> np.ndarray:
    """Return a symbol for each two bits: I and then Q, positive for a 1."""
    return ((bits.astype(np.float32) - 0.5) * np.float32(2**0.5)).view(np.complex64)


def _known(name: str, count: int) -> np.ndarray:
    return qpsk(np.unpackbits(fixed_noise(name, count // 4 + 1)))[:count]


PREAMBLE_SYMBOLS, MIDAMBLE_SYMBOLS = _known("preamble", PREAMBLE), _known("midamble", MIDAMBLE)


@dataclass(frozen=True)
class FrameFormat:
    """A frame of so many `segments`, each of `segment` payload symbols and a `burst` of pilots.

    With `spare_header`, the header is sent twice, for an Es/N0 below about 2 dB.
    """

    segments: int
    segment: int
    burst: int
    spare_header: bool = False
    version: int = 1

    @cached_property
    def head(self) -> int:
        """The known symbols before the payload."""
        return HEAD + self.spare_header * HEADER

    @cached_property
    def payload(self) -> int:
        """The symbols that carry data."""
        return self.segments * self.segment

    @cached_property
    def body(self) -> int:
        """All symbols but the guards."""
        return self.head + self.payload + (self.segments - 1) * self.burst + LAST_BURST

    @cached_property
    def length(self) -> int:
        """The symbol periods from one frame to the next."""
        return self.body + 2 * GUARD

    @cached_property
    def burst_starts(self) -> np.ndarray:
        """The position of each burst's first pilot."""
        return self.head + self.segment + (self.segment + self.burst) * np.arange(self.segments)

    @cached_property
    def known_positions(self) -> np.ndarray:
        """The positions of the head and of the pilots."""
        starts = self.burst_starts
        pilots = (starts[:-1, None] + np.arange(self.burst)).ravel()
        return np.concatenate([np.arange(self.head), pilots, np.arange(starts[-1], self.body)])

    @cached_property
    def _pilots(self) -> np.ndarray:
        return _known("pilots", _PILOT_CYCLE + len(self.known_positions))

    def known_symbols(self, header: np.ndarray, number: int) -> np.ndarray:
        """Return the symbols at `known_positions`, given the `header`'s.

        The pilots depend on the frame's number, so that the parts of two frames never pass for one.
        """
        pilots = self._pilots[number % _PILOT_CYCLE :][: len(self.known_positions) - self.head]
        spare = header[::-1] if self.spare_header else header[:0]
        return np.concatenate([PREAMBLE_SYMBOLS, header, MIDAMBLE_SYMBOLS, spare, pilots])

    def payload_of(self, body: np.ndarray) -> np.ndarray:
        """Return a view of the payload in a frame's `body`, shaped (segments, segment)."""
        segments = body[self.head : self.head + self.segments * (self.segment + self.burst)]
        return segments.reshape(self.segments, -1)[:, : self.segment]


VERSION_1 = FrameFormat(42, 120, 4)
"""Its 5,040 payload symbols hold whole words of every length from 1 to 8."""

UNIT, MOST_UNITS = 840, 32  # payload symbols, which also hold whole words
PILOT_PATTERNS = (840, 8), (280, 4), (120, 4), (40, 4)  # segment and burst, sparsest first


@cache
def version_2(units: int, pilots: int, spare_header: bool = False) -> FrameFormat:
    """Return the format of an LDPC frame, with one of the `PILOT_PATTERNS`."""
    segment, burst = PILOT_PATTERNS[pilots]
    return FrameFormat(units * UNIT // segment, segment, burst, spare_header, 2)

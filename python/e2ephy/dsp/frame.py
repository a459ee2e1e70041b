"""Where everything lies in a frame. Positions count symbols from the preamble's first.

    guard | preamble | header | midamble | 42 x (120 payload, 4 pilots) | 12 more pilots | guard

Everything but the payload is QPSK at unit power, whatever the model.
"""

import hashlib

import numpy as np

GUARD = 8  # silent symbols at each end, which hold the pulse's tails
PREAMBLE = 64
HEADER = 225
MIDAMBLE = 16
HEAD = PREAMBLE + HEADER + MIDAMBLE
SEGMENTS, SEGMENT, BURST, LAST_BURST = 42, 120, 4, 16
PAYLOAD = SEGMENTS * SEGMENT  # 5,040, which every n from 1 to 8 divides
BODY = HEAD + SEGMENTS * (SEGMENT + BURST) + LAST_BURST - BURST
LENGTH = BODY + 2 * GUARD

BURST_STARTS = HEAD + SEGMENT + (SEGMENT + BURST) * np.arange(SEGMENTS)
PILOT_POSITIONS = np.concatenate(
    [(BURST_STARTS[:-1, None] + np.arange(BURST)).ravel(), np.arange(BURST_STARTS[-1], BODY)]
)
KNOWN_POSITIONS = np.concatenate([np.arange(HEAD), PILOT_POSITIONS])


def fixed_noise(name: str, size: int) -> np.ndarray:
    """Return `size` bytes that both ends know: SHAKE-128 of "gr-e2e " and `name`."""
    return np.frombuffer(hashlib.shake_128(f"gr-e2e {name}".encode()).digest(size), np.uint8)


def qpsk(bits: np.ndarray) -> np.ndarray:
    """Return a symbol for each two bits: I and then Q, positive for a 1."""
    return ((bits.astype(np.float32) - 0.5) * np.float32(2**0.5)).view(np.complex64)


_PILOT_CYCLE = 1021
PREAMBLE_SYMBOLS = qpsk(np.unpackbits(fixed_noise("preamble", PREAMBLE // 4)))
MIDAMBLE_SYMBOLS = qpsk(np.unpackbits(fixed_noise("midamble", MIDAMBLE // 4)))
_PILOTS = qpsk(np.unpackbits(fixed_noise("pilots", (_PILOT_CYCLE + len(PILOT_POSITIONS)) // 4 + 1)))


def known_symbols(header: np.ndarray, number: int) -> np.ndarray:
    """Return the symbols at `KNOWN_POSITIONS`.

    The pilots depend on the frame's number, so that the parts of two frames never pass for one.
    """
    first = number % _PILOT_CYCLE
    pilots = _PILOTS[first : first + len(PILOT_POSITIONS)]
    return np.concatenate([PREAMBLE_SYMBOLS, header, MIDAMBLE_SYMBOLS, pilots])


def payload_of(body: np.ndarray) -> np.ndarray:
    """Return a view of the payload in a frame's `body`, shaped (SEGMENTS, SEGMENT)."""
    segments = body[HEAD : HEAD + SEGMENTS * (SEGMENT + BURST)]
    return segments.reshape(SEGMENTS, -1)[:, :SEGMENT]

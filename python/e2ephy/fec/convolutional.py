"""Terminated convolutional codes of constraint length 7, with soft Viterbi decoding."""

import numpy as np

from e2ephy.kernels.jit import inlined, kernel
from e2ephy.kernels.simd import (
    RAMP,
    WIDTH,
    Lanes,
    greater_bits,
    if_greater,
    load,
    maximum,
    minimum,
    spread,
    total,
    zip_high,
    zip_low,
)

TAIL = 6  # zero bits that bring the register back to state 0
_SUREST = 16.0  # nats; so no one impulse outweighs the rest of an error event


class ConvolutionalCode:
    """A code of rate 1 / len(generators).

    Args:
        generators: Seven bits each, the newest input being the least significant. Each must use
            both the newest and the oldest. The default is the CCSDS code, as gr-fec orders it.

    Example:
        >>> code, bits = ConvolutionalCode(), np.array([1, 0, 1, 1], np.uint8)
        >>> llr = 2.0 * code.encode(bits) - 1
        >>> llr[3] *= -1
        >>> code.decode(llr, 4).tolist()
        [1, 0, 1, 1]
    """

    def __init__(self, generators: tuple[int, ...] = (109, 79)) -> None:
        rows = [[(state & taps).bit_count() & 1 for taps in generators] for state in range(128)]
        self._outputs = np.array(rows, np.uint8)
        self._signs = np.ascontiguousarray(2 * self._outputs[:64:2].T.astype(np.float32) - 1)

    def data_bits(self, coded_bits: int) -> int:
        """Return how many information bits fit in `coded_bits`."""
        return coded_bits // len(self._signs) - TAIL

    def encode(self, bits: np.ndarray) -> np.ndarray:
        """Return the coded bits of uint8 `bits` (k,) and of the tail."""
        return _encode(bits, self._outputs)

    def decode(self, llr: np.ndarray, size: int) -> np.ndarray:
        """Return the likeliest `size` bits, from LLRs that are positive for 1 and may be padded."""
        steps = llr[: len(self._signs) * (size + TAIL)].reshape(size + TAIL, len(self._signs))
        return _viterbi(np.ascontiguousarray(steps, np.float32), self._signs)[:size]


@kernel
def _encode(bits: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    out, register = np.empty((len(bits) + TAIL, outputs.shape[1]), np.uint8), 0
    for i in range(len(out)):
        register = (register << 1 | (bits[i] if i < len(bits) else 0)) & 127
        for j in range(outputs.shape[1]):
            out[i, j] = outputs[np.uintp(register), j]
    return out.ravel()


@inlined
def _butterflies(low: Lanes, high: Lanes, branch: Lanes) -> tuple[Lanes, Lanes, int]:
    """Add, compare and select for 16 pairs of states that differ only in their oldest bit.

    Returns the 32 new path metrics, and a bit for each that is set if it came from `high`: first
    for the even states, then for the odd.
    """
    even, odd = (low + branch, high - branch), (low - branch, high + branch)
    choices = greater_bits(even[1], even[0]) | greater_bits(odd[1], odd[0]) << WIDTH
    zeros, ones = maximum(*even), maximum(*odd)
    return zip_low(zeros, ones), zip_high(zeros, ones), choices


@kernel
def _viterbi(llr: np.ndarray, signs: np.ndarray) -> np.ndarray:
    choices = np.empty(len(llr), np.int64)
    a, b = if_greater(load(RAMP, 0), 0, -1e4, 0), spread(-1e4)
    c = d = b
    for i in range(len(llr)):
        first = second = spread(0)
        for j in range(len(signs)):
            soft = minimum(maximum(llr[i, j], -_SUREST), _SUREST)
            first += soft * load(signs, 2 * WIDTH * j)
            second += soft * load(signs, 2 * WIDTH * j + WIDTH)
        (a, b, lower), (c, d, upper) = _butterflies(a, c, first), _butterflies(b, d, second)
        choices[i] = lower | upper << 2 * WIDTH
        if i % 64 == 63:  # float32 metrics would lose their small differences
            level = total(a) / WIDTH
            a, b, c, d = a - level, b - level, c - level, d - level
    bits, state = np.empty(len(llr), np.uint8), 0
    for i in range(len(llr) - 1, -1, -1):
        bits[i], place = state & 1, state & 32 | (state & 1) << 4 | state >> 1 & 15
        state = state >> 1 | (choices[i] >> place & 1) << 5
    return bits

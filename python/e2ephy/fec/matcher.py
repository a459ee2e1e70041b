"""A constant-composition distribution matcher (CCDM), for probabilistic shaping.

Data picks one of the orderings of a fixed multiset of symbols, so every block has exactly the same
power. Matching is arithmetic decoding of a draw without replacement, and the way back is encoding
(Schulte and Böcherer, "Constant composition distribution matching", 2016).
"""

import math

import numpy as np

from e2ephy.kernels.jit import inlined, kernel

_BYTES = 7  # of the coder's registers
_FULL, _LOW = 1 << 8 * _BYTES, 1 << 8 * (_BYTES - 1)
_SPARE_BITS = 2  # one puts the data in the middle of its interval, and one covers rounding


class Matcher:
    """Turns `size` bytes into `length` symbols, whose shares follow the integer `weights`.

    Example:
        >>> matcher = Matcher((3, 1), 32)
        >>> symbols = matcher.match(np.array([7, 9], np.uint8))
        >>> matcher.size, np.bincount(symbols).tolist(), matcher.unmatch(symbols).tolist()
        (2, [24, 8], [7, 9])
    """

    def __init__(self, weights: tuple[int, ...], length: int) -> None:
        self._ends = np.cumsum(weights) * length // sum(weights)
        counts = np.diff(self._ends, prepend=0)
        nats = math.lgamma(length + 1) - sum(math.lgamma(count + 1) for count in counts)
        self.length, self.size = length, int(nats / math.log(2) - _SPARE_BITS) // 8

    def match(self, data: np.ndarray) -> np.ndarray:
        """Return the (length,) uint8 symbols for (size,) uint8 `data`."""
        padded = np.zeros(self.size + 2 * _BYTES, np.uint8)
        padded[: self.size], padded[self.size] = data, 128
        return _match(padded, self._ends.copy())

    def unmatch(self, symbols: np.ndarray) -> np.ndarray:
        """Return the data in (length,) `symbols`, or zeros if their composition is not this one."""
        return _unmatch(symbols, self._ends.copy(), self.size + 2 * _BYTES)[: self.size]


@inlined
def _draw(ends: np.ndarray, symbol: int, width: int, unit: int) -> tuple[int, int]:
    """Take `symbol` out of the multiset, and return the start and width of its part of `width`."""
    start = unit * ends[symbol - 1] if symbol else 0
    stop = width if ends[symbol] == ends[-1] else unit * ends[symbol]
    for later in range(len(ends)):
        ends[later] -= later >= symbol
    return start, stop - start


@kernel
def _match(data: np.ndarray, ends: np.ndarray) -> np.ndarray:
    symbols, value, width, used = np.empty(ends[-1], np.uint8), 0, 1, 0
    for i in range(len(symbols)):
        while width < _LOW or used < _BYTES:
            value, width, used = value << 8 | data[used], width << 8, used + 1
        unit, symbol = np.int64(np.uint64(width) // np.uint64(len(symbols) - i)), 0
        point = min(value, unit * ends[-1] - 1)  # the last symbol has what rounding left over
        for end in ends:
            symbol += point >= unit * end
        start, width = _draw(ends, symbol, width, unit)
        symbols[i], value = symbol, value - start
    return symbols


@kernel
def _unmatch(symbols: np.ndarray, ends: np.ndarray, size: int) -> np.ndarray:
    digits, data = np.zeros(size + 1, np.int64), np.zeros(size, np.uint8)
    width, used = _FULL, _BYTES
    for symbol in symbols:
        while width < _LOW:
            width, used = width << 8, used + 1
        known = symbol < len(ends) and ends[symbol] > (ends[symbol - 1] if symbol else 0)
        if used > size or not known:
            return data
        unit = np.int64(np.uint64(width) // np.uint64(ends[-1]))
        start, width = _draw(ends, np.int64(symbol), width, unit)
        digits[used] += start
    for place in range(size, 0, -1):
        data[place - 1] = digits[place] & 255
        digits[place - 1] += digits[place] >> 8
    return data

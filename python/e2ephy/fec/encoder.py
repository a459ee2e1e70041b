"""The kernel that encodes a 5G NR code. It checks no sizes: `Ldpc` does."""

import numpy as np

from e2ephy.fec.lifting import CORE
from e2ephy.kernels.integers import WIDTH, load, spread, store
from e2ephy.kernels.jit import inlined, kernel


@inlined
def _copy(source: np.ndarray, start: int, target: np.ndarray, place: int, count: int) -> None:
    source, target = source[start : start + count], target[place : place + count]
    for index in range(count):
        target[index] = source[index]


@inlined
def _add_up(
    word: np.ndarray, offsets: np.ndarray, first: int, last: int, size: int, out: np.ndarray
) -> None:
    """Write the sum modulo 2 of the `size` bits from each of `offsets[first:last]` on."""
    for lane in range(0, size, WIDTH):
        parity = spread(0)
        for edge in range(first, last):
            parity ^= load(word, offsets[edge] + lane)
        store(out, lane, parity)


@kernel
def encode(
    bits: np.ndarray,
    size: int,
    starts: np.ndarray,
    columns: np.ndarray,
    shifts: np.ndarray,
    rows: int,
    sent: np.ndarray,
) -> None:
    """Fill `sent` with the codeword's circular buffer, for which `rows` rows must be enough."""
    k, first_parity = len(bits), columns[-1] - len(starts) + 2
    # Each column is there twice, so that a cyclic shift of it is a slice.
    word = np.zeros((first_parity + CORE) * 2 * size + WIDTH, np.uint8)
    parity = np.empty(rows * size + WIDTH, np.uint8)
    offsets = np.empty(len(columns), np.int64)
    for edge in range(len(columns)):
        offsets[edge] = columns[edge] * 2 * size + shifts[edge]
    for half in range(2 * -(-k // size)):
        start = half // 2 * size
        _copy(bits, start, word, half * size, min(size, k - start))

    # In the sum of the core's rows, all parity cancels but one shift of its first column.
    shift = 0
    for edge in range(starts[CORE]):
        shift ^= shifts[edge] if columns[edge] == first_parity else 0
    for column in range(CORE):
        # Each other column is the only unknown, and so still zero, in the row before its own.
        first, last = (starts[column - 1], starts[column]) if column else (0, starts[CORE])
        out, place = parity[column * size :], (first_parity + column) * 2 * size
        _add_up(word, offsets, first, last, size, out)
        for half in range(2):
            _copy(out, size - shift, word, place + half * size, shift)
            _copy(out, 0, word, place + half * size + shift, size - shift)
        _copy(word, place, out, 0, size)
        shift = 0
    for row in range(CORE, rows):
        _add_up(word, offsets, starts[row], starts[row + 1] - 1, size, parity[row * size :])

    systematic = k - 2 * size
    for start in range(0, len(sent), systematic + rows * size):
        left = len(sent) - start
        _copy(bits, 2 * size, sent, start, min(systematic, left))
        _copy(parity, 0, sent, start + systematic, min(rows * size, left - systematic))

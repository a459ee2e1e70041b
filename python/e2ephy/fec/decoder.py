"""The kernel that decodes a 5G NR code, a layer at a time. It checks no sizes: `Ldpc` does.

Each column of beliefs is followed by `WIDTH` spare ones. While a layer is worked on they stand in
for the column's first, so that a vector may run over the end of a cyclic shift.
"""

import numpy as np

from e2ephy.fec.check_node import SUREST, quantise, update, violated
from e2ephy.fec.lifting import CORE
from e2ephy.kernels.integers import (
    RAMP,
    WIDTH,
    Integers,
    aligned_zeros,
    if_less,
    load,
    minimum,
    store,
    total,
    widen,
)
from e2ephy.kernels.jit import inlined, kernel

_KNOWN = 2**14  # a filler bit's belief, which no sum of messages overturns or overflows
_MOST_EDGES = 19  # in a row of either base graph

# A block is given up once the checks' sureness has not grown by 4% in the last two thirds of its
# iterations. Near threshold that loses about 1 in 100 of the blocks that would have decoded.
_GROWTH, _PATIENCE, _FEWEST_ITERATIONS = 1.04, 3, 8


@inlined
def _receive(llr: np.ndarray, k: int, size: int, first_parity: int, beliefs: np.ndarray) -> None:
    """Add `llr` to the (columns, size + WIDTH) `beliefs` round the circular buffer."""
    position, taken = 2 * size, 0
    while taken < len(llr):
        column, lane = divmod(position, size)
        run = min(size - lane, len(llr) - taken, k - position if position < k else size)
        source, target = llr[taken:], beliefs[column, lane:]
        for index in range(run):
            both = np.int16(target[index] - quantise(source[index]))
            target[index] = min(max(both, np.int16(-SUREST)), np.int16(SUREST))
        position, taken = position + run, taken + run
        if position == k:
            position = first_parity * size
        elif position == len(beliefs) * size:
            position = 2 * size
    for column in range(k // size, first_parity):
        target = beliefs[column, max(k - column * size, 0) : size]
        for index in range(len(target)):
            target[index] = _KNOWN


@inlined
def _limit(checks: int) -> Integers:
    """Return the largest message in the first `checks` lanes, and 0 in the rest."""
    return if_less(min(checks, WIDTH) - 1, load(RAMP, 0), 0, 127)


@inlined
def _all_hold(
    beliefs: np.ndarray,
    edges: np.ndarray,
    starts: np.ndarray,
    layers: np.ndarray,
    checks: np.ndarray,
) -> bool:
    first = 0
    for row in layers:
        for lane in range(0, checks[row], WIDTH):
            last = first + starts[row + 1] - starts[row]
            if total(minimum(violated(beliefs, edges, first, last), _limit(checks[row] - lane))):
                return False
            first = last
    return True


@kernel
def decode(
    llr: np.ndarray,
    size: int,
    starts: np.ndarray,
    columns: np.ndarray,
    shifts: np.ndarray,
    layers: np.ndarray,
    iterations: int,
    bits: np.ndarray,
) -> tuple[bool, int]:
    """Fill `bits`, and return whether all checks hold and the iterations used.

    `layers` has the rows that `llr` reaches, in the order in which they are to be worked on.
    """
    k, first_parity = len(bits), columns[-1] - len(starts) + 2
    stride, count = size + WIDTH, first_parity + len(layers)
    beliefs = aligned_zeros(2 * count * stride).view(np.int16).reshape(count, stride)
    _receive(llr, k, size, first_parity, beliefs)

    checks = np.empty(len(layers), np.int64)
    edges = np.empty(starts[len(layers)] * -(-size // WIDTH), np.int64)
    used = 0
    for row in layers:
        # Outside the core, a check whose own parity bit was not sent says nothing.
        checks[row] = size if row < CORE else min(size, len(llr) - k + (2 - row) * size)
        for lane in range(0, checks[row], WIDTH):
            for edge in range(starts[row], starts[row + 1]):
                place = shifts[edge] + lane
                edges[used] = columns[edge] * stride + (place if place < size else place - size)
                used += 1
    messages = aligned_zeros(used * WIDTH)
    extrinsic = aligned_zeros(2 * _MOST_EDGES * WIDTH).view(np.int16)

    done, holds, best, grown = 0, False, 0, 0
    while not holds and done < min(iterations, max(_PATIENCE * grown, _FEWEST_ITERATIONS)):
        first = sureness = 0
        for row in layers:
            for edge in range(starts[row], starts[row + 1]):
                head = columns[edge] * stride
                store(beliefs, head + size, load(beliefs, head))
            for lane in range(0, checks[row], WIDTH):
                last, limit = first + starts[row + 1] - starts[row], _limit(checks[row] - lane)
                sureness += update(beliefs, edges, first, last, messages, extrinsic, limit)
                first = last
            for edge in range(starts[row], starts[row + 1]):
                head, shift = columns[edge] * stride, shifts[edge]
                moved = min((shift - size) % WIDTH, shift)
                spare, own = load(beliefs, head + size), load(beliefs, head)
                store(beliefs, head, if_less(widen(load(RAMP, 0)), moved, spare, own))
        done += 1
        if sureness > best * _GROWTH:
            best, grown = sureness, done
        for head in range(0, count * stride, stride):
            store(beliefs, head + size, load(beliefs, head))
        holds = _all_hold(beliefs, edges, starts, layers, checks)

    for column in range(-(-k // size)):
        source, target = beliefs[column], bits[column * size : (column + 1) * size]
        for index in range(len(target)):
            target[index] = source[index] < 0
    return holds, done

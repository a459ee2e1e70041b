"""The fixed-point check-node update of layered LDPC decoding, for `WIDTH` checks at once.

A belief is a bit's a-posteriori log-likelihood ratio (LLR), in steps of 1/6, and here positive
means 0. Beliefs are int16 and never saturate, so that taking a message back out of one is exact.
Messages are int8. `edges[first:last]` are the offsets in `beliefs` of the checks' bits, and edge e
keeps its messages at `e * WIDTH`.
"""

import numpy as np

from e2ephy.kernels.integers import (
    WIDTH,
    Integers,
    average,
    excess,
    halve,
    if_equal,
    if_less,
    load,
    magnitude,
    maximum,
    minimum,
    narrow,
    spread,
    store,
    total,
    widen,
)
from e2ephy.kernels.jit import inlined

# Steps for each unit of LLR. 8 gains 0.005 dB, but then messages are too short to free the core's
# parity bits at high rates, once in 100,000 blocks.
_STEPS = 6
SUREST = 75  # steps. Well under what a check can say, so that one can overturn any received bit.

# The most that a check which holds may say, in steps. One that fails may say 127, and so outvote
# the few checks that keep a trapping set wrong. LLRs of 4 to 6 freed most trapped blocks at rates
# from 0.2 to 0.83, and cost nothing at threshold.
_AGREEING = 32


@inlined
def quantise(llr: float) -> np.int32:
    """Return an LLR in steps, and 0 for NaN."""
    steps = llr * np.float32(_STEPS) if llr == llr else np.float32(0)
    return np.int32(np.rint(min(max(steps, np.float32(-SUREST)), np.float32(SUREST))))


@inlined
def _box_plus(a: Integers, b: Integers) -> Integers:
    """Return min(a, b) - f(|a - b|) + f(a + b) for magnitudes, where f(x) = ln(1 + e^-x).

    In steps, f(x) is taken as max(20 - x, 0) / 8 + max(6 - x, 0) / 4. The two knees gave the best
    thresholds at rates from 0.2 to 0.9.
    """
    low = minimum(a, b)
    half_gap = average(maximum(a, b) - low, 0)
    far, near = minimum(excess(10, half_gap), low), minimum(excess(3, half_gap), low)
    return low - average(halve(far), near)


@inlined
def update(
    beliefs: np.ndarray,
    edges: np.ndarray,
    first: int,
    last: int,
    messages: np.ndarray,
    extrinsic: np.ndarray,
    limit: Integers,
) -> int:
    """Renew the checks' messages and their bits' beliefs. Return the sum of the checks' sureness.

    The two least sure bits each get the box-plus of the others. The rest, which matter little to
    it, get that of all. No message exceeds `limit`, which is at most 127; a lane where it is 0
    changes nothing. `extrinsic` is int16 scratch space for the edges.
    """
    least = second = rest = spread(255)
    parity = spread(0)
    for edge in range(first, last):
        own = load(beliefs, edges[edge]) - widen(load(messages, edge * WIDTH))
        store(extrinsic, (edge - first) * WIDTH, own)
        short = narrow(own)
        store(messages, edge * WIDTH, short)
        parity ^= short
        size = magnitude(short)
        least, size = minimum(least, size), maximum(least, size)
        second, size = minimum(second, size), maximum(second, size)
        rest = _box_plus(rest, size) if edge > first + 2 else size
    limit = if_less(parity, 0, limit, minimum(limit, _AGREEING))
    to_least = minimum(_box_plus(second, rest), limit)
    to_second = minimum(_box_plus(least, rest), limit)
    to_rest = _box_plus(least, to_least)
    for edge in range(first, last):
        short = load(messages, edge * WIDTH)
        size = magnitude(short)
        size = if_equal(size, least, to_least, if_equal(size, second, to_second, to_rest))
        message = if_less(parity ^ short, 0, 0 - size, size)
        store(messages, edge * WIDTH, message)
        store(beliefs, edges[edge], load(extrinsic, (edge - first) * WIDTH) + widen(message))
    return total(to_rest)


@inlined
def violated(beliefs: np.ndarray, edges: np.ndarray, first: int, last: int) -> Integers:
    """Return 1 in the lanes whose check fails or has an undecided bit, and 0 in the rest."""
    parity, least = spread(0), spread(255)
    for edge in range(first, last):
        belief = narrow(load(beliefs, edges[edge]))
        parity, least = parity ^ belief, minimum(least, belief)
    return if_less(parity, 0, 1, excess(1, least))

"""Block errors behind any parity-check matrix, with a block in each lane of the LDPC decoder."""

from collections.abc import Sequence

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.fec.check_node import SUREST, quantise, update, violated
from e2ephy.kernels.integers import (
    WIDTH,
    aligned_zeros,
    if_less,
    load,
    maximum,
    minimum,
    narrow,
    spread,
    store,
    total,
)
from e2ephy.kernels.jit import kernel


class MatrixCode:
    """A code of `length` bits, of which those in each of `checks`, counted from 0, sum to zero.

    It needs no encoder. Random words are a random coset of the code, and decoding to their syndrome
    makes the same errors as an encoder with a whitener would.

    Raises:
        E2EError: If there is no check, or one is empty or names a bit outside the code.
    """

    def __init__(self, length: int, checks: Sequence[Sequence[int]]) -> None:
        if not (checks and all(len(row) and 0 <= min(row) <= max(row) < length for row in checks)):
            raise E2EError(f"a code needs checks, each on one or more of its {length} bits")
        self.length, self.rate = length, 1 - len(checks) / length
        self._starts = np.cumsum([0, *map(len, checks)])
        interleaver = np.random.default_rng(0).permutation(length)
        self._edges = interleaver[np.concatenate(checks)] * WIDTH

    def failures(self, margins: np.ndarray, iterations: int = 30) -> np.ndarray:
        """Return whether each whole block fails, given LLRs that are positive where right.

        A block passes through a fixed random interleaver, and ends when all its checks hold.
        """
        whole = margins.ravel()[: margins.size // self.length * self.length]
        blocks = np.ascontiguousarray(whole, np.float32).reshape(-1, self.length)
        return _decode(blocks, self._starts, self._edges, iterations)[: len(blocks)] > 0


@kernel
def _decode(
    blocks: np.ndarray, starts: np.ndarray, edges: np.ndarray, iterations: int
) -> np.ndarray:
    count, length = blocks.shape
    failed = np.empty(count + WIDTH, np.int8)
    steps = np.empty((WIDTH, length), np.int8)
    beliefs = aligned_zeros(2 * length * WIDTH).view(np.int16).reshape(length, WIDTH)
    degree = 0
    for check in range(len(starts) - 1):
        degree = max(degree, starts[check + 1] - starts[check])
    extrinsic = aligned_zeros(2 * degree * WIDTH).view(np.int16)
    for group in range(0, count, WIDTH):
        lanes = min(WIDTH, count - group)
        for lane in range(lanes):
            for bit in range(length):
                steps[lane, bit] = quantise(blocks[group + lane, bit])
        for bit in range(length):
            for lane in range(lanes):
                beliefs[bit, lane] = steps[lane, bit]
            for lane in range(lanes, WIDTH):
                beliefs[bit, lane] = SUREST
        messages = aligned_zeros(len(edges) * WIDTH)
        result = unfinished = spread(1)
        for _ in range(iterations):
            for check in range(len(starts) - 1):
                first, last = starts[check], starts[check + 1]
                update(beliefs, edges, first, last, messages, extrinsic, spread(127))
            wrong = failing = spread(0)
            for check in range(len(starts) - 1):
                first, last = starts[check], starts[check + 1]
                failing = maximum(failing, violated(beliefs, edges, first, last))
            for bit in range(length):
                wrong = if_less(narrow(load(beliefs, bit * WIDTH)), 1, 1, wrong)
            result = if_less(unfinished, 1, result, wrong)
            unfinished = minimum(unfinished, failing)
            if not total(unfinished):
                break
        store(failed, group, result)
    return failed

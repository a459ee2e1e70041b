"""Layered sum-product decoding in float64: the reference for the fixed-point LDPC decoder."""

import numpy as np
from numba import njit

from e2ephy.fec.ldpc import ITERATIONS, Ldpc
from e2ephy.fec.lifting import MESSAGE_COLUMNS


def succeeds(code: Ldpc, margins: np.ndarray) -> bool:
    """Return whether any iteration has every information bit right. It never gives up early.

    `margins` are (length,) LLRs that are positive where they are right.
    """
    size, first_parity = code.lifting.size, MESSAGE_COLUMNS[code.graph]
    llr = np.zeros((first_parity + len(code.layers)) * size)
    llr[code.k : first_parity * size] = np.inf
    buffer = np.r_[code.punctured : code.k, first_parity * size : len(llr)]
    llr += np.bincount(np.resize(buffer, code.length), margins, len(llr))
    ratios = np.exp(llr.clip(-200, 200)).reshape(-1, size)
    return _propagate(ratios, *code.lifting[1:], code.layers, first_parity)


@njit(fastmath=True, error_model="numpy")
def _propagate(
    ratios: np.ndarray,
    starts: np.ndarray,
    columns: np.ndarray,
    shifts: np.ndarray,
    layers: np.ndarray,
    first_parity: int,
) -> bool:
    """Work on likelihood ratios r, since tanh(LLR / 2) = (r - 1) / (r + 1)."""
    size = ratios.shape[1]
    messages = np.ones((starts[len(layers)], size))
    extrinsic, tanh = np.empty((2, 19, size))
    for _ in range(ITERATIONS):
        for row in layers:
            product = np.ones(size)
            for slot, edge in enumerate(range(starts[row], starts[row + 1])):
                own = extrinsic[slot]
                _rotate(ratios[columns[edge]], shifts[edge], own)
                for i in range(size):
                    own[i] /= messages[edge, i]
                    value = (own[i] - 1) / (own[i] + 1)
                    tanh[slot, i] = value if abs(value) > 1e-14 else 1e-14
                    product[i] *= tanh[slot, i]
            for slot, edge in enumerate(range(starts[row], starts[row + 1])):
                own = extrinsic[slot]
                for i in range(size):
                    others = min(max(product[i] / tanh[slot, i], 1e-9 - 1), 1 - 1e-9)
                    messages[edge, i] = (1 + others) / (1 - others)
                    own[i] = min(own[i] * messages[edge, i], 1e280)
                _rotate(own, size - shifts[edge], ratios[columns[edge]])
        if ratios[:first_parity].min() > 1:
            return True
    return False


@njit
def _rotate(source: np.ndarray, shift: int, target: np.ndarray) -> None:
    tail, end = source[shift:], target[len(source) - shift :]
    for i in range(len(tail)):
        target[i] = tail[i]
    for i in range(shift):
        end[i] = source[i]

"""Rows of sixteen floats in a scratch array, for the mixture critic's kernels."""

import numpy as np
from torch import Tensor

from e2ephy.kernels.jit import inlined
from e2ephy.kernels.simd import WIDTH, Lanes, load, store


@inlined
def get(array: np.ndarray, row: int) -> Lanes:
    """Return one row."""
    return load(array, row * WIDTH)


@inlined
def put(array: np.ndarray, row: int, value: Lanes) -> None:
    """Write one row."""
    store(array, row * WIDTH, value)


@inlined
def add(array: np.ndarray, row: int, value: Lanes) -> None:
    """Add to one row."""
    store(array, row * WIDTH, load(array, row * WIDTH) + value)


@inlined
def gather(values: np.ndarray, start: int, rows: np.ndarray, first: int) -> None:
    """Copy `values` (R, N) from column `start` to `rows` from `first`, padded with the last."""
    count = values.shape[1]
    for row in range(len(values)):
        if start + WIDTH <= count:
            put(rows, first + row, load(values, row * count + start))
        else:
            for t in range(WIDTH):
                rows[first + row, t] = values[row, min(start + t, count - 1)]


@inlined
def scatter(rows: np.ndarray, values: np.ndarray, start: int) -> None:
    """Copy `rows` to `values` (R, N) from column `start`, as far as they fit."""
    count = values.shape[1]
    for row in range(len(values)):
        if start + WIDTH <= count:
            store(values, row * count + start, get(rows, row))
        else:
            for t in range(count - start):
                values[row, start + t] = rows[row, t]


def as_array(values: Tensor) -> np.ndarray:
    """Return `values` as the kernels need them: on the CPU, and in C order."""
    return np.ascontiguousarray(values.numpy(force=True))

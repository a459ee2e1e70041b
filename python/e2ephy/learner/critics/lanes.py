"""Rows of sixteen floats in a scratch array, for the mixture critic's kernels."""

import numpy as np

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


def in_blocks(values: np.ndarray, size: int = WIDTH) -> np.ndarray:
    """Return float32 `values` (..., N) as (N / size, ..., size), padded with zeros."""
    *shape, count = values.shape
    if count % size:
        values = np.concatenate([values, np.zeros((*shape, -count % size), np.float32)], -1)
    return np.ascontiguousarray(
        values.reshape(-1, values.shape[-1] // size, size).swapaxes(0, 1)
    ).reshape(-1, *shape, size)


def from_blocks(blocks: np.ndarray, count: int) -> np.ndarray:
    """Undo `in_blocks`."""
    flat = blocks.reshape(len(blocks), -1, blocks.shape[-1]).swapaxes(0, 1)
    return flat.reshape(*blocks.shape[1:-1], -1)[..., :count]

"""Sparse least squares on one thread. BLAS would wake a pool of threads inside the flowgraph."""

import numpy as np

from e2ephy.kernels.jit import kernel
from e2ephy.kernels.simd import WIDTH, load, spread, total

_EVIDENCE = 9.0  # a column must explain this many times the noise of one row
_MAX_COLUMNS = 96


@kernel
def moments(columns: np.ndarray) -> np.ndarray:
    """Return A^H A for the matrix A whose columns are the rows of complex64 `columns`."""
    count, rows = columns.shape
    padded = -(-rows // WIDTH) * WIDTH
    rails = np.zeros((count, 2, padded), np.float32)
    for i in range(count):
        for k in range(rows):
            rails[i, 0, k], rails[i, 1, k] = columns[i, k].real, columns[i, k].imag
    out = np.empty((count, count), np.complex128)
    for i in range(count):
        for j in range(i + 1):
            rr = ii = ri = ir = spread(0)
            for k in range(0, padded, WIDTH):
                a, b = 2 * i * padded + k, 2 * j * padded + k
                ar, ai = load(rails, a), load(rails, a + padded)
                br, bi = load(rails, b), load(rails, b + padded)
                rr, ii, ri, ir = rr + ar * br, ii + ai * bi, ri + ar * bi, ir + ai * br
            out[i, j] = complex(total(rr + ii), total(ri - ir))
            out[j, i] = out[i, j].conjugate()
    return out


@kernel
def sparse_fit(gram: np.ndarray, rows: float, first: int, dear: int) -> np.ndarray:
    """Return weights that predict the last column from few of the others, given their `moments`.

    Columns are taken one at a time, starting with `first`, for as long as they clearly help.
    Those from `dear` on are taken only when they are plainly better than the rest.
    """
    size = len(gram) - 1
    energy, link = np.empty(size), gram[:size, size].copy()
    for j in range(size):
        energy[j] = gram[j, j].real
    floor, left = 1e-4 * energy, gram[size, size].real
    least = 1e-6 * left
    basis = np.empty((_MAX_COLUMNS, size), np.complex128)  # rows of a Cholesky factor, conjugated
    chosen, explained = np.empty(_MAX_COLUMNS, np.int64), np.empty(_MAX_COLUMNS, np.complex128)
    pick, kept, best_cost = first, 1, np.inf
    for count in range(_MAX_COLUMNS):
        chosen[count], row = pick, basis[count]
        for j in range(size):
            row[j] = gram[pick, j].conjugate()
        for earlier in range(count):
            overlap = basis[earlier, pick].conjugate()
            for j in range(size):
                row[j] -= basis[earlier, j] * overlap
        scale = 1 / np.sqrt(energy[pick])
        explained[count] = link[pick] * scale
        left -= abs(explained[count]) ** 2
        cost = rows * np.log(max(left, least)) + _EVIDENCE * count
        if cost < best_cost:
            kept, best_cost = count + 1, cost
        best = 0.0
        for j in range(size):
            row[j] *= scale
            energy[j] -= row[j].real ** 2 + row[j].imag ** 2
            link[j] -= row[j] * explained[count]
            gain = (link[j].real ** 2 + link[j].imag ** 2) / energy[j] * (1 if j < dear else 0.8)
            if energy[j] > floor[j] and gain > best:
                best, pick = gain, j
        # Two columns can help together where neither does alone, so look a little past the best.
        if best == 0 or count >= kept + 3:
            break
    weights = np.zeros(size, np.complex128)
    for i in range(kept - 1, -1, -1):
        for later in chosen[i + 1 : kept]:
            explained[i] -= basis[i, later].conjugate() * weights[later]
        weights[chosen[i]] = explained[i] * (1 / basis[i, chosen[i]].real)
    return weights

"""The parity-check matrices of 5G NR (3GPP TS 38.212, 5.3.2), lifted again for longer blocks."""

from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

CORE = 4  # the first rows, and as many parity columns, which are part of the code at every rate
MESSAGE_COLUMNS = {1: 22, 2: 10}

# Table 5.3.2-1: each lifting size, and its set index.
_SETS = {
    odd << power: index
    for index, odd in enumerate((2, 3, 5, 7, 9, 11, 13, 15))
    for power in range(8)
    if odd << power <= 384
}
_SIZES = sorted(_SETS)

# Up to each rate in per cent, the base graph and the count of its columns with the best threshold,
# on QPSK with n = 45,000 and on shaped QAM. They raise the error floor; above 0.68, base graph 2
# would raise it to 1e-3. Shorter blocks than `_TUNED_FROM` were not measured.
_TUNED = {
    22: (2, 10),
    31: (2, 8),
    33: (2, 9),
    42: (2, 10),
    53: (1, 20),
    68: (2, 10),
    82: (1, 18),
    84: (1, 20),
    100: (1, 22),
}
_TUNED_FROM = 2000


class Lifting(NamedTuple):
    """A quasi-cyclic matrix. Row r of its base graph has the edges `starts[r]:starts[r + 1]`.

    Check i of a row includes bit `(i + shifts[e]) % size` of column `columns[e]`, for each edge e.
    """

    size: int
    starts: np.ndarray
    columns: np.ndarray
    shifts: np.ndarray


def standard_choice(k: int, n: int) -> tuple[int, int]:
    """Return the base graph for `k` bits in `n` (7.2.2), and the columns they fill (5.2.2)."""
    if k > 292 and (k > 3824 or k > 0.67 * n) and 4 * k > n:
        return 1, 22
    return 2, 10 if k > 640 else 9 if k > 560 else 8 if k > 192 else 6


def tuned_choice(k: int, n: int) -> tuple[int, int]:
    """Return the base graph and the count of columns that measured best at this rate."""
    if k < _TUNED_FROM:
        return standard_choice(k, n)
    return next(choice for percent, choice in _TUNED.items() if 100 * k <= percent * n)


def lift(graph: int, needed: int) -> Lifting:
    """Return a base graph's smallest lifting whose size is at least `needed`."""
    if needed <= _SIZES[-1]:
        return _lifted(graph, next(size for size in _SIZES if size >= needed), 1)
    size = min(reversed(_SIZES[-8:]), key=lambda size: -needed % size)
    return _lifted(graph, size, -(-needed // size))


@lru_cache(512)
def layer_order(graph: int, count: int) -> np.ndarray:
    """Return the first `count` rows, or all that there are, in the order that converges fastest.

    Rows with fewer punctured columns go first, and then those with fewer edges. That saves a tenth
    of the iterations.
    """
    rows, columns = _base_graph(graph)[:, :2].T
    return np.lexsort((np.bincount(rows)[:count], np.bincount(rows, columns < 2)[:count]))


@cache
def _base_graph(graph: int) -> np.ndarray:
    """Return (edges, 10): each edge's row, its column and its shift in each set."""
    text = Path(__file__).with_name("base_graphs.txt").read_text().split("\n\n")[graph - 1]
    rows = [line.split() for line in text.splitlines() if not line.startswith("#")]
    edges = [f"{row},{edge}".replace(":", ",") for row, line in enumerate(rows) for edge in line]
    return np.loadtxt(edges, np.int64, delimiter=",")


@lru_cache(512)
def _lifted(graph: int, size: int, copies: int) -> Lifting:
    table = _base_graph(graph)
    rows, columns = table[:, 0], table[:, 1].copy()
    # A cube, because terms that are linear in the row and the column cancel round every cycle.
    turns = (68 * (rows + 1) + columns) ** 3 % 65521 % copies
    turns[columns >= MESSAGE_COLUMNS[graph] + np.where(rows < CORE, 0, CORE)] = 0
    shifts = table[:, 2 + _SETS[size]] % size + size * turns
    return Lifting(size * copies, np.searchsorted(rows, np.arange(rows[-1] + 2)), columns, shifts)

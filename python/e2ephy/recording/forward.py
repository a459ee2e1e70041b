"""Regression of received samples on sent ones: how much of them each kind of fault explains."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from e2ephy.recording.aligned import REACH, Aligned
from e2ephy.recording.excerpts import spread

_STUDIED = 2**16
_CHUNK = 2**13
_KNOTS = 16  # of an amplifier's curve; a hard limiter's is then right to about -45 dB


def windows(series: np.ndarray, reach: int = REACH) -> np.ndarray:
    """Return (N, 2 reach + 1): each sample's neighbours, earliest first, padded with zeros."""
    return sliding_window_view(np.pad(series, reach), 2 * reach + 1)


def _chunks(parts: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Yield the matrix that has `parts`, (N,) or (N, k), side by side, some rows at a time."""
    for start in range(0, len(parts[0]), _CHUNK):
        yield np.column_stack([part[start : start + _CHUNK] for part in parts]).astype(np.complex64)


def moments(parts: list[np.ndarray]) -> np.ndarray:
    """Return the mean of the outer products of the rows of `parts`."""
    return np.sum([rows.conj().T @ rows for rows in _chunks(parts)], 0, complex) / len(parts[0])


def combine(parts: list[np.ndarray], weights: np.ndarray) -> np.ndarray:
    """Return the matrix of `parts` times `weights`."""
    return np.concatenate([rows @ weights for rows in _chunks(parts)])


def studied_rows(pairs: Aligned) -> np.ndarray:
    """Return the numbers of enough rows for a regression, in runs from all over `pairs`."""
    return spread(len(pairs.x), _STUDIED, 1024)


def studied(pairs: Aligned, allowed: np.ndarray | bool = True) -> tuple[Aligned, np.ndarray]:
    """Return the `studied_rows`, and a mask of those that are `allowed` and away from joins."""
    rows = studied_rows(pairs)
    usable = (pairs.inner & allowed)[rows]
    places = np.arange(len(rows))
    ahead, behind = np.minimum(places + REACH, len(rows) - 1), np.maximum(places - REACH, 0)
    whole = usable & (rows[ahead] - rows[behind] == 2 * REACH)
    return pairs[rows], whole if whole.any() else np.ones(len(rows), bool)


def curves(x: np.ndarray) -> np.ndarray:
    """Return (N, k) functions of `x` whose sums make any smooth AM/AM and AM/PM curve."""
    amplitude, count = abs(x), int(np.clip(len(x) // 128, 2, _KNOTS))
    knots = np.arange(1, count + 1, dtype=np.float32)
    hats = np.maximum(0, 1 - abs(amplitude[:, None] * (count / amplitude.max()) - knots))
    return hats * (x / np.maximum(amplitude, np.float32(1e-20)))[:, None]


def solve(gram: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return least-squares weights from `moments`, even if some columns depend on others."""
    return np.linalg.solve(gram + 1e-6 * np.diag(gram.diagonal() + 1e-6), target)


class Explained(NamedTuple):
    """For each group, the power explained, its count of terms and the power left; and the error."""

    levels: dict[str, tuple[float, int, float]]
    error: np.ndarray


def explain(pairs: Aligned, rows: np.ndarray) -> Explained:
    """Regress `y` on ever more functions of `x`, on the `rows` that `studied` gave.

    Distortion comes before memory, since part of it looks like a filter on an oversampled signal.
    """
    x, turn, shapes = pairs.x, pairs.carrier / abs(pairs.carrier), curves(pairs.x)
    taps = windows(x)
    gram = moments([shapes[rows], taps[rows], pairs.y[rows]])
    curve = shapes @ solve(gram[:-1, :-1], gram[:-1, -1])[: shapes.shape[1]].astype(np.complex64)
    distortion = curve - x * (np.vdot(x, curve) / np.vdot(x, x))
    groups = {
        "signal": [x],
        "dc": [np.ones(len(x)), turn.conj()],
        "image": [windows(x.conj(), 8), windows(x.conj(), 8) * turn[:, None].conj() ** 2],
        "distortion": [shapes],
        "memory": [taps, windows(distortion, 8 if len(x) > 4096 else 0)],
    }
    parts = [part[rows] for group in groups.values() for part in group]
    gram = moments([*parts, pairs.y[rows]])
    left, used, levels = gram[-1, -1].real, 0, {}
    for name, group in groups.items():
        added = sum(1 if part.ndim == 1 else part.shape[1] for part in group)
        used += added
        weights = solve(gram[:used, :used], gram[:used, -1])
        before, left = left, (gram[-1, -1] - gram[-1, :used] @ weights).real
        levels[name] = before - left, added, left
    error = pairs.y[rows] - combine(parts, weights.astype(np.complex64))
    # The fit takes its share of the noise with it.
    return Explained(levels, error * np.float32(max(1 - used / len(error), 0.25) ** -0.5))

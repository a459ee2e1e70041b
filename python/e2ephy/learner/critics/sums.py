"""Sums of the mixture critic's exponentials over all pairs, fused with their gradients.

Each kernel takes the sent words' `weights` (I, K, F) and the received words `y` (J, 2n), a tile at
a time. A component that is negligible for a whole tile costs only its score, so neighbouring rows
of `y` should be near each other.
"""

import numpy as np

from e2ephy.kernels.jit import inlined, kernel
from e2ephy.kernels.simd import WIDTH, Lanes, exp, maximum, spread, total
from e2ephy.learner.critics.lanes import add, get, put

_ROWS = 4  # of lanes, in a tile
_TILE = _ROWS * WIDTH
_NEGLIGIBLE_NATS = 12.0  # below a received word's best score

Tile = tuple[Lanes, Lanes, Lanes, Lanes]


@inlined
def _tile(array: np.ndarray, index: int) -> Tile:
    at = _ROWS * index
    return get(array, at), get(array, at + 1), get(array, at + 2), get(array, at + 3)


@inlined
def _take_logs(values: np.ndarray, rows: int) -> None:
    """Replace the first `rows` by their logs, to 1e-5, in a form that the compiler vectorises."""
    for row in range(rows):
        for t in range(_TILE):
            bits = np.float32(values[row, t] + np.float32(1e-30)).view(np.int32)
            mantissa = np.int32(bits & 0x7FFFFF | 0x3F800000).view(np.float32)
            z = (mantissa - np.float32(2**0.5)) / (mantissa + np.float32(2**0.5))
            series = z * (np.float32(2) + z * z * (np.float32(2 / 3) + z * z * np.float32(0.4)))
            values[row, t] = (np.float32(bits >> 23) - np.float32(126.5)) * np.float32(
                0.6931472
            ) + series


@inlined
def _fill_features(y: np.ndarray, start: int, features: np.ndarray) -> int:
    """Write a tile's quadratic features, padded with its last word; return its count of words."""
    count, width, f = min(_TILE, len(y) - start), y.shape[1], 1 + y.shape[1]
    for a in range(width):
        for t in range(_TILE):
            features[1 + a, t] = y[start + min(t, count - 1), a]
    for a in range(1, 1 + width):
        for b in range(a, 1 + width):
            for t in range(_TILE):
                features[f, t] = features[a, t] * features[b, t]
            f += 1
    return count


@inlined
def _fill_exponentials(
    weights: np.ndarray, features: np.ndarray, terms: np.ndarray, kept: np.ndarray, sums: np.ndarray
) -> int:
    """Score a tile under `weights` (U, F), and return how many of the U matter.

    Their numbers go to `kept`, exp(score - top) to `terms`, and top and the total to `sums`.
    """
    t0 = t1 = t2 = t3 = spread(-3e38)
    for u in range(len(weights)):
        s0 = s1 = s2 = s3 = spread(weights[u, 0])
        for f in range(1, weights.shape[1]):
            weight, (f0, f1, f2, f3) = weights[u, np.uintp(f)], _tile(features, f)
            s0, s1, s2, s3 = s0 + weight * f0, s1 + weight * f1, s2 + weight * f2, s3 + weight * f3
        for row, score in enumerate((s0, s1, s2, s3)):
            put(terms, _ROWS * u + row, score)
        t0, t1, t2, t3 = maximum(s0, t0), maximum(s1, t1), maximum(s2, t2), maximum(s3, t3)
    count = 0
    for u in range(len(weights)):
        s0, s1, s2, s3 = _tile(terms, u)
        best = maximum(maximum(s0 - t0, s1 - t1), maximum(s2 - t2, s3 - t3))
        kept[count] = u
        count += total(maximum(best + _NEGLIGIBLE_NATS, 0)) > 0
    for row, top in enumerate((t0, t1, t2, t3)):
        whole = spread(0)
        for slot in range(count):
            term = exp(get(terms, _ROWS * kept[slot] + row) - top)
            put(terms, _ROWS * slot + row, term)
            whole += term
        put(sums, row, top)
        put(sums, _ROWS + row, whole)
    return count


@inlined
def _times(a: Tile, b: Tile) -> Tile:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2], a[3] * b[3]


@inlined
def _add_moments(terms: Tile, features: np.ndarray, moments: np.ndarray, unit: int) -> None:
    """Add the sum over a tile of `terms` times each feature to `moments[unit]`."""
    for f in range(len(features)):
        a, b, c, d = _times(terms, _tile(features, f))
        moments[unit, np.uintp(f)] += total(a + b + c + d)


@kernel
def log_sums(
    weights: np.ndarray, y: np.ndarray, sent: np.ndarray, with_gradient: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Return log sum over i of exp s(x_i, y_j), shaped (J,), and its total's gradient (I, K, F).

    Unless `sent` is empty, it names the i of each y_j. Its score is then taken from each result,
    which leaves the cross-entropy.
    """
    words, components, size = weights.shape
    units = weights.reshape(-1, size)
    result, gradient = np.empty(len(y), np.float32), np.zeros_like(units)
    features, sums = np.ones((size, _TILE), np.float32), np.empty((2, _TILE), np.float32)
    terms, kept = np.empty((len(units), _TILE), np.float32), np.empty(len(units) + 1, np.intp)
    own = np.empty(components, np.float32)
    for start in range(0, len(y), _TILE):
        count = _fill_features(y, start, features)
        slots = _fill_exponentials(units, features, terms, kept, sums)
        for t in range(_TILE):
            if t < count:
                result[start + t] = sums[0, t] + np.log(sums[1, t])
            sums[1, t] = (t < count) / sums[1, t]
        for slot in range(slots * with_gradient):
            _add_moments(_times(_tile(terms, slot), _tile(sums, 1)), features, gradient, kept[slot])
        for t in range(count if len(sent) else 0):
            first, top, whole = sent[start + t] * components, np.float32(-3e38), np.float32(0)
            for k in range(components):
                score = np.float32(0)
                for f in range(size):
                    score += units[first + k, f] * features[f, t]
                own[k], top = score, max(top, score)
            for k in range(components):
                own[k] = np.exp(own[k] - top)
                whole += own[k]
            result[start + t] -= top + np.log(whole)
            for k in range(components * with_gradient):
                for f in range(size):
                    gradient[first + k, f] -= own[k] / whole * features[f, t]
    return result, gradient.reshape(words, components, size)


@kernel
def rate_sums(
    weights: np.ndarray, y: np.ndarray, log_weights: np.ndarray, bits: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the sums of r and of r l, for r = exp(s + `log_weights`) and l the log posterior.

    That is the posterior of the message, or the product of its bits' if `bits` is not 0.

    Returns:
        (2, M, K, F): both summed over the received words, times each feature.
        (2, J): both summed over the messages.
    """
    messages, components, size = weights.shape
    units = weights.reshape(-1, size)
    moments, by_word = (
        np.zeros((2, len(units), size), np.float32),
        np.empty((2, len(y)), np.float32),
    )
    features, sums = np.ones((size, _TILE), np.float32), np.empty((3, _TILE), np.float32)
    terms, kept = np.empty((len(units), _TILE), np.float32), np.empty(len(units) + 1, np.intp)
    # The posteriors of each message that matters, or else of each value of each bit.
    logs, place = np.empty((max(messages, 2 * bits), _TILE), np.float32), np.empty_like(kept)
    scratch, of_mass, of_logs = np.empty((1, _TILE), np.float32), moments[0], moments[1]
    for start in range(0, len(y), _TILE):
        count = _fill_features(y, start, features)
        slots = _fill_exponentials(units, features, terms, kept, sums)
        rows, last = 2 * bits, -1
        logs[:rows] = 0
        for slot in range(slots):
            m = kept[slot] // components
            if not bits and m != last:
                for row in range(_ROWS):
                    put(logs, _ROWS * rows + row, spread(0))
                rows, last = rows + 1, m
            place[slot] = m if bits else rows - 1
            for bit in range(max(bits, 1)):
                at = 2 * bit + (m >> bit & 1) if bits else rows - 1
                for row, term in enumerate(_tile(terms, slot)):
                    add(logs, _ROWS * at + row, term)
        for at in range(rows):
            for row in range(_ROWS):
                put(logs, _ROWS * at + row, get(logs, _ROWS * at + row) / get(sums, _ROWS + row))
        _take_logs(logs, rows)
        for t in range(_TILE):
            scratch[0, t] = min(sums[0, t] + log_weights[start + min(t, count - 1)], 20)
        for row in range(_ROWS):
            put(sums, row, exp(get(scratch, row)))
        sums[0, count:], sums[2] = 0, 0
        for slot in range(slots):
            at, ratio = place[slot], _times(_tile(terms, slot), _tile(sums, 0))
            a, b, c, d = _tile(logs, at & 1 if bits else at)
            for bit in range(1, bits):
                e, f, g, h = _tile(logs, 2 * bit + (at >> bit & 1))
                a, b, c, d = a + e, b + f, c + g, d + h
            weighted = _times(ratio, (a, b, c, d))
            _add_moments(ratio, features, of_mass, kept[slot])
            _add_moments(weighted, features, of_logs, kept[slot])
            for row, term in enumerate(weighted):
                add(sums, 2 * _ROWS + row, term)
        for t in range(count):
            by_word[0, start + t], by_word[1, start + t] = sums[0, t] * sums[1, t], sums[2, t]
    return moments.reshape(2, messages, components, size), by_word

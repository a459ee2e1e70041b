"""The decoder network's forward pass, fused, on 32 received words at a time.

All kernels take `y` as (N, 2n) float32, `affine` as the input layer's centre (2n values) followed
by its gain, and `weights` as (M, K, F) float32.
"""

import numpy as np

from e2ephy.kernels.jit import inlined, kernel
from e2ephy.kernels.simd import WIDTH, Lanes, exp, if_greater, load, maximum, minimum, spread, store

_TILE = 2 * WIDTH
_LOWEST = -3e38
_INPUT_LIMIT = np.float32(1e9)  # keeps squares finite


@inlined
def _fill_features(y: np.ndarray, start: int, affine: np.ndarray, features: np.ndarray) -> int:
    """Write each input and each product of two, and return the count of words. NaN counts as 0."""
    count, width = min(_TILE, len(y) - start), y.shape[1]
    for a in range(width):
        for t in range(count):
            z = (y[np.uintp(start + t), a] - affine[a]) * affine[width]
            features[1 + a, t] = z if abs(z) < _INPUT_LIMIT else np.float32(0)
    row = 1 + width
    for a in range(1, 1 + width):
        for b in range(a, 1 + width):
            for t in (0, WIDTH):
                product = load(features, a * _TILE + t) * load(features, b * _TILE + t)
                store(features, row * _TILE + t, product)
            row += 1
    return count


@inlined
def _unit(weights: np.ndarray, m: int, k: int, features: np.ndarray) -> tuple[Lanes, Lanes]:
    """Return one dense unit's output for both halves of a tile."""
    low = high = spread(weights[m, k, 0])
    for f in range(1, 6):  # all there are when n = 1; a fixed count unrolls
        low += weights[m, k, f] * load(features, f * _TILE)
        high += weights[m, k, f] * load(features, f * _TILE + WIDTH)
    for f in range(6, weights.shape[2]):
        low += weights[m, k, np.uintp(f)] * load(features, f * _TILE)
        high += weights[m, k, np.uintp(f)] * load(features, f * _TILE + WIDTH)
    return low, high


@inlined
def _fill_likelihoods(features: np.ndarray, weights: np.ndarray, units: np.ndarray) -> None:
    """Leave in units[m] each message's posterior, up to a factor for each word."""
    messages, components, _ = weights.shape
    top_low = top_high = spread(_LOWEST)
    for k in range(components):
        for m in range(messages):
            low, high = _unit(weights, m, k, features)
            store(units, (k * messages + m) * _TILE, low)
            store(units, (k * messages + m) * _TILE + WIDTH, high)
            top_low, top_high = maximum(low, top_low), maximum(high, top_high)
    for k in range(components):
        for m in range(messages):
            for t, top in ((0, top_low), (WIDTH, top_high)):
                term = exp(load(units, (k * messages + m) * _TILE + t) - top)
                store(units, m * _TILE + t, term + load(units, m * _TILE + t) if k else term)


@inlined
def _rank(state: tuple[Lanes, Lanes, Lanes], value: Lanes, m: int) -> tuple[Lanes, Lanes, Lanes]:
    """Return the best message, its value and the runner-up's, after `m` is offered."""
    choice, best, second = state
    return (
        if_greater(value, best, m, choice),
        maximum(value, best),
        maximum(minimum(value, best), second),
    )


@kernel
def decide(y: np.ndarray, affine: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the message with the largest unit, and its lead over any other message's units."""
    messages, components, width = weights.shape
    choices, leads = np.empty(len(y) + _TILE, np.float32), np.empty(len(y) + _TILE, np.float32)
    features = np.zeros((width, _TILE), np.float32)
    for start in range(0, len(y), _TILE):
        _fill_features(y, start, affine, features)
        first = last = spread(0), spread(_LOWEST), spread(_LOWEST)
        for m in range(messages):
            low, high = _unit(weights, m, 0, features)
            for k in range(1, components):
                other_low, other_high = _unit(weights, m, k, features)
                low, high = maximum(low, other_low), maximum(high, other_high)
            first, last = _rank(first, low, m), _rank(last, high, m)
        for t, (choice, best, second) in ((start, first), (start + WIDTH, last)):
            store(choices, t, choice)
            store(leads, t, best - second)
    return choices[: len(y)].astype(np.int32), leads[: len(y)]


@kernel
def decide_exactly(y: np.ndarray, affine: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the most probable messages, with each message's units pooled."""
    messages, components, width = weights.shape
    choices = np.empty(len(y) + _TILE, np.float32)
    features = np.zeros((width, _TILE), np.float32)
    units = np.empty((components * messages, _TILE), np.float32)
    for start in range(0, len(y), _TILE):
        _fill_features(y, start, affine, features)
        _fill_likelihoods(features, weights, units)
        for t in (0, WIDTH):
            state = spread(0), spread(0), spread(0)
            for m in range(messages):
                state = _rank(state, load(units, m * _TILE + t), m)
            store(choices, start + t, state[0])
    return choices[: len(y)].astype(np.int32)


@kernel
def log_totals(y: np.ndarray, affine: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return, for each word, the log of the sum of the exponentials of all units."""
    messages, components, width = weights.shape
    tops, sums = np.empty(len(y) + _TILE, np.float32), np.empty(len(y) + _TILE, np.float32)
    features = np.zeros((width, _TILE), np.float32)
    for start in range(0, len(y), _TILE):
        _fill_features(y, start, affine, features)
        top_low = top_high = spread(_LOWEST)
        sum_low = sum_high = spread(0)
        for summing in (False, True):
            for m in range(messages):
                for k in range(components):
                    low, high = _unit(weights, m, k, features)
                    if summing:
                        sum_low += exp(low - top_low)
                        sum_high += exp(high - top_high)
                    else:
                        top_low, top_high = maximum(low, top_low), maximum(high, top_high)
        for t, top, total in ((start, top_low, sum_low), (start + WIDTH, top_high, sum_high)):
            store(tops, t, top)
            store(sums, t, total)
    for t in range(len(y)):
        tops[t] += np.log(sums[t])
    return tops[: len(y)]


@inlined
def _fold(units: np.ndarray, count: int, t: int) -> tuple[Lanes, Lanes]:
    """Return the likelihoods of 0 and of 1 for the top bit of `count` messages, and sum it out."""
    half = count // 2 * _TILE
    zero = one = spread(0)
    for place in range(t, half, _TILE):
        low, high = load(units, place), load(units, half + place)
        zero, one = zero + low, one + high
        store(units, place, low + high)
    return zero, one


@kernel
def bit_ratios(y: np.ndarray, affine: np.ndarray, weights: np.ndarray, bits: int) -> np.ndarray:
    """Return the likelihood ratios P(bit = 1) / P(bit = 0), shaped (N, bits)."""
    messages, components, width = weights.shape
    out, ratios = np.empty((len(y), bits), np.float32), np.empty((bits, _TILE), np.float32)
    features = np.zeros((width, _TILE), np.float32)
    units = np.empty((components * messages, _TILE), np.float32)
    for start in range(0, len(y), _TILE):
        count = _fill_features(y, start, affine, features)
        _fill_likelihoods(features, weights, units)
        for bit in range(bits):
            for t in (0, WIDTH):
                zero, one = _fold(units, messages >> bit, t)
                store(ratios, bit * _TILE + t, one / zero)
            for t in range(count):
                out[np.uintp(start + t), bit] = ratios[bit, t]
    return out


@kernel
def beliefs(
    y: np.ndarray, affine: np.ndarray, weights: np.ndarray, sent: np.ndarray, bits: int
) -> np.ndarray:
    """Return (2, N): the posterior of each `sent` message, and the product of its `bits`' own."""
    messages, components, width = weights.shape
    out = np.ones((2, len(y) + _TILE), np.float32)
    features, labels = np.zeros((width, _TILE), np.float32), np.zeros(_TILE, np.float32)
    units = np.empty((components * messages, _TILE), np.float32)
    for start in range(0, len(y), _TILE):
        count = _fill_features(y, start, affine, features)
        _fill_likelihoods(features, weights, units)
        for t in range(count):
            labels[t], out[0, start + t] = sent[start + t], units[sent[start + t], t]
        for t in (0, WIDTH):
            whole, product, label = spread(0), spread(1), load(labels, t)
            for m in range(messages):
                whole += load(units, m * _TILE + t)
            for bit in range(bits):
                zero, one = _fold(units, messages >> bit, t)
                half = messages >> (bit + 1)
                product = maximum(product * if_greater(half, label, zero, one), 1e-30) / whole
                label = if_greater(half, label, label, label - half)
            store(out, start + t, load(out, start + t) / whole)
            store(out, out.shape[1] + start + t, product)
    return out[:, : len(y)]

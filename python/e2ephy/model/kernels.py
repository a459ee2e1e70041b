"""The decoder network's forward pass, fused and vectorised across tiles of received words.

All kernels take `y` as (N, 2n) float32, `affine` as the input layer's centre (2n values) followed
by its gain, and `weights` as (M, K, F) float32, with F padded to a multiple of `GROUP`.
"""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from e2ephy.jit import kernel

GROUP = 6  # features summed in one pass; n = 1 has exactly this many
_TILE = 128
_LOWEST = np.float32(-3e38)
_INPUT_LIMIT = np.float32(1e9)  # keeps squares finite


@intrinsic
def _as_float(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(types.float32))

    return types.float32(types.int32), generate


@kernel
def _exp(x: np.float32) -> np.float32:
    """Return exp(x) for x <= 0 to 1e-5, at least e^-80. Unlike libm's, it vectorises."""
    power = (x if x > np.float32(-80) else np.float32(-80)) * np.float32(1.442695041)
    whole = np.floor(power + np.float32(0.5))
    r = (power - whole) * np.float32(0.693147181)
    high = np.float32(1 / 6) + r * (np.float32(1 / 24) + r * np.float32(1 / 120))
    series = np.float32(1) + r * (np.float32(1) + r * (np.float32(0.5) + r * high))
    return series * _as_float(np.int32((np.int32(whole) + np.int32(127)) << np.int32(23)))


@kernel
def _fill_features(y: np.ndarray, affine: np.ndarray, features: np.ndarray) -> None:
    """Write 1, each input and each product of two inputs. A NaN input counts as the centre."""
    count, width = y.shape
    for t in range(count):
        features[0, t] = 1
    for a in range(width):
        centre, gain = affine[a], affine[width]
        for t in range(count):
            z = (y[t, a] - centre) * gain
            features[1 + a, t] = z if abs(z) < _INPUT_LIMIT else np.float32(0)
    row = 1 + width
    for a in range(width):
        for b in range(a, width):
            product, first, second = features[row], features[1 + a], features[1 + b]
            for t in range(count):
                product[t] = first[t] * second[t]
            row += 1


@kernel
def _raise_to_unit(w: np.ndarray, f: np.ndarray, unit: np.ndarray, top: np.ndarray) -> None:
    """Write one dense unit's output to `unit`, and raise `top` to it."""
    w0, w1, w2, w3, w4, w5 = w[0], w[1], w[2], w[3], w[4], w[5]
    for t in range(_TILE):
        unit[t] = w0 + w1 * f[1, t] + w2 * f[2, t] + w3 * f[3, t] + w4 * f[4, t] + w5 * f[5, t]
    for g in range(GROUP, len(w), GROUP):
        w0, w1, w2, w3, w4, w5 = w[g], w[g + 1], w[g + 2], w[g + 3], w[g + 4], w[g + 5]
        h = f[g:]
        for t in range(_TILE):
            low = w0 * h[0, t] + w1 * h[1, t] + w2 * h[2, t]
            unit[t] += low + w3 * h[3, t] + w4 * h[4, t] + w5 * h[5, t]
    for t in range(_TILE):
        top[t] = unit[t] if unit[t] > top[t] else top[t]


@kernel
def _fill_likelihoods(features: np.ndarray, weights: np.ndarray, units: np.ndarray) -> None:
    """Leave in units[m, 0] each message's posterior, up to a factor for each word."""
    messages, parts, _ = weights.shape
    top = np.full(_TILE, _LOWEST)
    for m in range(messages):
        for k in range(parts):
            _raise_to_unit(weights[m, k], features, units[m, k], top)
    for m in range(messages):
        total = units[m, 0]
        for t in range(_TILE):
            total[t] = _exp(total[t] - top[t])
        for k in range(1, parts):
            unit = units[m, k]
            for t in range(_TILE):
                total[t] += _exp(unit[t] - top[t])


@kernel
def decide(y: np.ndarray, affine: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the message with the largest unit, and its lead over any other message's units."""
    messages, parts, width = weights.shape
    choices, leads = np.empty(len(y), np.int32), np.empty(len(y), np.float32)
    features = np.zeros((width, _TILE), np.float32)
    unit, top = np.empty(_TILE, np.float32), np.empty(_TILE, np.float32)
    best, second = np.empty(_TILE, np.float32), np.empty(_TILE, np.float32)
    choice = np.zeros(_TILE, np.int32)
    for start in range(0, len(y), _TILE):
        tile = y[start : start + _TILE]
        _fill_features(tile, affine, features)
        for t in range(_TILE):
            best[t] = second[t] = top[t] = _LOWEST
        for m in range(messages):
            for k in range(parts):
                _raise_to_unit(weights[m, k], features, unit, top)
            for t in range(_TILE):
                wins = top[t] > best[t]
                loser = best[t] if wins else top[t]
                second[t] = loser if loser > second[t] else second[t]
                choice[t] = np.int32(m) if wins else choice[t]
                best[t] = top[t] if wins else best[t]
                top[t] = _LOWEST
        for t in range(len(tile)):
            choices[start + t], leads[start + t] = choice[t], best[t] - second[t]
    return choices, leads


@kernel
def likelihoods(y: np.ndarray, affine: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each message's posterior up to a factor for each word, shaped (M, N)."""
    messages, parts, width = weights.shape
    out = np.empty((messages, len(y)), np.float32)
    features = np.zeros((width, _TILE), np.float32)
    units = np.empty((messages, parts, _TILE), np.float32)
    for start in range(0, len(y), _TILE):
        tile = y[start : start + _TILE]
        _fill_features(tile, affine, features)
        _fill_likelihoods(features, weights, units)
        for m in range(messages):
            row = out[m, start:]
            for t in range(len(tile)):
                row[t] = units[m, 0, t]
    return out


@kernel
def bit_odds(y: np.ndarray, affine: np.ndarray, weights: np.ndarray, bits: int) -> np.ndarray:
    """Return P(bit = 1) / P(bit = 0), shaped (N, bits), by folding the messages in halves."""
    messages, parts, width = weights.shape
    out = np.empty((len(y), bits), np.float32)
    features = np.zeros((width, _TILE), np.float32)
    units = np.empty((messages, parts, _TILE), np.float32)
    zero, one = np.empty(_TILE, np.float32), np.empty(_TILE, np.float32)
    for start in range(0, len(y), _TILE):
        tile = y[start : start + _TILE]
        _fill_features(tile, affine, features)
        _fill_likelihoods(features, weights, units)
        for bit in range(bits):
            half = messages >> (bit + 1)
            for t in range(_TILE):
                zero[t] = one[t] = 0
            for m in range(half):
                low, high = units[m, 0], units[half + m, 0]
                for t in range(_TILE):
                    zero[t] += low[t]
                    one[t] += high[t]
                    low[t] += high[t]
            for t in range(len(tile)):
                out[start + t, bit] = one[t] / zero[t]
    return out

"""From the mixture critic's outputs to the coefficients of its quadratic forms, fused.

This is `MixtureCritic.components(x).weights()` with its gradient written out, which takes the
place of some seventy small PyTorch calls in each step. With w = 2n, a component's P outputs are
its share, an offset (w), a complex log gain for each symbol (w), log diag A (w), and the rest of A.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from e2ephy.kernels.jit import inlined, kernel
from e2ephy.kernels.simd import WIDTH, Lanes, cos_sin, exp, maximum, minimum, spread
from e2ephy.learner.critics.lanes import add, as_array, gather, get, put, scatter

LOG_LIMIT = 10.0  # on the logs of gains and widths
NARROWEST = 0.002  # a component's width; below it, float32 rounding swamps its scores


@inlined
def _clamped(value: Lanes, most: float) -> Lanes:
    return minimum(maximum(value, -LOG_LIMIT), most)


@inlined
def _rotate(rows: np.ndarray, at: int, cos: Lanes, sin: Lanes) -> None:
    i, q = get(rows, at), get(rows, at + 1)
    put(rows, at, i * cos - q * sin)
    put(rows, at + 1, i * sin + q * cos)


@inlined
def _fill_form(out: np.ndarray, line: np.ndarray, unit: float, form: np.ndarray) -> Lanes:
    """Write the rows of A, the centre c, A c, the phasors and gains, and return log det A."""
    w = len(line)
    log_det, above, most = spread(0), 1 + 3 * w, math.log(unit / NARROWEST)
    for r in range(w):
        log_diagonal = _clamped(get(out, 1 + 2 * w + r), most)
        diagonal = exp(log_diagonal) * (0.5**0.5 / unit)
        log_det += log_diagonal
        for a in range(r):
            put(form, r * w + a, spread(0))
        put(form, r * w + r, diagonal)
        for a in range(r + 1, w):
            put(form, r * w + a, diagonal * get(out, above))
            above += 1
    for a in range(0, w, 2):
        gain = exp(_clamped(unit * get(out, 1 + w + a), LOG_LIMIT))
        cos, sin = cos_sin(get(out, 2 + w + a) * (unit / (2 * math.pi)))
        for b, phasor in ((a, cos), (a + 1, sin)):
            put(form, w * w + b, gain * (get(line, b) + unit * get(out, 1 + b)))
            put(form, (w + 2) * w + b, phasor)
        put(form, (w + 3) * w + a, gain)
        for r in range(w + 1):
            _rotate(form, r * w + a, cos, sin)
    for r in range(w):
        whitened = spread(0)
        for a in range(w):
            whitened += get(form, r * w + a) * get(form, w * w + a)
        put(form, (w + 1) * w + r, whitened)
    return log_det


@inlined
def _fill_log_shares(outs: np.ndarray, shares: np.ndarray) -> None:
    """Write the log-softmax over the components of the first of their `outs` (K P, 16)."""
    components = len(shares)
    size, top, whole = len(outs) // components, get(outs, 0), spread(0)
    for k in range(components):
        top = maximum(get(outs, k * size), top)
    for k in range(components):
        whole += exp(get(outs, k * size) - top)
    put(shares, 0, whole)
    for t in range(WIDTH * (components > 1)):
        shares[0, t] = np.log(shares[0, t])
    top += get(shares, 0) * (components > 1)
    for k in range(components):
        put(shares, k, get(outs, k * size) - top)


@kernel
def _forward(outputs: np.ndarray, line: np.ndarray, unit: float) -> np.ndarray:
    """Return (N, K, F) from `outputs` (K, P, N) and `line` (w, N)."""
    (components, size, count), w = outputs.shape, len(line)
    features = (w + 1) * (w + 2) // 2
    result = np.empty((count, components, features), np.float32)
    outs, lines = np.empty((components * size, WIDTH), np.float32), np.empty((w, WIDTH), np.float32)
    form = np.empty(((w + 4) * w, WIDTH), np.float32)
    weights = np.empty((features, WIDTH), np.float32)
    shares = np.empty((components, WIDTH), np.float32)
    for start in range(0, count, WIDTH):
        for k in range(components):
            gather(outputs[k], start, outs, k * size)
        gather(line, start, lines, 0)
        _fill_log_shares(outs, shares)
        for k in range(components):
            constant, f = _fill_form(outs[k * size :], lines, unit, form), 1 + w
            for a in range(w):
                constant -= get(form, (w + 1) * w + a) * get(form, (w + 1) * w + a)
                pull = spread(0)
                for r in range(w):
                    pull += get(form, r * w + a) * get(form, (w + 1) * w + r)
                put(weights, 1 + a, 2 * pull)
                for b in range(a, w):
                    precision = spread(0)
                    for r in range(w):
                        precision += get(form, r * w + a) * get(form, r * w + b)
                    put(weights, f, precision * (-1 if a == b else -2))
                    f += 1
            put(weights, 0, constant + get(shares, k))
            for t in range(min(WIDTH, count - start)):
                for f in range(features):
                    result[np.uintp(start + t), k, f] = weights[f, t]
    return result


@inlined
def _fill_form_gradient(g: np.ndarray, form: np.ndarray, w: int, back: np.ndarray) -> None:
    """Write the gradients in A and c, given `g`, the gradient in the coefficients."""
    for a in range(w):
        put(back, w * w + a, spread(0))
    for r in range(w):
        whitened, projected = get(form, (w + 1) * w + r), spread(0)
        for a in range(w):
            projected += get(form, r * w + a) * get(g, 1 + a)
        residual = 2 * (projected - whitened * get(g, 0))
        for a in range(w):
            add(back, w * w + a, residual * get(form, r * w + a))
            put(back, r * w + a, residual * get(form, w * w + a) + 2 * whitened * get(g, 1 + a))
        f = 1 + w
        for a in range(w):
            for b in range(a, w):
                add(back, r * w + a, -2 * get(g, f) * get(form, r * w + b))
                if b > a:
                    add(back, r * w + b, -2 * get(g, f) * get(form, r * w + a))
                f += 1


@kernel
def _backward(
    outputs: np.ndarray, line: np.ndarray, unit: float, gradient: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the gradients in `outputs` and `line`, given that in the result of `_forward`."""
    (components, size, count), w, features = outputs.shape, len(line), gradient.shape[2]
    in_outputs, in_line = np.empty(outputs.shape, np.float32), np.empty(line.shape, np.float32)
    outs, lines = np.empty((components * size, WIDTH), np.float32), np.empty((w, WIDTH), np.float32)
    form = np.empty(((w + 4) * w, WIDTH), np.float32)
    back, out = np.empty(form.shape, np.float32), np.empty((size, WIDTH), np.float32)
    gs, moved = np.empty((components * features, WIDTH), np.float32), np.empty_like(lines)
    shares, most = np.empty((components, WIDTH), np.float32), math.log(unit / NARROWEST)
    for start in range(0, count, WIDTH):
        in_constants = spread(0)
        for k in range(components):
            gather(outputs[k], start, outs, k * size)
            for t in range(WIDTH):
                for f in range(features):
                    value = gradient[np.uintp(min(start + t, count - 1)), k, f]
                    gs[np.uintp(k * features + f), t] = value
            in_constants += get(gs, k * features)
        gather(line, start, lines, 0)
        _fill_log_shares(outs, shares)
        for a in range(w):
            put(moved, a, spread(0))
        for k in range(components):
            g, above = gs[k * features :], 1 + 3 * w
            _fill_form(outs[k * size :], lines, unit, form)
            _fill_form_gradient(g, form, w, back)
            put(out, 0, get(g, 0) - exp(get(shares, k)) * in_constants)
            for r in range(w):
                scaling = get(g, 0)
                for a in range(w):
                    scaling += get(back, r * w + a) * get(form, r * w + a)
                put(out, 1 + 2 * w + r, scaling)
            for a in range(0, w, 2):
                c, angle = w * w + a, spread(0)
                radial = get(back, c) * get(form, c) + get(back, c + 1) * get(form, c + 1)
                put(out, 1 + w + a, unit * radial)
                for at in range(a, c + 1, w):
                    angle += get(back, at + 1) * get(form, at) - get(back, at) * get(form, at + 1)
                    _rotate(back, at, get(form, c + 2 * w), 0 - get(form, c + 2 * w + 1))
                put(out, 2 + w + a, unit * angle)
                for b in range(2):
                    in_centre = get(form, c + 3 * w) * get(back, c + b)
                    put(out, 1 + a + b, unit * in_centre)
                    add(moved, a + b, in_centre)
            for r in range(w):
                log_diagonal = _clamped(get(outs, k * size + 1 + 2 * w + r), most)
                diagonal = exp(log_diagonal) * (0.5**0.5 / unit)
                for a in range(r + 1, w):
                    put(out, above, diagonal * get(back, r * w + a))
                    above += 1
            scatter(out, in_outputs[k], start)
        scatter(moved, in_line, start)
    return in_outputs, in_line


class Coefficients(torch.autograd.Function):
    """Return (N, K, F) from outputs (K, P, N), the linear map's values (2n, N) and their `unit`."""

    @staticmethod
    def forward(ctx: Any, outputs: Tensor, line: Tensor, unit: float) -> Tensor:
        ctx.saved = as_array(outputs), as_array(line), unit
        return torch.from_numpy(_forward(*ctx.saved))

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        in_outputs, in_line = _backward(*ctx.saved, as_array(gradient))
        return torch.from_numpy(in_outputs), torch.from_numpy(in_line), None

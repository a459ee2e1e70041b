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
from e2ephy.learner.critics.lanes import add, from_blocks, get, in_blocks, put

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


@kernel
def _forward(outs: np.ndarray, lines: np.ndarray, unit: float) -> np.ndarray:
    """Return (B, K, F, 16) from `outs` (B, K, P, 16) and `lines` (B, w, 16)."""
    blocks, components, w = len(outs), outs.shape[1], lines.shape[1]
    result = np.empty((blocks, components, (w + 1) * (w + 2) // 2, WIDTH), np.float32)
    form = np.empty(((w + 4) * w, WIDTH), np.float32)
    for block in range(blocks):
        for k in range(components):
            weights, f = result[block, k], 1 + w
            constant = _fill_form(outs[block, k], lines[block], unit, form)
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
            put(weights, 0, constant)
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
    outs: np.ndarray, lines: np.ndarray, unit: float, gradients: np.ndarray
) -> np.ndarray:
    """Return the gradient in `outs`, given `gradients` in the result of `_forward`."""
    w, result, most = lines.shape[1], np.empty_like(outs), math.log(unit / NARROWEST)
    form, back = np.empty((2, (w + 4) * w, WIDTH), np.float32)
    for block in range(len(outs)):
        for k in range(outs.shape[1]):
            g, out, above = gradients[block, k], result[block, k], 1 + 3 * w
            _fill_form(outs[block, k], lines[block], unit, form)
            _fill_form_gradient(g, form, w, back)
            put(out, 0, get(g, 0))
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
                    put(out, 1 + a + b, unit * get(form, c + 3 * w) * get(back, c + b))
            for r in range(w):
                log_diagonal = _clamped(get(outs[block, k], 1 + 2 * w + r), most)
                diagonal = exp(log_diagonal) * (0.5**0.5 / unit)
                for a in range(r + 1, w):
                    put(out, above, diagonal * get(back, r * w + a))
                    above += 1
    return result


class Coefficients(torch.autograd.Function):
    """Return (N, K, F) from outputs (K, P, N), the linear map's values (2n, N) and their `unit`."""

    @staticmethod
    def forward(ctx: Any, outputs: Tensor, line: Tensor, unit: float) -> Tensor:
        outs, lines = (in_blocks(each.detach().numpy()) for each in (outputs, line))
        logits = outs[:, :, 0] - outs[:, :, 0].max(1, keepdims=True)
        ctx.log_shares = logits - np.log(np.exp(logits).sum(1, keepdims=True))
        ctx.saved = outs, lines, unit
        weights = _forward(*ctx.saved)
        weights[:, :, 0] += ctx.log_shares
        by_word = np.ascontiguousarray(weights.transpose(0, 3, 1, 2))
        return torch.from_numpy(by_word.reshape(-1, *weights.shape[1:3])[: line.shape[1]])

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        outs, lines, unit = ctx.saved
        back = _backward(outs, lines, unit, in_blocks(gradient.numpy().transpose(1, 2, 0)))
        back[:, :, 0] -= np.exp(ctx.log_shares) * back[:, :, 0].sum(1, keepdims=True)
        outputs = from_blocks(back, len(gradient))
        line = outputs[:, 1 : 1 + lines.shape[1]].sum(0) / np.float32(unit)
        return torch.from_numpy(outputs), torch.from_numpy(line), None

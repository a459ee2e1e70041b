"""Encoders: codebooks that can be moved, always normalised over all messages, never a batch."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import elu

from e2ephy.model.power import PEAK_CAP, Constraint
from e2ephy.train.draws import Draws, dense
from e2ephy.train.optimise import Adam, maximise


def as_complex(codebook: Tensor) -> np.ndarray:
    """Return real words (..., 2n) as complex64 (..., n)."""
    return codebook.detach().cpu().contiguous().numpy().view(np.complex64).copy()


@dataclass(frozen=True)
class Limits:
    """The power constraint and the largest |x|^2 of any symbol, for codebooks (..., M, 2n).

    Attributes:
        support: Sent symbols (S, 2) of a recording, which cannot be probed anywhere else. No symbol
            may stray further than `reach` from the nearest of them.
    """

    constraint: Constraint
    peak: float = PEAK_CAP
    support: Tensor | None = None
    reach: float = 0.0

    def _mean_over_scope(self, values: Tensor) -> Tensor:
        """Sum I and Q, then average over the symbols that share one power limit."""
        symbols = values.unflatten(-1, (-1, 2)).sum(-1, keepdim=True)
        if self.constraint != "peak":
            symbols = symbols.mean((-3, -2) if self.constraint == "average" else -2, keepdim=True)
        return symbols.expand(*values.shape[:-1], values.shape[-1] // 2, 2).flatten(-2)

    def apply(self, codebook: Tensor) -> Tensor:
        """Return `codebook` scaled down just enough to obey the limits."""
        if self.support is not None:
            symbols = codebook.reshape(-1, 2)
            distance, nearest = torch.cdist(symbols.detach(), self.support).min(1)
            stray = (1 - self.reach / distance.clamp(min=1e-9)).relu()[:, None]
            codebook = symbols.lerp(self.support[nearest], stray).view_as(codebook)
        codebook = codebook * self._mean_over_scope(codebook.square()).clamp(min=1).rsqrt()
        peaks = Limits("peak")._mean_over_scope(codebook.square())
        return codebook * (peaks / self.peak).clamp(min=1).rsqrt()

    def along(self, gradient: Tensor, codebook: Tensor) -> Tensor:
        """Return `gradient` less the part that only pushes against the power constraint."""
        pressed = self._mean_over_scope(codebook.square()) > 0.999
        return gradient - codebook * self._mean_over_scope(gradient * codebook).relu() * pressed


class TableEncoder:
    """A table of codewords, or a stack of rival tables, moved by projected gradient steps."""

    def __init__(self, start: Tensor, limits: Limits) -> None:
        self._limits = limits
        self._table = limits.apply(start.detach()).requires_grad_()
        self._velocity = torch.zeros_like(start)
        self._size: Tensor | None = None

    def codebook(self) -> Tensor:
        """Return the codewords (..., M, 2n)."""
        return self._table

    def ascend(self, value: Tensor, distance: float, shake: Tensor | float = 0.0) -> None:
        """Move each coordinate up `value` by about `distance`, and add `shake`."""
        (gradient,) = torch.autograd.grad(value, self._table)
        table = self._table.detach()
        gradient = self._limits.along(gradient.nan_to_num(0, 0, 0), table)
        size = gradient.square().mean((-2, -1), keepdim=True)
        self._size = size if self._size is None else self._size.lerp(size, 0.1)
        self._velocity.lerp_((gradient / (self._size.sqrt() + 1e-12)).clamp(-4, 4), 0.2)
        self._table = self._limits.apply(table + distance * self._velocity + shake).requires_grad_()


class DenseEncoder(nn.Module):
    """The papers' encoder: an embedding, dense layers, and then normalisation."""

    _HIDDEN = 64

    def __init__(self, start: Tensor, limits: Limits, draws: Draws) -> None:
        super().__init__()
        messages, width = start.shape
        self._limits = limits
        self.embedding = nn.Parameter(draws.normal(messages, self._HIDDEN) / 4)
        self.middle = draws.layer(self._HIDDEN, self._HIDDEN)
        self.last = draws.layer(self._HIDDEN, width)
        maximise(lambda: -(self._output() - start).square().mean(), self.parameters(), 300, 0.01)
        self._adam = Adam(self.parameters())

    def _output(self) -> Tensor:
        return dense(self.last, elu(dense(self.middle, self.embedding)))

    def codebook(self) -> Tensor:
        """Return the codewords (M, 2n)."""
        return self._limits.apply(self._output())

    def ascend(self, value: Tensor, distance: float) -> None:
        """Take a step up `value` that moves the codewords by roughly `distance`."""
        self._adam.ascend(value, distance / 10)


Encoder = TableEncoder | DenseEncoder


def keep_apart(codebook: Tensor, limits: Limits, distance: float, draws: Draws) -> Tensor:
    """Return `codebook` with no two words closer than about `distance`.

    In heavy noise the best rate comes from merging words, which a clean link could not undo.
    """
    for _ in range(50):
        gaps, nearest = torch.cdist(codebook, codebook).fill_diagonal_(torch.inf).min(1)
        if gaps.min() >= 0.95 * distance:
            break
        away = codebook - codebook[nearest] + 0.05 * distance * draws.normal(*codebook.shape)
        push = (distance - gaps).relu() / away.norm(dim=1)
        codebook = limits.apply(codebook + 0.6 * push[:, None] * away)
    return codebook

"""Encoders: codebooks that can be moved, always normalised over all messages, never a batch."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import elu

from e2ephy.learner.draws import Draws
from e2ephy.learner.limits import Limits
from e2ephy.learner.optimise import Adam, maximise


def as_complex(codebook: Tensor) -> np.ndarray:
    """Return real words (..., 2n) as complex64 (..., n)."""
    return codebook.detach().cpu().contiguous().numpy().view(np.complex64).copy()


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

    def ascend(self, value: Tensor, distance: float, noise: Tensor | float = 0.0) -> None:
        """Move each coordinate up `value` by about `distance`, and add `noise`."""
        (gradient,) = torch.autograd.grad(value, self._table)
        table = self._table.detach()
        gradient = self._limits.along(gradient.nan_to_num(0, 0, 0), table)
        size = gradient.square().mean((-2, -1), keepdim=True)
        self._size = size if self._size is None else self._size.lerp(size, 0.1)
        self._velocity.lerp_((gradient / (self._size.sqrt() + 1e-12)).clamp(-4, 4), 0.2)
        self._table = self._limits.apply(table + distance * self._velocity + noise).requires_grad_()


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
        return self.last(elu(self.middle(self.embedding)))

    def codebook(self) -> Tensor:
        """Return the codewords (M, 2n)."""
        return self._limits.apply(self._output())

    def ascend(self, value: Tensor, distance: float) -> None:
        """Take a step up `value` that moves the codewords by roughly `distance`."""
        self._adam.ascend(value, distance / 10)


Encoder = TableEncoder | DenseEncoder

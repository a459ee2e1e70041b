"""Encoders: codebooks that can be moved, always normalised over all messages, never a batch."""

import numpy as np
import torch
from torch import Tensor, nn

from e2ephy.errors import E2EError
from e2ephy.learner.draws import Draws
from e2ephy.learner.limits import Limits
from e2ephy.learner.optimise import Adam, cosine

_HIDDEN = 64
_HIGHEST_RATE = 0.05


def as_complex(codebook: Tensor) -> np.ndarray:
    """Return real words (..., 2n) as complex64 (..., n)."""
    return codebook.detach().cpu().contiguous().numpy().view(np.complex64).copy()


def as_symbols(codebook: Tensor) -> Tensor:
    """Return real words (..., 2n) as a complex tensor (..., n) that keeps their gradient."""
    return torch.view_as_complex(codebook.unflatten(-1, (-1, 2)).contiguous())


def _smooth_warps(books: Tensor) -> Tensor:
    """Return an orthonormal basis (S, M n, 5) of low-order polynomials in each symbol."""
    z = as_symbols(books).flatten(-2)
    power = z.abs().square()
    return torch.linalg.qr(torch.stack([z, z * power, z * power**2, z.conj(), 1 + 0 * z], -1)).Q


class TableEncoder:
    """A table of codewords, or a stack of rival tables, moved by projected gradient steps.

    Args:
        smooth: Move all symbols by one smooth warp of the plane, and not each by itself.

    Attributes:
        noise: Added at each step, for annealing.
    """

    def __init__(self, start: Tensor, limits: Limits, smooth: bool = False) -> None:
        self.noise: Tensor | float = 0.0
        self._warps = _smooth_warps(start.detach()) if smooth else None
        self._limits = limits
        self._table = limits.apply(start.detach()).requires_grad_()
        self._velocity = torch.zeros_like(start)
        self._size: Tensor | None = None

    def codebook(self) -> Tensor:
        """Return the codewords (..., M, 2n)."""
        return self._table

    def ascend(self, value: Tensor, distance: float) -> None:
        """Move each coordinate up `value` by about `distance`."""
        (gradient,) = torch.autograd.grad(value, self._table)
        table = self._table.detach()
        gradient = self._limits.along(gradient.nan_to_num(0, 0, 0), table)
        if self._warps is not None:
            amounts = self._warps.mH @ as_symbols(gradient).flatten(-2)[..., None]
            gradient = torch.view_as_real(self._warps @ amounts).reshape(table.shape)
        size = gradient.square().mean((-2, -1), keepdim=True)
        self._size = size if self._size is None else self._size.lerp(size, 0.1)
        self._velocity.lerp_((gradient / (self._size.sqrt() + 1e-12)).clamp(-4, 4), 0.2)
        self._table = self._limits.apply(
            table + distance * self._velocity + self.noise
        ).requires_grad_()


def dense_encoder(messages: int, width: int, draws: Draws) -> nn.Sequential:
    """Return the papers' encoder up to its normalisation: an embedding and dense layers."""
    embedding = nn.Embedding.from_pretrained(draws.normal(messages, _HIDDEN), freeze=False)
    layers = draws.layer(_HIDDEN, _HIDDEN), nn.ELU(), draws.layer(_HIDDEN, width)
    return nn.Sequential(embedding, *layers)


class NetworkEncoder:
    """A module from all messages (M,) to their words (M, 2n), trained as it is for a whole run."""

    def __init__(self, network: nn.Module, messages: Tensor, limits: Limits) -> None:
        self.network, self.messages, self.limits = network, messages, limits
        self._adam = Adam(each for each in network.parameters() if each.requires_grad)
        self._leverage = 30.0  # how far the codewords move, over the learning rate

    def codebook(self) -> Tensor:
        """Return the codewords, as a stack of one: (1, M, 2n)."""
        words = self.network(self.messages)
        if not words.isfinite().all():
            raise E2EError("the encoder returned NaN or infinity while it was being trained")
        return self.limits.apply(words)[None]

    def imitate(self, start: Tensor) -> None:
        """Set the network's first weights so that it gives `start` (M, 2n), as nearly as it can."""
        for step in range(500):
            error = (self.network(self.messages) - start).square().mean()
            self._adam.ascend(-error, 0.02 * cosine(step, 500))
        self._adam = Adam(self._adam.parameters)

    def ascend(self, value: Tensor, distance: float) -> None:
        """Take a step up `value` that moves the codewords by at most about `distance`."""
        rate = min(distance / self._leverage, _HIGHEST_RATE)
        with torch.no_grad():
            before = self.codebook()
        self._adam.ascend(value, rate)
        with torch.no_grad():
            moved = float((self.codebook() - before).square().mean().sqrt())
        self._leverage = max(0.98 * self._leverage, 2 * moved / rate)


Encoder = TableEncoder | NetworkEncoder

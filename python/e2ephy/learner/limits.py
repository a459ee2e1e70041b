"""Where codewords may go: within the power limit, where probes went, and not on each other."""

from dataclasses import dataclass

import torch
from torch import Tensor

from e2ephy.learner.draws import Draws
from e2ephy.learner.pairs import distinct
from e2ephy.model.power import PEAK_CAP, Constraint


class Support:
    """The part of the plane that a recording covers, given its sent `symbols` (S, 2)."""

    _CELL = 0.125  # it covers the squares of this size that hold more than one symbol
    _EDGE = 32  # squares from the origin to the peak cap

    def __init__(self, symbols: Tensor) -> None:
        cells, _, counts = distinct((symbols / self._CELL).round() + 0)
        covered = cells[counts > 1]
        line = torch.arange(-self._EDGE, self._EDGE + 1).to(symbols)
        nearest = torch.cdist(torch.cartesian_prod(line, line), covered).argmin(1)
        self._nearest = (covered[nearest] * self._CELL).view(len(line), len(line), 2)

    def confine(self, codebook: Tensor) -> Tensor:
        """Return `codebook` with no symbol more than one square from a covered one."""
        symbols = codebook.reshape(-1, 2)
        place = (symbols.detach() / self._CELL).round().clamp(-self._EDGE, self._EDGE) + self._EDGE
        nearest = self._nearest[place.long().unbind(1)]
        distance = (symbols.detach() - nearest).norm(dim=1, keepdim=True)
        excess = 1 - self._CELL / distance.clamp(min=self._CELL)
        return symbols.lerp(nearest, excess).view_as(codebook)


@dataclass(frozen=True)
class Limits:
    """The power constraint and the largest |x|^2 of any symbol, for codebooks (..., M, 2n).

    Attributes:
        support: Where symbols must stay, because a recording cannot be probed anywhere else.
    """

    constraint: Constraint
    peak: float = PEAK_CAP
    support: Support | None = None

    def _mean_over_scope(self, values: Tensor) -> Tensor:
        """Sum I and Q, then average over the symbols that share one power limit."""
        if self.constraint == "peak":
            return (values[..., ::2] + values[..., 1::2]).repeat_interleave(2, -1)
        return 2 * values.mean((-2, -1) if self.constraint == "average" else -1, keepdim=True)

    def apply(self, codebook: Tensor) -> Tensor:
        """Return `codebook` scaled down just enough to obey the limits."""
        if self.support is not None:
            codebook = self.support.confine(codebook)
        codebook = codebook * self._mean_over_scope(codebook.square()).clamp(min=1).rsqrt()
        peaks = Limits("peak")._mean_over_scope(codebook.square())
        return codebook * (peaks / self.peak).clamp(min=1).rsqrt()

    def along(self, gradient: Tensor, codebook: Tensor) -> Tensor:
        """Return `gradient` less the part that only pushes against the power constraint."""
        pressed = self._mean_over_scope(codebook.square()) > 0.999
        return gradient - codebook * self._mean_over_scope(gradient * codebook).relu() * pressed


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

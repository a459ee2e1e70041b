"""The networks from a sent word to the mixture critic's outputs."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from e2ephy.learner.draws import Draws


def output_sizes(width: int) -> list[int]:
    """Return the sizes of a component's share, offset, log gains, log diag A and the rest of A."""
    return [1, width, width, width, width * (width - 1) // 2]


def _placement(width: int) -> np.ndarray:
    """Return (P n, 8): where each symbol's outputs go among the whole word's."""
    above = list(zip(*np.triu_indices(width, 1), strict=True))
    places = np.zeros((sum(output_sizes(width)), width // 2, 8))
    for a in range(0, width, 2):
        rows = [1 + kind * width + a + rail for kind in range(3) for rail in range(2)]
        places[[0, *rows, 1 + 3 * width + above.index((a, a + 1))], a // 2] = np.eye(8)
    return places.reshape(-1, 8)


class OutputNetwork(nn.Module):
    """Two dense layers and a last one that starts at zero, from x (N, 2n) to outputs (K, P, N).

    Args:
        symbolwise: Run one small network on each symbol in turn, as suits a channel with no memory.
    """

    def __init__(self, width: int, symbolwise: bool, draws: Draws) -> None:
        super().__init__()
        self.width, hidden = (2, 32) if symbolwise else (width, 64)
        self._placement = draws.tensor(_placement(width)) if self.width < width else None
        self.first = draws.layer(self.width + self.width // 2, hidden, 1.5)
        self.second = draws.layer(hidden, hidden)
        self.last = nn.Parameter(draws.tensor(np.zeros((sum(output_sizes(self.width)), hidden))))
        self.own: nn.Parameter | None = None

    def untie(self, components: int) -> None:
        """Give each of so many `components` a last layer of its own, besides the shared one."""
        self.own = nn.Parameter(self.last.new_zeros(components, *self.last.shape))

    def forward(self, x: Tensor) -> Tensor:
        """Return the outputs, without their first axis unless the components are untied."""
        groups = x.reshape(-1, self.width)
        square = groups.square()
        inputs = torch.cat([groups, square[:, ::2] + square[:, 1::2] - 1], 1)
        hidden = silu(self.second(silu(self.first(inputs)))).view(len(x), -1)
        last = self.last if self.own is None else torch.add(self.last, self.own, alpha=0.25)
        if self._placement is not None:
            last = (self._placement @ last).view(*last.shape[:-2], -1, hidden.shape[1])
        return last @ hidden.T

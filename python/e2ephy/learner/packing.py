"""Starting codebooks. They know their size and their power limit, and nothing of any channel."""

import numpy as np
import torch
from torch import Tensor

from e2ephy.learner import starts
from e2ephy.learner.draws import Draws
from e2ephy.learner.encoders import TableEncoder
from e2ephy.learner.exponentials import exp
from e2ephy.learner.limits import Limits
from e2ephy.learner.optimise import cosine
from e2ephy.learner.settings import Design

_STEPS = 300
_NEIGHBOUR_NATS = 4.0  # how far the repulsion has fallen at a typical nearest neighbour
_DISTANCES = 2**15, 2**21  # in one step: at most the first over rival packings, or else the second
_TAPERS = (0.55, 0.2, 0.8)  # of spirals: between a disc at 0 and a Gaussian at 1
_LARGEST_IN_THE_PLANE = 128  # beyond it, a spiral is as good a start as a packing


def packing(messages: int, length: int, limits: Limits, draws: Draws) -> Tensor:
    """Return words (M, 2n) that lie far apart, as white noise would have them, by annealing."""
    count = max(1, min(6, _DISTANCES[0] // messages**2))
    table = TableEncoder(draws.normal(count, messages, 2 * length), limits)
    spacing = starts.even_spacing(messages, 2 * length)
    temperatures = torch.linspace(0.15, 0.05, count, device=draws.device)[:, None, None]
    steps = _STEPS // 2 if length == 1 else _STEPS
    for step in range(steps):
        books, rows = table.codebook(), draws.indices(messages, _DISTANCES[1] // messages)
        power = books.square().sum(2)
        squares = torch.baddbmm(
            power[:, rows, None] + power[:, None], books[:, rows], books.mT, alpha=-2
        )
        if step % 25 == 0:
            nearest = squares[0].detach().topk(2, largest=False).values[:, 1]
            sharpness = _NEIGHBOUR_NATS / max(float(nearest.quantile(0.75)), 1e-6)
        crowding = exp(-sharpness * squares).sum(2).log().mean(1)
        cooling = spacing * max(0, 1 - 1.25 * step / steps)
        table.noise = cooling * temperatures * draws.normal(*books.shape)
        table.ascend(-crowding.sum(), 0.4 * spacing * cosine(step, steps))
    return table.codebook().detach()[int(crowding.argmin())]


def symbolwise_starts(design: Design, draws: Draws) -> Tensor:
    """Return codebooks (S, M, 2n) of several shapes, for MI. The first suits white noise."""
    messages, length = design.messages, design.length
    limits = Limits(design.constraint)
    if length > 1:
        shapes = dict.fromkeys([limits, Limits("peak")])
        return torch.stack([packing(messages, length, each, draws) for each in shapes])
    spirals = draws.words(np.stack([starts.spiral(messages, taper) for taper in _TAPERS]))
    if messages > _LARGEST_IN_THE_PLANE:
        return spirals
    return torch.cat([packing(messages, length, limits, draws)[None], spirals])


def bitwise_starts(design: Design, draws: Draws) -> Tensor:
    """Return Gray-labelled codebooks (S, M, 2n), QAM first."""
    return draws.words(np.stack(starts.gray_designs(design.messages, design.length)))

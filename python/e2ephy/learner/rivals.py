"""The codebooks that compete in a round: the one in use, channel-blind starts, and their climbs."""

from collections.abc import Callable

import torch
from torch import Tensor

from e2ephy.learner.draws import Draws
from e2ephy.learner.packing import bitwise_starts, symbolwise_starts
from e2ephy.learner.search import Search
from e2ephy.learner.settings import Design, Objective

Anneal = Callable[[Tensor, Objective, bool], Tensor]

_SMALL = 128  # messages; a larger codebook has no local optimum worth a second search


class Rivals:
    """One run's supply of rival codebooks."""

    def __init__(self, design: Design, draws: Draws) -> None:
        self._design, self._draws = design, draws
        self._starts: dict[Objective, Tensor] = {}
        self._searched = False

    def starts(self, objective: Objective) -> Tensor:
        """Return the channel-blind starts (S, M, 2n) for `objective`."""
        if objective not in self._starts:
            make = bitwise_starts if objective == "gmi" else symbolwise_starts
            self._starts[objective] = make(self._design, self._draws)
        return self._starts[objective]

    def gather(
        self, known: Tensor | None, search: Search, anneal: Anneal, quick: bool
    ) -> tuple[Tensor, Tensor]:
        """Return a stack of starts, any `known` codebook first, and the best of them annealed."""
        objective, small = self._design.objective, self._design.messages <= _SMALL
        if known is not None and self._searched and not small:
            return known[None], known[None][:0]
        books = search.adapted(self.starts(objective))
        if objective == "gmi" and small and not quick and not self._searched:
            free = anneal(search.adapted(self.starts("mi"))[:1], "mi", True)[0]
            books = torch.cat([books[:1], search.labelled(free)[None], books[1:]])
        self._searched |= not quick
        if known is not None:
            books = torch.cat([known[None], books])
        return books, anneal(books, objective, quick)

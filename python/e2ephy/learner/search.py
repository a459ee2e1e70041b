"""From a critic's evidence to a better codebook. None of this costs air time.

Every move and every choice here follows the critic's estimate on received words. A long climb on
sparse samples fits their noise, so there codebooks climb on one half and are judged on the other.
"""

import math
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from e2ephy.errors import E2EError
from e2ephy.learner.draws import Draws
from e2ephy.learner.encoders import Encoder, NetworkEncoder, TableEncoder, as_symbols
from e2ephy.learner.evidence import Evidence
from e2ephy.learner.labelling import relabellings
from e2ephy.learner.limits import Limits, keep_apart
from e2ephy.learner.optimise import cosine
from e2ephy.learner.reweighting import Reweighting
from e2ephy.learner.settings import Design, Objective
from e2ephy.learner.starts import even_spacing
from e2ephy.learner.uncertainty import standard_error

_WORK = 2**21  # scores in one step of a climb, at the critic's `cost`, unless it needs more
_BATCH_SAMPLES = 12  # the fewest in one step, for each word that the critic tells apart
_DRIVES = (1.0, 0.8, 0.6, 0.4)
_CLOSEST = 0.1  # of the even spacing


class Search:
    """One round's search. Codebooks are (M, 2n), and stacks of them (S, M, 2n)."""

    def __init__(self, design: Design, limits: Limits, evidence: Evidence, draws: Draws) -> None:
        self._design, self._limits, self._evidence, self._draws = design, limits, evidence, draws
        self._spacing = even_spacing(design.messages, 2 * design.length)
        self._batch = max(512, int(_BATCH_SAMPLES * evidence.resolution))
        self._cost = design.messages * evidence.whole.critic.cost

    def _penalty(self, books: Tensor) -> Tensor:
        if self._design.penalty is None:
            return books.new_zeros(())
        total = torch.stack([self._design.penalty(as_symbols(book)) for book in books]).sum()
        if not math.isfinite(total.item()):
            raise E2EError("the penalty returned NaN or infinity for a codebook")
        return total

    @torch.no_grad()
    def _merits(self, rates: Reweighting, books: Iterable[Tensor]) -> np.ndarray:
        """Return (S, J): each codebook's terms in its rate, less its penalty."""
        return np.stack([rates.terms_bits(b) - float(self._penalty(b[None])) for b in books])

    def _ranked(self, rates: Reweighting, books: Tensor) -> Tensor:
        return books[np.argsort(-self._merits(rates, books).mean(1), kind="stable").tolist()]

    def _best(self, rates: Reweighting, books: Iterable[Tensor]) -> int:
        """Return which of `books` is best. On noisy samples the first wins all close contests."""
        merits = self._merits(rates, books)
        gains = merits - merits[0]
        doubts = [0 if self._evidence.precise else standard_error(each) for each in gains]
        return int(np.argmax(gains.mean(1) - doubts))

    def _climb(
        self,
        encoder: Encoder,
        rates: Reweighting,
        steps: int,
        distance: float,
        temperatures: Tensor | None = None,
    ) -> Tensor:
        """Move `encoder` up the rate less the penalty, and return its stack of codebooks.

        Args:
            distance: The longest step, as a share of the distance between codewords.
            temperatures: (S,), the noise that a table gets at first, in the same unit.
        """
        shape, steps = encoder.codebook().shape, steps // 2 if rates.critic.costly else steps
        batch = max(self._batch, _WORK // (shape[0] * self._cost))
        for step in range(steps):
            books = encoder.codebook()
            value = rates.ascent(books, self._draws.stratified(len(rates.samples), batch))
            if temperatures is not None and isinstance(encoder, TableEncoder):
                cooling = self._spacing * max(0, 1 - 1.5 * step / steps)
                encoder.noise = (cooling * temperatures)[:, None, None] * self._draws.normal(*shape)
            size = distance * self._spacing * cosine(step, steps)
            encoder.ascend(value - self._penalty(books), size)
        return encoder.codebook().detach()

    def adapted(self, starts: Tensor) -> Tensor:
        """Return `starts` at their best drive levels and smoothly warped, the best first.

        That takes only ten parameters, which even a few samples can set.
        """
        rates, drives = self._evidence.whole, starts.new_tensor(_DRIVES)[:, None, None]
        full = Limits(self._limits.constraint).apply(starts)
        levels = (self._limits.apply(drives * book) for book in full)
        stride = max(1, len(rates.samples) // (2 * self._batch))
        rough = replace(rates, samples=rates.samples[::stride])
        books = torch.stack([each[self._best(rough, each)] for each in levels])
        if rates.critic.costly:
            books = self._ranked(rates, books)[:2]
        table = TableEncoder(books, self._limits, smooth=True)
        books = self._climb(table, rates, 30, 0.04 / self._spacing)
        return books.roll(-self._best(rates, books), 0)

    def annealed(self, starts: Tensor, objective: Objective, quick: bool) -> Tensor:
        """Anneal as many copies of `starts` as there is time for, and return the best two."""
        effort = 4 if self._evidence.precise and not quick else 1
        affordable = min(effort * _WORK // (self._batch * self._cost), 3 * effort)
        copies = torch.arange(max(affordable, min(2, len(starts))), device=starts.device)
        table = TableEncoder(starts[copies % len(starts)], self._limits)
        rates = replace(self._evidence.seen, objective=objective)
        temperatures = 0.03 + 0.05 * (copies // len(starts))
        books = self._climb(table, rates, 80 if quick else 150, 0.35, temperatures)
        return self._ranked(rates, books)[:2]

    def refined(self, books: Tensor, climbed: list[int], quick: bool) -> tuple[Tensor, bool]:
        """Return the best of `books` after any climb that unseen samples approve, and if it did.

        Args:
            climbed: Which of them come from a climb on fewer samples, which all now take further.
        """
        evidence, steps = self._evidence, 40 if quick else 100
        book = books[best := self._best(evidence.unseen, books)]

        def moved(rates: Reweighting, steps: int, distance: float) -> Tensor:
            return self._climb(TableEncoder(book[None], self._limits), rates, steps, distance)[0]

        climbs = [(steps // 3, 0.02), (steps // 2, 0.05), (steps, 0.1)]
        if evidence.precise:  # a lone codebook has had no annealing, and so climbs for longer
            climb = 2 * steps if len(books) == 1 else steps // 2, 0.15
        elif best in climbed:
            climb = climbs[1]
        else:
            ends = [moved(evidence.seen, *each) for each in climbs]
            climb = [(0, 0.0), *climbs][self._best(evidence.unseen, [book, *ends])]
        book = moved(evidence.whole, *climb)
        return keep_apart(book, self._limits, _CLOSEST * self._spacing, self._draws), climb[0] > 0

    def trained(self, encoder: NetworkEncoder) -> Tensor:
        """Train `encoder` further, and return its codebook."""
        encoder.limits = self._limits
        return self._climb(encoder, self._evidence.whole, 400, 0.3)[0]

    def labelled(self, codebook: Tensor) -> Tensor:
        """Return `codebook` with its rows in the best order found for carrying bits."""
        rates = replace(self._evidence.whole, objective="gmi")
        orders = relabellings(codebook, rates.confusion(codebook), self._draws.rng)
        return self._ranked(rates, codebook[orders])[0]

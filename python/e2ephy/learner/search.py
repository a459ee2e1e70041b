"""From a critic and its pairs to a better codebook. None of this costs air time."""

import math

import numpy as np
import torch
from torch import Tensor

from e2ephy.learner import starts
from e2ephy.learner.annealing import Annealing
from e2ephy.learner.bounds import Groups
from e2ephy.learner.critics.base import Critic
from e2ephy.learner.critics.mixture import MixtureCritic
from e2ephy.learner.draws import Draws
from e2ephy.learner.encoders import DenseEncoder, Encoder, TableEncoder
from e2ephy.learner.labelling import relabellings
from e2ephy.learner.limits import Limits, keep_apart
from e2ephy.learner.reweighting import Reweighting
from e2ephy.learner.settings import Design
from e2ephy.learner.uncertainty import standard_error
from e2ephy.model.labels import has_bits

# Ever longer climbs: the steps, and their size as a share of the distance between codewords.
_CLIMBS = ((20, 0.003), (60, 0.04), (150, 0.1), (500, 0.18))
_FOLDS = 3
_TEST_PAIRS = 2**14  # no more folds are tried than it takes to test on this many
_SETBACK_BITS = 0.001  # a longer climb that is worse by more than this ends the trials
_MIN_SAMPLES = 8  # effective samples for a codeword, below which its gradient is all noise
_MARGIN_NATS = 0.002  # a new layout must win by this, since probes went to the old one
_CLOSEST = 0.1  # of the even spacing


class Search:
    """One round's search.

    Args:
        critic: Gives the weights of the model-free update.
        mixture: Gives starting points and labels. By default it is the same network.
        quick: Leave out the finer steps, because a later round will move the codebook anyway.
    """

    def __init__(
        self,
        design: Design,
        limits: Limits,
        critic: Critic,
        mixture: MixtureCritic,
        groups: Groups,
        draws: Draws,
        quick: bool,
    ) -> None:
        self._design, self._limits, self._draws, self._quick = design, limits, draws, quick
        self._critic, self._groups = critic, groups
        curved = mixture.nonlinear and (
            mixture.cost > 1 or mixture.components(groups.pairs.x[:256]).is_stretched()
        )
        small = design.length == 1 and design.messages <= 256
        flanks = curved and small and design.objective == "mi" and not quick
        self._annealing = Annealing(mixture, limits, draws, flanks)
        self._spacing = starts.even_spacing(design.messages, 2 * design.length)
        self.rates = Reweighting(critic, groups, design.objective)

    def improve(self, known: Tensor | None) -> Tensor:
        """Return the best codebook (M, 2n) that can be found, with `known` as one start."""
        if self._design.critic == "paper":
            start = self._scattered(1)[0] if known is None else known
            codebook = self._climb(self.rates, start, _CLIMBS[-1])
        elif self._design.objective == "gmi":
            codebook = self._refine(self._bitwise_start(known))
        else:
            codebook = self._refine(self._annealed(known))
        return keep_apart(codebook, self._limits, _CLOSEST * self._spacing, self._draws)

    def labelled(self, codebook: Tensor) -> Tensor:
        """Return `codebook` with its rows in the best order found for carrying bits."""
        if not has_bits(len(codebook)):
            return codebook
        books = relabellings(codebook, self._annealing.confusion(codebook), self._draws.rng)
        return books[int(self._annealing.values(books, "gmi").argmax())]

    def _scattered(self, count: int) -> Tensor:
        messages, length = self._design.messages, self._design.length
        books = [starts.scattered(messages, length, self._draws.rng) for _ in range(count)]
        return self._draws.words(np.stack(books))

    def _annealed(self, known: Tensor | None) -> Tensor:
        books = self._scattered(self._annealing.affordable(self._design.messages))
        temperatures = torch.linspace(0.3, 1.5, len(books))
        margin = torch.zeros_like(books[:, 0, 0])
        if known is not None:
            books[0], temperatures[0], margin[0] = known, 0, _MARGIN_NATS
        books = self._annealing.anneal(books, temperatures, "mi")
        return books[int((self._annealing.values(books, "mi") + margin).argmax())]

    def _bitwise_start(self, known: Tensor | None) -> Tensor:
        """Anneal Gray designs, and `known` or else a labelled symbol-wise one; return the best."""
        messages = self._design.messages
        gray = self._draws.words(np.stack(starts.gray_designs(messages, self._design.length)))
        other = self.labelled(self._annealed(None) if known is None else known)
        books = torch.cat([other[None], gray])
        levels = torch.tensor([0.8, 0.2, 1.2, 1.6][: self._annealing.affordable(messages) // 2])
        temperatures = levels.repeat_interleave(len(books))
        books = books.repeat(len(levels), 1, 1)
        books = self._annealing.anneal(books, temperatures, "gmi")
        best = books[int(self._annealing.values(books, "gmi").argmax())]
        # In heavy noise the search's own measure is rough, so the pairs have the last word.
        finalists = best, self._limits.apply(gray[0])
        return max(finalists, key=lambda book: self.rates.appraise(book).rate_bits)

    def _refine(self, start: Tensor) -> Tensor:
        """Climb the rate for as long as pairs that the climb did not see agree that it helps."""
        samples = float(self.rates.appraise(start).effective_samples.median())
        if samples < _MIN_SAMPLES:
            return start
        chosen = _CLIMBS[0]
        if samples >= 4 * _MIN_SAMPLES and not self._quick:
            best = self._cross_validate(start, chosen)
            for climb in _CLIMBS[1:]:
                terms = self._cross_validate(start, climb)
                # A climb that wins by luck has only added noise to the codewords.
                if (gain := (terms - best).mean()) > standard_error(terms - best):
                    chosen, best = climb, terms
                elif gain < -_SETBACK_BITS or climb == _CLIMBS[-2]:
                    break
        return self._climb(self.rates, start, chosen)

    def _cross_validate(self, start: Tensor, climb: tuple[int, float]) -> np.ndarray:
        """Return each held-out pair's part in the rate, after `climb` on the other folds."""
        terms, folds = [], min(_FOLDS, math.ceil(_FOLDS * _TEST_PAIRS / len(self._groups.pairs)))
        for index in range(folds):
            seen, unseen = (
                Reweighting(self._critic, part, self._design.objective)
                for part in self._groups.fold(index, _FOLDS)
            )
            terms.append(unseen.appraise(self._climb(seen, start, climb)).terms_bits)
        return np.concatenate(terms)

    def _climb(self, rates: Reweighting, start: Tensor, climb: tuple[int, float]) -> Tensor:
        encoder: Encoder = TableEncoder(start, self._limits)
        if self._design.encoder == "dense":
            encoder = DenseEncoder(start, self._limits, self._draws)
        return rates.climb(encoder, climb[0], climb[1] * self._spacing, self._draws)

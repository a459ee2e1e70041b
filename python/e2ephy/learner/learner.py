"""The learner: it proposes probes, is told what arrived, and improves its codebook.

It sees arrays and nothing else, so the pairs can come from a function, a link or a recording.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from e2ephy.errors import E2EError
from e2ephy.learner import starts
from e2ephy.learner.bounds import Groups, train_on_bound
from e2ephy.learner.critics.base import Critic
from e2ephy.learner.critics.mixture import MixtureCritic
from e2ephy.learner.critics.paper import PaperCritic
from e2ephy.learner.decoding import fit_decoder
from e2ephy.learner.draws import Draws
from e2ephy.learner.encoders import as_complex
from e2ephy.learner.estimate import Estimate, held_out_estimate
from e2ephy.learner.limits import Limits, Support
from e2ephy.learner.pairs import Pairs, Scaling
from e2ephy.learner.probing import first_probes, probes_around
from e2ephy.learner.regression import regress
from e2ephy.learner.reweighting import Reweighting
from e2ephy.learner.search import Search
from e2ephy.learner.settings import Design
from e2ephy.learner.uncertainty import standard_error
from e2ephy.model.model import Model
from e2ephy.model.power import PEAK_CAP, backoff_db, limit

_DITHER_NATS = 0.75  # how far, on average, the dither lowers a probe's score at its codeword
_COVERING_SYMBOLS = 16  # codewords stay below the amplitude that this many probes reached


@dataclass(frozen=True)
class Round:
    """The learner's own estimates after a round. They come from the pairs that it learned on."""

    rate_bits: float
    gain_bits: float  # over the codebook before the round
    gain_stderr: float


class Learner:
    """One run's state. Call `observe` and then `improve`, any number of times, then `model`.

    Args:
        start: A codebook (M, n) to include among the starting points.
        confined: Keep the codewords where pairs were seen, since no more can be asked for.
    """

    def __init__(
        self, design: Design, start: np.ndarray | None = None, confined: bool = False
    ) -> None:
        if start is not None and start.shape != (design.messages, design.length):
            raise E2EError(
                f"the start has {len(start)} messages of length {start.shape[1]}, and the model is "
                f"to have {design.messages} of length {design.length}"
            )
        self._design, self._confined = design, confined
        self._draws = Draws(design.seed, design.device)
        self._codebook: Tensor | None = None
        if start is not None:
            self._codebook = self._draws.words(limit(start, design.constraint))
        self._seen: tuple[Scaling, Pairs] | None = None
        self._mixture: MixtureCritic | None = None
        self._paper: PaperCritic | None = None
        self._search: Search | None = None

    def probes(self, count: int, dithered: bool = True) -> np.ndarray:
        """Return `count` words (count, n) to send: everywhere at first, then near the codewords."""
        design, rng = self._design, self._draws.rng
        if self._mixture is None or self._codebook is None:
            return first_probes(count, design.length, design.constraint, rng)
        dither = self._dither(self._mixture, self._codebook) if dithered else 0.0
        return probes_around(as_complex(self._codebook), count, dither, design.constraint, rng)

    @torch.no_grad()
    def _dither(self, critic: MixtureCritic, codebook: Tensor) -> float:
        """Return a dither that follows the noise, held near the distance between codewords."""
        spacing = starts.even_spacing(*codebook.shape)
        words = codebook.repeat(max(1, 256 // len(codebook)), 1)
        mix = critic.components(words)
        main = mix.main()
        dithered = words + 0.1 * spacing * self._draws.normal(*words.shape)
        moved = critic.components(dithered).centre[main]
        drop = float(mix.whiten(moved)[main].square().sum(1).mean())
        return spacing * float(np.clip(0.1 * math.sqrt(_DITHER_NATS / (drop + 1e-9)), 0.12, 0.5))

    def observe(self, x: np.ndarray, y: np.ndarray) -> None:
        """Keep finite pairs of sent words `x` and received words `y`, both (N, n)."""
        scaling = self._seen[0] if self._seen else Scaling.of(y)
        pairs = scaling.pairs(x, y, self._draws)
        self._seen = scaling, self._seen[1] + pairs if self._seen else pairs

    def improve(self, quick: bool = False) -> Round:
        """Fit the critic to the pairs, then move the codebook: only a short way, if `quick`."""
        assert self._seen is not None, "observe() comes first"
        pairs, design = self._seen[1], self._design
        critic, mixture = self._fit_critic(pairs)
        groups = Groups.of(critic, pairs, self._draws)
        limits = self._limits(pairs)
        self._search = search = Search(design, limits, critic, mixture, groups, self._draws, quick)
        before, self._codebook = self._codebook, search.improve(self._codebook)
        now = search.rates.appraise(self._codebook)
        gains = now.terms_bits - (0 if before is None else search.rates.appraise(before).terms_bits)
        return Round(now.rate_bits, float(gains.mean()), standard_error(gains))

    def _limits(self, pairs: Pairs) -> Limits:
        symbols = pairs.x.reshape(-1, 2)
        covered = min(float(symbols.square().sum(1).topk(_COVERING_SYMBOLS).values[-1]), PEAK_CAP)
        support = Support(symbols) if self._confined else None
        return Limits(self._design.constraint, covered, support)

    def held_out(self, x: np.ndarray, y: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Return a function from a codebook to the terms of its rate, in bits, on unseen pairs."""
        assert self._seen and self._mixture, "improve() comes first"
        groups = Groups.of(self._mixture, self._seen[0].pairs(x, y, self._draws), self._draws)
        rates = Reweighting(self._mixture, groups, self._design.objective)
        return lambda words: rates.appraise(self._draws.words(words)).terms_bits

    def information(self, x: np.ndarray, y: np.ndarray) -> Estimate:
        """Return the critic's estimate of the MI in pairs that it has not seen."""
        assert self._seen and self._mixture, "improve() comes first"
        return held_out_estimate([(self._mixture, self._seen[0].pairs(x, y, self._draws))])

    @property
    def codebook(self) -> np.ndarray:
        """The best codebook so far, (M, n)."""
        assert self._codebook is not None, "improve() comes first"
        return as_complex(self._codebook)

    def _fit_critic(self, pairs: Pairs) -> tuple[Critic, MixtureCritic]:
        design, draws = self._design, self._draws
        mixture = self._mixture = regress(pairs, draws, self._mixture)
        if design.critic == "mixture":
            self._mixture = train_on_bound(mixture, pairs, design.bound, draws)
            return self._mixture, self._mixture
        paper = self._paper or PaperCritic(2 * design.length, design.critic_width, draws)
        for rate in (0.02, 0.01):
            paper = self._paper = train_on_bound(paper, pairs, design.bound, draws, 1000, rate, 64)
        return paper, mixture

    def model(self, origin: dict[str, Any]) -> Model:
        """Label the codebook, train its decoder on all pairs, and return the result."""
        assert self._seen and self._search and self._codebook is not None, "improve() comes first"
        scaling, pairs = self._seen
        codebook = self._codebook
        if self._design.objective == "mi":
            codebook = self._search.labelled(codebook)
        start = regress(pairs, self._draws, self._mixture)
        decoder = fit_decoder(start, pairs, codebook, scaling, self._draws)
        words, constraint = as_complex(codebook), self._design.constraint
        origin = self._design.origin() | origin | {"backoff_db": backoff_db(words, constraint)}
        return Model(words, decoder, constraint, origin, dither=self._dither(start, codebook))

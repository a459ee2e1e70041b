"""The learner: it proposes probes, is told what arrived, and improves its codebook.

It sees arrays and nothing else, so the pairs can come from a function, a link or a recording.
"""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from e2ephy.errors import E2EError
from e2ephy.learner import starts
from e2ephy.learner.bounds import NETWORK_BATCH, BoundFit
from e2ephy.learner.critics.base import Critic
from e2ephy.learner.critics.mixture import MixtureCritic
from e2ephy.learner.critics.networks import NetworkCritic
from e2ephy.learner.decoding import export, fit_decoder
from e2ephy.learner.density.annealing import Annealing
from e2ephy.learner.density.likelihood import LikelihoodFit
from e2ephy.learner.draws import Draws
from e2ephy.learner.encoders import NetworkEncoder, as_complex
from e2ephy.learner.estimate import Estimate, held_out_estimate
from e2ephy.learner.evidence import Evidence
from e2ephy.learner.limits import Limits, Support
from e2ephy.learner.pairs import Pairs, Scaling
from e2ephy.learner.parts import check_functions, network_critic, network_encoder
from e2ephy.learner.probing import first_probes, probes_around
from e2ephy.learner.reweighting import Reweighting
from e2ephy.learner.rivals import Rivals
from e2ephy.learner.samples import weighted
from e2ephy.learner.search import Search
from e2ephy.learner.selection import Fit, polish, select
from e2ephy.learner.settings import Design
from e2ephy.learner.uncertainty import standard_error
from e2ephy.model.labels import has_bits
from e2ephy.model.model import Model
from e2ephy.model.power import PEAK_CAP, backoff_db, limit

_DITHER_NATS = 0.75  # how far, on average, the dither lowers a probe's score at its codeword
_NETWORK_STEPS = 1000
_FEW_PAIRS = 3500  # a critic of fewer has learned some of their noise, and is not built on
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
        check_functions(design)
        self._critic = network_critic(design, self._draws)
        self._encoder: NetworkEncoder | None = None
        if (network := network_encoder(design, self._draws)) is not None:
            messages = torch.arange(design.messages, device=self._draws.device)
            self._encoder = NetworkEncoder(network, messages, Limits(design.constraint))
            if self._codebook is not None:
                self._encoder.imitate(self._codebook)
        self._bound = BoundFit(design.bound, self._draws)
        self._fit: Fit = LikelihoodFit(self._draws) if design.method == "density" else self._bound
        self._search: Search | None = None
        self._rivals, self._selected_on, self._climbed = Rivals(design, self._draws), 0, False

    def probes(self, count: int, dithered: bool = True) -> np.ndarray:
        """Return `count` words (count, n) to send: everywhere at first, then near the codewords."""
        design, rng = self._design, self._draws.rng
        if self._search is None:
            return first_probes(count, design.length, design.constraint, rng)
        dither = self._dither() if dithered else 0.0
        return probes_around(self.codebook, count, dither, design.constraint, rng)

    @torch.no_grad()
    def _dither(self) -> float:
        """Return a dither that follows the noise, held near the distance between codewords."""
        assert self._seen and self._critic, "improve() comes first"
        pairs = self._seen[1].batch(2048, self._draws)
        spacing = starts.even_spacing(self._design.messages, 2 * self._design.length)
        step = 0.25 * spacing * self._draws.normal(*pairs.x.shape)
        left, middle, right = (self._critic.paired(pairs.x + k * step, pairs.y) for k in (-1, 0, 1))
        drop = max(float((middle - (left + right) / 2).mean()), 1e-9)
        return spacing * float(np.clip(0.25 * math.sqrt(_DITHER_NATS / drop), 0.12, 0.5))

    def observe(self, x: np.ndarray, y: np.ndarray) -> None:
        """Keep finite pairs of sent words `x` and received words `y`, both (N, n)."""
        scaling = self._seen[0] if self._seen else Scaling.of(y)
        pairs = scaling.pairs(x, y, self._draws)
        self._seen = scaling, self._seen[1] + pairs if self._seen else pairs

    def improve(self, quick: bool = False) -> Round:
        """Fit the critic to the pairs, then move the codebook: only a short way, if `quick`."""
        assert self._seen is not None, "observe() comes first"
        pairs, design = self._seen[1], self._design
        self._critic = critic = self._trained_critic(pairs)
        before, limits = self._codebook, self._limits(pairs)
        typical = self._rivals.starts(design.objective)[0] if before is None else before
        evidence = Evidence.of(critic, pairs, limits.apply(typical), design.objective, self._draws)
        self._search = search = Search(design, limits, evidence, self._draws)
        self._codebook = self._moved(search, limits, quick)
        now = evidence.reported.terms_bits(self._codebook)
        gains = now - (0 if before is None else evidence.reported.terms_bits(before))
        return Round(float(now.mean()), float(gains.mean()), standard_error(gains))

    def _moved(self, search: Search, limits: Limits, quick: bool) -> Tensor:
        if self._encoder:
            return search.trained(self._encoder)
        known = None if self._codebook is None else limits.apply(self._codebook)
        if self._design.method == "density":
            assert isinstance(self._critic, MixtureCritic)
            anneal = Annealing(self._critic, limits, self._draws).annealed
            books, annealed = self._rivals.gather(known, search, anneal, quick)
            return search.refined(torch.cat([annealed, books]), [], quick)[0]
        books, annealed = self._rivals.gather(known, search, search.annealed, quick)
        climbed = [0] * self._climbed + list(range(len(books), len(books) + len(annealed)))
        codebook, self._climbed = search.refined(torch.cat([books, annealed]), climbed, quick)
        return codebook

    def _limits(self, pairs: Pairs) -> Limits:
        symbols = pairs.x.reshape(-1, 2)
        covered = min(float(symbols.square().sum(1).topk(_COVERING_SYMBOLS).values[-1]), PEAK_CAP)
        support = Support(symbols) if self._confined else None
        return Limits(self._design.constraint, covered, support)

    def held_out(self, x: np.ndarray, y: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        """Return a function from a codebook to the terms of its rate, in bits, on unseen pairs."""
        assert self._seen and self._critic, "improve() comes first"
        samples = weighted(self._critic, self._seen[0].pairs(x, y, self._draws))
        rates = Reweighting(self._critic, samples, self._design.objective)
        return lambda words: rates.terms_bits(self._draws.words(words))

    def information(self, x: np.ndarray, y: np.ndarray) -> Estimate:
        """Return the critic's estimate of the MI in pairs that it has not seen."""
        assert self._seen and self._critic, "improve() comes first"
        return held_out_estimate([(self._critic, self._seen[0].pairs(x, y, self._draws))])

    @property
    def codebook(self) -> np.ndarray:
        """The best codebook so far, (M, n)."""
        assert self._codebook is not None, "improve() comes first"
        return as_complex(self._codebook)

    def back_off(self, db: float) -> None:
        """Lower the whole codebook by `db`."""
        assert self._codebook is not None, "improve() comes first"
        self._codebook = self._codebook * 10 ** (-db / 20)

    def _trained_critic(self, pairs: Pairs) -> Critic:
        critic = self._critic
        if isinstance(critic, NetworkCritic):
            for rate in (critic.rate, critic.rate / 2):
                self._fit.train(critic, pairs.in_order(), _NETWORK_STEPS, rate, NETWORK_BATCH)
            if not critic.paired(pairs.x[:4096], pairs.y[:4096]).isfinite().all():
                raise E2EError("the critic returned NaN or infinity for pairs that were received")
            return critic
        assert critic is None or isinstance(critic, MixtureCritic)
        if self._selected_on < _FEW_PAIRS:
            critic = None
        if critic is None or len(pairs) >= 3 * self._selected_on:
            critic, self._selected_on = select(pairs, self._fit, self._draws, critic), len(pairs)
        polish(critic, pairs, self._fit)
        if self._fit is not self._bound:
            self._bound.train(critic, pairs.in_order(), min(60, len(pairs) // 256), 0.001, 256)
        return critic

    def model(self, origin: dict[str, Any]) -> Model:
        """Label the codebook, train its decoder on all pairs, and return the result."""
        assert self._seen and self._search and self._codebook is not None, "improve() comes first"
        (scaling, pairs), design, codebook = self._seen, self._design, self._codebook
        if design.objective == "mi" and has_bits(design.messages) and not callable(design.encoder):
            codebook = self._search.labelled(codebook)
        start = copy.deepcopy(self._critic) if isinstance(self._critic, MixtureCritic) else None
        decoder = export(fit_decoder(pairs, codebook, self._draws, start), codebook, scaling)
        words, constraint = as_complex(codebook), design.constraint
        origin = design.origin() | origin | {"backoff_db": backoff_db(words, constraint)}
        return Model(words, decoder, constraint, origin, dither=self._dither())

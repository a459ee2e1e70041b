"""The density method's search: codebooks whose words a fitted density tells apart.

It takes the centres of the density's components for what would arrive, and asks the density,
softened, how much each resembles every other codeword. It draws no samples, so it needs few pairs.
"""

import torch
from torch import Tensor

from e2ephy.learner.critics.components import quadratic_features
from e2ephy.learner.critics.mixture import MixtureCritic
from e2ephy.learner.draws import Draws
from e2ephy.learner.encoders import TableEncoder
from e2ephy.learner.exponentials import exp, log_sum_exp
from e2ephy.learner.labelling import bit_membership
from e2ephy.learner.limits import Limits
from e2ephy.learner.optimise import cosine
from e2ephy.learner.settings import Objective
from e2ephy.learner.starts import even_spacing

# Between 1/4, the exponent of a pairwise error, and 1/2, that of the overlap of two Gaussians.
_SHARPNESS = 0.4
_NEIGHBOUR_NATS = 4.0
_TEMPERATURE = 0.15
_STEPS = 300
_SCORES_PER_STEP = 2**17
_MAX_SCORES = 2**22


class Annealing:
    """The search under one mixture `critic`, which must have been fitted by likelihood."""

    def __init__(self, critic: MixtureCritic, limits: Limits, draws: Draws) -> None:
        self._critic, self._limits, self._draws = critic, limits, draws
        self._flanks = False

    def annealed(self, starts: Tensor, objective: Objective, quick: bool) -> Tensor:
        """Anneal copies of `starts` (S, M, 2n), and return the best as a stack of one."""
        _, messages, width = starts.shape
        # Testing each score's flanks, and not its centre, sees how stretched scores overlap.
        affordable = not quick and width == 2 and messages * self._critic.size <= 256
        stretched = self._critic.components(starts[0]).is_stretched()
        self._flanks = affordable and stretched and objective == "mi"
        count = max(2, min(12, _SCORES_PER_STEP // (messages * self._row_cost(messages))))
        copies = torch.arange(max(count, len(starts) * (objective == "gmi")))
        temperatures = 0.2 + 0.4 * (copies // len(starts))
        books = self._anneal(starts[copies % len(starts)], temperatures, objective)
        return books[int(self._values(books, objective).argmax())][None]

    def _row_cost(self, messages: int) -> int:
        return messages * self._critic.size**2 * (2 * self._critic.width if self._flanks else 1)

    @torch.no_grad()
    def _sharpness(self, codebook: Tensor) -> float:
        """Soften the critic further where neighbours are so far apart that no gradient is left."""
        mix = self._critic.components(codebook)
        main = mix.main()
        centres = quadratic_features(mix.centre[main, :: max(1, len(codebook) // 256)])
        best = (mix.weights()[main] @ centres).topk(2, dim=0).values
        gap = float((best[0] - best[1]).quantile(0.75))
        return min(_SHARPNESS, _NEIGHBOUR_NATS / max(gap, 1e-6))

    def _scores(self, books: Tensor, sharpness: float, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return shares (S, P, R) and scores (S, M, P, R) at P test points of each of `rows`."""
        mix = self._critic.components(books.flatten(0, 1))
        shares, points = mix.share.detach().exp(), mix.centre
        if self._flanks:
            axes = torch.linalg.inv(mix.shape).permute(3, 0, 1, 2)
            points = torch.cat([points + axes, points - axes]).flatten(0, 1)
            shares, sharpness = shares.repeat(2 * len(axes), 1) / (2 * len(axes)), 1.4 * sharpness
        shares, points, weights = (
            each.unflatten(1, books.shape[:2]).transpose(0, 1)
            for each in (shares, points, mix.weights(sharpness))
        )
        units = weights.flatten(1, 2) @ quadratic_features(points[:, :, rows].flatten(1, 2))
        units = units.view(*weights.shape[:3], -1, len(rows))
        return shares[:, :, rows], log_sum_exp(units, 1)

    def _value(self, books: Tensor, objective: Objective, sharpness: float, rows: Tensor) -> Tensor:
        """Return the summed log posterior of `rows`, or of their bits, for each codebook."""
        shares, scores = self._scores(books, sharpness, rows)
        if objective == "mi":
            own = scores.gather(1, rows.expand(len(books), 1, *shares.shape[1:]))[:, 0]
            right = own - log_sum_exp(scores, 1)
        else:
            bits = bit_membership(books.shape[1], books.device)
            likelihoods = exp(scores - scores.detach().amax(1, keepdim=True)).flatten(2)
            ones, zeros = (bits.T @ likelihoods).unflatten(2, shares.shape[1:]).chunk(2, 1)
            agreeing = torch.where(bits[rows].T.chunk(2)[0][:, None] > 0, ones, zeros)
            right = (agreeing / (ones + zeros)).log().sum(1)
        return (shares * right).sum((1, 2))

    def _row_count(self, books: Tensor) -> int:
        return max(1, _MAX_SCORES // (len(books) * self._row_cost(books.shape[1])))

    def _all_rows(self, books: Tensor) -> tuple[Tensor, ...]:
        return torch.arange(books.shape[1], device=books.device).split(self._row_count(books))

    def _anneal(self, books: Tensor, temperatures: Tensor, objective: Objective) -> Tensor:
        """Return `books` (S, M, 2n) cooled from their `temperatures` (S,), which are near 1."""
        _, messages, width = books.shape
        spacing = even_spacing(messages, width)
        noise = _TEMPERATURE * spacing * temperatures.to(books)[:, None, None]
        table = TableEncoder(books, self._limits)
        for step in range(_STEPS):
            books = table.codebook()
            if step % 25 == 0:
                sharpness = self._sharpness(books[0])
            rows = self._draws.indices(messages, self._row_count(books))
            cooling = max(0, 1 - 1.25 * step / _STEPS)
            table.noise = cooling * noise * self._draws.normal(*books.shape)
            value = self._value(books, objective, sharpness, rows).sum()
            table.ascend(value, 0.4 * spacing * cosine(step, _STEPS))
        return table.codebook().detach()

    @torch.no_grad()
    def _values(self, books: Tensor, objective: Objective) -> Tensor:
        """Return how distinct each of `books` (S, M, 2n) is, in nats for each message."""
        sharpness = self._sharpness(books[0])
        each = [self._value(books, objective, sharpness, rows) for rows in self._all_rows(books)]
        return torch.stack(each).sum(0) / books.shape[1]

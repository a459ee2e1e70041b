"""Starting points for the encoder: codebooks whose words the critic tells apart.

The rate has many local optima, and its estimate from pairs is too noisy and too slow to search.
This search asks the critic, softened, how much the centre of each codeword's score resembles every
other codeword. It draws no samples, and anneals several codebooks at once.
"""

import torch
from torch import Tensor

from e2ephy.learner.critics.mixture import MixtureCritic, quadratic_features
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
    """The search under one critic.

    Args:
        flanks: Test the flanks of each score instead of its centre. That is slower, and sees how
            stretched or curved scores overlap.
    """

    def __init__(
        self, critic: MixtureCritic, limits: Limits, draws: Draws, flanks: bool = False
    ) -> None:
        self._critic, self._limits, self._draws, self._flanks = critic, limits, draws, flanks

    def _row_cost(self, messages: int) -> int:
        return messages * self._critic.cost**2 * (2 * self._critic.width if self._flanks else 1)

    def affordable(self, messages: int) -> int:
        """Return how many codebooks to anneal at once."""
        return max(2, min(16, _SCORES_PER_STEP // (messages * self._row_cost(messages))))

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
            unit = torch.eye(points.shape[2], device=points.device)
            axes = torch.linalg.solve_triangular(mix.shape, unit, upper=True).permute(3, 0, 1, 2)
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

    def anneal(self, books: Tensor, temperatures: Tensor, objective: Objective) -> Tensor:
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
            table.ascend(
                self._value(books, objective, sharpness, rows).sum(),
                0.4 * spacing * cosine(step, _STEPS),
                max(0, 1 - 1.25 * step / _STEPS) * noise * self._draws.normal(*books.shape),
            )
        return table.codebook().detach()

    @torch.no_grad()
    def values(self, books: Tensor, objective: Objective) -> Tensor:
        """Return how distinct each of `books` (S, M, 2n) is, in nats for each message."""
        sharpness = self._sharpness(books[0])
        each = [self._value(books, objective, sharpness, rows) for rows in self._all_rows(books)]
        return torch.stack(each).sum(0) / books.shape[1]

    @torch.no_grad()
    def confusion(self, codebook: Tensor) -> Tensor:
        """Return (M, M): how much each codeword is taken for each other one."""
        books, sharpness = codebook[None], self._sharpness(codebook)
        tiles = (self._scores(books, sharpness, rows) for rows in self._all_rows(books))
        columns = [(shares[0] * exp(s[0] - log_sum_exp(s[0], 0))).sum(1) for shares, s in tiles]
        return torch.cat(columns, 1).T.fill_diagonal_(0)

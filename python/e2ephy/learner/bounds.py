"""Lower bounds on mutual information, and the training of a critic on them.

Each bound takes T (B, B), where T[i, j] scores x_i with y_j, so that the diagonal holds the pairs
that were really seen. It returns one term for each pair, in nats; their mean is the bound.
"""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import torch
from torch import Tensor

from e2ephy.learner.critics.base import Critic
from e2ephy.learner.draws import Draws
from e2ephy.learner.exponentials import LOG_TINY, exp, log_sum_exp
from e2ephy.learner.optimise import maximise
from e2ephy.learner.pairs import Pairs, distinct
from e2ephy.learner.settings import Bound

GROUP = 2048
_SMILE_CLIP = 5.0

AnyCritic = TypeVar("AnyCritic", bound=Critic)


@torch.no_grad()
def log_marginals(critic: Critic, x: Tensor, y: Tensor) -> Tensor:
    """Return log of the mean over `x` of exp s(x, y_j), shaped (J,)."""
    words, _, counts = distinct(x)
    return critic.log_mean(words, counts / len(x), y)


@dataclass(frozen=True)
class Groups:
    """Pairs in random groups of equal size, with each y's log marginal within its group.

    T(x, y_j) = s(x, y_j) - marginal_j is the critic's log density ratio. Taking the marginal over
    a group, and not over all pairs, keeps the cost linear and the importance weights unbiased.
    """

    pairs: Pairs
    marginals: Tensor
    size: int

    @classmethod
    def of(cls, critic: Critic, pairs: Pairs, draws: Draws, size: int = GROUP) -> "Groups":
        """Shuffle `pairs` into groups of at most `size`."""
        count = math.ceil(len(pairs) / size)
        size = len(pairs) // count
        pairs = pairs[torch.from_numpy(draws.rng.permutation(len(pairs))[: count * size])]
        groups = zip(pairs.x.split(size), pairs.y.split(size), strict=True)
        return cls(pairs, torch.cat([log_marginals(critic, x, y) for x, y in groups]), size)

    def fold(self, index: int, count: int) -> tuple["Groups", "Groups"]:
        """Return the pairs outside and inside one of `count` interleaved folds."""
        inside = torch.arange(len(self.pairs), device=self.marginals.device) % count == index
        rest, fold = (Groups(self.pairs[r], self.marginals[r], 1) for r in (~inside, inside))
        return rest, fold

    def ratios(self, critic: Critic, rows: Tensor | slice) -> Tensor:
        """Return T for all combinations of the pairs in `rows`."""
        return critic.scores(self.pairs.x[rows], self.pairs.y[rows]) - self.marginals[rows]

    def draw_rows(self, count: int, draws: Draws) -> Tensor:
        """Return up to `count` rows of one group."""
        group = int(draws.rng.integers(len(self.pairs) // self.size))
        return draws.indices(self.size, count) + group * self.size


class Estimator:
    """One of the bounds, for batches drawn from groups of `group` pairs."""

    def __init__(self, bound: Bound, group: int) -> None:
        self.terms: Callable[[Tensor], Tensor] = getattr(self, f"_{bound}")
        self._group = group
        self._running: Tensor | None = None

    def _partition(self, t: Tensor) -> Tensor:
        """Return, for each y, the mean of exp T over the group's x, of which its own is one."""
        ratio = exp(t)
        own = ratio.diagonal()
        others = (ratio.sum(0) - own) / (len(t) - 1)
        return torch.lerp(others, own, 1 / self._group)

    def _dv(self, t: Tensor) -> Tensor:
        """Donsker-Varadhan: E[T] - log E[exp T]. A running mean unbiases its gradient."""
        each = self._partition(t)
        mean = each.detach().mean()
        self._running = mean if self._running is None else self._running.lerp(mean, 0.05)
        return t.diagonal() - mean.log() - (each - mean) / self._running

    def _nwj(self, t: Tensor) -> Tensor:
        """Nguyen-Wainwright-Jordan: E[T'] - E[exp(T' - 1)], with T' = T + 1."""
        return t.diagonal() + 1 - self._partition(t)

    def _infonce(self, t: Tensor) -> Tensor:
        """InfoNCE: Donsker-Varadhan for each y in turn. It never exceeds log B."""
        return t.diagonal() - log_sum_exp(t, 0) + math.log(len(t))

    def _smile(self, t: Tensor) -> Tensor:
        """SMILE: Donsker-Varadhan with exp T clipped, trained by the Jensen-Shannon gradient."""
        clipped = self._partition(t.clamp(-_SMILE_CLIP, _SMILE_CLIP))
        value = t.diagonal() - clipped.mean().log() - (clipped / clipped.mean() - 1)
        softplus = torch.nn.functional.softplus
        apart = softplus(t.clamp(min=LOG_TINY))
        gradient = -softplus(-t.diagonal()) - (apart.sum(0) - apart.diagonal()) / (len(t) - 1)
        return value.detach() + (gradient - gradient.detach())


def train_on_bound(
    critic: AnyCritic,
    pairs: Pairs,
    bound: Bound,
    draws: Draws,
    steps: int = 200,
    rate: float = 0.001,
    batch: int = 256,
) -> AnyCritic:
    """Return a copy of `critic` after `steps` of ascent on `bound`, over the latest pairs."""
    groups = Groups.of(critic, pairs[-128 * batch :], draws, 8 * batch)
    trained, estimator = copy.deepcopy(critic), Estimator(bound, groups.size)

    def value() -> Tensor:
        return estimator.terms(groups.ratios(trained, groups.draw_rows(batch, draws))).mean()

    maximise(value, trained.trainable(), steps, rate)
    return trained

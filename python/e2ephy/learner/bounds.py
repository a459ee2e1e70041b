"""Lower bounds on mutual information, and the training of a critic on them.

Each bound takes T (B, B), where T[i, j] scores x_i with y_j, so that the diagonal holds the pairs
that were really seen. It returns one term for each pair, in nats; their mean is the bound.
"""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from e2ephy.learner.critics.base import Critic
from e2ephy.learner.critics.lanes import as_array
from e2ephy.learner.critics.mixture import MixtureCritic
from e2ephy.learner.draws import Draws
from e2ephy.learner.exponentials import LOG_TINY, exp, log_sum_exp
from e2ephy.learner.optimise import maximise
from e2ephy.learner.pairs import Pairs, few_distinct
from e2ephy.learner.settings import Bound

_SMILE_CLIP = 5.0
NETWORK_BATCH = 64  # a plain network runs once for each of a batch's B^2 combinations
_UNFUSED_BATCH = 256
_GROUP_BATCHES = 8
_STEPS_FOR_A_GROUP = 40
_WORST_NATS = -8.0  # no one outlier decides between critics
_HEADROOM_NATS = 2.0  # InfoNCE learns little from a batch whose bound is nearer log B than this


@torch.no_grad()
def log_ratios(critic: Critic, pairs: Pairs) -> Tensor:
    """Return T for each pair, with the term in y that suits these pairs' sent words, (N,)."""
    ratios = critic.paired(pairs.x, pairs.y) - critic.log_mean(pairs.x, pairs.y)
    return ratios.clamp(max=math.log(len(pairs)))  # only rounding could take one higher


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


def _infonce_batches(
    critic: Critic, pairs: Pairs, batch: int, draws: Draws
) -> Callable[[], Tensor]:
    """Return InfoNCE on fresh batches. Where it nears its ceiling, they hold closer rivals."""
    share = 1.0

    def value() -> Tensor:
        nonlocal share
        drawn = pairs[draws.stratified(len(pairs), batch, share, runs=4)]
        bound = critic.infonce(drawn.x, drawn.y)
        crowded = math.log(len(drawn)) - bound.item() < _HEADROOM_NATS
        share = min(1, max(share * (0.9 if crowded else 1.1), batch / len(pairs)))
        return bound

    return value


def _codebook_batches(
    critic: MixtureCritic, repeats: tuple[Tensor, ...], y: Tensor, batch: int, draws: Draws
) -> Callable[[], Tensor]:
    """Return InfoNCE less a constant, for few `distinct` words: all are rivals in every batch."""
    (words, sent, counts), received = repeats, as_array(y)
    messages = as_array(sent)

    def value() -> Tensor:
        rows = as_array(draws.stratified(len(received), batch))
        return critic.log_posterior(words, counts, messages[rows], received.take(rows, 0))

    return value


def _other_batches(
    critic: Critic, pairs: Pairs, bound: Bound, batch: int, draws: Draws, offset: Tensor
) -> Callable[[], Tensor]:
    """Return `bound` on fresh batches of T = s + `offset` - the log marginal within a group."""
    size = min(_GROUP_BATCHES * batch, len(pairs))
    group, marginals, step = pairs, pairs.x, 0
    terms: Any = None

    def value() -> Tensor:
        nonlocal group, marginals, terms, step
        if step % _STEPS_FOR_A_GROUP == 0:
            terms = bound if callable(bound) else Estimator(bound, size).terms
            group = pairs[draws.stratified(len(pairs), size)]
            marginals = critic.log_mean(group.x, group.y)
        step += 1
        rows = draws.indices(size, batch)
        return terms(
            critic.scores(group.x[rows], group.y[rows]) + (offset - marginals[rows])
        ).mean()

    return value


class BoundFit:
    """Trains critics on an MI bound, and on nothing else."""

    def __init__(self, bound: Bound, draws: Draws) -> None:
        self._bound, self._draws = bound, draws
        self._offset = draws.normal(1).zero_().requires_grad_()  # a user's bound may want one

    def train(self, critic: Critic, pairs: Pairs, steps: int, rate: float, batch: int) -> None:
        """Take `steps` of Adam up the bound, on `pairs` that are `in_order`."""
        parameters = critic.trainable()
        if self._bound == "infonce":
            if isinstance(critic, MixtureCritic) and (repeats := few_distinct(pairs.x)):
                value = _codebook_batches(critic, repeats, pairs.y, batch, self._draws)
            else:
                value = _infonce_batches(critic, pairs, batch, self._draws)
        else:
            batch = min(batch, _UNFUSED_BATCH)
            value = _other_batches(critic, pairs, self._bound, batch, self._draws, self._offset)
            parameters += [self._offset] * callable(self._bound)
        maximise(value, parameters, steps, rate)

    def terms(self, critic: Critic, pairs: Pairs) -> Tensor:
        """Return each pair's term in the bound, in nats, on `pairs` that are `in_order`."""
        groups = torch.arange(len(pairs)).tensor_split(math.ceil(len(pairs) / 4096))
        return torch.cat([log_ratios(critic, pairs[rows]) for rows in groups]).clamp(
            min=_WORST_NATS
        )

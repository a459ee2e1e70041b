"""What the learner asks of a critic. Only `scores` is needed; the rest may be made faster."""

import copy
import math
from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from e2ephy.learner.exponentials import LOG_TINY, exp, log_sum_exp
from e2ephy.learner.labelling import bit_membership
from e2ephy.learner.settings import Objective

_TILE = 2**18  # values to hold at once, so that they stay in the processor's cache


class RateSums(NamedTuple):
    """Sums of r[m, j], the weight of sample j for message m, and of r times the log posterior.

    Attributes:
        by_message: (2, S, M), both summed over the samples, for each of S codebooks.
        by_sample: (2, S, J), both summed over the messages.
        ascent: A scalar whose gradient in the codebooks is that of their rates, in nats.
    """

    by_message: Tensor
    by_sample: Tensor
    ascent: Tensor


class Critic(nn.Module, ABC):
    """A score s(x, y). Less a term in y alone, a trained one is log p(y|x) / p(y).

    Attributes:
        sharpness: A factor on every score. Below 1, the critic sees a noisier channel.
    """

    sharpness = 1.0

    @property
    @abstractmethod
    def cost(self) -> int:
        """Roughly what scoring one pair costs, where one quadratic form in the plane costs 1."""

    @property
    def costly(self) -> bool:
        """Whether scores take so long that the search should make do with fewer."""
        return self.cost >= 100

    @abstractmethod
    def scores(self, x: Tensor, y: Tensor) -> Tensor:
        """Return the score of every `x` (I, 2n) with every `y` (J, 2n), shaped (I, J)."""

    @abstractmethod
    def paired(self, x: Tensor, y: Tensor) -> Tensor:
        """Return the score of each `x` (N, 2n) with its own `y`, shaped (N,)."""

    def trainable(self) -> list[Tensor]:
        """Return the parameters that training moves."""
        return [each for each in self.parameters() if each.requires_grad]

    def softened(self, sharpness: float) -> "Critic":
        """Return the same network at another `sharpness`."""
        other = copy.copy(self)
        other.sharpness = sharpness
        return other

    def tile(self, words: int) -> int:
        """Return how many received words to score at once against so many sent `words`."""
        return max(8, _TILE // (words * min(self.cost, 48)))

    @torch.no_grad()
    def table(self, x: Tensor, y: Tensor) -> Tensor:
        """Return `scores`, with no gradient and in bounded memory."""
        return torch.cat([self.scores(x, each) for each in y.split(self.tile(len(x)))], 1)

    @torch.no_grad()
    def log_mean(self, x: Tensor, y: Tensor) -> Tensor:
        """Return the log of the mean of exp s over `x` (I, 2n), for each `y` (J, 2n)."""
        # Results go straight into one tensor: many small ones would pin the large ones' memory.
        out, step = y.new_empty(len(y)), self.tile(len(x))
        for words, result in zip(y.split(step), out.split(step), strict=True):
            result[:] = log_sum_exp(self.scores(x, words), 0)
        return out - math.log(len(x))

    def infonce(self, x: Tensor, y: Tensor) -> Tensor:
        """Return the InfoNCE bound, in nats, on the pairs of `x` and `y`, both (B, 2n)."""
        scores = self.scores(x, y)
        return (scores.diagonal() - log_sum_exp(scores, 0)).mean() + math.log(len(x))

    def rate_sums(
        self, books: Tensor, y: Tensor, log_weights: Tensor, objective: Objective
    ) -> RateSums:
        """Weigh the samples `y` (J, 2n) for `books` (S, M, 2n), by r = exp(s + `log_weights`)."""
        count, messages, _ = books.shape
        words, step = books.flatten(0, 1), self.tile(count * messages)
        scores = self.table(words, y).view(count, messages, -1)
        ratio = exp((scores + log_weights).clamp_(LOG_TINY, 20))
        posterior = ratio / ratio.sum(1, keepdim=True)
        if objective == "gmi":
            bits = bit_membership(messages, books.device)
            weighted = ratio * (bits @ (bits.T @ posterior).log())
        else:
            weighted = ratio * posterior.log()
        both = torch.stack([ratio, weighted])
        mass, total = by_message = both.sum(3, keepdim=True)
        # The gradient of the rate in s[m, j]. The posterior's own averages to zero.
        gradient = ((weighted - ratio * total / mass) / (mass * messages)).flatten(0, 1)
        leaf, pull = words.detach().requires_grad_(), torch.zeros_like(words)
        if words.requires_grad:
            for each, outer in zip(y.split(step), gradient.split(step, 1), strict=True):
                pull += torch.autograd.grad(self.scores(leaf, each), leaf, outer)[0]
        return RateSums(by_message[..., 0], both.sum(2), (words * pull).sum())

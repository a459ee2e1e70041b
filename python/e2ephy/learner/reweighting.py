"""The model-free update: the rate of any codebook, from pairs that were already received.

With T the critic's log density ratio, the received word y_j stands for codeword c_m with weight

    w[m, j] = exp T(c_m, y_j) / sum over j of the same

and the codebook's rate is the mean over m of sum_j w[m, j] i[m, j], where i is the log posterior
of message m, or the summed log posteriors of its bits, plus log M. Moving a codeword changes only
the weights of samples that the channel really gave. No gradient crosses it.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from e2ephy.learner.bounds import Groups
from e2ephy.learner.critics.base import Critic
from e2ephy.learner.draws import Draws
from e2ephy.learner.encoders import Encoder
from e2ephy.learner.exponentials import LOG_TINY, exp
from e2ephy.learner.labelling import bit_membership
from e2ephy.learner.optimise import cosine
from e2ephy.learner.settings import Objective

_MAX_SCORES = 2**22  # in one step of a climb
_SAMPLES_PER_MESSAGE = 16


@dataclass(frozen=True)
class RateEstimate:
    """What a set of pairs says about a codebook."""

    mass: Tensor  # (M,) the mean of exp T, which is near 1 where probes went
    information: Tensor  # (M,) nats
    effective_samples: Tensor  # (M,)
    terms_bits: np.ndarray  # (N,) each pair's part in the rate, for standard errors

    @property
    def rate_bits(self) -> float:
        """The MI or GMI of one codeword."""
        return float(self.information.mean()) / math.log(2)


class Reweighting:
    """The rate estimate of one critic on the pairs of `groups`."""

    def __init__(self, critic: Critic, groups: Groups, objective: Objective) -> None:
        self._critic, self._groups, self._objective = critic, groups, objective

    def _weigh(self, sent: Tensor, rows: Tensor | slice) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        """Yield s, exp T and exp T times i in nats, each (M, J), for each tile of the `rows`."""
        critic, messages = self._critic, sent.shape[1]
        bits = bit_membership(messages, sent.device) if self._objective == "gmi" else None
        received = critic.received(self._groups.pairs.y[rows]).split(critic.tile(messages), 1)
        marginals = self._groups.marginals[rows].split(critic.tile(messages))
        for features, marginal in zip(received, marginals, strict=True):
            scores = critic.join(sent, features)
            t = (scores.detach() - marginal).clamp_(LOG_TINY, 20)
            ratio = exp(t)
            mean = ratio.mean(0)
            if bits is None:
                information = t.sub_(mean.log())
            else:
                information = bits @ (bits.T @ ratio / (mean * messages / 2)).log()
            yield scores, ratio, information.mul_(ratio)

    @torch.no_grad()
    def appraise(self, codebook: Tensor) -> RateEstimate:
        """Estimate the rate of `codebook` (M, 2n) from all the pairs."""
        count, start = len(self._groups.pairs), 0
        by_message, by_pair = codebook.new_zeros(3, len(codebook)), codebook.new_zeros(2, count)
        for _, ratio, weighted in self._weigh(self._critic.sent(codebook), slice(None)):
            stop = start + ratio.shape[1]
            by_message += torch.stack([ratio.sum(1), weighted.sum(1), ratio.square().sum(1)])
            by_pair[:, start:stop], start = torch.stack([ratio.mean(0), weighted.mean(0)]), stop
        mass, total, squares = by_message
        rate = (total / mass).mean()
        wobble = by_pair[1] - rate * by_pair[0]
        terms_bits = ((rate + wobble - wobble.mean()) / math.log(2)).cpu().double().numpy()
        return RateEstimate(mass / count, total / mass, mass**2 / squares, terms_bits)

    def climb(self, encoder: Encoder, steps: int, distance: float, draws: Draws) -> Tensor:
        """Move `encoder` up the rate, by at most about `distance` a step; return its codebook."""
        start = self.appraise(encoder.codebook())
        mass, total, messages = start.mass, start.mass * start.information, len(start.mass)
        affordable = _MAX_SCORES // (messages * self._critic.cost)
        batch = min(max(2048, _SAMPLES_PER_MESSAGE * messages), affordable)
        for step in range(steps):
            rows = draws.indices(len(self._groups.pairs), batch)
            sent = self._critic.sent(encoder.codebook())
            # The gradients of all tiles gather here, and then pass through the network once.
            leaf, pull = sent.detach().requires_grad_(), torch.zeros_like(sent)
            for scores, ratio, weighted in self._weigh(leaf, rows):
                renewal = min(1, ratio.shape[1] / (128 * messages))
                mass = mass.lerp(ratio.mean(1), renewal)
                total = total.lerp(weighted.mean(1), renewal)
                # The gradient of the rate in T[m, j]. The posterior's own averages to zero.
                gradient = weighted.addcmul_(ratio, (total / mass)[:, None], value=-1)
                pull += torch.autograd.grad(scores, leaf, gradient)[0] / mass[:, None]
            value = (sent * pull).sum() / (messages * len(rows))
            encoder.ascend(value, distance * cosine(step, steps))
        return encoder.codebook().detach()

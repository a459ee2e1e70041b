"""The model-free update: the rate of any codebook, from pairs that were already received.

With T the critic's log density ratio, the received word y_j stands for codeword c_m with weight

    w[m, j] = exp T(c_m, y_j) / sum over j of the same

and the codebook's rate is the mean over m of sum_j w[m, j] i[m, j], where i is the log posterior
of message m, or the summed log posteriors of its bits, plus log M. Moving a codeword changes only
the weights of samples that the channel really gave. No gradient crosses it.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from e2ephy.train.bounds import TILE, Groups
from e2ephy.train.critics import LOG_TINY, Critic
from e2ephy.train.draws import Draws
from e2ephy.train.encoders import Encoder
from e2ephy.train.labelling import bit_membership
from e2ephy.train.optimise import cosine
from e2ephy.train.settings import Objective

_MAX_SCORES = 2**22  # in one step; with their gradients they take about 200 MB
_SAMPLES_PER_MESSAGE = 16


@dataclass(frozen=True)
class Appraisal:
    """What a set of pairs says about a codebook."""

    mass: Tensor  # (M,) the mean of exp T, which is near 1 where probes went
    information: Tensor  # (M,) nats
    effective_samples: Tensor  # (M,)
    terms_bits: Tensor  # (N,) each pair's part in the rate, for standard errors

    @property
    def rate_bits(self) -> float:
        """The MI or GMI of one codeword."""
        return float(self.information.mean()) / math.log(2)


class Reweighting:
    """The rate estimate of one critic on the pairs of `groups`."""

    def __init__(self, critic: Critic, groups: Groups, objective: Objective) -> None:
        self._critic, self._groups, self._objective = critic, groups, objective

    def _weigh(
        self, scores: Tensor, marginals: Tensor, bits: Tensor | None
    ) -> tuple[Tensor, Tensor]:
        """Return exp T and i, in nats, both (M, J)."""
        ratio = (scores.detach() - marginals).clamp_(LOG_TINY / 2, 20).exp_()
        posterior = ratio / ratio.sum(0)
        if bits is None:
            return ratio, posterior.log_().add_(math.log(len(ratio)))
        return ratio, bits @ (2 * (bits.T @ posterior)).log()

    def _bits(self, codebook: Tensor) -> Tensor | None:
        return bit_membership(len(codebook)).to(codebook) if self._objective == "gmi" else None

    @torch.no_grad()
    def appraise(self, codebook: Tensor) -> Appraisal:
        """Estimate the rate of `codebook` (M, 2n) from all the pairs."""
        scores, bits = self._critic.scorer(codebook), self._bits(codebook)
        received, marginals = self._groups.pairs.y, self._groups.marginals
        by_message, by_pair = (
            codebook.new_zeros(3, len(codebook)),
            codebook.new_zeros(2, len(received)),
        )
        step = max(64, TILE // (len(codebook) * self._critic.cost))
        for start in range(0, len(received), step):
            rows = slice(start, start + step)
            ratio, information = self._weigh(scores(received[rows]), marginals[rows], bits)
            information *= ratio
            by_message += torch.stack([ratio.sum(1), information.sum(1), ratio.square().sum(1)])
            by_pair[:, rows] = torch.stack([ratio.mean(0), information.mean(0)])
        mass, total, squares = by_message
        rate = (total / mass).mean()
        wobble = by_pair[1] - rate * by_pair[0]
        terms_bits = (rate + wobble - wobble.mean()) / math.log(2)
        return Appraisal(mass / len(received), total / mass, mass**2 / squares, terms_bits)

    def climb(self, encoder: Encoder, steps: int, distance: float, draws: Draws) -> Tensor:
        """Move `encoder` up the rate, by at most about `distance` a step; return its codebook."""
        start, bits = self.appraise(encoder.codebook()), self._bits(encoder.codebook())
        mass, total = start.mass, start.mass * start.information
        messages, groups = len(mass), self._groups
        affordable = _MAX_SCORES // (messages * self._critic.cost)
        batch = min(max(2048, _SAMPLES_PER_MESSAGE * messages), affordable)
        renewal = min(1, batch / (128 * messages))
        for step in range(steps):
            rows = draws.indices(len(groups.pairs), batch)
            scores = self._critic.scores(encoder.codebook(), groups.pairs.y[rows])
            ratio, information = self._weigh(scores, groups.marginals[rows], bits)
            mass = mass.lerp(ratio.mean(1), renewal)
            total = total.lerp((ratio * information).mean(1), renewal)
            # The slope of the rate in T[m, j]. The posterior's own slope averages to zero.
            slope = information.sub_((total / mass)[:, None]).mul_(ratio).div_(mass[:, None])
            encoder.ascend(
                scores.flatten() @ slope.flatten() / slope.numel(), distance * cosine(step, steps)
            )
        return encoder.codebook().detach()

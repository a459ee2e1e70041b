"""The model-free update: the rate of any codebook, from words that were already received.

With T the critic's log density ratio, the received word y_j stands for codeword c_m with weight

    w[m, j] = exp T(c_m, y_j) / sum over j of the same

and the codebook's rate is the mean over m of sum_j w[m, j] i[m, j], where i is the log posterior
of message m, or the summed log posteriors of its bits, plus log M. Moving a codeword changes only
the weights of samples that the channel really gave. No gradient crosses it.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from e2ephy.learner.critics.base import Critic
from e2ephy.learner.samples import Samples, sparse_ratios
from e2ephy.learner.settings import Objective


@dataclass(frozen=True)
class Reweighting:
    """One critic's estimate of the MI or GMI, on `samples`."""

    critic: Critic
    samples: Samples
    objective: Objective

    @torch.no_grad()
    def terms_bits(self, codebook: Tensor) -> np.ndarray:
        """Return each sample's term in the rate of `codebook` (M, 2n). Their mean is the rate."""
        y, log_weights = self.samples.y, self.samples.log_weights
        sums = self.critic.rate_sums(codebook[None], y, log_weights, self.objective)
        mass, total = sums.by_message[:, 0].cpu().double().numpy()
        weight, weighted = sums.by_sample[:, 0].cpu().double().numpy() / len(codebook)
        loss = (total / mass).mean()
        deviations = (weighted - loss * weight) / weight.mean().clip(1e-9)
        return math.log2(len(codebook)) + (loss + deviations - deviations.mean()) / math.log(2)

    def rate_bits(self, codebook: Tensor) -> float:
        """Return the rate of `codebook` (M, 2n)."""
        return float(self.terms_bits(codebook).mean())

    def ascent(self, books: Tensor, rows: Tensor | slice) -> Tensor:
        """Return a scalar with the gradient of the rates of `books` (S, M, 2n), on some samples."""
        some = self.samples[rows]
        return self.critic.rate_sums(
            books, some.y, some.log_weights, self.objective
        ).ascent / math.log(2)

    def confusion(self, codebook: Tensor) -> Tensor:
        """Return (M, M): how much each codeword is taken for each other one."""
        ratios = sparse_ratios(self.critic, self.samples, codebook)
        posteriors = ratios.multiply(1 / ratios.sum(1))
        weights = ratios.multiply(1 / (ratios.sum(0) + 1e-12))
        return torch.from_numpy((weights.T @ posteriors).toarray()).fill_diagonal_(0)

"""Received words, weighted so that a critic's ratios turn them into samples for any codeword.

With T(x, y) = s(x, y) less the log marginal of y, the mean of exp T(x, y_j) g(y_j) over received
words estimates the mean of g when x is sent. Two standard devices take out most of its noise:

- Stratification: where there are more words than needed, those that are kept are evenly spread.
- Calibration: exp T(x, y) must average to 1 for every x, which is where the Donsker-Varadhan bound
  is tight. The weights are raked until it does, at many of the words that were sent.
"""

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from e2ephy.learner.critics.base import Critic
from e2ephy.learner.draws import Draws
from e2ephy.learner.pairs import Pairs, spatial_order

_RAKINGS, _MOMENTUM = 40, 0.85  # more gains under 0.002 bit for 64 points, and takes longer
_NEGLIGIBLE_NATS = 9.0  # below a sample's best ratio: memory against accuracy


@dataclass(frozen=True)
class Samples:
    """Received words `y` (J, 2n), with neighbours together, and the term in y of T for each."""

    y: Tensor
    log_weights: Tensor

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Tensor | slice) -> "Samples":
        return Samples(self.y[rows], self.log_weights[rows])


def thinned(pairs: Pairs, most: int, draws: Draws) -> Pairs:
    """Return up to `most` pairs, evenly spread over the received words and in their order."""
    return pairs[spatial_order(pairs.y)[draws.stratified(len(pairs), most)]]


def weighted(critic: Critic, pairs: Pairs, group_size: int = 2048) -> Samples:
    """Return the received words, each with its marginal over one of several interleaved groups.

    Groups keep the cost linear. Each holds the word's own x, which keeps the weights unbiased.
    """
    groups, marginals = math.ceil(len(pairs) / group_size), torch.empty_like(pairs.y[:, 0])
    for first in range(groups):
        group = pairs[first::groups]
        marginals[first::groups] = critic.log_mean(group.x, group.y)
    return Samples(pairs.y, -marginals)


@torch.no_grad()
def sparse_ratios(critic: Critic, samples: Samples, words: Tensor) -> sparse.csr_matrix:
    """Return exp T for each sample and sent word, (J, I), without each sample's negligible ones."""
    step, values, columns, counts = max(256, critic.tile(len(words))), [], [], [[0]]
    for start in range(0, len(samples), step):
        part = samples[start : start + step]
        t = (critic.table(words, part.y) + part.log_weights).T.contiguous().cpu().numpy()
        near = t > t.max(1, keepdims=True) - _NEGLIGIBLE_NATS
        kept = np.flatnonzero(near)
        values.append(np.exp(t.ravel()[kept].clip(-30, 20)))
        columns.append(kept.astype(np.int32) % len(words))
        counts.append(np.count_nonzero(near, axis=1))
    entries = np.concatenate(values), np.concatenate(columns), np.concatenate(counts).cumsum()
    return sparse.csr_matrix(entries, (len(samples), len(words)))


def calibrated(critic: Critic, samples: Samples, anchors: Tensor) -> Samples:
    """Return `samples` with weights under which exp T averages to 1 at the sent `anchors`."""
    ratios = sparse_ratios(critic, samples, anchors)
    totals, change = ratios @ np.ones(len(anchors), np.float32), np.zeros(len(samples), np.float32)
    velocity, columns = 0 * change, ratios.T
    for _ in range(_RAKINGS):
        means = columns @ np.exp(change + _MOMENTUM * velocity) / len(samples)
        velocity = _MOMENTUM * velocity + np.log(ratios @ (1 / means.clip(0.25)) / totals)
        change = (change + velocity).clip(-3, 2)
    return Samples(samples.y, samples.log_weights + torch.from_numpy(change).to(anchors))

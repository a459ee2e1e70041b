"""What one round's pairs can say about codebooks, arranged for climbing and for judging."""

import math
from dataclasses import dataclass

from torch import Tensor

from e2ephy.learner.bounds import log_ratios
from e2ephy.learner.critics.base import Critic
from e2ephy.learner.draws import Draws
from e2ephy.learner.pairs import Pairs, spatial_order
from e2ephy.learner.reweighting import Reweighting
from e2ephy.learner.samples import calibrated, thinned, weighted
from e2ephy.learner.settings import Objective

# Counts of samples, and of calibration's anchors, are for each word that the critic tells apart.
_FEWEST_SAMPLES, _DENSE_SAMPLES, _ENOUGH_SAMPLES, _ANCHORS = 8, 30, 200, 10
_MOST_SAMPLES, _MOST_ANCHORS = 2**16, 4096
_MOST_RATIOS = 3 * 2**23  # held at once to calibrate longer words, where few are negligible
_LEAST_LOSS_BITS = 0.02  # a link that loses less shows too little gradient
_SOFTENING, _SOFTEST = 0.7, 1e-6


def _resolution(critic: Critic, pairs: Pairs) -> float:
    """Return about how many sent words `critic` tells apart: the mean of exp T over `pairs`."""
    ratio = float(log_ratios(critic, pairs).exp().mean())
    return max(1, ratio / max(1 - ratio / len(pairs), 1e-6))  # N pairs show at most N


def _anchor_count(length: int, resolution: float, samples: int) -> int:
    """Return how many sent words to calibrate at: none, where too few of them could be afforded."""
    if length == 1:
        return min(max(128, int(_ANCHORS * resolution)), _MOST_ANCHORS)
    count = min(int(4 * _ANCHORS * resolution), _MOST_RATIOS // samples)
    return count if length == 2 and count >= _ANCHORS / 2 * resolution else 0


@dataclass(frozen=True)
class Evidence:
    """Rate estimates from one critic.

    Where the link is so clean that few samples lie between codewords, the estimates that are
    climbed use the critic softened, which keeps pushing the codewords apart.

    Attributes:
        seen, unseen, whole: On each half of the samples, and on both. If `precise`, all on both.
        reported: On both, with the critic as sharp as the samples can resolve.
        resolution: About how many sent words the critic tells apart.
        precise: Whether the samples are dense enough for their noise to be calibrated away.
    """

    seen: Reweighting
    unseen: Reweighting
    whole: Reweighting
    reported: Reweighting
    resolution: float
    precise: bool

    @classmethod
    def of(
        cls, critic: Critic, pairs: Pairs, typical: Tensor, objective: Objective, draws: Draws
    ) -> "Evidence":
        """Weigh `pairs` for codebooks like the `typical` one (M, 2n)."""
        plane = typical.shape[1] == 2  # only there are samples dense enough to be thinned
        count, group = min(len(pairs), _MOST_SAMPLES), 512 if critic.costly and plane else 2048
        some = thinned(pairs, max(1024, group), draws)
        while _FEWEST_SAMPLES * (cells := _resolution(critic, some)) > count:
            critic = critic.softened(_SOFTENING * critic.sharpness)
        if critic.costly or plane:
            enough = 2 * _DENSE_SAMPLES if critic.costly and plane else _ENOUGH_SAMPLES
            count = min(count, max(4096, int(enough * cells)))
        kept, sharp = thinned(pairs, count, draws), critic
        few = kept[:: max(1, len(kept) // max(1024, int(_FEWEST_SAMPLES * cells)))]
        while critic.sharpness > _SOFTEST:
            rate = Reweighting(critic, weighted(critic, few, group), "mi").rate_bits(typical)
            if rate < math.log2(len(typical)) - _LEAST_LOSS_BITS:
                break
            critic = critic.softened(_SOFTENING * critic.sharpness)
        cells = cells if critic is sharp else _resolution(critic, some)
        anchors = _anchor_count(typical.shape[1] // 2, cells, len(kept))

        def rates(part: Pairs) -> Reweighting:
            samples = weighted(critic, part, group)
            if anchors:
                words = pairs.x[spatial_order(pairs.x)[draws.stratified(len(pairs), anchors)]]
                samples = calibrated(critic, samples, words)
            return Reweighting(critic, samples, objective)

        seen = unseen = whole = reported = rates(kept)
        if not (precise := plane and len(kept) >= _DENSE_SAMPLES * cells):
            seen, unseen = rates(kept[::2]), rates(kept[1::2])
        if critic is not sharp:
            reported = Reweighting(sharp, weighted(sharp, kept, group), objective)
        return cls(seen, unseen, whole, reported, cells, precise)

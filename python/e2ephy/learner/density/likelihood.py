"""The mixture critic, fitted as a conditional density p(y|x) by maximum likelihood."""

import math

import torch
from torch import Tensor

from e2ephy.learner.critics.mixture import MixtureCritic
from e2ephy.learner.draws import Draws
from e2ephy.learner.optimise import maximise
from e2ephy.learner.pairs import Pairs

_SURPRISE_FLOOR = -25.0  # no one outlier counts for more than this many nats


class LikelihoodFit:
    """Trains mixture critics on the likelihood of what arrived."""

    def __init__(self, draws: Draws) -> None:
        self._draws = draws

    def train(
        self, critic: MixtureCritic, pairs: Pairs, steps: int, rate: float, batch: int
    ) -> None:
        """Take `steps` of Adam up the likelihood."""

        def value() -> Tensor:
            return self.terms(critic, pairs[self._draws.stratified(len(pairs), batch)]).mean()

        maximise(value, critic.trainable(), steps, rate)

    def terms(self, critic: MixtureCritic, pairs: Pairs) -> Tensor:
        """Return each pair's log likelihood less a constant, in nats."""
        score, floor = critic.paired(pairs.x, pairs.y), _SURPRISE_FLOOR - critic.width
        softened = torch.where(score > floor, score, floor - (1 + (floor - score).relu()).log())
        return softened - critic.width * math.log(critic.spread)

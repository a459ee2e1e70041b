"""The mixture critic's starting point, from a regression of y on x.

The critic starts as simple as it can be. It gains its network, or more components, only when
held-out pairs show that they help, because every needless parameter costs air time.
"""

import copy
import math

import torch
from torch import Tensor

from e2ephy.learner.critics.mixture import MixtureCritic
from e2ephy.learner.draws import Draws
from e2ephy.learner.modes import best_mixture
from e2ephy.learner.optimise import maximise
from e2ephy.learner.pairs import Pairs
from e2ephy.learner.uncertainty import standard_error

_BATCH = 512
_FEW_PAIRS = 3500  # below this, the network can learn their noise by heart
_SURPRISE_FLOOR = -25.0  # no one outlier counts for more than this many nats


def regress(pairs: Pairs, draws: Draws, previous: MixtureCritic | None = None) -> MixtureCritic:
    """Return the simplest critic that explains `pairs`, building on `previous` if it helps."""
    fit, held = pairs.split()
    held, few = held[-16384:], len(pairs) < _FEW_PAIRS
    # Few pairs seldom show the network's gain clearly, and going without it is the greater risk.
    lenient = 2 * min(1, len(held) / 1024)

    @torch.no_grad()
    def better(rival: MixtureCritic, critic: MixtureCritic, sigmas: float = 2) -> MixtureCritic:
        if rival is critic:
            return critic
        gains = (_fit_of(rival, held) - _fit_of(critic, held)).cpu().numpy()
        return rival if gains.mean() > sigmas * standard_error(gains) else critic

    if previous is not None and previous.nonlinear and not few:
        critic = _refit(previous, pairs, draws, 500, 0.005)
        return critic if critic.cost > 1 else better(_split(critic, fit, draws), critic)
    # Longer words need a longer fit, or the network would win only by having trained for longer.
    length = fit.x.shape[1] // 2
    steps, batch = 60 * length, _BATCH * length
    critic = linear = _refit(_linear(fit, draws), fit, draws, steps, 0.03 / length, batch)
    critic = better(_split(linear, fit, draws), critic)
    nonlinear, brief = _network(linear, fit, draws), max(50, len(pairs) // 11)
    if few:  # long training may have fitted their noise
        nonlinear = better(nonlinear, _network(linear, fit, draws, brief))
    if better(nonlinear, linear, lenient) is nonlinear:
        critic = better(better(_split(nonlinear, fit, draws), nonlinear), critic, lenient)
        critic = better(_rotated(linear, fit, draws) or critic, critic)
    if not critic.nonlinear:
        return _refit(critic, pairs, draws, 100, 0.005, 4 * _BATCH)
    return _refit(critic, pairs, draws, brief // 2, 0.005) if few else critic


def _network(critic: MixtureCritic, pairs: Pairs, draws: Draws, steps: int = 600) -> MixtureCritic:
    nonlinear = copy.deepcopy(critic)
    nonlinear.nonlinear = True
    return _refit(nonlinear, pairs, draws, steps, 0.015)


def _rotated(critic: MixtureCritic, pairs: Pairs, draws: Draws) -> MixtureCritic | None:
    """Return a critic of rotated copies of one component, if the errors lie along long arcs."""
    with torch.no_grad():
        centres = critic.components(pairs.x).centre[0] - critic.linear[-1]
    words = torch.stack([centres, pairs.y - critic.linear[-1]])
    expected, seen = torch.view_as_complex(words.unflatten(2, (-1, 2)))
    ratio = seen / expected
    outer = ratio[expected.abs() > expected.abs().median()]
    along, across = float(outer.angle().std()), float(outer.abs().std() / ratio.abs().median())
    if not along**2 > across / 2:  # the arc bends by less than its own thickness
        return None
    steps = torch.linspace(-1.9, 1.9, 5, device=centres.device)
    rotated, ones = copy.deepcopy(critic), centres.new_ones(len(steps), critic.width)
    rotated.split((-(steps**2) / 2).softmax(0), 0 * ones, ones / 2, 0.9 * along * steps)
    return _network(rotated, pairs, draws)


def _fit_of(critic: MixtureCritic, pairs: Pairs) -> Tensor:
    """Return each pair's score, in units that compare between critics."""
    score = critic.components(pairs.x).score(pairs.y)
    floor = _SURPRISE_FLOOR - critic.width
    softened = torch.where(score > floor, score, floor - (1 + (floor - score).relu()).log())
    return softened - critic.width * math.log(critic.spread)


def _refit(
    critic: MixtureCritic, pairs: Pairs, draws: Draws, steps: int, rate: float, batch: int = _BATCH
) -> MixtureCritic:
    parameters = critic.trainable()
    maximise(lambda: _fit_of(critic, pairs.batch(batch, draws)).mean(), parameters, steps, rate)
    return critic


def _linear(pairs: Pairs, draws: Draws) -> MixtureCritic:
    """Fit y to [x, 1] by least squares, with less weight on outliers."""
    x = torch.cat([pairs.x, torch.ones_like(pairs.x[:, :1])], 1).double()
    y = pairs.y.double()
    weights = torch.ones_like(y[:, :1])
    ridge = 1e-9 * len(x) * torch.eye(x.shape[1], device=x.device)
    for _ in range(4):
        linear = torch.linalg.solve((weights * x).T @ x + ridge, (weights * x).T @ y)
        errors = (y - x @ linear).square().mean(1, keepdim=True)
        weights = (10 * errors.median() / errors).clamp(max=1)
    return MixtureCritic(linear.float(), float((weights * errors).mean().sqrt()), draws)


def _split(critic: MixtureCritic, pairs: Pairs, draws: Draws) -> MixtureCritic:
    """Return a critic with one component for each mode or tail that the residuals have."""
    sample = pairs.batch(8192, draws)
    with torch.no_grad():
        components = critic.components(sample.x)
        residuals = components.whiten(sample.y)[0] * 2**0.5
        shape = components.shape[0].mean(0) * 2**0.5 * critic.spread
    mixture = best_mixture(residuals, draws)
    if mixture is None:
        return critic
    shares, centres, scales = mixture
    split = copy.deepcopy(critic)
    split.split(shares, torch.linalg.solve(shape, centres.T).T, scales)
    return _refit(split, pairs, draws, 400 if critic.nonlinear else 150, 0.008)

"""The mixture critic's form: a list of candidates, and one rule for choosing among them.

The critic starts as simple as it can be. Each candidate enlarges the best so far and is trained
briefly. It takes over only if it wins on held-out pairs, since every parameter costs air time.
"""

import copy
import math
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from e2ephy.learner.critics.mixture import MixtureCritic
from e2ephy.learner.critics.outputs import OutputNetwork
from e2ephy.learner.draws import Draws
from e2ephy.learner.pairs import Pairs
from e2ephy.learner.uncertainty import standard_error
from e2ephy.model.decoder import MAX_COMPONENTS

_BATCH = 256
_LARGE = 8  # components, at which training is cut short to save time
_HELD_OUT = 4096
_PRICE_NATS = 0.003  # what each further component must gain, to pay for its time


class Fit(Protocol):
    """What a critic is trained on, and judged by."""

    def train(self, critic: Any, pairs: Pairs, steps: int, rate: float, batch: int) -> None:
        """Train `critic` in place."""

    def terms(self, critic: Any, pairs: Pairs) -> Tensor:
        """Return each pair's term in the objective, in nats."""


def _regressed(pairs: Pairs) -> MixtureCritic:
    """Return a critic that sees y less its linear regression on [x, 1], robust to outliers."""
    x = torch.cat([pairs.x, torch.ones_like(pairs.x[:, :1])], 1).double()
    y = pairs.y.double()
    weights = torch.ones_like(y[:, :1])
    ridge = 1e-9 * len(x) * torch.eye(x.shape[1], device=x.device)
    for _ in range(4):
        linear = torch.linalg.solve((weights * x).T @ x + ridge, (weights * x).T @ y)
        errors = (y - x @ linear).square().mean(1, keepdim=True)
        weights = (10 * errors.median() / errors).clamp(max=1)
    return MixtureCritic(linear.float(), float((weights * errors).mean().sqrt()))


@torch.no_grad()
def _axes(critic: MixtureCritic, pairs: Pairs) -> np.ndarray:
    """Return the typical component's axes (2n, 2n), the longest first, in units of `spread`."""
    forms = critic.components(pairs.x[:: math.ceil(len(pairs) / 64)])
    shape = forms.shape[forms.main()].double()
    values, vectors = torch.linalg.eigh(2 * (shape.mT @ shape).mean(0))
    return (vectors * values.rsqrt()).T.cpu().numpy() / critic.spread


def _any_phase(critic: MixtureCritic, pairs: Pairs, draws: Draws) -> MixtureCritic | None:
    """Copies all round the circle, for a carrier phase that the regression could not see."""
    if critic.size > 1 or critic.spread < 0.5:
        return None
    identity = torch.eye(critic.width + 1, critic.width, device=pairs.x.device)
    plain = MixtureCritic(identity / float((2 * pairs.x.square().mean()).sqrt()), 0.25)
    angles = np.arange(MAX_COMPONENTS) * 2 * np.pi / MAX_COMPONENTS
    return plain.split(np.ones(MAX_COMPONENTS), 1.0, rotations_rad=angles)


def _symbolwise(critic: MixtureCritic, pairs: Pairs, draws: Draws) -> MixtureCritic | None:
    """A network of each symbol, for a nonlinear channel or noise that depends on the signal."""
    if any(network.width == 2 for network in critic.networks):
        return None
    return critic.with_network(OutputNetwork(critic.width, True, draws))


def _wordwise(critic: MixtureCritic, pairs: Pairs, draws: Draws) -> MixtureCritic | None:
    """A network of the whole word, for symbols that affect each other."""
    if critic.width == 2 or any(network.width > 2 for network in critic.networks):
        return None
    return critic.with_network(OutputNetwork(critic.width, False, draws))


def _tails(critic: MixtureCritic, pairs: Pairs, draws: Draws) -> MixtureCritic | None:
    """A rare, wide copy, for impulses."""
    return critic.split(np.array([0.9, 0.1]), np.array([0.7, 2.5])) if critic.size <= 4 else None


def _two_modes(critic: MixtureCritic, pairs: Pairs, draws: Draws) -> MixtureCritic | None:
    """Two copies along the longest axis, for an interferer."""
    if critic.size > 4:
        return None
    return critic.split(np.ones(2), 0.7, np.outer([-0.85, 0.85], _axes(critic, pairs)[0]))


def _ring(critic: MixtureCritic, pairs: Pairs, draws: Draws) -> MixtureCritic | None:
    """Copies round an ellipse, for a tone or any other noise that is flat or hollow."""
    if critic.size > 1:
        return None
    circle = np.exp(2j * np.pi * np.arange(8) / 8).view(float).reshape(-1, 2)
    return critic.split(np.ones(8), 0.5, 1.25 * circle @ _axes(critic, pairs)[:2])


@torch.no_grad()
def _arc(critic: MixtureCritic, pairs: Pairs, draws: Draws) -> MixtureCritic | None:
    """Rotated copies, for phase noise so strong that the score must curve."""
    if critic.size > 1:
        return None
    forms = critic.components(pairs.x[:: math.ceil(len(pairs) / 64)])
    widths = (torch.linalg.svdvals(forms.shape[0]).reciprocal() / 2**0.5).median(0).values
    narrow = float(widths[0])
    if widths[-1] < 1.3 * narrow and critic.width == 2:
        return None
    excess = float((widths**2 - narrow**2).sum()) / float(pairs.y.square().sum(1).median())
    steps, rms_rad = np.linspace(-2.4, 2.4, 7), max(excess**0.5, 0.7 * narrow)
    return critic.rounded(narrow).split(np.exp(-(steps**2) / 2), 1.0, 0.0, rms_rad * steps)


def _untied(critic: MixtureCritic, pairs: Pairs, draws: Draws) -> MixtureCritic | None:
    """Components that each depend on x in their own way."""
    if critic.size == 1 or any(network.own is not None for network in critic.networks):
        return None
    untied = copy.deepcopy(critic) if critic.nonlinear else _symbolwise(critic, pairs, draws)
    assert untied is not None
    untied.networks[-1].untie(critic.size)
    return untied


class _Candidate(NamedTuple):
    enlarge: Callable[[MixtureCritic, Pairs, Draws], MixtureCritic | None]
    steps: int
    rate: float


_CANDIDATES = (
    _Candidate(_any_phase, 60, 0.05),
    _Candidate(_symbolwise, 200, 0.015),
    _Candidate(_wordwise, 200, 0.015),
    _Candidate(_arc, 100, 0.01),
    _Candidate(_two_modes, 70, 0.07),
    _Candidate(_ring, 40, 0.03),
    _Candidate(_tails, 40, 0.06),
    _Candidate(_untied, 100, 0.01),
)


def select(
    pairs: Pairs, fit: Fit, draws: Draws, critic: MixtureCritic | None = None
) -> MixtureCritic:
    """Return the simplest mixture critic that suits `pairs`, building on any earlier `critic`."""
    seen, held = (each.in_order() for each in pairs.split())
    held, length = held[draws.stratified(len(held), _HELD_OUT)], pairs.x.shape[1] // 2
    batch = _BATCH * min(length, 2)
    if critic is None:
        critic = _regressed(seen)
        fit.train(critic, seen, 40 * length, 0.04 / length, batch)
    # Few pairs seldom show a network's gain clearly, and going without it is the greater risk.
    lenient = 2 * min(1, len(held) / 1024)
    best = fit.terms(critic, held).detach()
    while True:
        winners = []
        for enlarge, steps, rate in _CANDIDATES:
            if (rival := enlarge(critic, seen, draws)) is None:
                continue
            steps = min(steps, max(80, len(pairs) // 12))  # or it would learn few pairs by heart
            steps, size = (steps, batch) if rival.size < _LARGE else (min(steps, 100), _BATCH)
            fit.train(rival, seen, steps, rate / length**0.5, size)
            terms = fit.terms(rival, held).detach()
            gains = (terms - best).cpu().numpy()
            price = _PRICE_NATS * max(1, rival.size - critic.size)
            sigmas = lenient if rival.size == 1 else 2
            if gains.mean() > max(sigmas * standard_error(gains), price):
                winners.append((gains.mean() - price, rival, terms))
        if not winners:
            return critic
        _, critic, best = max(winners, key=lambda winner: winner[0])


def polish(
    critic: MixtureCritic,
    pairs: Pairs,
    fit: Fit,
    steps: int = 200,
    gently: bool = False,
    batches: int = 1,
) -> None:
    """Train `critic` on all `pairs`: only briefly if they are so few that it would learn them.

    Each step takes as many pairs as there are in so many `batches`.
    """
    steps = min(steps, len(pairs) // (80 if gently else 20)) if critic.nonlinear else steps // 2
    rate = (0.004 if gently else 0.01) if critic.nonlinear else 0.02
    batch = _BATCH if critic.size > _LARGE else 2 * _BATCH
    fit.train(critic, pairs.in_order(), steps, rate / critic.width, batches * batch)

"""The modes and tails of a sample, as a mixture of Gaussians."""

import math

import torch
from torch import Tensor

from e2ephy.learner.draws import Draws
from e2ephy.learner.exponentials import exp, log_sum_exp

_MOST_COMPONENTS = 6

Mixture = tuple[Tensor, Tensor, Tensor]  # shares (K,), centres (K, d), standard deviations (K, d)


def best_mixture(residuals: Tensor, draws: Draws) -> Mixture | None:
    """Add Gaussians one at a time while the Bayesian information criterion improves.

    Returns None if one Gaussian explains the whitened `residuals` (N, d).
    """
    count, width = residuals.shape
    price = (2 * width + 1) * math.log(count) / (2 * count)
    ones = residuals.new_ones
    best, fit = _run_em(residuals, (ones(1), 0 * ones(1, width), ones(1, width)), 1)
    for components in range(2, _MOST_COMPONENTS + 1):
        shares, centres, scales = best
        even = ones(components) / components
        tail = (
            torch.cat([0.9 * shares, 0.1 * ones(1)]),
            torch.cat([centres, 0 * centres[:1]]),
            torch.cat([0.6 * scales, 2 * scales.amax(0, keepdim=True)]),
        )
        modes = [
            (even, residuals[draws.indices(count, components)], 0.5 * ones(components, width))
            for _ in range(3)
        ]
        tried = [_run_em(residuals, start, 20) for start in (tail, *modes)]
        mixture, new_fit = _run_em(residuals, max(tried, key=lambda t: t[1])[0], 20)
        if new_fit < fit + max(price, 0.002):
            break
        best, fit = mixture, new_fit
    return best if len(best[0]) > 1 else None


def _run_em(points: Tensor, mixture: Mixture, steps: int) -> tuple[Mixture, float]:
    """Run EM for axis-aligned Gaussians; return them and their mean log likelihood."""
    shares, centres, scales = mixture
    moments = torch.cat([points, points.square()], 1).T.contiguous()
    for step in range(steps + 1):
        precision = scales**-2
        constant = shares.log() - (scales.log() + centres**2 * precision / 2).sum(1)
        joint = torch.cat([centres * precision, -precision / 2], 1) @ moments + constant[:, None]
        total = log_sum_exp(joint, 0)
        if step == steps:
            break
        belief = exp(joint - total)
        mass = belief.sum(1, keepdim=True) + 1e-6
        centres, squares = (belief @ moments.T / mass).chunk(2, 1)
        variances = (mass * (squares - centres**2).relu() + 0.1) / (mass + 0.1)
        shares, scales = mass[:, 0] / mass.sum(), variances.sqrt()
    return (shares, centres, scales), float(total.mean())

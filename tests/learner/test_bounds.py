import numpy as np
import pytest
import torch
from helpers import noise

from e2ephy.learner.bounds import BoundFit, Estimator, log_ratios
from e2ephy.learner.critics.networks import NetworkCritic, PaperNetwork
from e2ephy.learner.draws import Draws
from e2ephy.learner.exponentials import log_sum_exp
from e2ephy.learner.optimise import Adam
from e2ephy.learner.pairs import Pairs

BOUNDS = ["dv", "nwj", "infonce", "smile"]


@pytest.mark.parametrize("bound", BOUNDS)
def test_each_bound_is_tight_at_the_true_ratio_and_lower_elsewhere(bound):
    x = noise(2000)
    y = x + noise(2000, 1)
    ratio = torch.tensor(-(abs(y - x[:, None]) ** 2) + abs(y) ** 2 / 2 + np.log(2))
    right, wrong = (float(Estimator(bound, 2000).terms(t).mean()) for t in (ratio, 0.3 * ratio))
    assert right == pytest.approx(np.log(2), abs=0.07)
    assert wrong < right - 0.1


def own_nwj(t):
    return t.diagonal().mean() - (t[~torch.eye(len(t), dtype=bool)] - 1).exp().mean()


@pytest.mark.parametrize("bound", [*BOUNDS, own_nwj])
def test_each_bound_trains_a_critic_that_knows_nothing(bound):
    draws, x = Draws(0), noise((4000, 1))
    pairs = Pairs(draws.words(x), draws.words(1j * x + noise(x.shape, 1, 1 / 3)))  # 2 bit
    critic = NetworkCritic(PaperNetwork(2, 20, draws), 0.02)
    assert log_ratios(critic, pairs[3000:]).mean() / np.log(2) < 0.1
    BoundFit(bound, draws).train(critic, pairs[:3000].in_order(), 300, 0.02, 64)
    assert log_ratios(critic, pairs[3000:]).mean() / np.log(2) > 1.7


@pytest.mark.parametrize("dim", [0, 1, 2])
def test_log_sum_exp_and_its_gradient_are_right(dim):
    values = (5 * Draws(0).normal(4, 1, 3).double()).requires_grad_()
    assert torch.allclose(log_sum_exp(values, dim), values.logsumexp(dim))
    assert torch.autograd.gradcheck(log_sum_exp, (values, dim))


def test_adam_takes_the_steps_that_pytorchs_takes():
    ours, theirs = (torch.tensor([0.3, -1.0], requires_grad=True) for _ in range(2))
    adam, reference = Adam([ours]), torch.optim.Adam([theirs], 0.1, (0.9, 0.99), maximize=True)
    for _ in range(20):
        adam.ascend(ours.sin().sum(), 0.1)
        (theirs.grad,) = torch.autograd.grad(theirs.sin().sum(), theirs)
        reference.step()
    assert torch.allclose(ours, theirs, atol=1e-5)

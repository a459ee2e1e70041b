"""The mixture critic's kernels against the same sums in plain PyTorch."""

import numpy as np
import pytest
import torch

from e2ephy.learner.critics.base import Critic
from e2ephy.learner.critics.mixture import MixtureCritic
from e2ephy.learner.critics.outputs import OutputNetwork
from e2ephy.learner.draws import Draws
from e2ephy.learner.pairs import few_distinct

SIZES = pytest.mark.parametrize(("width", "components"), [(2, 1), (2, 3), (6, 2)])


def random_critic(width, components, draws):
    critic = MixtureCritic(draws.normal(width + 1, width) / width, 0.4)
    critic = critic.split(np.ones(components), 1.0).with_network(OutputNetwork(width, True, draws))
    critic.networks[0].untie(components)
    for parameter in critic.trainable():
        parameter.data += 0.1 * draws.normal(*parameter.shape)
    return critic


def assert_close(ours, theirs):
    for a, b in zip(ours, theirs, strict=True):
        assert (a - b).abs().max() <= 1e-3 * b.abs().max() + 1e-5


def gradients(value, critic, x):
    return torch.autograd.grad(value, [x, *critic.trainable()])


@SIZES
def test_the_fused_coefficients_and_their_gradient_are_those_of_the_components(width, components):
    draws = Draws(0)
    critic, x = random_critic(width, components, draws), draws.normal(37, width).requires_grad_()
    ours, theirs = critic.weights(x), critic.components(x).weights().transpose(0, 1)
    mix = draws.normal(*ours.shape)
    assert_close([ours], [theirs])
    assert_close(*(gradients((mix * each).sum(), critic, x) for each in (ours, theirs)))


@SIZES
def test_the_fused_bound_and_its_gradient_are_pytorchs(width, components):
    draws = Draws(1)
    critic, x = random_critic(width, components, draws), draws.normal(70, width).requires_grad_()
    y = draws.normal(70, width)
    ours, theirs = critic.infonce(x, y), Critic.infonce(critic, x, y)
    assert_close([ours, critic.log_mean(x, y)], [theirs, Critic.log_mean(critic, x, y)])
    assert_close(*(gradients(each, critic, x) for each in (ours, theirs)))


@SIZES
@pytest.mark.parametrize("objective", ["mi", "gmi"])
def test_the_fused_rate_and_its_gradient_are_pytorchs(width, components, objective):
    draws = Draws(2)
    critic, y = random_critic(width, components, draws), draws.normal(999, width) / 2
    books = (draws.normal(2, 8, width) / 2).requires_grad_()
    samples = books, y, -critic.log_mean(books[0], y), objective
    ours, theirs = critic.rate_sums(*samples), Critic.rate_sums(critic, *samples)
    assert_close(ours[:2], theirs[:2])
    assert_close(*(torch.autograd.grad(each.ascent, books) for each in (ours, theirs)))


@SIZES
def test_a_repeated_word_is_scored_once_and_counts_as_often_as_it_was_sent(width, components):
    draws = Draws(3)
    critic, book = random_critic(width, components, draws), draws.normal(5, width)
    x, y = book[draws.rng.integers(5, size=70) // 2 * 2], draws.normal(70, width)
    assert_close([critic.log_mean(x, y)], [Critic.log_mean(critic, x, y)])
    words, sent, counts = few_distinct(x)
    ours = critic.log_posterior(words, counts, sent.numpy(), y.numpy())
    theirs = Critic.infonce(critic, x, y)
    assert_close(*(torch.autograd.grad(each, critic.trainable()) for each in (ours, theirs)))

"""That it is the MI bound and its gradient that do the learning."""

import numpy as np
import pytest
import torch
from helpers import channel, noise

import e2ephy
from e2ephy.learner.bounds import BoundFit
from e2ephy.learner.decoding import train_decoder
from e2ephy.learner.density.annealing import Annealing
from e2ephy.learner.density.likelihood import LikelihoodFit
from e2ephy.learner.draws import Draws
from e2ephy.learner.pairs import Pairs
from e2ephy.learner.reweighting import Reweighting
from e2ephy.learner.samples import calibrated, thinned, weighted
from e2ephy.learner.selection import select

LEARNED_BITS = 4.80  # under `phase_noise`: learning reaches 4.84, and the best start under 4.77


def phase_noise(seed=0):
    return channel(esn0_db=22, phase_noise_rad=0.25, seed=seed)


def rate_bits(codebook):
    """The exact MI under `phase_noise`, by quadrature over the phase."""
    sent, steps = np.arange(8192) % len(codebook), np.linspace(-4, 4, 41)
    y = phase_noise(1)(codebook[sent])
    p = sum(
        np.exp(-(s**2) / 2 - abs(y - codebook.T * np.exp(0.25j * s)) ** 2 * 10**2.2) for s in steps
    )
    return np.mean(np.log2(p[np.arange(len(y)), sent] / p.mean(1)))


def learned_bits(**choices):
    return rate_bits(e2ephy.learn(phase_noise(), 32, budget=4096, **choices).codebook)


@pytest.fixture(scope="module")
def default_bits():
    return learned_bits()


def test_the_default_reaches_a_rate_that_no_start_has(default_bits):
    assert default_bits > LEARNED_BITS


def test_the_gain_is_lost_if_the_mi_gradient_is_zeroed(monkeypatch):
    monkeypatch.setattr(Reweighting, "ascent", lambda _, books, rows: 0 * books.sum())
    assert learned_bits() < LEARNED_BITS


def test_the_gain_is_lost_if_the_bounds_training_is_skipped(monkeypatch):
    monkeypatch.setattr(BoundFit, "train", lambda *_: None)
    assert learned_bits() < LEARNED_BITS


@pytest.mark.parametrize("part", [LikelihoodFit, Annealing])
def test_only_the_density_method_fits_a_likelihood_or_searches_through_one(part, monkeypatch):
    monkeypatch.setattr(part, "__init__", lambda *_: 1 / 0)
    model = e2ephy.learn(phase_noise(), 4, budget=512)
    x = model.encode(np.arange(512) % 4)
    train_decoder(model.codebook, x, phase_noise()(x))
    assert e2ephy.estimate_mi(x, phase_noise()(x)).bits > 1.9
    assert model.origin["method"] == "mine"
    with pytest.raises(ZeroDivisionError):
        e2ephy.learn(phase_noise(), 4, budget=512, method="density")


@pytest.mark.parametrize(
    "choice", [{"method": "density"}, {"bound": "dv"}, {"encoder": "dense"}], ids=str
)
def test_each_other_choice_learns_as_much_in_its_own_way(default_bits, choice):
    assert 0 < abs(learned_bits(**choice) - default_bits) < 0.05


def test_a_block_with_an_unknown_carrier_phase_is_learned():
    def link(x):
        return x * np.exp(2j * np.pi * rng.random((len(x), 1))) + noise(x.shape, len(x), 0.05)

    rng, sent = np.random.default_rng(0), np.arange(8000) % 8
    model = e2ephy.learn(link, 8, 2, budget=4096)
    assert np.mean(model.decode(link(model.encode(sent))) != sent) < 0.01


def test_calibration_makes_the_ratio_average_to_one_at_other_words_too():
    draws, x = Draws(0), noise((4096, 1))
    pairs = Pairs(draws.words(x), draws.words(x + noise(x.shape, 1, 0.03)))
    critic = select(pairs, BoundFit("infonce", draws), draws)
    plain, words = weighted(critic, thinned(pairs, 4096, draws)), 0.5 * draws.normal(200, 2)
    before, after = (
        torch.exp(critic.table(words, each.y) + each.log_weights).mean(1).log().std()
        for each in (plain, calibrated(critic, plain, pairs.x[:600]))
    )
    assert after < before / 2


def test_a_decoder_learns_an_amplifier_from_words_that_are_hardly_ever_confused():
    def amplify(x):
        return x / (1 + abs(x) ** 4 / 3) ** 0.25 * np.exp(0.3j * abs(x) ** 2)

    book, sent = e2ephy.load("qam16").codebook, np.arange(20_000) % 16
    decoder = train_decoder(book, book[sent], amplify(book)[sent] + noise((len(sent), 1), 0, 1e-3))
    y = amplify(book)[sent] + noise((len(sent), 1), 1, 0.02)
    fewest = np.mean(abs(y - amplify(book).T).argmin(1) != sent)
    assert np.mean(decoder.decide(y) != sent) < 1.25 * fewest

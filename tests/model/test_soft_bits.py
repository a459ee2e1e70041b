import numpy as np
import pytest
from helpers import channel

import e2ephy
from e2ephy.learner.decoding import train_decoder
from e2ephy.model.decoder import Decoder
from e2ephy.model.labels import label_bits
from e2ephy.model.noise import NoiseTracker
from e2ephy.model.scoring import noise_hint

TONE = {"interferer_db": -14, "interferer_frequency": 0.5}  # what `learned` learned with


def exchange(model, words, seed=1, **impairments):
    sent = np.random.default_rng(seed).integers(model.messages, size=words)
    return sent, channel(seed=seed, **impairments)(model.encode(sent))


def gmi(model, sent, llr):
    lost = np.logaddexp(0, llr * (1 - 2.0 * label_bits(model.messages)[sent]))
    return model.bits - lost.sum(1).mean() / np.log(2)


def test_64_qam_at_14_db_has_its_gmi_with_no_noise_given():
    model = e2ephy.load("qam64")
    sent, y = exchange(model, 100_000, esn0_db=14)
    assert gmi(model, sent, model.llr(y)) == pytest.approx(4.38, abs=0.02)


@pytest.mark.parametrize("name", ["bpsk", "apsk32", "qam1024", "hamming74", "qam16^2"])
@pytest.mark.parametrize("esn0_db", [0, 12, 28, 45])
def test_the_noise_is_found_blindly_among_nans_and_impulses(name, esn0_db):
    model = e2ephy.load(name)
    y = exchange(model, 8000, esn0_db=esn0_db)[1]
    y[::7], y[1], y[2], y[3] = np.nan, np.inf, 1e30, 1e3
    assert -10 * np.log10(model.estimate_n0(y)) == pytest.approx(esn0_db, abs=0.6)


@pytest.mark.parametrize(("words", "least_bits"), [(1, 1.5), (8, 3.5), (128, 4.2)])
def test_few_words_give_cautious_soft_bits(words, least_bits):
    model = e2ephy.load("qam64")
    sent, y = exchange(model, 100 * words, esn0_db=14)
    llr = np.concatenate([model.llr(each) for each in np.split(y, 100)])
    assert gmi(model, sent, llr) > least_bits


def test_no_usable_words_give_finite_soft_bits(learned):
    for model in (learned, e2ephy.load("qam16")):
        assert model.llr(np.zeros(0)).shape == (0, 4)
        for y in (np.full(99, np.nan), np.zeros(99), model.codebook.repeat(9, 0)):
            assert np.isfinite(model.llr(y)).all()


def test_a_decoders_weights_give_back_its_points_and_noise(learned):
    points = 0.7j * e2ephy.load("qam16^2").codebook
    plain = e2ephy.Model(points / 0.7j, Decoder.nearest_point(points, 0.03))
    np.testing.assert_allclose(plain.received_points, points, atol=1e-5)
    assert plain.mixture.n0 == pytest.approx(0.03, rel=1e-4)
    y = exchange(learned, 1000, esn0_db=22, **TONE)[1]
    same = learned.llr(y, learned.mixture.n0 * 1.00001)
    np.testing.assert_allclose(same, learned.decoder.llr(y), atol=0.05)


@pytest.mark.parametrize("esn0_db", [5, 12, 22, 30])
def test_a_trained_decoder_does_as_well_as_one_trained_at_each_level(learned, esn0_db):
    sent, y = exchange(learned, 20_000, esn0_db=esn0_db, **TONE)
    best = gmi(learned, sent, train_decoder(learned.codebook, learned.encode(sent), y).llr(y))
    told = learned.llr(y, noise_hint(learned, sent, y))
    for bits in (gmi(learned, sent, told), gmi(learned, sent, learned.llr(y))):
        assert bits > best - 0.02
    terms = learned.decoder_at(noise_hint(learned, sent, y)).information(sent, y)
    assert terms[1].mean() > best - 0.02


def test_a_trained_decoder_is_unchanged_at_its_training_level(learned):
    y = exchange(learned, 1000, esn0_db=22, **TONE)[1]
    assert np.array_equal(learned.llr(y), learned.decoder.llr(y))


@pytest.mark.parametrize("chunk", [7, 1000, 10**6])
@pytest.mark.parametrize("name", ["qam64", "qam1024", "learned"])
def test_the_tracker_follows_steps_however_the_stream_is_cut(name, chunk, learned):
    model, extra = (learned, TONE) if name == "learned" else (e2ephy.load(name), {})
    parts = [exchange(model, 20_000, seed=db, esn0_db=db, **extra) for db in (20, 30, 6, 14)]
    y = np.concatenate([np.full((5000, 1), np.nan, np.complex64), *(y for _, y in parts)])
    tracker = NoiseTracker(model.mixture, trained=not model.is_classical)
    segments = [each for i in range(0, len(y), chunk) for each in tracker.follow(y[i : i + chunk])]
    llr = np.concatenate([model.llr(*each) for each in segments])[5000:]
    for (sent, words), soft in zip(parts, np.split(llr, 4), strict=True):
        told = model.llr(words[8192:-4096], noise_hint(model, sent, words))
        sent, soft = sent[8192:-4096], soft[8192:-4096]
        assert gmi(model, sent, soft) > gmi(model, sent, told) - 0.03

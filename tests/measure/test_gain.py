import numpy as np
import pytest
from click.testing import CliRunner
from helpers import PlainLink, channel

import e2ephy
from e2ephy.channels.settings import ChannelSettings
from e2ephy.cli.evaluate import evaluate
from e2ephy.learner.decoding import train_decoder
from e2ephy.measure.channel import ModemChannel
from e2ephy.measure.theory import qam_error_rates
from e2ephy.model.classical import with_nearest_point_decoder
from e2ephy.model.decoder import Decoder
from e2ephy.studies.sweep import Method, Sweep

AMPLIFIER = {"saturation": 1.6, "am_pm_rad": 0.5, "phase_noise_rad": 0.08}


def point(model, settings="awgn", **options):
    return e2ephy.compare(model, settings, **options).entries[0].points[0]


@pytest.mark.parametrize("learned_on", ["modem", "bare", "recording"])
def test_a_model_is_measured_at_the_gain_and_phase_that_it_learned_with(learned_on):
    codebook, sent = (
        e2ephy.load("qam32").codebook,
        np.random.default_rng(0).integers(32, size=40_000),
    )
    arrived = {
        path: Sweep(Method(modem=path == "modem"), ChannelSettings(**AMPLIFIER))
        .channel(22, "exchange")
        .exchange(codebook[sent])
        for path in ("bare", "modem")
    }
    y = arrived.get(learned_on, 300j * arrived["bare"])
    model = e2ephy.Model(codebook, train_decoder(codebook, codebook[sent], y))
    for path, words in arrived.items():
        gain = np.vdot(codebook[sent], y) / np.vdot(codebook[sent], words)
        truth = np.mean(model.decode(words * gain) != sent)
        measured = point(model, AMPLIFIER, esn0_db=22, modem=path == "modem", errors=2000)
        assert measured["bler"] == pytest.approx(truth, rel=0.15)
        assert (measured["receiver_gain_db"] == 0) == (learned_on == path)


def test_a_live_link_is_measured_at_the_models_own_gain_and_phase(address):
    codebook = e2ephy.load("qam16").codebook
    model = e2ephy.Model(codebook, Decoder.nearest_point(codebook * 2j, 0.1))
    with PlainLink(address, esn0_db=40):
        measured = point(model, endpoint=str(address), esn0_db=15, errors=1000)
    assert measured["bler"] == pytest.approx(qam_error_rates(16, 15)[0], rel=0.2)


def test_a_classical_design_is_not_charged_for_a_channels_gain_or_phase():
    measured = point("qam16", {"gain_db": -30, "phase_rad": 2}, esn0_db=15, errors=4000)
    assert measured["bler"] == pytest.approx(qam_error_rates(16, 15)[0], rel=0.06)
    assert measured["receiver_gain_db"] == pytest.approx(30, abs=0.05)
    assert measured["receiver_phase_rad"] == pytest.approx(-2, abs=0.005)


@pytest.mark.parametrize("esn0_db", [-30, 0, 15, 60])
def test_white_noise_is_measured_as_it_is(esn0_db):
    for seed in range(20):
        measured = point("qam64", esn0_db=esn0_db, max_words=100, seed=seed)
        assert measured["receiver_gain_db"] == measured["receiver_phase_rad"] == 0


def test_a_trained_models_information_is_true_far_from_its_training_level():
    model = e2ephy.learn(channel(esn0_db=18), 16, budget=2048)
    exact = with_nearest_point_decoder(model.codebook, {})
    ours, best = (point(each, esn0_db=5)["mi_bits"] for each in (model, exact))
    assert ours == pytest.approx(best, abs=0.02)


def test_the_terminal_states_a_back_off(tmp_path):
    np.save(tmp_path / "low.npy", e2ephy.load("qam16").codebook[:, 0] * (7 / 8) ** 0.5)
    low, full = (
        CliRunner().invoke(evaluate, [model, "--esn0-db", "10"]).output
        for model in (str(tmp_path / "low.npy"), "qam16")
    )
    assert "low is 0.58 dB below" in low
    assert "Es/N0" in full and "Back-off" not in full


def test_words_in_missed_frames_count_against_a_limit_on_errors(monkeypatch):
    options = ["qam4", "--modem", "--sps=2", "--esn0-db=20", "--max-words=50000", "--max-bler=0.1"]
    assert evaluate.main(options, standalone_mode=False) == 0
    send = ModemChannel.send
    monkeypatch.setattr(ModemChannel, "send", lambda *given: [*send(*given)[:4], *[None] * 4])
    assert evaluate.main(options, standalone_mode=False) == 3

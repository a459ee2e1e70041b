import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import ROOT, awgn_rate, channel, noise, python

import e2ephy
from e2ephy.measure.tally import Tally
from e2ephy.model.power import PEAK_CAP, held_power

BEST_16_AT_13_DB = awgn_rate(e2ephy.load("qam16").codebook, 13) + 0.04


def measured(model, link, words=2**16):
    sent = np.random.default_rng(0).integers(model.messages, size=words)
    (tally := Tally()).count(model, sent, link(model.encode(sent)))
    return SimpleNamespace(**tally.figures())


@pytest.mark.parametrize("gain_db", [-80, 90.3])
def test_any_gain_rotation_offset_or_swap_gives_the_same_rate(gain_db):
    link = channel(esn0_db=13, gain_db=gain_db, phase_rad=2.84, swap_iq=True, dc=3j)
    model = e2ephy.learn(link, 16, budget=4096)
    assert awgn_rate(model.codebook, 13) > BEST_16_AT_13_DB - 0.01
    assert measured(model, link).mi_bits > BEST_16_AT_13_DB - 0.03


@pytest.mark.parametrize(
    ("constraint", "messages", "length"),
    [("average", 5, 1), ("peak", 16, 1), ("codeword", 16, 2), ("average", 2, 8)],
)
def test_the_budget_and_the_power_limit_hold_for_probes_and_codebook(constraint, messages, length):
    link, probes = channel(esn0_db=5), []
    model = e2ephy.learn(
        lambda x: probes.append(x) or link(x),
        messages,
        length,
        4001 * length,
        constraint=constraint,
    )
    assert sum(x.size for x in probes) == model.origin["channel_uses"] <= 4001 * length
    assert model.codebook.shape == (messages, length)
    for x in [*probes, model.codebook]:
        assert x.dtype == np.complex64
        assert held_power(x, constraint).max() < 1.0001
        assert held_power(x, "peak").max() <= PEAK_CAP


def test_bitwise_learning_beats_gray_qam_with_calibrated_soft_bits():
    link = channel(esn0_db=15)
    model = e2ephy.learn(link, 64, budget=4096, objective="gmi")
    assert (
        measured(model, link, 2**18).gmi_bits
        > measured(e2ephy.load("qam64"), link, 2**18).gmi_bits + 0.08
    )


def test_a_thousand_uses_are_enough_for_the_density_method_to_learn_phase_noise():
    link = channel(esn0_db=22, phase_noise_rad=0.12)  # the best design carries 5.76 bit
    assert measured(e2ephy.learn(link, 64, budget=1024, method="density"), link).mi_bits > 5.65


def test_a_design_for_mi_has_good_labels_too():
    link = channel(esn0_db=21)
    result = measured(e2ephy.learn(link, 64, budget=4096), link)
    assert 6 * result.ber / result.bler < 1.5


def test_learning_backs_off_from_an_amplifier_that_folds_over_and_says_so():
    link = channel(esn0_db=28)
    model = e2ephy.learn(
        lambda x: link(x * np.exp(-1.5 * abs(x) ** 2) + 0.2 * abs(x) ** 2 * noise(x.shape, len(x))),
        16,
        budget=4096,
    )
    assert model.origin["backoff_db"] > 3


def test_a_channel_with_no_noise_ends_early_and_says_so(caplog):
    model = e2ephy.learn(lambda x: x, 64, budget=10**6)
    assert np.array_equal(model.decode(model.codebook), np.arange(64))
    assert model.origin["channel_uses"] < 20_000
    assert model.origin["stopped"] in caplog.text


def test_a_second_mode_in_the_noise_is_learned(learned):
    assert learned.decoder.weights.shape[1] > 1
    assert (
        measured(
            learned, channel(esn0_db=22, interferer_db=-14, interferer_frequency=0.5, seed=1)
        ).bler
        < 2e-3
    )


def test_no_two_codewords_merge():
    for seed, esn0_db in enumerate([-5, 3, 10, 30] * 2):
        points = e2ephy.learn(
            channel(esn0_db=esn0_db, seed=seed), 8, budget=512, seed=seed
        ).codebook
        assert np.min(abs(points - points.T) + np.eye(8)) > 0.05


def test_the_same_seed_gives_the_same_model():
    first, second, other = (
        e2ephy.learn(channel(esn0_db=9), 4, budget=512, seed=seed).id for seed in (1, 1, 2)
    )
    assert first == second != other


def test_isolated_nans_are_dropped_and_counted():
    def lossy(x):
        y = link(x)
        y[::100] = np.nan
        lost.append(len(y[::100]))
        return y

    link, lost = channel(esn0_db=13), []
    model = e2ephy.learn(lossy, 16, budget=4096)
    assert model.origin["dropped_words"] == sum(lost)
    assert awgn_rate(model.codebook, 13) > BEST_16_AT_13_DB - 0.01


@pytest.mark.parametrize(
    ("link", "settings", "cause"),
    [
        (lambda x: 1 / 0, {}, "raised ZeroDivisionError"),
        (lambda x: x[:, 0], {}, "shaped"),
        (lambda x: None, {}, "returned None"),
        (lambda x: x * np.nan, {}, "NaN"),
        (lambda x: 0 * x, {}, "no signal"),
        (abs, {"budget": 100}, "at least 256"),
        (abs, {"messages": 5000}, "4096"),
        (abs, {"length": 9}, "length is 9"),
        (abs, {"messages": 24, "objective": "gmi"}, "power of two"),
        (abs, {"constraint": "rms"}, "'rms'"),
        (abs, {"start": "qam16"}, "start has 16"),
        (abs, {"device": "cuda:99"}, "no such GPU"),
        (abs, {"method": "gan"}, "'mine' or 'density'"),
        (abs, {"critic": "big"}, "expected mixture, paper or your own"),
        (abs, {"method": "density", "critic": "paper"}, "needs the mixture critic"),
        (abs, {"learning_rate": 1}, "learning_rate"),
    ],
)
def test_bad_input_names_its_cause(link, settings, cause):
    with pytest.raises(e2ephy.E2EError, match=cause):
        e2ephy.learn(link, **settings)


def test_a_run_that_is_cut_short_resumes_to_the_same_model(tmp_path):
    def interrupted(x):
        calls.append(len(x))
        if len(calls) == 2:
            raise KeyboardInterrupt
        return link(x)

    link, calls, path = channel(esn0_db=9), [], tmp_path / "run.checkpoint"
    with pytest.raises(KeyboardInterrupt):
        e2ephy.learn(interrupted, 4, budget=1024, checkpoint=path)
    with pytest.raises(e2ephy.E2EError, match="messages was 4"):
        e2ephy.learn(interrupted, 8, budget=1024, checkpoint=path)
    resumed = e2ephy.learn(interrupted, 4, budget=1024, checkpoint=path)
    assert resumed.id == e2ephy.learn(channel(esn0_db=9), 4, budget=1024).id
    assert (len(calls), path.exists()) == (4, False)


def test_a_checkpoint_of_format_1_resumes_and_a_newer_one_is_refused(tmp_path):
    link, sizes, path = (
        channel(esn0_db=12),
        [],
        shutil.copy(ROOT / "tests/fixtures/v1.checkpoint", tmp_path),
    )
    (newer := tmp_path / "newer").write_bytes(
        (tmp_path / "v1.checkpoint")
        .read_bytes()
        .replace(b'"format_version":"1"', b'"format_version":"2"')
    )
    model = e2ephy.learn(lambda x: sizes.append(len(x)) or link(x), 8, budget=512, checkpoint=path)
    assert (model.origin["channel_uses"] - sum(sizes), model.origin["method"]) == (240, "mine")
    with pytest.raises(e2ephy.E2EError, match="format version 2"):
        e2ephy.learn(link, 8, budget=512, checkpoint=newer)


def test_a_kill_while_saving_leaves_a_whole_checkpoint(tmp_path):
    killed = python(
        "import os, e2ephy\nsaves = []\n"
        "os.fsync = lambda _: saves.append(1) or (len(saves) == 3 and os.kill(os.getpid(), 9))\n"
        "e2ephy.learn(lambda x: x, 4, budget=512, checkpoint='run')",
        cwd=tmp_path,
    )
    sizes = []
    model = e2ephy.learn(
        lambda x: sizes.append(len(x)) or x, 4, budget=512, checkpoint=tmp_path / "run"
    )
    assert (killed.returncode, model.origin["channel_uses"] - sum(sizes)) == (-9, 240)

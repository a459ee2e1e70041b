"""Learning from files, through the commands."""

import numpy as np
import pytest
import scipy.io
from helpers import (
    DATA,
    PlainLink,
    awgn_rate,
    channel,
    collector_process,
    gr_e2e,
    gr_e2e_json,
    needs_data,
    noise,
    trained,
)

import e2ephy
from e2ephy.recording.opening import open_recording
from e2ephy.transport.address import Address
from e2ephy.transport.client import LinkClient

AMPLIFIER = DATA / "opendpd_apa_200mhz"
TRAIN = ("--sent", AMPLIFIER / "train_input.csv", "--received", AMPLIFIER / "train_output.csv")
FIBRE = DATA / "mmwave_arof_16qam/10km_16QAM_28_3.mat"


@needs_data
def test_the_measured_amplifier_is_described(tmp_path):
    facts = gr_e2e_json("inspect", *TRAIN, "--design-snr-db", 18, "--plot", tmp_path / "link.png")
    assert (facts["delay_samples"], facts["gain_db"]) == pytest.approx((0, 1.3), abs=0.1)
    assert all(
        word in str(facts["findings"]) for word in ("Compression", "AM/PM", "Memory", "worth it")
    )
    assert (tmp_path / "link.png").read_bytes().startswith(b"\x89PNG")


@needs_data
def test_the_measured_amplifier_gives_a_model_that_beats_qam_on_the_test_split(tmp_path):
    facts, model = trained(tmp_path, *TRAIN, "--messages=64", "--design-snr-db=18")
    assert 5 < facts["held_out"]["mi_bits"] < 6 and 0 < facts["held_out"]["mi_stderr"] < 0.05
    x, y = (
        open_recording(AMPLIFIER / f"test_{end}.csv").signal.head(10**6)
        for end in ("input", "output")
    )
    x, y = x / x.std(), y / y.std()

    def terms(z):
        return z.reshape(-1, 1) * abs(z.reshape(-1, 1)) ** np.arange(0, 8, 2)

    def rate(codebook):
        arriving = terms(codebook) @ np.linalg.lstsq(terms(x), y, rcond=None)[0][:, None]
        return awgn_rate(arriving / 2, 18 + 20 * np.log10(2), 2**19)

    assert rate(model.codebook) > rate(e2ephy.load("qam64").codebook) + 0.05
    assert abs(model.codebook).max() < abs(x).max()


@needs_data
def test_a_skewed_link_with_sixteen_points_gets_a_decoder_and_keeps_its_equaliser(tmp_path):
    files = ("--sent", f"{FIBRE}:1", "--received", f"{FIBRE}:0")
    facts = gr_e2e_json("inspect", *files)
    assert (10 ** (facts["gain_db"] / 20), facts["phase_deg"]) == pytest.approx(
        (0.038, 163), rel=0.01
    )
    assert "I/Q skew" in str(facts["findings"])
    facts, model = trained(tmp_path, *files)
    assert facts["held_out"]["bler"] < 2e-4 and "Only 16 points" in facts["note"]
    np.testing.assert_allclose(model.codebook, e2ephy.load("qam16").codebook, atol=1e-5)
    rest = scipy.io.loadmat(FIBRE)["dataToSave"][60_000:]
    np.savez(tmp_path / "rest.npz", sent=rest[:, 1], received=3j * rest[50:, 0])
    scoring = "evaluate m.safetensors --sent rest.npz --received rest.npz"
    (point,) = gr_e2e_json(scoring, cwd=tmp_path)["points"]
    assert point["words"] > 39_000 and point["bler"] < 2e-4


def test_codewords_stay_where_the_recording_has_samples(tmp_path):
    x = noise(40_000)
    x = x[abs(x) > 0.7] / x[abs(x) > 0.7].std()
    np.savez(tmp_path / "ring.npz", sent=x, received=channel(esn0_db=12)(x))
    _, model = trained(tmp_path, "--recording=ring.npz", "--messages=16")
    assert abs(model.codebook).min() > abs(x).min() - 0.2


def test_rounds_by_file_learn_from_raw_captures_and_keep_earlier_models(tmp_path):
    harsh, files = {"esn0_db": 20, "phase_noise_rad": 0.14}, []
    for name, after in (("one.ci16", ""), ("two.sigmf-data", "--model m.safetensors")):
        probe = gr_e2e(f"probe --out {name} --frames 3 --sps 2 {after}", cwd=tmp_path)
        assert probe.returncode == 0
        played = np.tile(open_recording(tmp_path / name).signal.head(10**7), 2)[7000:]
        air = channel(2, frequency_offset=0.02, clock_ppm=40, gain_db=-30, **harsh)
        air(played).tofile(tmp_path / f"{name}.cf32")
        files += [f"--sent={name}", f"--received={name}.cf32"]
        facts, learned = trained(tmp_path, *files, "--messages=16")
        assert facts["predicted"]["gain_bits"] > 3 * facts["predicted"]["gain_stderr"]
    assert (tmp_path / "m.1.safetensors").exists()
    sent = np.arange(2**16) % 16
    ours, theirs = (
        np.mean(model.decode(channel(**harsh)(model.encode(sent))) != sent)
        for model in (learned, e2ephy.load("qam16"))
    )
    assert ours < theirs / 3
    mixed = "train --sent one.ci16 --received two.sigmf-data.cf32 --out m.safetensors"
    assert "another probe file" in gr_e2e(mixed, cwd=tmp_path).stderr


def test_what_a_killed_collector_recorded_trains_a_model(tmp_path):
    with collector_process("--record", tmp_path / "monday/pairs") as collector:
        address = Address.parse(collector.endpoint)
        with PlainLink(address, esn0_db=13), LinkClient(address, "trainer", 60) as link:
            link.exchange([noise(5040, seed, 0.95) for seed in range(4)])
        collector.kill()
    facts, model = trained(tmp_path, "--recording=monday/pairs", "--messages=16")
    assert facts["held_out"]["pairs"] >= 0.4 * 4 * 5040
    assert awgn_rate(model.codebook, 13) > awgn_rate(e2ephy.load("qam16").codebook, 13) + 0.02

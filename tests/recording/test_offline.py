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
)

import e2ephy
from e2ephy.model.classical import with_nearest_point_decoder
from e2ephy.model.scoring import score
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
    facts = gr_e2e_json(
        "train",
        *TRAIN,
        "--messages",
        64,
        "--design-snr-db",
        18,
        "--out",
        tmp_path / "m.safetensors",
    )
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

    codebook = e2ephy.load(tmp_path / "m.safetensors").codebook
    assert rate(codebook) > rate(e2ephy.load("qam64").codebook) + 0.05
    assert abs(codebook).max() < abs(x).max()


@needs_data
def test_a_skewed_link_with_sixteen_points_gets_a_decoder_and_keeps_its_equaliser(tmp_path):
    files = ("--sent", f"{FIBRE}:1", "--received", f"{FIBRE}:0")
    facts = gr_e2e_json("inspect", *files)
    assert (10 ** (facts["gain_db"] / 20), facts["phase_deg"]) == pytest.approx(
        (0.038, 163), rel=0.01
    )
    assert "I/Q skew" in str(facts["findings"])
    trained = gr_e2e_json("train", *files, "--out", tmp_path / "m.safetensors")
    assert trained["held_out"]["bler"] < 2e-4 and "Only 16 points" in trained["note"]
    np.testing.assert_allclose(
        e2ephy.load(tmp_path / "m.safetensors").codebook, e2ephy.load("qam16").codebook, atol=1e-5
    )
    rest = scipy.io.loadmat(FIBRE)["dataToSave"][60_000:]
    np.savez(tmp_path / "rest.npz", sent=rest[:, 1], received=3j * rest[50:, 0])
    (point,) = gr_e2e_json(
        "evaluate",
        tmp_path / "m.safetensors",
        "--sent",
        tmp_path / "rest.npz",
        "--received",
        tmp_path / "rest.npz",
    )["points"]
    assert point["words"] > 39_000 and point["bler"] < 2e-4


def test_codewords_stay_where_the_recording_has_samples(tmp_path):
    x = noise(40_000)
    x = x[abs(x) > 0.7] / x[abs(x) > 0.7].std()
    np.savez(tmp_path / "ring.npz", sent=x, received=channel(esn0_db=12)(x))
    gr_e2e_json(
        "train",
        "--recording",
        tmp_path / "ring.npz",
        "--messages",
        16,
        "--out",
        tmp_path / "m.safetensors",
    )
    assert abs(e2ephy.load(tmp_path / "m.safetensors").codebook).min() > abs(x).min() - 0.2


def test_rounds_by_file_learn_from_raw_captures_and_keep_earlier_models(tmp_path):
    harsh, files, model = {"esn0_db": 20, "phase_noise_rad": 0.14}, [], tmp_path / "m.safetensors"
    for name, after in (("one.ci16", ()), ("two.sigmf-data", ("--model", model))):
        assert (
            gr_e2e("probe", "--out", tmp_path / name, "--frames", 3, "--sps", 2, *after).returncode
            == 0
        )
        played = np.tile(open_recording(tmp_path / name).signal.head(10**7), 2)[7000:]
        channel(2, frequency_offset=0.02, clock_ppm=40, gain_db=-30, **harsh)(played).tofile(
            tmp_path / f"{name}.cf32"
        )
        files += ["--sent", tmp_path / name, "--received", tmp_path / f"{name}.cf32"]
        predicted = gr_e2e_json("train", *files, "--messages", 16, "--out", model)["predicted"]
        assert predicted["gain_bits"] > 3 * predicted["gain_stderr"]
    assert (tmp_path / "m.1.safetensors").exists()
    learned, sent, qam = (
        e2ephy.load(model),
        np.arange(2**16) % 16,
        with_nearest_point_decoder(e2ephy.load("qam16").codebook, {}),
    )
    assert (
        score(learned, sent, channel(**harsh)(learned.encode(sent))).bler
        < score(qam, sent, channel(**harsh)(qam.encode(sent))).bler / 3
    )
    mixed = gr_e2e(
        "train",
        "--sent",
        tmp_path / "one.ci16",
        "--received",
        tmp_path / "two.sigmf-data.cf32",
        "--out",
        model,
    )
    assert "another probe file" in mixed.stderr


def test_what_a_killed_collector_recorded_trains_a_model(tmp_path):
    with collector_process("--record", tmp_path / "pairs") as collector:
        address = Address.parse(collector.endpoint)
        with PlainLink(address, esn0_db=13), LinkClient(address, "trainer", 60) as link:
            link.exchange([noise(5040, seed, 0.95) for seed in range(4)])
        collector.kill()
    facts = gr_e2e_json(
        "train",
        "--recording",
        tmp_path / "pairs",
        "--messages",
        16,
        "--out",
        tmp_path / "m.safetensors",
    )
    assert facts["held_out"]["pairs"] >= 0.4 * 4 * 5040
    assert (
        awgn_rate(e2ephy.load(tmp_path / "m.safetensors").codebook, 13)
        > awgn_rate(e2ephy.load("qam16").codebook, 13) + 0.02
    )

"""Designs from files keep out of the neighbouring channels, with a stage or without."""

import json
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import ROOT, channel, noise
from stages import AMPLIFIER, typical_stage

import e2ephy
from e2ephy.channels.settings import ChannelSettings
from e2ephy.cli.probe import probe
from e2ephy.cli.train import train
from e2ephy.measure.emissions import emissions
from e2ephy.measure.leakage import Prediction
from e2ephy.model.classical import with_nearest_point_decoder
from e2ephy.recording.pairs import read_capture, read_captures
from e2ephy.recording.recorder import PairRecorder
from e2ephy.trainer.files import train_from_files
from e2ephy.trainer.offline_leakage import safe_backoff_db
from e2ephy.trainer.offline_stage import staged_model

RAPP = {"saturation": 1.2}
QAM = e2ephy.load("qam16")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def said(command, words):
    result = CliRunner().invoke(command, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def played(name, options, sps=4, esn0_db=24, **amplifier):
    """Write a probe file and its capture, and return their names."""
    said(probe, f"--out {name}.cf32 {options}")
    air = channel(sps, esn0_db=esn0_db, frequency_offset=0.01, clock_ppm=20, **amplifier)
    air(np.pad(np.fromfile(f"{name}.cf32", "c8"), 777)).tofile(f"{name}-heard.cf32")
    return f"{name}.cf32", f"{name}-heard.cf32"


def true_aclr_db(model, **amplifier):
    return emissions(model, ChannelSettings(**amplifier), 4).aclr_db


def test_two_rounds_through_a_hard_driven_amplifier_keep_40_db():
    files = "--sent {} --received {}".format(*played("one", "--frames 6", **RAPP))
    text = said(train, f"{files} --aclr-db 40 --messages 16 --out one.safetensors")
    assert "dB, measured" in text and "dB, predicted" in text and "only a start" in text
    first = e2ephy.load("one.safetensors")
    two = played("two", "--frames 6 --seed 2 --model one.safetensors", **RAPP)
    files += " --sent {} --received {}".format(*two)
    facts = json.loads(said(train, f"{files} --start one.safetensors --out two.safetensors --json"))
    model, leakage = e2ephy.load("two.safetensors"), facts["leakage"]
    assert model.stage.aclr_db == 40 and model.stage.predistorts and not model.is_classical
    assert min(true_aclr_db(each, **RAPP) for each in (first, model)) > 40
    assert leakage["probes"]["is_measured"] and not leakage["model"]["is_measured"]
    assert leakage["probes"]["aclr_db"] == pytest.approx(true_aclr_db(first, **RAPP), abs=2.5)
    # Back-off alone would need 8 dB.
    assert emissions(model, ChannelSettings(**RAPP)).power_db > -4
    three = read_capture(*played("three", "--frames 2 --model two.safetensors", **RAPP)).pairs
    assert np.mean(model.decode(three.y) == model.decode(three.x)) > 0.85  # probes are dithered


def test_with_no_limit_the_points_leak_no_more_than_qam_and_get_no_stage():
    files = played("one", "--frames 4", esn0_db=12, **RAPP)
    model = train_from_files([files], messages=16)
    leakage = model.origin["leakage"]
    assert model.stage is None and model.origin["backoff_db"] > 0.1
    assert true_aclr_db(model, **RAPP) > true_aclr_db(QAM, **RAPP) - 0.2
    assert leakage["model"]["aclr_db"] == pytest.approx(true_aclr_db(model, **RAPP), abs=2)
    assert leakage["probes"]["is_measured"]


def test_points_that_keep_30_db_stay_at_full_drive():
    pairs = read_capture(*played("one", "--frames 2", saturation=3)).pairs
    assert safe_backoff_db(Prediction(pairs.x, pairs.y), noise((256, 1))) == 0


def test_with_two_samples_a_symbol_the_stage_only_backs_off_on_a_prediction():
    captures = read_captures(*played("one", "--frames 3 --sps 2", sps=2, **RAPP))
    model = staged_model(lambda: QAM, captures, captures[0], 35, None)
    assert not model.stage.predistorts and not model.origin["leakage"]["probes"]["is_measured"]
    gaussian = with_nearest_point_decoder(noise((1024, 1), power=0.9), {})
    at_4_sps = replace(model.stage, pulses=np.ones((4, 1)))
    assert 35 < true_aclr_db(replace(gaussian, stage=at_4_sps), **RAPP) < 45


def test_a_collectors_recording_with_waveforms_gives_a_stage(folder, caplog):
    replace(QAM, stage=typical_stage()).save("m.safetensors")
    with closing(PairRecorder(folder / "r")) as recorder:
        for options in ("--frames 4", "--frames 4 --model m.safetensors"):
            capture = read_capture(*played("p", options, **AMPLIFIER))
            stage = capture.stage.to_bytes() if capture.stage else b""
            x, y = (each.reshape(4, -1) for each in (capture.pairs.x, capture.pairs.y))
            for *pair, waveforms in zip(x, y, capture.waveforms(), strict=True):
                recorder.add(*pair, np.array(waveforms), 4, stage)
    caplog.set_level("INFO", "e2ephy")
    model = train_from_files([("r", "r")], aclr_db=38, messages=16)
    assert "20160 pairs behind one stage, and not from 20160 others" in caplog.text
    assert true_aclr_db(model, **AMPLIFIER) > 38 and model.origin["predicted"]["rate_bits"] > 3.8


def test_a_staged_probes_symbols_follow_a_renaming_and_their_loss_is_named(folder):
    replace(QAM, stage=typical_stage()).save("m.safetensors")
    sent, received = played("p", "--frames 2 --model m.safetensors", **AMPLIFIER)
    (folder / sent).rename("other.cf32")
    capture = read_capture("other.cf32", received)
    assert capture.stage.to_bytes() == typical_stage().to_bytes() and len(capture.pairs.x) == 10_080
    assert np.var(capture.pairs.y - capture.pairs.x) < 0.03
    with pytest.raises(e2ephy.E2EError, match="all of the pairs came through a stage"):
        train_from_files([("other.cf32", received)])
    (symbols,) = folder.glob("p.*.symbols")
    whole = symbols.read_bytes()
    for damaged in whole[:-9], whole[:-9] + bytes(9):
        symbols.write_bytes(damaged)
        with pytest.raises(e2ephy.E2EError, match="damaged"):
            read_capture("other.cf32", received)
    symbols.unlink()
    with pytest.raises(e2ephy.E2EError, match=r"put other\.\w{6}\.symbols beside it"):
        read_capture("other.cf32", received)


def test_a_limit_that_cannot_be_met_or_checked_is_refused():
    np.savez("any.npz", sent=noise(9000), received=noise(9000))
    one, two = played("one", "--frames 2"), played("two", "--frames 2 --sps 2", sps=2)
    for files, aclr_db, words in (
        ([("any.npz", "any.npz")], 40, "cannot be learned from any.npz"),
        ([one, two], 40, "2 and 4 samples a symbol"),
        ([(ROOT / "tests/fixtures/v2",) * 2], 40, "8 pairs, too few"),
        ([one], 90, "cannot be met"),
        ([one], float("nan"), "expected 10 to 100"),
    ):
        with pytest.raises(e2ephy.E2EError, match=words):
            train_from_files(files, aclr_db=aclr_db)
    replace(QAM, stage=typical_stage()).save("m.safetensors")
    with pytest.raises(e2ephy.E2EError, match="learned at sps=4"):
        said(probe, "--out p.cf32 --model m.safetensors --sps 2")

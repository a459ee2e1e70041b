"""Figures stand for the link and for all of its capture."""

from pathlib import Path

import numpy as np
import pytest
from captures import link, lose, place, study, waveform
from helpers import channel, noise
from scipy.signal import firwin

import e2ephy
from e2ephy.inspection.link import inspect_link
from e2ephy.learner.settings import Design
from e2ephy.measure.recorded import score_recording
from e2ephy.phy import frame
from e2ephy.recording import probes
from e2ephy.recording.alignment import align
from e2ephy.recording.capture import Capture
from e2ephy.recording.columns import Column
from e2ephy.recording.diagnosis import changes, diagnose
from e2ephy.recording.equalising import Equaliser
from e2ephy.recording.excerpts import MAX_PAIRS
from e2ephy.recording.pairs import read_capture
from e2ephy.recording.recorder import PairRecorder
from e2ephy.trainer.offline import forecast, learn_offline, prepare

WIDE = waveform(32_768, 4)
HARD = WIDE / (1 + (abs(WIDE) / 0.8) ** 4) ** 0.25
HARD /= HARD.std()


def aligned(sent, received):
    return align(Column.of("sent", sent), Column.of("received", received.astype(np.complex64)))


def test_a_memoryless_amplifier_keeps_its_information_and_promises_no_gain(tmp_path):
    path = tmp_path / "hard.npz"
    np.savez(path, sent=WIDE, received=HARD + noise(len(HARD), 2, 10**-3.3))
    facts = inspect_link(str(path), str(path), 64, None, None)
    assert facts["mi_bits"] == pytest.approx(9.8, abs=0.15) and facts["likely_gain_bits"] < 0.02
    assert facts["memory_db"] is None
    data = prepare([read_capture(path, path)], 0.4, None, 0)
    assert data.equaliser.reach == 0


def test_out_of_band_noise_is_not_filtered_off_a_memoryless_link():
    assert Equaliser.fit(aligned(WIDE, link(WIDE, esn0_db=10))).reach == 0


@pytest.mark.parametrize(
    "taps",
    [[0, 0, 1, 0.3j, -0.2], [0.2, 1, 0.2], firwin(9, 0.8)],
    ids=["echo", "droop", "low-pass"],
)
def test_a_filter_after_a_hard_driven_amplifier_is_undone(taps):
    pairs = aligned(WIDE, np.convolve(HARD, taps, "same") + noise(len(HARD), 2, 1e-4))
    y, wanted = Equaliser.fit(pairs)(pairs)[32:-32], HARD[32:-32]
    error = y * np.vdot(wanted, wanted) / np.vdot(wanted, y) - wanted
    assert np.mean(abs(error) ** 2) < 4e-4


def test_a_long_capture_is_drawn_from_evenly_and_its_changes_are_named():
    x = noise(5_000_000, 1)
    y = x + noise(len(x), 2) * np.where(np.arange(len(x)) < 2_000_000, 10**-1.5, 10**-0.5)
    y[1_200_000:] *= 1j
    pairs, figures, others = study(x, lose(y, 4_100_000, 137))
    assert len(pairs.x) <= MAX_PAIRS and pairs.drawn_from == pytest.approx(len(x), rel=1e-3)
    assert figures["snr_db"] == pytest.approx(-10 * np.log10(0.4e-3 + 0.6e-1), abs=0.3)
    step, slip = pairs.breaks
    assert "phase steps by +90°" in step and "137 samples were lost" in slip
    assert (place(step), place(slip)) == pytest.approx((1_200_000, 4_100_000), abs=100)
    change = changes(pairs, pairs.y)[-1]
    assert others == {"Noise change"} and "falls from 30 to 10 dB" in change
    assert place(change) == pytest.approx(2_000_000, abs=100_000)


def test_a_long_collector_recording_is_drawn_from_evenly(tmp_path):
    recorder = PairRecorder(tmp_path / "pairs")
    for seed, power in enumerate([1e-3] * 2 + [0.1] * 3):
        x = noise(600_000, seed)
        recorder.add(x, x + noise(len(x), seed + 9, power))
    recorder.close()
    pairs = read_capture(tmp_path / "pairs", tmp_path / "pairs").pairs
    result = diagnose(pairs, pairs.y)
    assert len(pairs.x) == MAX_PAIRS and result.figures["snr_db"] == pytest.approx(12.2, abs=0.2)
    (change,) = result.findings
    assert place(change) == pytest.approx(1_200_000, abs=15_000)


@pytest.mark.parametrize("loops", [8, 40])
def test_a_long_capture_of_probes_is_drawn_from_evenly(monkeypatch, loops):
    monkeypatch.setattr(probes, "_MAX_FRAMES", 20)
    monkeypatch.setattr(probes, "_SHARES", 10)
    sent = probes.probe_waveform(noise(4 * frame.VERSION_1.payload), 2)
    played = np.tile(sent, loops)
    parts = np.split(played, [len(played) * 2 // 5])
    air = [channel(2, esn0_db=db)(part) for db, part in zip((30, 15), parts, strict=True)]
    columns = Column.of("sent", sent), Column.of("received", np.concatenate(air))
    pairs = probes.probe_capture(*columns, 2, (Path("sent"), Path("received"))).pairs
    x, y, times, more = pairs.x, pairs.y, pairs.times, pairs.drawn_from
    noisy = np.mean(abs(y - x).reshape(20, -1) ** 2, 1) > 0.01
    assert more and noisy.mean() == pytest.approx(0.6, abs=0.1) and times[-1] > 0.85 * len(played)


def test_training_and_its_held_out_figures_see_every_part_of_a_capture():
    model = e2ephy.load("qam16")
    x = model.codebook[np.random.default_rng(0).integers(16, size=40_000), 0]
    y = x + noise(len(x), 2) * np.where(np.arange(len(x)) < 16_000, 0.03, 0.3)
    capture = Capture(aligned(x, lose(y, 9000, 137)), "waveform", "capture")
    data = prepare([capture], 0.4, None, 0)
    for sent, received in (data.fit, data.held):
        assert np.mean(abs(received - sent) ** 2) == pytest.approx(0.6 * 0.09, rel=0.06)
    origin = learn_offline(data, Design(messages=16), {}).origin
    assert [each.partition(":")[0] for each in origin["findings"]] == ["Break", "Noise change"]
    scored = score_recording(model, capture).figures()
    assert scored["words"] > 39_500
    assert origin["held_out"]["bler"] == pytest.approx(scored["bler"], rel=0.1)


def test_design_noise_counts_in_the_information_of_a_few_points():
    x = e2ephy.load("qam16").codebook[np.arange(4000) % 16, 0]
    assert forecast(x, link(x, gain_db=0), Design(), 5)[0].bits == pytest.approx(1.97, abs=0.15)


def test_an_equaliser_as_models_store_it_still_applies_across_a_break():
    taps = np.zeros(6 * 4 + 5, np.complex64)
    taps[:5] = (-0.2j) ** np.arange(5)[::-1]
    stored = Equaliser(taps)
    x = waveform(20_000)
    pairs = aligned(x, lose(link(x, echoes=[(1, 0.2j)], phase_rad=1), 9000, 137))
    assert np.mean(abs(stored.transfer(pairs) - pairs.x)[pairs.inner] ** 2) < 0.002

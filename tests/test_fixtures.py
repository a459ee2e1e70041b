"""Stored files of each format open whole. The probe file and capture are the first release's."""

import json

import numpy as np
import pytest
import safetensors.numpy
from helpers import ROOT, demodulate

import e2ephy
from e2ephy.recording.opening import open_recording
from e2ephy.recording.pairs import read_capture, read_captures
from e2ephy.recording.probe_symbols import read_symbols

FIXTURES = ROOT / "tests/fixtures"


def as_the_manual_says(tensors, x):
    """The stage, from docs/formats.md alone."""
    taps, table, weights = (tensors[f"stage.{n}"] @ [1, 1j] for n in ("filter", "table", "weights"))
    pulses, c = tensors["stage.pulses"], np.convolve(x, taps, "same")
    for _ in range(6):
        sizes = np.pad(abs(c), 1)
        peaks = np.flatnonzero((abs(c) > 1) & (abs(c) >= sizes[:-2]) & (abs(c) > sizes[2:]))
        excess = c[peaks] * (1 - 0.99 / abs(c[peaks]))
        for n, size in zip(peaks, excess, strict=True):
            c = c - size * np.convolve(np.arange(len(c)) == n, pulses[n % len(pulses)], "same")
    c = c / np.maximum(abs(c), 1)
    v = c * np.interp(abs(c) * (len(table) - 1.001), np.arange(len(table)), table)

    def delayed(samples, lag):
        return np.pad(samples, 64)[64 - int(lag) :][: len(samples)]

    u = sum(
        delayed(v, a) * np.polyval(row[::-1], delayed(abs(c), b))
        for (a, b), row in zip(tensors["stage.lags"], weights, strict=True)
    )
    return u * 0.999 / np.maximum(abs(u), 0.999)


def test_a_model_of_version_2_gives_the_samples_that_it_gave():
    model = e2ephy.load(path := FIXTURES / "v2.safetensors")
    x, sent = np.load(FIXTURES / "v2-stage.npy")
    assert (model.id, model.stage.sps, model.stage.aclr_db) == (0x014E8FC0, 4, 40)
    assert np.array_equal(model.codebook, e2ephy.load("qam16").codebook)
    assert model.to_bytes() == path.read_bytes()
    np.testing.assert_allclose(model.stage(x), sent, atol=1e-5)
    documented = as_the_manual_says(safetensors.numpy.load_file(path), x)
    np.testing.assert_allclose(documented, sent, atol=1e-5)


def test_a_recording_of_version_2_has_its_stages_waveforms_and_noise():
    plain, staged = read_captures(FIXTURES / "v2", FIXTURES / "v2")
    for capture, first in (plain, 0), (staged, 8):
        assert np.array_equal(capture.pairs.x, first + np.arange(8)) and capture.sps == 2
        assert np.array_equal(capture.pairs.y, 1j * capture.pairs.x)
    assert plain.stage is None and staged.stage.gain == pytest.approx(10 ** (-6 / 20))
    assert np.array_equal(staged.waveforms(), [np.outer([1, 1j], np.arange(16))])
    lines = (FIXTURES / "v2.frames.jsonl").read_text().splitlines()
    assert [json.loads(line)["noise_db"] for line in lines] == [[-20.5], [-14.5]]


def test_a_staged_probe_files_symbols_open():
    symbols, stage = read_symbols([FIXTURES / "any.cf32"], 0xABC)
    assert np.array_equal(symbols, [[1, 1j, -1, -1j] * 1260])
    assert (stage.sps, stage.gain) == (2, pytest.approx(10 ** (-6 / 20)))


def test_a_capture_of_ldpc_frames_gives_its_bytes():
    samples = open_recording(FIXTURES / "v2-frames.ci8").signal.head(10**6)
    data, figures = demodulate(np.pad(samples, (0, 20_000)), "qam16")
    assert data == b"Frames of version 2 " * 20 + b"stay readable."
    assert figures["frames_good"] == 2


def test_a_probe_file_of_version_1_pairs_with_its_capture():
    capture = read_capture(FIXTURES / "v1-probe.ci16", FIXTURES / "v1-capture.ci8")
    x, y = capture.pairs.x, capture.pairs.y
    assert (len(x), capture.sps, capture.stage) == (5040, 2, None)
    expected = [-0.3329 + 1.0859j, -0.2011 - 1.7376j, 0.2346 - 0.3066j]
    np.testing.assert_allclose(x[[0, 1, -1]], expected, atol=0.01)
    assert np.var(y - x) == pytest.approx(0.01, rel=0.1)

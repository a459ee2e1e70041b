import json
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy
from helpers import ROOT, noise, python
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp

import e2ephy
from e2ephy.model import file, grid
from e2ephy.model.classical import DESIGNS, with_nearest_point_decoder
from e2ephy.model.decoder import Decoder, as_real, feature_count
from e2ephy.model.labels import label_bits


def reference_logits(decoder, y):
    z = (as_real(y) - decoder.affine[:-1].astype(float)) * decoder.affine[-1]
    a, b = np.triu_indices(z.shape[1])
    features = np.hstack([np.ones((len(z), 1)), z, z[:, a] * z[:, b]])
    return logsumexp(np.einsum("nf,mkf->nmk", features, decoder.weights), axis=2)


@pytest.mark.parametrize(
    ("messages", "length", "components"), [(2, 1, 1), (64, 1, 3), (16, 3, 2), (256, 8, 1)]
)
def test_the_compiled_decoder_computes_the_network(messages, length, components):
    rng = np.random.default_rng(0)
    weights = rng.normal(0, 1 / length, (messages, components, feature_count(length))).astype(
        np.float32
    )
    decoder = Decoder(weights, np.append(rng.normal(0, 0.1, 2 * length), 0.9).astype(np.float32))
    y, bits = noise((1001, length)), label_bits(messages)
    logits, sent = reference_logits(decoder, y), rng.integers(messages, size=1001)
    chosen = logits[np.arange(1001), decoder.decide(y)]
    assert np.all(logits.max(1) - chosen < 1e-4)
    llr = np.stack(
        [logsumexp(logits[:, b == 1], 1) - logsumexp(logits[:, b == 0], 1) for b in bits.T], 1
    )
    np.testing.assert_allclose(decoder.llr(y), llr, atol=2e-3)
    mi, gmi = decoder.information(sent, y) - np.log2(messages)
    np.testing.assert_allclose(
        mi, (logits[np.arange(1001), sent] - logsumexp(logits, 1)) / np.log(2), atol=2e-3
    )
    np.testing.assert_allclose(
        gmi, -np.logaddexp(0, llr * (1 - 2.0 * bits[sent])).sum(1) / np.log(2), atol=5e-3
    )


@pytest.mark.parametrize("name", ["qam64", "qam512", "qam4096", "uneven", "three components"])
def test_the_grid_decides_many_words_and_always_as_the_network_does(name):
    if name.startswith("qam"):
        decoder = e2ephy.load(name).decoder
    else:
        rng, shape = np.random.default_rng(0), (128, 1 if name == "uneven" else 3)
        centres = noise((128, 1)) + noise(shape, 1, 0.002)
        a, c = rng.uniform(100, 900, (2, *shape))
        b, i, q = rng.uniform(-150, 150, shape), centres.real, centres.imag
        constant = -a * i * i - b * i * q - c * q * q
        rows = [constant, 2 * a * i + b * q, 2 * c * q + b * i, -a, -b, -c]
        decoder = Decoder(np.stack(rows, 2).astype(np.float32), np.float32([0.1, -0.2, 0.9]))
    words = as_real(np.append(noise(300_000), [np.nan, np.inf, 1e30j, 2.4, -2.4j])[:, None])
    assert len(grid.look_up(words, decoder.affine, decoder._grid)[1]) < 0.6 * len(words)
    exact = decoder._decide_by_network(words)
    assert np.array_equal(decoder.decide(words.view(np.complex64)), exact)


def test_a_bpsk_soft_bit_is_4y_over_n0_and_stays_finite():
    bpsk = e2ephy.load("bpsk")
    assert bpsk.llr([2.0], n0=0.5) == pytest.approx(16, abs=1e-3)
    assert np.isfinite(bpsk.llr([2.0, -2.0, np.nan, np.inf], n0=1e-4)).all()


@pytest.mark.parametrize("name", [n for n in DESIGNS if "x" not in n] + ["qam16x3"])
def test_a_classical_design_has_unit_power_and_decodes_itself(name):
    model = e2ephy.load(name)
    assert np.mean(abs(model.codebook) ** 2) == pytest.approx(1, abs=1e-5)
    assert np.array_equal(model.decode(model.codebook), np.arange(model.messages))


@pytest.mark.parametrize("name", ["qam16", "qam256", "psk8"])
def test_neighbours_in_a_gray_design_differ_in_one_bit(name):
    points = e2ephy.load(name).codebook[:, 0]
    distances = abs(points[:, None] - points) + 9 * np.eye(len(points))
    assert {
        (int(a) ^ int(b)).bit_count() for a, b in np.argwhere(distances < 1.01 * distances.min())
    } == {1}


@pytest.mark.parametrize(("name", "flips"), [("hamming74", 3), ("hamming84", 4)])
def test_hamming_codes_have_their_distance(name, flips):
    signs = np.sign(as_real(e2ephy.load(name).codebook))
    assert np.min((signs[:, None] != signs).sum(2) + 9 * np.eye(16)) == flips


def test_names_may_be_spelled_as_people_do():
    assert {e2ephy.load(name).id for name in ("qam64", "QAM64", "64-QAM", " 64qam ")} == {
        e2ephy.load("qam64").id
    }


def test_a_model_survives_its_file(learned, tmp_path):
    learned.save(tmp_path / "m.safetensors")
    again, y = e2ephy.load(tmp_path / "m.safetensors"), noise((100, 1))
    assert (again.id, again.origin) == (learned.id, learned.origin)
    assert np.array_equal(again.llr(y), learned.llr(y))
    assert [path.name for path in tmp_path.iterdir()] == ["m.safetensors"]


def test_the_equaliser_and_the_dither_survive_the_file_and_leave_the_id_alone():
    plain = e2ephy.load("qam16")
    again = e2ephy.Model.from_bytes(replace(plain, equaliser=noise(11), dither=0.25).to_bytes())
    assert (again.id, again.origin, again.dither) == (plain.id, plain.origin, 0.25)
    assert np.array_equal(again.equaliser, noise(11))
    assert file.unpack(again.to_bytes())[1]["origin"].keys() >= {"equaliser", "dither"}


@pytest.mark.parametrize(
    ("key", "value"),
    [("dither", each) for each in ("wide", -1, np.nan, [0.1], 10**400)]
    + [
        ("equaliser", each)
        for each in ("taps", 3, {}, [], [1, 0], [[1, 0]] * 6, [[1, 0, 0, 0]] * 5)
    ]
    + [("equaliser", [[each, 0]] * 5) for each in (np.nan, 10**400)],
    ids=lambda each: str(each)[:12],
)
def test_a_damaged_equaliser_or_dither_is_named(key, value):
    tensors, facts = file.unpack(e2ephy.load("qam4").to_bytes())
    with pytest.raises(e2ephy.E2EError, match=f"the {key} is"):
        e2ephy.Model.from_bytes(file.pack(tensors, facts | {"origin": {key: value}}))


def test_a_failed_save_leaves_the_old_file(learned, tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (path := tmp_path / "m.safetensors").write_bytes(b"old")
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(e2ephy.E2EError, match="No space left"):
        learned.save(path)
    assert [each.read_bytes() for each in tmp_path.iterdir()] == [b"old"]


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.data())
def test_a_damaged_file_is_refused_or_has_the_same_weights(data):
    model = e2ephy.load("qam16")
    damaged = bytearray(model.to_bytes())
    damaged[data.draw(st.integers(0, len(damaged) - 1))] ^= data.draw(st.integers(1, 255))
    cut = data.draw(st.none() | st.integers(0, len(damaged)))
    try:
        loaded = e2ephy.Model.from_bytes(bytes(damaged[:cut]))
    except e2ephy.E2EError:
        return
    assert loaded.id == model.id


def test_a_newer_or_foreign_file_is_named_as_such():
    newer = e2ephy.load("qam4").to_bytes().replace(b'"format_version":"1"', b'"format_version":"3"')
    with pytest.raises(e2ephy.E2EError, match=r"format version 3.*upgrade"):
        e2ephy.Model.from_bytes(newer)
    with pytest.raises(e2ephy.E2EError, match="not a gr-e2e model"):
        e2ephy.Model.from_bytes(safetensors.numpy.save({"weight": np.ones(3)}))


@pytest.mark.parametrize(
    ("codebook", "cause"),
    [
        ([[1], [np.nan]], "NaN"),
        ([[2], [-2]], "power 4"),
        ([[4.5]] + [[0.1]] * 63, "the cap is 12 dB"),
        ([[1]], "M from 2"),
    ],
)
def test_no_model_is_unsafe_to_transmit(codebook, cause):
    with pytest.raises(e2ephy.E2EError, match=cause):
        with_nearest_point_decoder(np.array(codebook, complex), {})


def test_bad_arguments_are_quoted():
    model = e2ephy.load("qam16")
    for call, cause in (
        (lambda: model.encode([3, 16]), "message 16"),
        (lambda: model.encode([-1]), "message -1"),
        (lambda: model.encode([1.5]), "integers"),
        (lambda: model.decode(np.zeros((4, 2))), r"\(4, 2\)"),
        (lambda: e2ephy.load("qam65"), "qam65"),
    ):
        with pytest.raises(e2ephy.E2EError, match=cause):
            call()


def test_a_model_of_format_1_opens_whole():
    model = e2ephy.load(ROOT / "tests/fixtures/v1.safetensors")
    expected = json.loads((ROOT / "tests/fixtures/v1.json").read_text())
    assert (model.id, model.origin["settings"]["messages"]) == (expected["id"], 8)
    assert (model.dither, model.is_classical) == (pytest.approx(0.1545903), False)
    stored = file.unpack((ROOT / "tests/fixtures/v1.safetensors").read_bytes())[1]
    assert file.unpack(model.to_bytes())[1] == stored
    np.testing.assert_allclose(
        model.llr(np.array(expected["y"]).view(complex)), expected["llr"], atol=1e-2
    )


def test_importing_and_asking_for_help_load_nothing_heavy():
    result = python(
        "import sys, e2ephy\nfrom e2ephy.cli.main import commands\n"
        "commands.main(['--help'], standalone_mode=False)\n"
        "print('loaded', {'torch', 'matplotlib', 'numba', 'numpy'} & set(sys.modules))"
    )
    assert result.stdout.endswith("loaded set()\n")

import json
import shutil
import subprocess

import numpy as np
import pytest
import scipy.io
import sigmf
from helpers import DATA, ROOT, needs_data
from sample_files import RAILS, X, lines, samples, stored

import e2ephy
from e2ephy.recording.export import exported
from e2ephy.recording.opening import open_contents
from e2ephy.recording.pairs import read_capture
from e2ephy.recording.recorder import PairRecorder


@pytest.mark.parametrize("kind", ["cf32", "cf64", "ci16", "ci8", "cu8"])
def test_bare_samples_are_read_by_their_ending_or_by_a_named_type(tmp_path, kind):
    values, step = stored(kind)
    for name in (f"x.{kind.upper()}", "x.bin"):
        values.tofile(tmp_path / name)
    for name in (f"x.{kind.upper()}", f"x.bin:{kind}"):
        np.testing.assert_allclose(samples(tmp_path / name), X, atol=step)


@pytest.mark.parametrize(
    "kind",
    [
        "cf32_le",
        "cf32_be",
        "cf64_le",
        "ci32_le",
        "ci16_le",
        "ci16_be",
        "cu32_be",
        "cu16_le",
        "ci8",
        "cu8",
    ],
)
def test_sigmf_is_read_in_every_sample_type_and_as_an_archive(tmp_path, kind):
    values, step = stored(kind)
    values.tofile(tmp_path / "x.sigmf-data")
    recording = sigmf.SigMFFile(
        data_file=tmp_path / "x.sigmf-data", global_info={"core:datatype": kind}
    )
    recording.add_capture(0)
    recording.tofile(tmp_path / "x.sigmf-meta")
    recording.archive(tmp_path / "packed.sigmf")
    for name in ("x", "x.sigmf-meta", "x.sigmf-data", "packed.sigmf"):
        np.testing.assert_allclose(samples(tmp_path / name), X, atol=step)


def test_arrays_are_found_by_name_or_column(tmp_path):
    np.save(tmp_path / "a.npy", X)
    np.save(tmp_path / "rails.npy", RAILS.reshape(-1, 2))
    np.savez(tmp_path / "b.npz", tx=0 * X, rx=X)
    scipy.io.savemat(
        tmp_path / "c.mat", {"both": np.stack([X, 0 * X], 1), "run": {"rx": X}, "rate": 1e6}
    )
    scipy.io.savemat(tmp_path / "d.mat", {"I": X.real, "Q": X.imag})
    for name in (
        "a.npy",
        "rails.npy",
        "b.npz:rx",
        "b.npz:RX",
        "c.mat:both:0",
        "c.mat:0",
        "c.mat:run.rx",
        "d.mat",
    ):
        assert np.array_equal(samples(tmp_path / name), X), name
    with pytest.raises(e2ephy.E2EError, match=":tx or :rx"):
        samples(tmp_path / "b.npz")


@pytest.mark.parametrize(
    "text",
    [
        lines("{},{}\n"),
        "I,Q\n" + lines("{},{}\n"),
        "\ufeffi;q\r\n" + lines("{};{}\r\n", ","),
        "Capture of 3 May, bench 2\nRate,1e6\n\nI,Q\n" + lines("{},{}\n\n") + ",\n",
        "Q,I\n" + lines("{1},{0}\n"),
        '"I","Q"\n' + lines('"{}","{}"\n', ","),
        "Time (s)\tReal (V)\tImag (V)\n" + lines("{n}\t{}\t{}\n"),
        "# re im\n" + lines("  {}   {}\n"),
        "sep=;\nI;Q;\n" + lines("{};{};\n"),
        "0,1\n" + lines("{},{}\n"),
        "I,Q\nV,V\n" + lines("{}, {}\n"),
        "".join(f"{complex(v)}\n".replace("j", "i").strip("(").replace(")", "") for v in X),
    ],
    ids=range(12),
)
def test_csv_as_people_save_it_gives_the_same_samples(tmp_path, text):
    (tmp_path / "x.CSV").write_bytes(text.encode())
    assert np.array_equal(samples(tmp_path / "x.CSV"), X)


def test_a_csv_with_both_signals_lists_its_choices(tmp_path):
    (tmp_path / "x.csv").write_text("tx_i,tx_q,RxI,RxQ\n" + lines("0,0,{},{}\n"))
    assert np.array_equal(samples(tmp_path / "x.csv:rx"), samples(tmp_path / "x.csv:2,3"))
    with pytest.raises(e2ephy.E2EError, match=":tx or :rx"):
        samples(tmp_path / "x.csv")


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("x.cf32", b"", "empty"),
        ("x.cf32", X.tobytes()[:-3], "cut short"),
        ("x.cf32", stored("ci16")[0].tobytes(), "look like ci16"),
        ("x.cf32", stored("cf64")[0].tobytes(), "cf64"),
        ("x.ci16", X.tobytes(), "look like cf32"),
        ("x.ci8", stored("cu8")[0].tobytes(), "look like cu8"),
        ("x.csv", lines("{n},{}\n").encode(), "not I/Q samples"),
        ("x.csv", b"I,Q\n", "no rows of numbers"),
        ("x.csv", ("I,Q\n0.5,n/a\n" + lines("{},{}\n")).encode(), "line 2 "),
        ("x.csv", (lines("{},{}\n") + "0.5,(0.5)").encode(), "line 2001"),
        ("x.csv", (lines("{},{}\n") + "0.1").encode(), "line 2001"),
        ("x.csv", ("I,Q\n" + lines("{},{}\n", ",")).encode(), "semicolons"),
        ("x.csv", ("mag,phase\n" + lines("{},{}\n")).encode(), "not I/Q samples"),
        ("x.csv", ("time,i,q\n" + lines("{n},{},\n")).encode(), "not I/Q samples"),
        ("x.csv", ("I,Q\nn/a,0.5\n" + lines("{},{}\n")).encode(), "line 2 "),
        ("x.csv", (lines("{},{}\n") + "0,5,0,2").encode(), "line 2001"),
        ("x.csv", ("I,Q\n#DIV/0!,0.5\n" + lines("{},{}\n")).encode(), "line 2 "),
        ("x.csv", (lines("{},{}\n") + "#N/A,0.5\n1,2").encode(), "line 2001"),
        ("x.csv", ("ai,aq,bi,bq\n" + lines("{},{},1-,1\n")).encode(), "line 2 .* not 4"),
        ("x.npy", b"\x93NUMPY\x01\x00", "cut short"),
        ("x.npz", b"PK\x03\x04", "cut short"),
        ("x.mat", b"not a mat file" * 20, "not a MATLAB file"),
        ("x.sigmf-meta", b"{", "not valid SigMF"),
        ("x.sigmf", b"nothing", "not an archive"),
        ("x.xlsx", b"PK", "save it as CSV"),
        ("x.wav", b"RIFF\0\0\0\0WAVE", "not a WAV file"),
    ],
    ids=range(26),
)
def test_a_bad_file_names_its_cause(tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(e2ephy.E2EError, match=cause):
        samples(tmp_path / name)


@needs_data
def test_stereo_audio_opens_and_is_not_taken_for_iq():
    path = DATA / "sigmf_logo/sigmf_logo.sigmf-meta"
    assert [(c.size, c.is_complex) for c in open_contents(path, None)[0].columns] == [
        (288_000, False)
    ] * 2
    with pytest.raises(e2ephy.E2EError, match="2 real-valued series"):
        samples(path)


def test_a_recording_of_pairs_is_valid_while_open_and_after_a_kill_and_is_never_overwritten(
    tmp_path,
):
    recorder = PairRecorder(tmp_path / "pairs")
    recorder.add(X, 2 * X)
    sigmf.fromfile(tmp_path / "pairs.sigmf-meta").validate()
    with recorder.path.open("ab") as file:
        file.write(b"\0" * 5)
    assert np.array_equal(read_capture(tmp_path / "pairs", tmp_path / "pairs").pairs.y, 2 * X)
    recorder.close()
    with pytest.raises(e2ephy.E2EError, match="exists already"):
        PairRecorder(tmp_path / "pairs.sigmf-meta")


def test_a_recording_of_format_1_opens_and_a_newer_one_is_refused(tmp_path):
    path = ROOT / "tests/fixtures/v1.sigmf-meta"
    pairs = read_capture(path, path).pairs
    assert (len(pairs.x), np.mean(abs(pairs.y - pairs.x) ** 2)) == (
        512,
        pytest.approx(0.01, rel=0.1),
    )
    shutil.copy(path.with_suffix(".sigmf-data"), tmp_path)
    (tmp_path / path.name).write_text(
        path.read_text().replace('format_version": 1', 'format_version": 3')
    )
    with pytest.raises(e2ephy.E2EError, match="format version 3"):
        samples(tmp_path / path.name)


@pytest.mark.parametrize("suffix", [".json", ".csv", ".npy", ".mat"])
def test_an_export_loads_again_with_the_same_points_and_labels(learned, tmp_path, suffix):
    for model in (
        learned,
        e2ephy.load("hamming84"),
        e2ephy.load("hamming74"),
        e2ephy.load("qam2x8"),
    ):
        (path := tmp_path / f"points{suffix}").write_bytes(exported(model, suffix))
        assert np.array_equal(e2ephy.load(path).codebook, model.codebook)


@pytest.mark.skipif(not shutil.which("g++"), reason="there is no compiler")
def test_the_c_header_compiles_to_the_same_floats(learned, tmp_path):
    (tmp_path / "book.h").write_bytes(exported(learned, ".h"))
    (tmp_path / "main.c").write_text(
        '#include <stdio.h>\n#include "book.h"\n'
        "int main(void) { fwrite(e2e_codebook, sizeof e2e_codebook, 1, stdout); }"
    )
    subprocess.run(["g++", "-Werror", "main.c", "-o", "main"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "main"]) == learned.codebook.tobytes()


def test_a_users_table_is_ordered_by_its_labels_and_scaled_to_the_limit(tmp_path):
    (tmp_path / "mine.csv").write_text("Label;I;Q\n1;3;0\n0;-3;0\n")
    (tmp_path / "twice.json").write_text(json.dumps([[1, 0], [1, 0]]))
    assert e2ephy.load(tmp_path / "mine.csv").codebook.tolist() == [[-1], [1]]
    with pytest.raises(e2ephy.E2EError, match="the same"):
        e2ephy.load(tmp_path / "twice.json")

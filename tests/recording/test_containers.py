"""Samples inside other programs' binary formats."""

import json
import shutil
import struct
import zipfile

import numpy as np
import pytest
import scipy.io
import soundfile
from click.testing import CliRunner
from helpers import assert_refused, gr_e2e, noise
from sample_files import RAILS, X, advised, samples, stored, write_mat73, write_tar
from scipy.io import wavfile

from e2ephy import E2EError
from e2ephy.cli.probe import probe
from e2ephy.recording.opening import open_recording
from e2ephy.recording.pairs import read_capture

IQ = RAILS.reshape(-1, 2)


def assert_reads(name, expected=X, step=1e-6):
    np.testing.assert_allclose(samples(name), expected, atol=1.5 * step)


@pytest.mark.parametrize("form", ["WAV", "WAVEX", "RF64", "W64"])
@pytest.mark.parametrize(
    ("subtype", "bits"),
    [("PCM_U8", 8), ("PCM_16", 16), ("PCM_24", 24), ("PCM_32", 24), ("FLOAT", 24), ("DOUBLE", 24)],
)
def test_wav_is_read_in_any_sample_type(tmp_path, form, subtype, bits):
    soundfile.write(path := tmp_path / "x.wav", IQ, 2_000_000, subtype, format=form)
    assert_reads(path, step=2.0 ** (1 - bits))
    assert_reads(f"{path}:1,0", 1j * X.conj(), 2.0 ** (1 - bits))
    assert open_recording(path).facts["sample_rate"] == 2e6


@pytest.mark.parametrize("stated", [8000, 0, 400, 2**32 - 1])
@pytest.mark.parametrize("name", ["x.wav", "x.iq", "x.wav:ci16"])
def test_only_a_wavs_samples_are_read_and_all_of_them(tmp_path, stated, name):
    def chunk(tag, data, size=None):
        return tag + struct.pack("<I", len(data) if size is None else size) + data

    values, step = stored("ci16")
    body = chunk(b"fmt ", struct.pack("<HHIIHH", 1, 2, 48_000, 192_000, 4, 16))
    body += chunk(b"auxi", bytes(164)) + chunk(b"data", values.tobytes(), stated)
    body += chunk(b"id3 ", b"x" * 9000) if stated == values.nbytes else b""
    (tmp_path / name.partition(":")[0]).write_bytes(chunk(b"RIFF", b"WAVE" + body))
    assert_reads(tmp_path / name, step=step)


def test_a_wav_of_other_than_two_channels_is_not_guessed_at(tmp_path):
    wavfile.write(tmp_path / "four.wav", 8000, np.hstack([0 * IQ, IQ]))
    wavfile.write(tmp_path / "mono.wav", 8000, RAILS)
    assert np.array_equal(advised(tmp_path / "four.wav", "4 real")["2,3"], X)
    with pytest.raises(E2EError, match="needs both I and Q"):
        samples(tmp_path / "mono.wav")


def test_probes_in_a_wav_pair_with_their_capture(tmp_path):
    sent, heard = tmp_path / "probes.wav", tmp_path / "heard.wav"
    arguments = ["--out", str(sent), "--frames", "2", "--sample-rate", "2e6"]
    assert CliRunner().invoke(probe, arguments, catch_exceptions=False).exit_code == 0
    rate, rails = wavfile.read(sent)
    assert (rate, rails.dtype, rails.shape[1]) == (2_000_000, np.int16, 2)
    wavfile.write(heard, rate, np.tile(rails / 65536, (2, 1))[999:])
    capture = read_capture(sent, heard)
    assert capture.kind == "symbols"
    assert np.mean(abs(capture.pairs.y - capture.pairs.x) ** 2) < 1e-3


@pytest.mark.parametrize("detached", [False, True])
@pytest.mark.parametrize("kind", ["cf32", "cf64", "ci16", "ci8", "pairs of ci16"])
def test_a_file_meta_sinks_segments_are_joined(tmp_path, kind, detached):
    gr = pytest.importorskip("gnuradio.gr")
    import pmt
    from gnuradio import blocks

    values, step = stored(kind.split()[-1])
    rail = {1: blocks.GR_FILE_BYTE, 2: blocks.GR_FILE_SHORT, 4: blocks.GR_FILE_FLOAT}
    rail, size = rail.get(values.itemsize, blocks.GR_FILE_DOUBLE), 2 * values.itemsize
    tags = [
        gr.python_to_tag({"offset": at, "key": pmt.intern(key), "value": pmt.from_double(1e9)})
        for at, key in ((0, "rx_freq"), (750, "gain"))
    ]
    path = tmp_path / "x.dat"
    source = blocks.vector_source_b(values.view("u1").tolist(), False, size, tags)
    is_complex = "pairs" not in kind
    sink = blocks.file_meta_sink(
        size, str(path), 1e6, 1, rail, is_complex, 600, pmt.make_dict(), detached
    )
    graph = gr.top_block()
    graph.connect(source, sink)
    graph.run()
    sink.close()
    assert_reads(path, step=step)
    assert open_recording(path).facts["sample_rate"] == 1e6
    if detached:
        assert_reads(f"{path}.hdr", step=step)
    else:  # as a flowgraph that was killed leaves it
        data = path.read_bytes()
        at = data.rindex(b"bytes") + 6
        path.write_bytes(data[:at] + bytes(8) + data[at + 8 :])
        assert_reads(path, step=step)


def iq_tar(path, data, **fields):
    fields = {"Samples": 2000, "Clock": 3.2e7, "DataFilename": "File.bin"} | fields
    xml = "".join(f"<{tag}>{value}</{tag}>" for tag, value in fields.items())
    xml = f"<RS_IQ_TAR_FileFormat>{xml}</RS_IQ_TAR_FileFormat>"
    return write_tar(
        path, {"File.xml": xml.encode(), "a.xslt": b"<a/>", "File.bin": data.tobytes()}
    )


def test_an_iq_tar_is_read_as_its_description_says(tmp_path):
    path = tmp_path / "x.iq.tar"
    for name, kind in (("int8", "ci8"), ("int16", "ci16"), ("int32", "ci32"), ("float64", "cf64")):
        values, step = stored(kind)
        unit = 2.0 ** (1 - 8 * values.itemsize) if "int" in name else 1
        iq_tar(path, values, Format="complex", DataType=name, ScalingFactor=unit / 2)
        assert_reads(path, X / 2, step)
    assert open_recording(path).facts["sample_rate"] == 3.2e7
    floats = {"DataType": "float32", "NumberOfChannels": 2}
    polar = np.stack([abs(X), np.angle(X)], 1)
    iq_tar(path, np.hstack([0 * polar, polar]), Format="polar", ScalingFactor=2, **floats)
    np.testing.assert_allclose(advised(path, "2 signals")["1"], 2 * X, atol=1e-6)
    iq_tar(path, IQ, Format="real", **floats)
    assert np.array_equal(advised(path, "2 real")["0,1"], X)
    with pytest.raises(E2EError, match="cut short"):
        samples(iq_tar(path, IQ, Format="complex", **floats))


def test_an_iq_tar_with_no_description_is_read_by_its_members_name(tmp_path):
    assert_reads(write_tar(tmp_path / "x.iq.tar", {"x.complex.1ch.float32": X.tobytes()}))


@pytest.mark.parametrize("version", ["7", "7.3"])
def test_matlab_structures_and_cells_list_choices_that_work(tmp_path, version):
    path, others = (
        tmp_path / "x.mat",
        {"note": "bench 2", "rate": 1e6, "run": {"I": X.real, "Q": X.imag}},
    )
    both = np.stack([6 * X, 7 * X], 1)
    if version == "7":
        sweep, cells = np.zeros(2, [("tx", "O"), ("rx", "O")]), np.empty(2, object)
        sweep[0], sweep[1], cells[0], cells[1] = (2 * X, 3 * X), (4 * X, 5 * X), "text", both
        scipy.io.savemat(path, {"sweep": sweep, "c": cells, **others})
    else:
        sweep = ({"tx": 2 * X, "rx": 3 * X}, {"tx": 4 * X, "rx": 5 * X})
        write_mat73(path, {"sweep": sweep, "c": ["text", both], **others})
    names = ["run", "sweep.0.tx", "sweep.0.rx", "sweep.1.tx", "sweep.1.rx", "c.1:0", "c.1:1"]
    found = advised(path, "7 signals")
    assert set(found) == set(names)
    for gain, name in enumerate(names, 1):
        assert np.array_equal(found[name], gain * X), name
    assert_reads(f"{path}:sweep(2).rx", 5 * X)


def test_variables_that_differ_in_case_or_are_real_matrices_are_told_apart(tmp_path):
    scipy.io.savemat(tmp_path / "a.mat", {"x": X, "X": 2 * X})
    np.savez(tmp_path / "b.npz", tx=2 * IQ, rx=IQ.T)
    assert np.array_equal(advised(tmp_path / "a.mat", "2 signals")["X"], 2 * X)
    assert np.array_equal(advised(tmp_path / "b.npz", "2 signals")["rx"], X)


def description(fields=(), captures=({"core:sample_start": 0},), annotations=()):
    described = {"core:datatype": "cf32_le", "core:version": "1.2.0", **dict(fields)}
    return json.dumps({"global": described, "captures": captures, "annotations": annotations})


@pytest.mark.parametrize("offset", [0, 100_000])
def test_sigmf_headers_trailers_and_offsets_are_as_specified(tmp_path, offset):
    fields = {"core:dataset": "x.dat", "core:trailing_bytes": 5, "core:offset": offset}
    captures = [
        {"core:sample_start": offset + start, "core:header_bytes": header}
        for start, header in ((0, 16), (400, 0), (1000, 3))
    ]
    notes = [{"core:sample_start": offset + 1900, "core:sample_count": 100}]
    (tmp_path / "x.sigmf-meta").write_text(description(fields, captures, notes))
    data = b"H" * 16 + X[:1000].tobytes() + b"HHH" + X[1000:].tobytes() + b"TTTTT"
    (tmp_path / "x.dat").write_bytes(data)
    assert_reads(tmp_path / "x.sigmf-meta")
    assert_reads(tmp_path / "x.dat")
    (tmp_path / "x.dat").write_bytes(data[:-8])
    with pytest.raises(E2EError, match="cut short"):
        samples(tmp_path / "x.sigmf-meta")


def test_sigmf_samples_must_match_their_hash(tmp_path):
    (tmp_path / "x.sigmf-meta").write_text(description({"core:sha512": "0" * 128}))
    X.tofile(tmp_path / "x.sigmf-data")
    with pytest.raises(E2EError, match="sha512"):
        samples(tmp_path / "x")


@pytest.mark.parametrize("ending", ["sigmf", "sigmf.gz", "sigmf.zip", "sigmf-collection"])
def test_several_sigmf_recordings_are_listed_and_each_can_be_chosen(tmp_path, ending):
    files = {}
    for name, gain in (("tx", 1), ("rx", 2)):
        files[f"{name}.sigmf-meta"] = description({"core:sample_rate": gain}).encode()
        files[f"{name}.sigmf-data"] = (gain * X).tobytes()
    path = tmp_path / f"two.{ending}"
    if ending == "sigmf-collection":
        for name, data in files.items():
            (tmp_path / name).write_bytes(data)
        streams = [{"name": "tx", "hash": ""}, ["rx", ""]]
        path.write_text(json.dumps({"collection": {"core:streams": streams}}))
    elif ending == "sigmf.zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, data in files.items():
                archive.writestr(name, data)
    else:
        nested = {f"{name[:2]}/{name}": data for name, data in files.items()}
        write_tar(path, nested, "w:gz" if ending.endswith("gz") else "w")
    found = advised(path, "2 signals")
    assert np.array_equal([found["tx"], found["rx"]], [X, 2 * X])
    assert open_recording(f"{path}:rx").facts["sample_rate"] == 2


TYPES = ["cf32", "cf64", "ci16", "ci8", "cu8", "ci16_be", "cf32_be"]


@pytest.mark.parametrize("actual", TYPES)
def test_a_wrong_sample_type_is_named_and_the_advice_works(tmp_path, actual):
    values, step = stored(actual)
    values.tofile(tmp_path / "x.sigmf-data")
    shutil.copy(tmp_path / "x.sigmf-data", tmp_path / "x.iq")
    shutil.copy(tmp_path / "x.sigmf-data", tmp_path / "x.unheard")
    found = [advised(tmp_path / "x.unheard", "not known")]
    found += [advised(tmp_path / "x.iq", "type is likely wrong")] if actual != "cf32" else []
    for stated in set(TYPES) - {actual}:
        (tmp_path / "x.sigmf-meta").write_text(description({"core:datatype": stated}))
        found.append(advised(tmp_path / "x.sigmf-meta", "type is likely wrong"))
    for each in found:
        np.testing.assert_allclose(each[actual], X, atol=1.5 * step)


@pytest.mark.parametrize("kind", ["ci16", "ci8", "cf32", "cf64"])
def test_unusual_signals_of_the_right_type_are_not_refused(tmp_path, kind):
    z = noise(20_000).astype(complex)
    qpsk = np.sign(z.view(float)).view(complex)
    signals = [z / abs(z), 0.4 * qpsk, 0.4 * qpsk + 0.01 * z[::-1], z / 2000, z.real / 5 + 0j]
    signals += [np.rint(z.view(float) * 20).view(complex) / 128, np.r_[0 * z, z[:99] / 4, 0 * z]]
    rail = stored(kind)[0].dtype
    for signal in signals:
        top = 1 if rail.kind == "f" else np.iinfo(rail).max + (signal is signals[-2])
        (signal.view(float) * top).astype(rail).tofile(path := tmp_path / f"x.{kind}")
        assert_reads(path, signal, 1e-6 if rail.kind == "f" else 2 / top)


def test_a_matlab_file_with_a_damaged_type_is_named_as_damaged(tmp_path):
    scipy.io.savemat(path := tmp_path / "x.mat", {"x": np.ones(8)})
    data = bytearray(path.read_bytes())
    data[176] = 0  # the type of its numbers
    path.write_bytes(data)
    assert_refused(gr_e2e("inspect", path), "not a MATLAB file")

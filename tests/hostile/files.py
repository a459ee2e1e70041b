"""Targets on disk. A damaged file is read or refused with `E2EError`, and nothing else happens."""

import io
import json
import struct
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import safetensors.numpy
import scipy.io
from hostile import draws
from sample_files import X, write_tar
from scipy.io import wavfile

from e2ephy import E2EError, Model, load
from e2ephy.channels.settings import channel_settings
from e2ephy.fec.alist import read_code
from e2ephy.learner.checkpoint import FORMAT, read_checkpoint
from e2ephy.recording.opening import open_recording

X = X[:64]
RAILS = X.view(np.float32).reshape(-1, 2)
ROWS = "".join(f"{n},{i:.4f},{q:.4f}\n" for n, (i, q) in enumerate(RAILS)).encode()
POINTS = json.dumps({"points": RAILS.tolist()[:4], "labels": ["00", "01", "11", "10"]})
FIELDS = {"datatype": "cf32_le", "version": "1.2.0", "sample_rate": 1e6, "num_channels": 1}
FIELDS |= {"offset": 0, "trailing_bytes": 0, "dataset": "x.sigmf-data", "description": "a"}
SIGMF = json.dumps(
    {
        "global": {f"core:{name}": value for name, value in FIELDS.items()},
        "captures": [{"core:sample_start": n, "core:header_bytes": 0} for n in (0, 9)],
        "annotations": [{"core:sample_start": 0, "core:sample_count": 9}],
    }
)
COLLECTION = json.dumps({"collection": {"core:streams": [{"name": "x", "hash": ""}, ["x", ""]]}})
IQ_TAR = {"Samples": 64, "Clock": 3.2e7, "Format": "complex", "DataType": "float32"}
IQ_TAR |= {"ScalingFactor": 1, "NumberOfChannels": 1, "DataFilename": "x.bin"}
ALIST = b"6 3\n2 3\n2 2 2 1 1 1\n3 3 3\n1 3\n1 2\n2 3\n1 0\n2 0\n3 0\n1 2 4\n2 3 5\n1 3 6\n"
YAML = b"esn0_db: &a 12\nechoes: [[1.5, 0.2j], [*a, 1]]\nphase_noise_dbc_hz: {1e3: -75}\nseed: 1\n"


def written(write):
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def file_meta():
    """Return one segment as GNU Radio's File Meta Sink writes it."""
    values = {
        "version": b"\3" + bytes(4),
        "rx_rate": b"\4" + struct.pack(">d", 1e6),
        "rx_time": b"\x0c\0\0\0\2\x0b" + bytes(8) + b"\4" + bytes(8),
        "size": b"\3" + struct.pack(">i", 8),
        "type": b"\3" + struct.pack(">i", 5),
        "cplx": b"\0",
        "strt": b"\x0b" + struct.pack(">Q", 149),
        "bytes": b"\x0b" + struct.pack(">Q", X.nbytes),
    }
    entries = (b"\x09\7\2\0" + bytes([len(k)]) + k.encode() + v for k, v in values.items())
    return b"".join(entries) + b"\6" + X.tobytes()


def read_signal(path):
    signal = open_recording(path).signal
    return signal.read(0, min(signal.size, 10_000))


def sample(name, folder, damage, spoil):
    """Write the file `name` in `folder`, with `damage` to its bytes or to a part, and read it."""
    path, npy = folder / name, written(lambda file: np.save(file, X))
    sigmf = {"x.sigmf-meta": SIGMF.encode(), "x.sigmf-data": X.tobytes()}
    if "sigmf" in name:
        for part, data in sigmf.items():
            (folder / part).write_bytes(data)
    xml = "".join(f"<{tag}>{value}</{tag}>" for tag, value in IQ_TAR.items())
    xml = f"<RS_IQ_TAR_FileFormat>{xml}</RS_IQ_TAR_FileFormat>".encode()
    facts = {"format": FORMAT, "format_version": "1", "run": '{"seed": 1}'}
    contents = {
        "x.cf32": lambda: damage(X.tobytes()),
        "x.csv": lambda: damage(b"n,I,Q\n" + ROWS),
        "x.dat": lambda: damage(2 * file_meta()),
        "x.npy": lambda: damage(npy),
        "x.npz": lambda: damage(zipped({"x.npy": npy})),
        "inner.npz": lambda: zipped({"x.npy": damage(npy)}),
        # SciPy's own reader may crash on damaged variables, so only the file's header is damaged.
        "x.mat": lambda: (
            damage((mat := written(lambda f: scipy.io.savemat(f, {"x": X})))[:128]) + mat[128:]
        ),
        "x.wav": lambda: damage(written(lambda file: wavfile.write(file, 8000, RAILS))),
        "x.sigmf-meta": lambda: spoil(SIGMF),
        "x.sigmf-collection": lambda: spoil(COLLECTION),
        "x.sigmf": lambda: damage(write_tar(path, sigmf).read_bytes()),
        "x.sigmf.gz": lambda: damage(write_tar(path, sigmf, "w:gz").read_bytes()),
        "x.sigmf.zip": lambda: damage(zipped(sigmf)),
        "x.iq.tar": lambda: write_tar(
            path, {"x.xml": damage(xml), "x.bin": X.tobytes()}
        ).read_bytes(),
        "points.csv": lambda: damage(b"label,I,Q\n" + ROWS),
        "points.json": lambda: spoil(POINTS),
        "points.npy": lambda: damage(npy),
        "code.alist": lambda: damage(ALIST),
        "channel.yaml": lambda: damage(YAML),
        "checkpoint": lambda: damage(
            safetensors.numpy.save({"round0": RAILS.reshape(2, -1, 2)}, facts)
        ),
    }
    path.write_bytes(contents[name]())
    readers = {"points": load, "channel": channel_settings, "checkpoint": read_checkpoint}
    return (readers | {"code": lambda path: read_code(str(path))}).get(path.stem, read_signal)(path)


ENDINGS = "cf32 csv dat npy npz mat wav sigmf-meta sigmf-collection sigmf sigmf.gz sigmf.zip iq.tar"
NAMES = [f"x.{ending}" for ending in ENDINGS.split()] + ["inner.npz", "code.alist", "channel.yaml"]
NAMES += ["points.csv", "points.json", "points.npy", "checkpoint"]


def readers(rng):
    """Each type of file that is read."""
    with tempfile.TemporaryDirectory() as folder, suppress(E2EError):
        sample(
            rng.choice(NAMES),
            Path(folder),
            lambda data: draws.damaged(rng, data),
            lambda text: draws.spoiled_json(rng, text),
        )


def model_file(rng):
    """A model that loads can be used and saved."""
    data = draws.model_file(rng)
    try:
        model = Model.from_bytes(draws.damaged(rng, data) if rng.random() < 0.2 else data)
    except E2EError:
        return
    words = model.encode(np.arange(model.messages))
    assert np.mean(abs(words) ** 2) <= 1.001 and model.decode(words).max() < model.messages
    assert Model.from_bytes(model.to_bytes()).id == model.id
    assert not model.stage or abs(model.stage(words.ravel())).max() < 1

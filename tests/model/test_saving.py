import json
import os

import numpy as np
import pytest
from click.testing import CliRunner
from helpers import python
from scipy.io import loadmat

import e2ephy
from e2ephy.atomic import save_keeping_old
from e2ephy.cli.export import export
from e2ephy.recording.export import exported
from e2ephy.report.figures import panels, render


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def full(*_):
    raise OSError(28, "No space left on device")


def test_one_model_always_gives_the_same_bytes(learned, tmp_path):
    (data,) = {learned.to_bytes() for _ in range(20)}
    learned.save(tmp_path / "a")
    python("import e2ephy; e2ephy.load('a').save('b')", cwd=tmp_path, check=True)
    assert contents(tmp_path) == {"a": data, "b": data}


def test_exports_and_figures_hold_no_date(learned, monkeypatch):
    def files(day):
        monkeypatch.setenv("SOURCE_DATE_EPOCH", str(86400 * day))
        monkeypatch.setattr("time.asctime", lambda: str(day))
        return exported(learned, ".mat"), *(render(panels(1, 1)[0], s) for s in (".pdf", ".svg"))

    assert files(1) == files(2)


@pytest.mark.parametrize("has_links", [True, False])
@pytest.mark.parametrize("failing", ["os.fsync", "pathlib.Path.replace"])
def test_a_full_disk_leaves_the_old_file_under_its_name(tmp_path, monkeypatch, failing, has_links):
    (path := tmp_path / "m.safetensors").write_bytes(b"old")
    if not has_links:
        monkeypatch.setattr(os, "link", full)
    with monkeypatch.context() as disk, pytest.raises(e2ephy.E2EError, match="No space left"):
        disk.setattr(failing, full)
        save_keeping_old(path, b"new")
    assert contents(tmp_path) == {"m.safetensors": b"old"}
    for _ in range(2):
        save_keeping_old(path, b"new")
    assert contents(tmp_path) == {"m.safetensors": b"new", "m.1.safetensors": b"old"}


def test_every_export_has_the_received_points_and_loads_with_the_sent(learned, tmp_path):
    learned.save(tmp_path / "m.safetensors")
    tables = [tmp_path / f"p.{ending}" for ending in ("json", "csv", "npy", "mat")]
    outs = [f"--out={path}" for path in (*tables, tmp_path / "p.h")]
    said = CliRunner().invoke(export, [str(tmp_path / "m.safetensors"), *outs]).output
    assert "by distance from the received points" in said
    for path in tables:
        assert np.array_equal(e2ephy.load(path).codebook, learned.codebook)
    header = (tmp_path / "p.h").read_text().split("e2e_received")[1].splitlines()[1:17]
    for rails in (
        json.loads(tables[0].read_bytes())["received"],
        np.loadtxt(tmp_path / "p.received.csv", delimiter=",", skiprows=1)[:, 1:],
        np.load(tmp_path / "p.received.npy").view(np.float32),
        loadmat(tmp_path / "p.received.mat")["received"].copy().view(float),
        [line.strip(" {f},").split("f, ") for line in header],
    ):
        points = np.array(rails, np.float32, order="C").view(np.complex64)
        assert np.array_equal(points, learned.received_points)
    assert not np.array_equal(learned.received_points, learned.codebook)

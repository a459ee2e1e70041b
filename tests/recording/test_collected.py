"""A collector's recording keeps each frame's stage, waveforms and noise."""

import json
from contextlib import closing

import numpy as np
import pytest
import sigmf
from helpers import PlainLink, collector_process, noise

import e2ephy
from e2ephy.dsp.pulse import TX_RMS
from e2ephy.recording.pairs import read_capture, read_captures
from e2ephy.recording.recorder import PairRecorder
from e2ephy.transport.address import Address
from e2ephy.transport.client import LinkClient
from e2ephy.transport.messages import Probe

QUIET, QUIETER = (e2ephy.Stage.backoff(db, 2) for db in (6, 12))


@pytest.fixture
def name(tmp_path):
    """Frames of 100 pairs that each hold their number, and waveforms of the odd ones."""
    with closing(PairRecorder(tmp_path / "r")) as recorder:
        for number, stage in enumerate([None, QUIET, QUIETER, QUIET, None, QUIET]):
            x, waveforms = np.full(100, number), np.full((2, number % 2 * 50), number + 1j)
            recorder.add(x, x, waveforms, 2, stage.to_bytes() if stage else b"")
    return tmp_path / "r"


def test_a_live_links_frames_are_kept_by_their_stage(tmp_path):
    x, name = noise(5040, power=0.9), tmp_path / "monday"
    with collector_process("--record", name) as collector:
        address = Address.parse(collector.endpoint)
        with PlainLink(address, esn0_db=25), LinkClient(address, "trainer", 60) as link:
            for probe in Probe.of(x), Probe.of(x, QUIET, waveform=True):
                link.pairs([probe])
        collector.kill()
    plain, staged = read_captures(name, name)
    assert (plain.stage, plain.sps, plain.waveforms()) == (None, 2, [])
    assert staged.stage.to_bytes() == QUIET.to_bytes() and np.array_equal(staged.pairs.x[:5040], x)
    sent, received = staged.waveforms()[0]
    assert sent.std() == pytest.approx(TX_RMS * 0.95 / 2, rel=0.03)
    assert abs(np.corrcoef(sent, received)[0, 1]) > 0.95
    lines = (tmp_path / "monday.frames.jsonl").read_text().splitlines()
    noise_db = [np.mean(json.loads(lines[at])["noise_db"]) for at in (0, -1)]
    assert noise_db == pytest.approx([-25, -19], abs=1)
    for recording in ("monday", "monday.waveforms"):
        sigmf.fromfile(tmp_path / f"{recording}.sigmf-meta").validate()


def test_stages_are_never_mixed(name, caplog):
    captures = read_captures(name, name)
    assert [sorted(set(each.pairs.x.real)) for each in captures] == [[2], [0, 4], [1, 3, 5]]
    assert [sent[0].real for sent, _ in captures[2].waveforms()] == [1, 3, 5]
    assert len(read_capture(name, name).pairs.x) == 300 and "not the 300" in caplog.text


def test_a_kill_within_a_frame_loses_only_that_frame(name):
    for ending, lost in (".frames.jsonl", 9), (".sigmf-data", 1600), (".waveforms.sigmf-data", 800):
        path = name.with_suffix(ending)
        path.write_bytes(path.read_bytes()[:-lost])
    captures = read_captures(name, name)
    assert [sorted(set(each.pairs.x.real)) for each in captures] == [[2], [1, 3], [0, 4]]
    assert len(captures[1].waveforms()) == 2


def test_a_lost_or_damaged_list_of_frames_is_named(name):
    path = name.with_suffix(".frames.jsonl")
    lines = path.read_text().splitlines(keepends=True)
    for text, words in (
        ("".join([lines[0], "{\n", *lines[2:]]), "line 2 is damaged"),
        ("".join(lines[2:]), "line 2 names a stage"),
    ):
        path.write_text(text)
        with pytest.raises(e2ephy.E2EError, match=words):
            read_captures(name, name)
    path.unlink()
    with pytest.raises(e2ephy.E2EError, match=r"r\.frames\.jsonl, which says which, is missing"):
        read_captures(name, name)


def test_with_no_stage_the_two_files_of_version_1_are_enough(tmp_path):
    with closing(PairRecorder(name := tmp_path / "r")) as recorder:
        recorder.add(noise(100), noise(100, 1), sps=2)
    name.with_suffix(".frames.jsonl").unlink()
    meta = json.loads(name.with_suffix(".sigmf-meta").read_text())
    assert meta["global"]["gr_e2e:format_version"] == 1
    assert np.array_equal(read_capture(name, name).pairs.y, noise(100, 1))

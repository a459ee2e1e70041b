"""The sound-card flowgraphs, with sox for the loudspeaker, the room and the microphone."""

import os
import shutil
import subprocess

import pytest
from click.testing import CliRunner
from gnuradio import audio, blocks
from helpers import random_bytes, wait_for
from programs import finish, started

from e2ephy.cli.probe import probe
from e2ephy.trainer.files import train_from_files

pytestmark = pytest.mark.skipif(not shutil.which("sox"), reason="sox is not installed")
SOX = ["sox", "-V1", "-R"]
EFFECTS = {
    "overdrive": "overdrive 20 20",
    "reverberation": "reverb 50",
    "an echo": "echo 0.8 0.9 15 0.5",
    "an echo that is the stronger": "echo 0.4 0.9 15 0.8",
    "a fast clock": "speed 1.0003",
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def through_sox(programs, effect, *options):
    """Send sent.bin by WAV files, and return the receiver's status."""
    finish(programs["wav_transmitter"], *options)
    subprocess.run([*SOX, "sent.wav", "received.wav", *effect.split()], check=True)
    return finish(programs["wav_receiver"], *options[:1]).rx.status()


@pytest.mark.parametrize("effect", [*EFFECTS.values(), "rate 44100 channels 2 pad 1.3 0.5"])
def test_a_file_arrives_whole_by_wav(programs, folder, effect):
    (folder / "sent.bin").write_bytes(data := random_bytes(2500))
    through_sox(programs, effect)
    assert (folder / "received.bin").read_bytes() == data


@pytest.mark.parametrize("effect", ["trim 0 10 =20", "trim 0 20", "trim 0 3"])
def test_a_recording_that_lacks_bytes_fails(programs, folder, effect):
    (folder / "sent.bin").write_bytes(random_bytes(2500))
    with pytest.raises(SystemExit, match="not a whole copy"):
        through_sox(programs, effect)


@pytest.mark.parametrize("effect", EFFECTS.values(), ids=EFFECTS)
def test_a_live_link_adapts_and_delivers_a_file_whole(programs, folder, monkeypatch, effect):
    # Overdriven, the link spends up to 500,000 symbols on finding a mode, as the reports fall.
    (folder / "sent.bin").write_bytes(data := random_bytes(120_000))
    raw = ["-t", "f32", "-r", "48000", "-c", "1", "-"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*SOX, *raw, *raw, *effect.split()], **pipes) as sox:
        play, record = os.dup(sox.stdin.fileno()), os.dup(sox.stdout.fileno())
        monkeypatch.setattr(audio, "sink", lambda *_: blocks.file_descriptor_sink(4, play))
        monkeypatch.setattr(audio, "source", lambda *_: blocks.file_descriptor_source(4, record))
        files = "--sent-file=sent.bin", "--received-file=received.bin"
        with started(programs["audio_link"], *files) as link:
            try:
                wait_for(lambda: link.received.nitems_read(0) == len(data))
            finally:
                sox.kill()
    assert (folder / "received.bin").read_bytes() == data
    assert 8 * len(data) / link.rx.status()["symbols"] > 0.6  # the most robust mode has 0.37


def test_one_round_by_wav_mends_an_overdriven_link(programs, folder):
    (folder / "sent.bin").write_bytes(data := random_bytes(20_000))
    with pytest.raises(SystemExit, match="not a whole copy"):
        through_sox(programs, EFFECTS["overdrive"], "--model=qam64", "--code-rate=0.9")
    assert CliRunner().invoke(probe, "--audio --frames 4 --out probes.wav").exit_code == 0
    subprocess.run([*SOX, "probes.wav", "capture.wav", *EFFECTS["overdrive"].split()], check=True)
    model = train_from_files([("probes.wav", "capture.wav")], objective="gmi")
    (folder / "m.safetensors").write_bytes(model.to_bytes())
    through_sox(programs, EFFECTS["overdrive"], "--model=m.safetensors", "--code-rate=0.9")
    assert (folder / "received.bin").read_bytes() == data

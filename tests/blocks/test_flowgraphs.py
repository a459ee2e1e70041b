"""The flowgraphs that need no device. Those that are spawned run as a user's do: no PYTHONPATH."""

import os
import shutil
import signal
import subprocess
import sys

import pytest
from helpers import ROOT, collector_process, gr_e2e, gr_e2e_json, random_bytes, wait_for
from programs import finish, started

from e2ephy.host.processes import child
from e2ephy.transport.address import Address
from e2ephy.transport.client import LinkClient

ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"} | {
    "QT_QPA_PLATFORM": "offscreen"
}


def test_no_flowgraph_is_left_out(programs):
    tests = "".join(path.read_text() for path in (ROOT / "tests/blocks").glob("*.py"))
    assert set(programs) == {path.stem for path in (ROOT / "flowgraphs").iterdir()}
    assert [name for name in programs if f'programs["{name}"]' not in tests] == []


@pytest.mark.parametrize("options", ["", "--model=qam64", "--profile=EPA --doppler-hz=1"])
def test_the_flowgraph_with_displays_carries_data(programs, address, options):
    with started(programs["simulated_link_qt"], f"--endpoint={address}", *options.split()) as link:
        wait_for(lambda: link.rx.status()["bytes"] > 60_000)


def test_a_copied_and_compiled_example_transfers_a_file(tmp_path):
    result = gr_e2e(
        "grc --examples . --compile .", ROOT / "flowgraphs/file_transfer.grc", cwd=tmp_path
    )
    assert result.returncode == 0 and (tmp_path / "audio_link.grc").exists(), result.stderr
    (tmp_path / "sent.bin").write_bytes(random_bytes(200_001))
    subprocess.run([sys.executable, "file_transfer.py"], cwd=tmp_path, env=ENVIRONMENT, check=True)
    assert (tmp_path / "received.bin").read_bytes() == random_bytes(200_001)


@pytest.mark.parametrize(
    ("options", "is_whole"),
    [
        ("--model=qam64", True),
        ("--model=qam64 --esn0-db=12", False),
        ("--esn0-db=12", True),
        ("--esn0-db=-20", False),
    ],
)
def test_a_file_transfer_is_whole_or_fails(programs, tmp_path, monkeypatch, options, is_whole):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sent.bin").write_bytes(data := random_bytes(100_001))
    if is_whole:
        finish(programs["file_transfer"], *options.split())
    else:
        with pytest.raises(SystemExit, match=r"received\.bin is not a whole copy"):
            finish(programs["file_transfer"], *options.split())
    assert ((tmp_path / "received.bin").read_bytes() == data) == is_whole


def test_the_ofdm_example_learns(programs, address):
    with child([sys.executable, programs["ofdm_link"], f"--endpoint={address}"], env=ENVIRONMENT):
        assert gr_e2e_json(
            "train", "--once", "--endpoint", address, "--budget", 16_384, "--timeout", 60
        )["adopted"]


def test_a_real_usrp_carries_data_over_a_cable(programs, address, request):
    if (device := request.config.getoption("--usrp")) is None:
        pytest.skip("pass --usrp ARGS, with TX/RX joined to RX2 through 30 dB of attenuation")
    options = [f"--endpoint={address}", f"--device={device}", "--tx-gain=40"]
    command = [sys.executable, programs["usrp_loopback"], *options]
    with child(command, env=ENVIRONMENT), LinkClient(address, "observer") as link:
        wait_for(lambda: link.state.receiver, 60)
        wait_for(lambda: link.state.receiver.figures["frames_good"] > 500, 120)
        figures = link.state.receiver.figures  # an adaptive link's trials cost some frames
        assert figures["frames_bad"] < 50 and figures["gaps"] == 0


def test_ctrl_c_ends_a_flowgraph_whose_collector_has_gone(programs):
    with (
        collector_process() as collector,
        LinkClient(Address.parse(collector.endpoint), "observer", 60) as link,
    ):
        command = [sys.executable, programs["simulated_link"], f"--endpoint={collector.endpoint}"]
        with child(command, env=ENVIRONMENT) as flowgraph:
            link.transmitter()
            collector.kill()
            flowgraph.send_signal(signal.SIGINT)
            assert flowgraph.wait() == 0


def test_a_built_wheel_has_its_blocks_flowgraphs_and_report(tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path]
    subprocess.run(build, cwd=ROOT, check=True)
    shutil.unpack_archive(next(tmp_path.glob("*.whl")), tmp_path, "zip")
    blocks = tmp_path / "gnuradio/e2e"
    command = [sys.executable, "-I", blocks / "companion.py", "compile"]
    subprocess.run([*command, blocks / "flowgraphs/simulated_link.grc"], cwd=tmp_path, check=True)
    assert (tmp_path / "simulated_link.py").exists() and (
        tmp_path / "e2ephy/report/page.html"
    ).exists()

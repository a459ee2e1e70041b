"""Every shipped flowgraph is compiled and run as a user would, with no PYTHONPATH."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from helpers import ROOT, collector_process, gr_e2e, gr_e2e_json, random_bytes, wait_for

from e2ephy.host.processes import child
from e2ephy.transport.address import Address
from e2ephy.transport.client import LinkClient

HERE = Path(__file__).parent
ENVIRONMENT = {k: v for k, v in os.environ.items() if k != "PYTHONPATH"} | {
    "QT_QPA_PLATFORM": "offscreen"
}
# Real radio drivers search by broadcast, so they run with no network at all.
ISOLATED = ["unshare", "--net", "--map-root-user"]
CARRIERS = {
    "simulated": ["simulated_link"],
    "displays": ["simulated_link_qt"],
    "one USRP": ["usrp_loopback"],
    "two USRPs": ["usrp_transmitter", "usrp_receiver"],
}


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flowgraphs")
    assert gr_e2e("grc", "--examples", folder).returncode == 0
    result = gr_e2e("grc", "--compile", folder, *folder.glob("*.grc"))
    assert result.returncode == 0, result.stderr
    return {Path(line).stem: line for line in result.stdout.splitlines()}


def test_no_flowgraph_is_left_out(programs):
    tested = {name for names in CARRIERS.values() for name in names} | {
        "soapy_link",
        "file_transfer",
        "ofdm_link",
    }
    assert set(programs) == tested == {path.stem for path in (ROOT / "flowgraphs").iterdir()}


@pytest.mark.parametrize("names", CARRIERS.values(), ids=CARRIERS)
def test_a_flowgraph_carries_data_to_its_receiver(programs, address, tmp_path, names):
    os.mkfifo(tmp_path / "cable")
    with ExitStack() as stack, LinkClient(address, "observer") as link:
        runners = [
            stack.enter_context(
                child(
                    [
                        sys.executable,
                        HERE / "without_usrp.py",
                        tmp_path / "cable",
                        programs[name],
                        f"--endpoint={address}",
                    ],
                    env=ENVIRONMENT | {"HOME": str(tmp_path)},
                )
            )
            for name in names
        ]
        wait_for(
            lambda: (
                any(r.poll() is not None for r in runners)
                or (link.state.receiver and link.state.receiver.figures["frames_good"] > 120)
            )
        )
        assert [runner.poll() for runner in runners] == [None] * len(names)


def test_a_file_crosses_noise_that_no_uncoded_frame_survives(programs, tmp_path):
    (tmp_path / "sent.bin").write_bytes(random_bytes(200_001))
    subprocess.run(
        [sys.executable, programs["file_transfer"]], cwd=tmp_path, env=ENVIRONMENT, check=True
    )
    assert (tmp_path / "received.bin").read_bytes() == random_bytes(200_001)


def test_the_soapy_flowgraph_runs_through_the_real_blocks(programs, tmp_path):
    if not shutil.which("g++") or subprocess.run([*ISOLATED, "true"]).returncode:
        pytest.skip("this needs g++, and leave to make a network namespace")
    build = [
        "g++",
        "-shared",
        "-fPIC",
        f"-I{sys.base_prefix}/include",
        HERE / "loopback_device.cpp",
        "-o",
        tmp_path / "loopback.so",
        f"-L{sys.base_prefix}/lib",
        "-lSoapySDR",
    ]
    subprocess.run(build, check=True)
    options = [
        "--tx-driver=loopback",
        "--rx-driver=loopback",
        f"--received-file={tmp_path / 'bytes'}",
    ]
    with child(
        [*ISOLATED, sys.executable, programs["soapy_link"], *options],
        env=ENVIRONMENT | {"SOAPY_SDR_PLUGIN_PATH": str(tmp_path)},
    ) as radio:
        wait_for(
            lambda: (
                radio.poll() is not None
                or ((tmp_path / "bytes").exists() and (tmp_path / "bytes").stat().st_size > 100_000)
            )
        )
        assert radio.poll() is None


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
        assert link.state.receiver.figures["frames_bad"] < 10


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


def test_a_file_transfer_that_loses_bytes_fails(programs, tmp_path):
    (tmp_path / "sent.bin").write_bytes(random_bytes(500_000))
    program = [sys.executable, programs["file_transfer"], "--esn0-db=14"]
    result = subprocess.run(program, cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True)
    assert result.returncode == 1 and "received.bin is not a whole copy" in result.stderr

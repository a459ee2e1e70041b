"""The four parts as processes, killed, paused and restarted; and on hosts of their own."""

import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from helpers import collector_process, gr_e2e, random_bytes, wait_for

from e2ephy.cli.processes import GR_E2E, child
from e2ephy.recording.pairs import read_capture
from e2ephy.transport.address import Address
from e2ephy.transport.client import LinkClient

pytest.importorskip("gnuradio.gr")
END = [sys.executable, Path(__file__).with_name("link_end.py")]
DATA = random_bytes(100_003)


def wrong_stretches(received):
    """Count the places where `received` is not a stretch of the looped data."""
    looped, done, wrong = DATA * 2, 0, 0
    while done + 16 <= len(received):
        place = looped.find(received[done : done + 16])
        size = min(len(DATA), len(received) - done)
        differs = np.frombuffer(received, np.uint8, size, done) != np.frombuffer(
            looped, np.uint8, size, max(place, 0)
        )
        wrong, done = (
            wrong + (place < 0),
            done + max(1, differs.argmax() if differs.any() else size),
        )
    return wrong


@pytest.mark.timeout(3600)
def test_the_link_survives_its_parts_being_killed_and_paused(tmp_path, request):
    with collector_process() as first:
        endpoint = first.endpoint
    (tmp_path / "data").write_bytes(DATA)
    rng, parts, resumed = random.Random(0), {}, []
    commands = {
        "collector": lambda: [
            *GR_E2E,
            "collect",
            "--endpoint",
            endpoint,
            "--record",
            tmp_path / f"pairs-{time.time_ns()}",
        ],
        "trainer": lambda: [
            *GR_E2E,
            "train",
            "--endpoint",
            endpoint,
            "--budget",
            10_752,
            "--watch-seconds",
            0.2,
            "--checkpoint",
            tmp_path / "checkpoint",
        ],
        "transmitter": lambda: [*END, "transmitter", endpoint, tmp_path],
        "receiver": lambda: [*END, "receiver", endpoint, tmp_path],
    }
    with ExitStack() as stack, LinkClient(Address.parse(endpoint), "observer") as link:

        def start(name):
            parts[name] = stack.enter_context(child(commands[name](), stderr=subprocess.DEVNULL))

        def figure(name):
            state = link.state
            return (state.figures | (state.receiver.figures if state.receiver else {})).get(name)

        def rises(name):
            seen = [figure(name)]
            wait_for(
                lambda: (
                    seen.append(figure(name)) or (None not in seen[-2:] and seen[-1] > seen[-2])
                ),
                90,
            )

        for name in commands:
            start(name)
        wait_for(lambda: figure("swaps"), 120)
        learned = link.state.wanted
        blows = [(name, kill) for name in commands for kill in (True, False)]
        for name, kill in [blow for _ in range(999) for blow in rng.sample(blows, 8)][
            : request.config.getoption("--faults")
        ]:
            rises("frames_good")
            rises("frames_good")
            lost = figure("frames_lost"), figure("frames_bad")
            parts[name].send_signal(signal.SIGKILL if kill else signal.SIGSTOP)
            long_pause = (name, kill) == ("trainer", False) and len(resumed) < 8
            time.sleep(10 if long_pause else rng.uniform(0.3, 2.0))
            if kill:
                parts[name].wait()
                start(name)
            parts[name].send_signal(signal.SIGCONT)
            back = time.monotonic()
            time.sleep(0.5)  # for what was sent before the blow to pass
            rises("frames_good")
            if name in ("collector", "trainer"):
                assert (figure("frames_lost"), figure("frames_bad")) == lost, (name, kill)
            rises("pairs")
            resumed.append(time.monotonic() - back)
            wait_for(
                lambda: (
                    link.state.transmitter
                    and link.state.transmitter.model
                    == link.state.wanted
                    != link.state.transmitter.first_model
                )
            )
            assert [part.poll() for part in parts.values()] == [None] * 4
    print(
        f"\n{len(resumed)} faults; probes flowed again after {np.median(resumed):.1f} s, at "
        f"most {max(resumed):.1f} s; model {learned:08x}"
    )
    assert sum(wrong_stretches(path.read_bytes()) for path in tmp_path.glob("bytes-*")) == 0
    for path in tmp_path.glob("pairs-*-data"):
        pairs = read_capture(path, path).pairs
        assert (
            np.mean(abs(pairs.y - pairs.x).reshape(-1, 120) ** 2, axis=1).max() < 0.2
        )  # a wrong pair gives 2


@pytest.fixture
def hosts():
    """Commands that run a program on each of four hosts, which share a bridge and nothing else."""
    ip = shutil.which("ip", path=f"{os.environ['PATH']}:/usr/sbin")
    names = [f"e2e{os.getpid()}-{n}" for n in range(4)]
    if not ip or subprocess.run([ip, "netns", "add", names[0]], capture_output=True).returncode:
        pytest.skip("this needs leave to make network namespaces")
    steps = [
        f"-n {names[0]} {step}"
        for step in (
            "link add hub type bridge",
            "addr add 10.77.0.1/24 dev hub",
            "link set hub up",
            "link set lo up",
        )
    ]
    for n, name in enumerate(names[1:], 2):
        steps += [
            f"netns add {name}",
            f"-n {names[0]} link add port{n} type veth peer name eth netns {name}",
        ]
        steps += [
            f"-n {names[0]} link set port{n} master hub up",
            f"-n {name} addr add 10.77.0.{n}/24 dev eth",
            f"-n {name} link set eth up",
        ]
    try:
        for step in steps:
            subprocess.run([ip, *step.split()], check=True)
        yield [[ip, "netns", "exec", name] for name in names]
    finally:
        for name in names:
            subprocess.run([ip, "netns", "delete", name], capture_output=True)


def test_the_link_learns_across_four_hosts_under_curve(hosts, tmp_path):
    (tmp_path / "data").write_bytes(DATA)
    endpoint, keys, wrong = "tcp://10.77.0.1:5750", tmp_path / "keys", tmp_path / "wrong"
    for folder in (keys, wrong):
        assert gr_e2e("keys", "--out", folder).returncode == 0
    shutil.copy(keys / "collector.key", wrong)

    def on_last_host(*arguments):
        return subprocess.run(
            [*hosts[3], *GR_E2E, *arguments, "--endpoint", endpoint, "--json"],
            capture_output=True,
            text=True,
        )

    with (
        child([*hosts[0], *GR_E2E, "collect", "--endpoint", endpoint, "--keys", keys]),
        child([*hosts[1], *END, "transmitter", endpoint, tmp_path, keys]),
        child([*hosts[2], *END, "receiver", endpoint, tmp_path, keys]),
    ):
        assert json.loads(
            on_last_host("train", "--once", "--budget=10752", "--timeout=60", "--keys", keys).stdout
        )["adopted"]
        assert "gave up" in on_last_host("publish", "qam4", "--timeout=2", "--keys", wrong).stderr

"""The four parts on hosts of their own."""

import json
import os
import shutil
import subprocess

import pytest
from helpers import LINK_END, command, gr_e2e

from e2ephy.host.processes import child

pytest.importorskip("gnuradio.gr")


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
    endpoint, keys, wrong = "tcp://10.77.0.1:5750", tmp_path / "keys", tmp_path / "wrong"
    for folder in (keys, wrong):
        assert gr_e2e("keys", "--out", folder).returncode == 0
    shutil.copy(keys / "collector.key", wrong)

    def on_host(number, words, keys):
        return [*hosts[number], *command(words, "--endpoint", endpoint, "--keys", keys)]

    with (
        child(on_host(0, "collect", keys)),
        child([*hosts[1], *LINK_END, "transmitter", endpoint, tmp_path, "--keys", keys]),
        child([*hosts[2], *LINK_END, "receiver", endpoint, tmp_path, "--keys", keys]),
    ):
        train = on_host(3, "train --once --budget=10752 --timeout=60 --json", keys)
        assert json.loads(subprocess.check_output(train))["adopted"]
        publish = on_host(3, "publish qam4 --timeout=2", wrong)
        assert "gave up" in subprocess.run(publish, capture_output=True, text=True).stderr

"""The four parts as processes, killed, paused and restarted."""

import itertools
import random
import signal
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from helpers import LINK_END, collector_process, command, random_bytes, wait_for

from e2ephy.demo.run import in_order
from e2ephy.host.processes import child
from e2ephy.recording.pairs import read_capture
from e2ephy.transport.address import Address
from e2ephy.transport.client import LinkClient

pytest.importorskip("gnuradio.gr")
DATA = random_bytes(100_003)
PARTS = ("collector", "trainer", "transmitter", "receiver")


class Lab(ExitStack):
    """The parts of a link, and an observer's view of it."""

    def __init__(self, folder):
        super().__init__()
        with collector_process() as first:
            self.folder, self.endpoint, self.parts = folder, first.endpoint, {}
        (folder / "data").write_bytes(DATA)
        self.link = self.enter_context(LinkClient(Address.parse(self.endpoint), "observer"))

    def start(self, name):
        words = {
            "collector": f"collect --record pairs-{time.time_ns()}",
            "trainer": "train --budget 10752 --watch-seconds 0.2 --checkpoint checkpoint",
        }
        program = [*LINK_END, name, self.endpoint, "."]
        if name in words:
            program = command(words[name], "--endpoint", self.endpoint)
        self.parts[name] = self.enter_context(
            child(program, cwd=self.folder, stderr=subprocess.DEVNULL)
        )

    def figure(self, name):
        state = self.link.state
        return (state.figures | (state.receiver.figures if state.receiver else {})).get(name)

    def wait_for_more(self, name):
        seen = [self.figure(name)]

        def has_risen():
            seen.append(self.figure(name))
            return None not in seen[-2:] and seen[-1] > seen[-2]

        wait_for(has_risen, 90)

    def has_a_learned_model(self):
        sender, wanted = self.link.state.transmitter, self.link.state.wanted
        return sender and sender.model == wanted != sender.first_model

    def trainer_busy_seconds(self):
        """How long its main thread has been running or ready to run."""
        running, ready, _ = Path(f"/proc/{self.parts['trainer'].pid}/schedstat").read_text().split()
        return (int(running) + int(ready)) / 1e9

    def strike(self, name, kill, seconds):
        """Kill or pause a part for a while. Return how long after that learning and probes resumed.

        The two differ by the time that the trainer spent on the pairs it had, with the link whole.
        """
        self.wait_for_more("frames_good")
        self.wait_for_more("frames_good")
        losses = self.figure("frames_lost"), self.figure("frames_bad")
        self.parts[name].send_signal(signal.SIGKILL if kill else signal.SIGSTOP)
        time.sleep(seconds)
        if kill:
            self.parts[name].wait()
            self.start(name)
        self.parts[name].send_signal(signal.SIGCONT)
        back = time.monotonic()
        time.sleep(0.5)  # for what was sent before the blow to pass
        self.wait_for_more("frames_good")
        if name in ("collector", "trainer"):
            assert (self.figure("frames_lost"), self.figure("frames_bad")) == losses, (name, kill)
        busy = self.trainer_busy_seconds()
        self.wait_for_more("pairs")
        wait, starting_up = time.monotonic() - back, kill and name == "trainer"
        return wait - (0 if starting_up else self.trainer_busy_seconds() - busy), wait


@pytest.mark.timeout(3600)
def test_the_link_survives_its_parts_being_killed_and_paused(tmp_path, request):
    rng, waits = random.Random(0), {blow: [] for blow in itertools.product(PARTS, (True, False))}
    blows = itertools.chain.from_iterable(rng.sample(list(waits), 8) for _ in itertools.count())
    with Lab(tmp_path) as lab:
        for name in PARTS:
            lab.start(name)
        wait_for(lambda: lab.figure("swaps"), 120)
        for blow in itertools.islice(blows, request.config.getoption("--faults")):
            long_pause = blow == ("trainer", False) and not waits[blow]
            waits[blow].append(lab.strike(*blow, 10 if long_pause else rng.uniform(0.3, 2.0)))
            wait_for(lab.has_a_learned_model)
            assert [part.poll() for part in lab.parts.values()] == [None] * 4
    for (name, kill), seconds in waits.items():
        learning, probes = np.percentile(seconds or [[np.nan] * 2], [50, 100], axis=0).round(1).T
        print(f"\n{name}, {'killed' if kill else 'paused'}: median and longest wait", end=" ")
        print(f"for learning {learning}, and for the next pair {probes}")
    streams = [path.read_bytes() for path in tmp_path.glob("bytes-*")]
    recordings = list(tmp_path.glob("pairs-*-data"))
    assert any(streams) and recordings
    for received in streams:
        assert in_order(received, DATA * (len(received) // len(DATA) + 500))  # a gap skips a loop
    for path in recordings:
        pairs = read_capture(path, path).pairs
        errors = np.mean(abs(pairs.y - pairs.x).reshape(-1, 120) ** 2, axis=1)
        assert errors.max() < 0.2  # a wrong pair gives 2

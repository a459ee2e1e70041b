"""The four parts as processes, killed, paused and restarted."""

import itertools
import random
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from helpers import LINK_END, collector_process, command, wait_for
from system.tape import RECORD, Tape, numbered

from e2ephy.host.processes import child
from e2ephy.link.delivery import UNKNOWN
from e2ephy.recording.pairs import read_capture
from e2ephy.transport.address import Address
from e2ephy.transport.client import LinkClient

pytest.importorskip("gnuradio.gr")
PARTS = ("collector", "trainer", "transmitter", "receiver")
BLOWS = list(itertools.product(PARTS, (True, False)))
# On "auto", `train` rests while the goodput holds, and could not be told from one that hangs.
TIRELESS = """
from e2ephy.cli.main import main
from e2ephy.trainer.live import LiveTrainer

def run(trainer):
    while True:
        trainer.improve()

LiveTrainer.run = run
main()
"""


class Lab(ExitStack):
    """The parts of a link, and an observer's view of it. Each part has a log in `folder`."""

    def __init__(self, folder, model):
        super().__init__()
        with collector_process() as first:
            self.folder, self.model, self.endpoint = folder, model, first.endpoint
        self.parts, self.tapes, self.waits = {}, {}, {blow: [] for blow in BLOWS}
        self.link = self.enter_context(LinkClient(Address.parse(self.endpoint), "observer"))

    def start(self, name):
        program = [*LINK_END, name, self.endpoint, ".", "--model", self.model]
        endpoint, train = f"--endpoint={self.endpoint}", "train --budget 10752 --checkpoint run"
        if name == "collector":
            program = command(f"collect --record pairs-{time.time_ns()}", endpoint)
        elif name == "trainer" and self.model == "auto":
            program = [sys.executable, "-c", TIRELESS, *train.split(), "--messages=64", endpoint]
        elif name == "trainer":
            program = command(train, "--watch-seconds=0.2", endpoint)
        log = self.enter_context((self.folder / f"{name}.log").open("a"))
        streams = {"stdout": log, "stderr": subprocess.STDOUT}
        self.parts[name] = self.enter_context(child(program, cwd=self.folder, **streams))

    def begin(self):
        """Start every part, and wait until a learned model has been on the air."""
        for name in PARTS:
            self.start(name)
        self.wait_for(lambda: self.figure("swaps"), 240)

    def wait_for(self, condition, seconds=120):
        def check():
            assert [name for name, part in self.parts.items() if part.poll() is not None] == []
            return condition()

        return wait_for(check, seconds)

    def figure(self, name):
        state = self.link.state
        ends = [end.figures for end in (state.transmitter, state.receiver) if end]
        return {key: value for each in (*ends, state.figures) for key, value in each.items()}.get(
            name
        )

    def has_risen(self, name):
        """Return a condition: whether the figure has risen since now. It may restart from 0."""
        seen = [self.figure(name)]

        def check():
            seen.append(self.figure(name))
            return any(a is not None and b and b > a for a, b in itertools.pairwise(seen))

        return check

    def wait_for_more(self, *names):
        for name in names:
            self.wait_for(self.has_risen(name))

    def has_a_learned_model(self):
        sender, wanted = self.link.state.transmitter, self.link.state.wanted
        return sender and sender.model == wanted != sender.first_model

    def tape(self):
        """Check all that has been delivered, and return the last receiver's tape."""
        for path in sorted(self.folder.glob("tape-*")):
            (tape := self.tapes.setdefault(path, Tape(path))).read()
        return tape

    def gaps(self):
        """Return every gap so far, once all that the transmitter has sent by now is settled."""
        self.wait_for_more("frames")
        sender = self.wait_for(lambda: self.link.state.transmitter)

        def has_heard():
            heard = (receiver := self.link.state.receiver) and receiver.feedback
            return heard and heard.run == sender.run and heard.frame > sender.figures["frames"]

        self.wait_for(has_heard)
        self.wait_for_more("bytes", "bytes")  # a gap's tag waits for the next byte
        size = self.wait_for(lambda: self.figure("bytes"))
        self.wait_for(lambda: self.tape().size >= size)
        return [gap for tape in self.tapes.values() for gap in tape.gaps]

    def trainer_busy_seconds(self):
        """How long its main thread has been running or ready to run."""
        running, ready, _ = Path(f"/proc/{self.parts['trainer'].pid}/schedstat").read_text().split()
        return (int(running) + int(ready)) / 1e9

    def strike(self, name, kill, seconds, outage_seconds=0.0):
        """Kill or pause a part for a while, at the end of which the air may fail too."""
        outage = self.folder / "outage"
        if name == "receiver":
            outage.touch()
        self.parts[name].send_signal(signal.SIGKILL if kill else signal.SIGSTOP)
        time.sleep(seconds - outage_seconds)
        if outage_seconds:
            outage.touch()
            time.sleep(outage_seconds)
        outage.unlink(missing_ok=True)
        if kill:
            self.parts[name].wait()
            self.start(name)
        self.parts[name].send_signal(signal.SIGCONT)
        self.back = time.monotonic()
        time.sleep(0.3)  # for what was sent before the blow to pass

    def wait_for_pairs(self, blow, has_risen):
        """Note how long after the blow learning and probes resumed.

        The two differ by the time that the trainer spent on the pairs it had, with the link whole.
        """
        busy = self.trainer_busy_seconds()
        self.wait_for(has_risen)
        wait, starting_up = time.monotonic() - self.back, blow == ("trainer", True)
        self.waits[blow].append(
            (wait - (not starting_up) * (self.trainer_busy_seconds() - busy), wait)
        )

    def finish(self):
        """Stop the parts, check the last bytes, print the waits, and return the recorded pairs."""
        self.close()
        assert self.tape().size
        assert not [log for log in self.folder.glob("*.log") if "Traceback" in log.read_text()]
        for (name, kill), seconds in self.waits.items():
            learning, probes = (
                np.percentile(seconds or [[np.nan] * 2], [50, 100], axis=0).round(1).T
            )
            print(f"\n{name}, {'killed' if kill else 'paused'}: median and longest wait", end=" ")
            print(f"for learning {learning}, and for the next pair {probes}", end="")
        size = sum(tape.size for tape in self.tapes.values())
        gaps = sum(len(tape.gaps) for tape in self.tapes.values())
        print(f"\n{size:,} bytes were checked, and {gaps} gaps")
        recordings = [path for path in self.folder.glob("pairs-*-data") if path.stat().st_size]
        recordings = [path for path in recordings if ".waveforms" not in path.suffixes]
        assert recordings
        return (read_capture(path, path).pairs for path in recordings)


def blows(rng, request):
    """Yield every kind of blow in turn, each time in another order."""
    rounds = (rng.sample(BLOWS, len(BLOWS)) for _ in itertools.count())
    return itertools.islice(
        itertools.chain.from_iterable(rounds), request.config.getoption("--faults")
    )


@pytest.mark.timeout(3600)
def test_a_fixed_link_survives_its_parts_being_killed_and_paused(tmp_path, request):
    rng = random.Random(0)
    with Lab(tmp_path, "qam16") as lab:
        lab.begin()

        def losses():
            figures = lab.wait_for(lambda: lab.link.state.receiver).figures
            return figures["frames_lost"], figures["frames_bad"]

        for blow in blows(rng, request):
            lab.wait_for_more("frames_good", "frames_good")
            before, long_pause = losses(), blow == ("trainer", False) and not lab.waits[blow]
            lab.strike(*blow, 10 if long_pause else rng.uniform(0.3, 2.0))
            lab.wait_for_more("frames_good")
            if blow[0] in ("collector", "trainer"):
                assert losses() == before, blow
            lab.wait_for_pairs(blow, lab.has_risen("pairs"))
            lab.wait_for(lab.has_a_learned_model)
        for pairs in lab.finish():
            errors = np.mean(abs(pairs.y - pairs.x).reshape(-1, 120) ** 2, axis=1)
            assert errors.max() < 0.2  # a wrong pair gives 2


@pytest.mark.timeout(3600)
def test_an_auto_link_survives_its_parts_being_killed_and_paused(tmp_path, request):
    """A part counts as gone after 1.5 s, and a dead collector after 2 s: some blows last longer."""
    rng = random.Random(0)
    with Lab(tmp_path, "auto") as lab:
        lab.begin()
        gaps = lab.gaps()
        assert not gaps
        for name, kill in blows(rng, request):
            seconds = rng.choice([0.1, 0.2, 0.4, 0.8, 1.6, 2.5])
            if not lab.waits[name, kill]:
                seconds = 2.5 if name == "collector" or (name != "trainer" and not kill) else 0.2
            lab.strike(name, kill, seconds, outage_seconds=0.1)
            has_probed = lab.has_risen("pairs")
            known, gaps = len(gaps), lab.gaps()
            new = gaps[known:]
            if not kill or name == "trainer":
                assert new == [], (name, kill, seconds)
            elif name == "collector":
                assert UNKNOWN not in new
            elif name == "receiver":
                assert len(new) == 1 and UNKNOWN not in new
            else:  # frames that had failed leave holes in the old stream, and then it ends
                assert new.index(UNKNOWN) == len(new) - 1
            lab.wait_for_pairs((name, kill), has_probed)
            lab.wait_for(lab.has_a_learned_model)
        assert lab.gaps() == gaps
        for pairs in lab.finish():
            x, y = pairs.x.reshape(-1, 840), pairs.y.reshape(-1, 840)
            norms = np.linalg.norm(x, axis=1) * np.linalg.norm(y, axis=1)
            assert np.min(abs((x.conj() * y).sum(1)) / norms) > 0.25  # a wrong pair gives 0.03


@pytest.mark.parametrize(
    ("gap", "second", "fault"),
    [
        (0, numbered(5, 100, 50), None),
        (3, numbered(5, 103, 50), None),
        (UNKNOWN, numbered(6, 0, 50), None),
        (0, numbered(5, 103, 50), "no tag"),
        (2, numbered(5, 103, 50), "a wrong one"),
        (UNKNOWN, numbered(5, 99, 50), "twice"),
        (0, numbered(5, 100, 49) + b"?", "never sent"),
    ],
    ids=range(7),
)
def test_the_check_of_a_tape_allows_only_tagged_gaps(tmp_path, gap, second, fault):
    records = RECORD.pack(0, 100) + numbered(5, 0, 100) + RECORD.pack(gap, 50) + second
    (tmp_path / "tape").write_bytes(records)
    with pytest.raises(AssertionError, match=fault) if fault else ExitStack():
        assert Tape(tmp_path / "tape").read() == 150

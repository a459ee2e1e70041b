"""The demo's three processes, and the measurement that follows their work."""

import json
import logging
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import numpy as np

from e2ephy.cli import processes
from e2ephy.errors import E2EError
from e2ephy.loading import load
from e2ephy.transport.address import Address
from e2ephy.transport.client import LinkClient
from e2ephy.transport.messages import Figures

if TYPE_CHECKING:
    from e2ephy.train.bench import Trial

_PATIENCE_SECONDS = 90  # the first run compiles the modem's kernels
_DRIVES_DB = -np.arange(0, 12, 0.5)
_DRIVE_SYMBOLS, _FINAL_SYMBOLS = 40_000, 200_000
_MARK = 16  # bytes that place a stretch of the received data
_log = logging.getLogger("e2ephy")


@dataclass(frozen=True)
class DemoResult:
    """Interleaved trials of three designs, and what the link did meanwhile."""

    learned: "Trial"
    baseline: "Trial"
    plain: "Trial"
    drives: dict[float, float]  # QAM's error rate at each back-off that was tried
    training: dict[str, Any]
    receiver: Figures
    data_intact: bool

    def summary(self) -> dict[str, Any]:
        """Return the figures, as JSON values."""
        designs = {}
        for name in ("learned", "baseline", "plain"):
            trial: Trial = getattr(self, name)
            score, each = trial.score(), [frame.bler for frame in trial.scores()]
            designs[name] = {
                "bler": score.bler,
                "bler_stderr": float(np.std(each, ddof=1) / len(each) ** 0.5),
                "ber": score.bit_errors / score.words / trial.model.bits,
                "mi_bits": score.mi_bits,
                "gmi_bits": score.gmi_bits,
                "backoff_db": trial.model.origin.get("backoff_db", 0.0),
                "symbols": score.words,
            }
        counts = {
            name: self.receiver[name]
            for name in ("swaps", "frames_good", "frames_bad", "frames_lost", "bytes")
        }
        training = {name: self.training[name] for name in ("adopted", "reason", "channel_uses")}
        learning_uses = self.learned.model.origin.get("channel_uses", 0)
        return (
            designs
            | counts
            | training
            | {"learning_uses": learning_uses, "data_intact": self.data_intact}
        )


def in_order(received: bytes, sent: bytes) -> bool:
    """Return whether `received` is `sent`, less any stretches that were lost."""
    place = done = 0
    while done < len(received):
        place = sent.find(received[done : done + _MARK], place)
        if place < 0:
            return False
        size = min(len(received) - done, len(sent) - place)
        differs = np.frombuffer(received, np.uint8, size, done) != np.frombuffer(
            sent, np.uint8, size, place
        )
        same = int(differs.argmax()) if differs.any() else size
        done, place = done + same, place + same
    return True


def run_demo(endpoint: str, channel: dict[str, Any]) -> DemoResult:
    """Run the link, let the trainer improve it, and measure the result."""
    with tempfile.TemporaryDirectory(prefix="gr-e2e-") as name, ExitStack() as stack:
        folder = Path(name)

        def start(part: str, command: list[Any], **streams: Any) -> subprocess.Popen[str]:
            log = stack.enter_context((folder / f"{part}.log").open("w"))
            return stack.enter_context(
                processes.child(command, **{"stdout": log, "stderr": log} | streams)
            )

        def stopped(part: str) -> E2EError:
            reason = processes.last_line((folder / f"{part}.log").read_text())
            return E2EError(f"the {part} stopped: {reason or 'it was killed'}")

        collector = start(
            "collector",
            [*processes.GR_E2E, "collect", "--json", "--endpoint", endpoint],
            stdout=subprocess.PIPE,
        )
        program = processes.compile_flowgraph(
            processes.examples_folder() / "simulated_link.grc", folder
        )
        if not (collector.stdout and (line := collector.stdout.readline())):
            raise stopped("collector")
        endpoint = json.loads(line)["endpoint"]
        settings = channel | {
            "endpoint": endpoint,
            "sent_file": folder / "sent",
            "received_file": folder / "received",
        }
        flowgraph = start(
            "flowgraph",
            [
                sys.executable,
                program,
                *(f"--{k.replace('_', '-')}={v}" for k, v in settings.items()),
            ],
        )
        _log.info("The collector and the flowgraph are starting, on Gray 64-QAM.")
        how = {
            "endpoint": endpoint,
            "objective": "mi",
            "seed": channel["seed"],
            "timeout": _PATIENCE_SECONDS,
            "out": folder / "model.safetensors",
        }
        trainer = start(
            "trainer",
            [
                *processes.GR_E2E,
                "train",
                "--once",
                "--json",
                *(f"--{k}={v}" for k, v in how.items()),
            ],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
        )
        # The parts are watched until the trainer is done, so that one's failure is told at once.
        training = _follow(trainer, {"collector": collector, "flowgraph": flowgraph})
        if isinstance(training, str):
            raise stopped(training)
        with LinkClient(Address.parse(endpoint), "trainer", 15) as link:
            trials, drives = _measure(link, folder / "model.safetensors", channel["seed"])
            receiver = link.state.receiver.figures if link.state.receiver else {}
        stack.close()
        intact = in_order((folder / "received").read_bytes(), (folder / "sent").read_bytes())
        return DemoResult(trials[0], trials[1], trials[2], drives, training, receiver, intact)


def _follow(
    trainer: subprocess.Popen[str], others: dict[str, subprocess.Popen[str]]
) -> dict[str, Any] | str:
    """Relay the trainer's progress. Return its result, or the name of a part that stopped."""
    assert trainer.stdout and trainer.stderr
    lines: list[str] = []

    def relay(stream: IO[str]) -> None:
        for line in stream:
            lines.append(line)
            if not line.startswith("gr-e2e:"):
                _log.info("%s", line.rstrip())

    reader = threading.Thread(target=relay, args=(trainer.stderr,), daemon=True)
    reader.start()
    while reader.is_alive():
        reader.join(0.1)
        for name, process in others.items():
            if process.poll() is not None:
                trainer.kill()
                reader.join()
                return name
    if trainer.wait():
        raise E2EError(f"the trainer stopped: {processes.last_line(''.join(lines))}")
    return json.loads(trainer.stdout.read())


def _measure(link: LinkClient, path: Path, seed: int) -> tuple[list["Trial"], dict[float, float]]:
    """Give QAM its best drive level and an equally trained decoder; then compare."""
    from e2ephy.train.bench import Bench

    _log.info("Finding 64-QAM's best drive level, with a trained decoder at each.")
    bench, qam = Bench(link, seed + 1), load("qam64")
    rivals, drives = {}, {}
    for drive_db in _DRIVES_DB:
        backoff = abs(float(drive_db))
        rivals[backoff] = bench.with_trained_decoder(qam, drive_db).model
        drives[backoff] = bench.trials([rivals[backoff]], _DRIVE_SYMBOLS)[0].score().bler
        best = min(drives, key=lambda each: drives[each])
        if backoff >= best + 1.5 or not drives[best]:
            break
    _log.info("Measuring on fresh frames.")
    return bench.trials([load(path), rivals[best], qam], _FINAL_SYMBOLS), drives

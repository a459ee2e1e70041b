"""The demo's three processes."""

import json
import logging
import subprocess
import sys
import tempfile
import threading
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE
from typing import IO, Any

import numpy as np

from e2ephy.atomic import prepare_output, save_keeping_old
from e2ephy.channels.settings import ChannelSettings
from e2ephy.errors import E2EError
from e2ephy.host import companion, processes
from e2ephy.transport.address import Address
from e2ephy.transport.client import LinkClient

_PATIENCE_SECONDS = 90  # the first run compiles the modem's kernels
_MARK = 16  # bytes that place a stretch of the received data
_log = logging.getLogger("e2ephy")


def in_order(received: bytes, sent: bytes) -> bool:
    """Return whether `received` is `sent`, less any stretches that were lost."""
    place = done = 0
    while done < len(received):
        place = sent.find(received[done : done + _MARK], place)
        if place < 0:
            return False
        size = min(len(received) - done, len(sent) - place)
        came = np.frombuffer(received, np.uint8, size, done)
        differs = came != np.frombuffer(sent, np.uint8, size, place)
        same = int(differs.argmax()) if differs.any() else size
        done, place = done + same, place + same
    return True


class _Parts(ExitStack):
    """Processes that last as long as a `with` block, each with a log in `folder`."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder
        self._services: dict[str, subprocess.Popen[str]] = {}

    def _start(
        self, name: str, command: list[Any], options: dict[str, Any], **streams: Any
    ) -> subprocess.Popen[str]:
        log = self.enter_context((self._folder / f"{name}.log").open("w"))
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
        streams = {"stdout": log, "stderr": log} | streams
        return self.enter_context(processes.child(command + flags, **streams))

    def _stopped(self, name: str) -> E2EError:
        reason = processes.last_line((self._folder / f"{name}.log").read_text())
        return E2EError(f"the {name} stopped: {reason or 'it was killed'}")

    def start_link(self, endpoint: str, channel: dict[str, Any]) -> str:
        """Start the collector and the flowgraph, and return the endpoint that was bound."""
        command = [*processes.GR_E2E, "collect", "--json"]
        collector = self._start("collector", command, {"endpoint": endpoint}, stdout=PIPE)
        source = companion.examples_folder() / "simulated_link.grc"
        program = companion.compile_flowgraph(source, self._folder)
        if not (collector.stdout and (line := collector.stdout.readline())):
            raise self._stopped("collector")
        files = {f"{end}_file": self._folder / end for end in ("sent", "received")}
        options = channel | files | json.loads(line)
        flowgraph = self._start("flowgraph", [sys.executable, program], options)
        self._services = {"collector": collector, "flowgraph": flowgraph}
        return options["endpoint"]

    def train(self, **options: Any) -> dict[str, Any]:
        """Run the trainer once, relaying its progress. Any part's failure is told at once."""
        command, lines = [*processes.GR_E2E, "train", "--once", "--json"], []
        trainer = self._start("trainer", command, options, stdout=PIPE, stderr=PIPE)
        assert trainer.stdout and trainer.stderr

        def relay(stream: IO[str]) -> None:
            for line in stream:
                lines.append(line)
                if not line.startswith("gr-e2e:"):
                    _log.info("%s", line.rstrip())

        reader = threading.Thread(target=relay, args=(trainer.stderr,), daemon=True)
        reader.start()
        while reader.is_alive():
            reader.join(0.1)
            for name, process in self._services.items():
                if process.poll() is not None:
                    trainer.kill()
                    reader.join()
                    raise self._stopped(name)
        if trainer.wait():
            raise E2EError(f"the trainer stopped: {processes.last_line(''.join(lines))}")
        return json.loads(trainer.stdout.read())


def run_demo(out: Path, endpoint: str, channel: dict[str, Any]) -> dict[str, Any]:
    """Run the link, let the trainer improve it, measure the result, and save it.

    Args:
        out: The folder for model.safetensors and report.html.
        endpoint: The collector's. Port 0 is any free one.
        channel: The flowgraph's options, as `gr-e2e demo --help` lists them, with underscores.

    Returns:
        `DemoResult.summary`, with the paths of the `model` and the `report`.

    Raises:
        E2EError: If a setting is bad, GNU Radio is missing, or one of the processes stops.
    """
    ChannelSettings(**channel | {"saturation": channel["saturation"] or None})
    if channel["seed"] >= 2**31:
        raise E2EError(f"--seed is {channel['seed']}; expected less than 2^31")
    Address.parse(endpoint)
    companion.gnuradio_version()
    model, page = out / "model.safetensors", out / "report.html"
    prepare_output(page)
    with tempfile.TemporaryDirectory(prefix="gr-e2e-") as name:
        folder, seed = Path(name), channel["seed"]
        with _Parts(folder) as parts:
            endpoint = parts.start_link(endpoint, channel)
            _log.info("The collector and the flowgraph are starting, on Gray 64-QAM.")
            training = parts.train(
                endpoint=endpoint, objective="mi", seed=seed, timeout=_PATIENCE_SECONDS
            )

            from e2ephy.demo.report import report  # Matplotlib
            from e2ephy.demo.result import DemoResult, measure  # PyTorch

            with LinkClient(Address.parse(endpoint), "trainer", 15) as link:
                (learned, baseline, plain), drives = measure(link, seed)
                receiver = link.state.receiver.figures if link.state.receiver else {}
        intact = in_order((folder / "received").read_bytes(), (folder / "sent").read_bytes())
    result = DemoResult(learned, baseline, plain, drives, training, receiver, intact)
    save_keeping_old(model, learned.model.to_bytes())
    save_keeping_old(page, report(result, channel))
    return result.summary() | {"model": str(model), "report": str(page)}


def passes(summary: dict[str, Any], max_error_ratio: float | None = None) -> bool:
    """Return whether the learned link makes at most this share of the baseline's symbol errors.

    Raises `E2EError` if the data that the link carried meanwhile was changed.
    """
    if not summary["data_intact"]:
        raise E2EError("the bytes that arrived are not the bytes that were sent")
    learned, baseline = summary["learned"]["bler"], summary["baseline"]["bler"]
    return max_error_ratio is None or learned <= max_error_ratio * baseline

"""One of the demo's links: a collector, a flowgraph and a trainer, each a process of its own."""

import json
import logging
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from pathlib import Path
from subprocess import PIPE
from typing import IO, Any

from e2ephy.errors import E2EError
from e2ephy.host import processes
from e2ephy.measure.gauge import Signal, on_air
from e2ephy.measure.link import holds_back
from e2ephy.transport.address import Address
from e2ephy.transport.client import LinkClient
from e2ephy.transport.messages import ReceiverStatus

_PATIENCE_SECONDS = 90  # the first run compiles the modem's kernels
_MOST_OVERRUN = 300_000  # symbols, by which a count may wait for a retransmission
_log = logging.getLogger("e2ephy")


class Parts(ExitStack):
    """Processes that last as long as a `with` block. Their files are in a new `folder`."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        folder.mkdir()
        self._folder, self._processes = folder, dict[str, subprocess.Popen[str]]()
        self._trainer_says: list[str] = []

    def _start(
        self, name: str, command: list[Any], options: dict[str, Any], **streams: Any
    ) -> None:
        log = self.enter_context((self._folder / f"{name}.log").open("w"))
        flags = [f"--{key.replace('_', '-')}={value}" for key, value in options.items()]
        streams = {"stdout": log, "stderr": log} | streams
        self._processes[name] = self.enter_context(processes.child(command + flags, **streams))

    def _stopped(self, name: str) -> E2EError:
        log = (self._folder / f"{name}.log").read_text()
        reason = processes.last_line("".join(self._trainer_says) if name == "trainer" else log)
        return E2EError(f"the {name} stopped: {reason or 'it was killed'}")

    def _answer(self, name: str) -> dict[str, Any]:
        stdout = self._processes[name].stdout
        if not (stdout and (line := stdout.readline())):
            raise self._stopped(name)
        return json.loads(line)

    def _pause(self) -> None:
        """Let a moment pass, and tell of any failure of the link."""
        time.sleep(0.05)
        for name in ("collector", "flowgraph"):
            if self._processes[name].poll() is not None:
                raise self._stopped(name)

    def start_link(self, program: Path, endpoint: str, options: dict[str, Any]) -> None:
        """Start a collector at `endpoint`, and the compiled flowgraph `program`."""
        command = [*processes.GR_E2E, "collect", "--json"]
        self._start("collector", command, {"endpoint": endpoint}, stdout=PIPE)
        self._endpoint = self._answer("collector")["endpoint"]
        files = {f"{end}_file": self._folder / end for end in ("sent", "received")}
        options = options | files | {"endpoint": self._endpoint}
        self._start("flowgraph", [sys.executable, program], options)
        self._observer = self.enter_context(LinkClient(Address.parse(self._endpoint), "observer"))

    def prober(self) -> LinkClient:
        """Return a client that may send probes, while the trainer is not running."""
        return LinkClient(Address.parse(self._endpoint), "trainer", 15)

    def signal(self) -> Signal:
        """Return what the link's data is sent with now."""
        return on_air(self._observer)

    def heard(self, symbols: float = 1) -> ReceiverStatus:
        """Return the receiver's status, once it has heard so many `symbols` in all."""
        last, stirred = 0.0, time.monotonic()
        while time.monotonic() < stirred + _PATIENCE_SECONDS:
            receiver = self._observer.state.receiver
            if receiver and (count := receiver.figures["symbols"] or 0) > last:
                if count >= symbols + _MOST_OVERRUN * holds_back(receiver):
                    return receiver
                last, stirred = count, time.monotonic()
            self._pause()
        raise E2EError(f"the receiver has found no frames for {_PATIENCE_SECONDS} s")

    def start_trainer(self, label: str, **options: Any) -> None:
        """Run the trainer once, and relay its progress under `label`."""
        options |= {"endpoint": self._endpoint, "timeout": _PATIENCE_SECONDS}
        command = [*processes.GR_E2E, "train", "--once", "--json"]
        self._start("trainer", command, options, stdout=PIPE, stderr=PIPE)

        def relay(stream: IO[str]) -> None:
            for line in stream:
                self._trainer_says.append(line)
                if not line.startswith("gr-e2e:"):
                    _log.info("%s: %s", label, line.rstrip())

        trainer = self._processes["trainer"]
        self._relay = threading.Thread(target=relay, args=(trainer.stderr,), daemon=True)
        self._relay.start()
        self.callback(self._relay.join)  # before its pipe is closed
        self.callback(trainer.kill)

    def training(self) -> dict[str, Any]:
        """Wait for the trainer to end, and return its JSON."""
        while self._relay.is_alive():
            self._pause()
        if self._processes["trainer"].wait():
            raise self._stopped("trainer")
        return self._answer("trainer")

    def finish(self) -> tuple[bytes, bytes]:
        """Stop the processes, and return the bytes that were received and that were sent."""
        self.close()
        return (self._folder / "received").read_bytes(), (self._folder / "sent").read_bytes()

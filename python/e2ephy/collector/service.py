"""The collector as a service: the hub behind a socket, with lines of progress."""

import logging
import threading
import time
from collections.abc import Callable

from e2ephy.collector.hub import Hub
from e2ephy.transport.address import Address
from e2ephy.transport.messages import LinkState, Probe
from e2ephy.transport.sockets import Listener

_PROGRESS_SECONDS = 2.0
_COMPLAINT_SECONDS = 10.0
_log = logging.getLogger("e2ephy")


def describe(state: LinkState) -> str:
    """Return the link's state as one line."""
    sender, receiver, figures = state.transmitter, state.receiver, state.figures
    parts = [sender.mode or f"model {sender.model:08x}" if sender else "no transmitter"]
    if receiver is None or not receiver.hearing:
        parts.append("no frames" if receiver else "no receiver")
    else:
        counts = (f"{receiver.figures.get(f'frames_{k}', 0)} {k}" for k in ("good", "bad", "lost"))
        parts.append("frames " + ", ".join(counts))
        if (snr_db := receiver.figures.get("snr_db")) is not None:
            parts.append(f"SNR {snr_db:.1f} dB")
        if goodput := receiver.figures.get("goodput"):
            parts.append(f"goodput {goodput:.2f} bit a symbol")
    parts.append(
        "probe frames {pairs} paired, {unpaired} unpaired, {dropped} dropped".format(**figures)
    )
    return " | ".join(parts + ([] if figures["trainers"] else ["no trainer"]))


class Collector:
    """Binds at once, and serves from `run` until `stop`."""

    def __init__(self, address: Address) -> None:
        self._complained: dict[str, float] = {}
        self._listener = Listener(address, self._complain)
        self._stopping = threading.Event()
        self.endpoint = self._listener.endpoint

    def _complain(self, text: str) -> None:
        now, kind = time.monotonic(), text.partition(":")[0]
        if now >= self._complained.get(kind, now):
            self._complained[kind] = now + _COMPLAINT_SECONDS
            _log.warning("The collector %s.", text)

    def run(self, on_pair: Callable[[Probe], None] = lambda _: None) -> None:
        """Serve, and give `on_pair` each pair."""
        hub, due, shown = Hub(self._listener.send, self._complain, on_pair), 0.0, ""
        while not self._stopping.is_set():
            for peer, message in self._listener.receive(100):
                hub.handle(peer, message, time.monotonic())
            if (now := time.monotonic()) >= due:
                due, line = now + _PROGRESS_SECONDS, describe(hub.state(now))
                if line != shown:
                    _log.info("%s", shown := line)

    def close(self) -> None:
        """Free the port."""
        self._listener.close()

    def stop(self) -> None:
        """Make `run` return. Any thread may call this."""
        self._stopping.set()

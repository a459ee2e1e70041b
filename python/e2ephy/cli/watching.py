"""Showing a trainer's progress: a panel on a terminal, plain lines elsewhere, and a log."""

import json
import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

from e2ephy.trainer.events import Estimated, Event, Measured
from e2ephy.transport.client import LinkClient

_log = logging.getLogger("e2ephy")


class _Progress(logging.Handler):
    """Keeps the figures of the trainer's events, and appends them to a file with each log line."""

    def __init__(self, link: LinkClient, file: TextIO | None) -> None:
        super().__init__()
        self._link, self._file = link, file
        self._latest: dict[str, Any] = {}

    def show(self, event: Event) -> None:
        if isinstance(event, Measured):
            name, tally = event.standing.model.name, event.standing.trial.tally
            self._latest = {"model": name, "bler": tally.blocks.mean, "rate_bits": tally.mi.mean}
        elif isinstance(event, Estimated):
            self._latest["rate_bits"] = event.rate_bits
        _log.info("%s", event)

    def figures(self) -> dict[str, Any]:
        state = self._link.state
        heard: dict[str, Any] = state.receiver.figures if state.receiver else {}
        heard = {**heard, "mode": state.transmitter.mode if state.transmitter else None}
        drops = {name: state.figures.get(name) for name in ("unpaired", "dropped")}
        return self._latest | {"channel_uses": self._link.channel_uses, **heard, **drops}

    def emit(self, record: logging.LogRecord) -> None:
        if self._file:
            event = {"time": round(time.time(), 3), "event": record.getMessage(), **self.figures()}
            print(json.dumps(event), file=self._file, flush=True)

    def panel(self) -> Any:
        from rich.table import Table
        from rich.text import Text

        figures, table = self.figures(), Table(box=None, padding=(0, 1), header_style="dim")
        table.caption = Text(figures["mode"] or "")
        cells = {
            "goodput": ("goodput", ".2f"),
            "of GMI": ("gmi_share", ".0%"),
            "rate, bit": ("rate_bits", ".3f"),
            "symbol error rate": ("bler", ".2%"),
            "air time, uses": ("channel_uses", ","),
            "swaps": ("swaps", ","),
            "frames good": ("frames_good", ","),
            "bad": ("frames_bad", ","),
            "lost": ("frames_lost", ","),
            "resent": ("retransmissions", ","),
            "drops": ("dropped", ","),
        }
        for title in cells:
            table.add_column(title, justify="right")
        table.add_row(
            *("-" if figures.get(k) is None else format(figures[k], f) for k, f in cells.values())
        )
        return table


@contextmanager
def watching(link: LinkClient, log: Path | None) -> Iterator[Callable[[Event], None]]:
    """Give a listener that shows the trainer's progress, for the length of a `with` block."""
    with ExitStack() as stack:
        progress = _Progress(link, stack.enter_context(log.open("a")) if log else None)
        _log.addHandler(progress)
        stack.callback(_log.removeHandler, progress)
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.live import Live

            console = Console(stderr=True)
            live = Live(console=console, get_renderable=progress.panel, redirect_stdout=False)
            stack.enter_context(live)
        yield progress.show

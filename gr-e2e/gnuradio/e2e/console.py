"""Gains that are typed at the terminal of a flowgraph that has no window."""

import math
import os
import re
import signal
import threading
import time
from typing import Any

from gnuradio.e2e.receiver import receiver
from gnuradio.e2e.transmitter import transmitter

from e2ephy.errors import E2EError


def console(graph: Any, *names: str, terminal: int = 0) -> None:
    """Let a line such as "tx_gain 30" call `graph.set_tx_gain(30)`, for each of `names`.

    An empty line prints the status of the graph's transmitter and receiver. This returns at once,
    and does nothing unless the file descriptor `terminal` is one.
    """
    if os.isatty(terminal):
        print(_usage(names), flush=True)
        threading.Thread(target=_serve, args=(graph, names, terminal), daemon=True).start()


def _usage(names: tuple[str, ...]) -> str:
    return f"Type {' or '.join(names)} and a number, or just Enter for the status."


def _serve(graph: Any, names: tuple[str, ...], terminal: int) -> None:
    # A job in the background would be stopped for reading. With this, the read fails instead.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTIN])
    while os.isatty(terminal):
        try:
            line = os.read(terminal, 4096)  # sys.stdin has a lock, which would abort the exit
        except OSError:
            time.sleep(1)
            continue
        if not line:
            return
        print(_answer(graph, names, line.decode(errors="replace")), flush=True)


def _answer(graph: Any, names: tuple[str, ...], line: str) -> str:
    if not line.strip():
        ends = [each for each in vars(graph).values() if isinstance(each, transmitter | receiver)]
        return "\n".join(f"{type(end).__name__}: {_describe(end.status())}" for end in ends)
    name, *words = re.split(r"[\s=]+", line.strip())
    try:
        (value,) = map(float, words)
    except ValueError:
        return _usage(names)
    if (name := name.lstrip("-").replace("-", "_")) not in names or not math.isfinite(value):
        return _usage(names)
    before = getattr(graph, name)
    try:
        getattr(graph, f"set_{name}")(value)
    except E2EError as error:
        setattr(graph, name, before)
        return str(error)
    return f"{name} is {value:g}"


def _describe(status: dict[str, Any]) -> str:
    known = {k: round(v, 3) if isinstance(v, float) else v for k, v in status.items()}
    return ", ".join(f"{name} {value}" for name, value in known.items() if value not in (None, ""))

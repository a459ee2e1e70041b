"""Compiling kernels on two cores. Numba compiles one at a time in each process."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from numba.core import event

from e2ephy.host.processes import child

_PATIENCE_SECONDS = 120


class _OnCompile(event.Listener):
    """Calls `action` when a kernel that is not in the cache starts to compile."""

    def __init__(self, action: Callable[[], None]) -> None:
        self._action = action

    def on_start(self, _: Any) -> None:
        self._action()

    def on_end(self, _: Any) -> None:
        pass


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@contextmanager
def compiling_beside(function: Callable[[], None]) -> Iterator[None]:
    """If the block has to compile, call `function` in a child process meanwhile, and wait for it.

    That only fills the cache, so a child that fails costs time and nothing else. `function` must
    be importable, and share no kernel with the block: Numba's cache has no lock.
    """
    code = f"import sys; sys.path[:] = {list(map(str, sys.path))!r}; "
    code += f"from {function.__module__} import {function.__name__} as function; function()"
    commands = [[sys.executable, "-c", code]] if _cores() > 1 else []
    children: list[subprocess.Popen[str]] = []
    with ExitStack() as stack:

        def start() -> None:
            with suppress(OSError):
                while commands:
                    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
                    children.append(stack.enter_context(child(commands.pop(), **quiet)))

        with event.install_listener("numba:compile", _OnCompile(start)):
            yield
        for process in children:
            with suppress(subprocess.TimeoutExpired):
                process.wait(_PATIENCE_SECONDS)

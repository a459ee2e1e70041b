"""Child processes: fresh interpreters, and services that never outlive their parent."""

import ctypes
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

GR_E2E = (sys.executable, "-m", "e2ephy")
_PR_SET_PDEATHSIG = 1


def run_python(code: str) -> subprocess.CompletedProcess[str]:
    """Run `code` in a fresh interpreter like this one."""
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)


def last_line(text: str) -> str:
    """Return the last line of `text` that is not blank."""
    return text.strip().rpartition("\n")[2].removeprefix("gr-e2e: ")


def _die_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


@contextmanager
def child(command: list[Any], **options: Any) -> Iterator[subprocess.Popen[str]]:
    """Run `command` for the length of a `with` block. Ctrl-C reaches it only through that."""
    process = subprocess.Popen(
        [str(part) for part in command],
        stdin=subprocess.DEVNULL,
        text=True,
        start_new_session=True,
        preexec_fn=_die_with_parent,
        **options,
    )
    with process:
        try:
            yield process
        finally:
            try:
                process.terminate()
                process.wait(1.5)
            except subprocess.TimeoutExpired:
                pass
            finally:
                process.kill()

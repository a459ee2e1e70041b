"""Child processes: GNU Radio's tools, and services that never outlive their parent."""

import ctypes
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from e2ephy.errors import E2EError
from e2ephy.folders import environment_with_home

GR_E2E = (sys.executable, "-m", "e2ephy")
COMPANION = (sys.executable, "-m", "gnuradio.e2e.companion")
_PR_SET_PDEATHSIG = 1


def run_python(code: str) -> subprocess.CompletedProcess[str]:
    """Run `code` in a fresh interpreter like this one."""
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)


def last_line(text: str) -> str:
    """Return the last line of `text` that is not blank."""
    return text.strip().rpartition("\n")[2].removeprefix("gr-e2e: ")


def gnuradio_version() -> str:
    """Return GNU Radio's version, or raise with the way to get it working."""
    result = run_python("from gnuradio import gr; print(gr.version())")
    if not result.returncode:
        return result.stdout.strip()
    if "_ARRAY_API" in result.stderr or "NumPy 1" in result.stderr:
        raise E2EError(
            "GNU Radio was built for NumPy 1, and NumPy 2 is installed; "
            f"run: {sys.executable} -m pip install 'numpy<2'"
        )
    raise E2EError(
        f"GNU Radio 3.10 is not available to {sys.executable} ({last_line(result.stderr)}); "
        "install it (sudo apt install gnuradio), and use a venv made by /usr/bin/python3 with "
        "--system-site-packages"
    )


def _companion(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    command, environment = [*COMPANION, *arguments], environment_with_home()
    result = subprocess.run(command, capture_output=True, text=True, check=False, env=environment)
    if result.returncode:
        gnuradio_version()
        details = result.stdout.partition("*" * 50)[2].replace("*", "") or result.stderr[-400:]
        raise E2EError(f"GNU Radio could not {arguments[0]} {arguments[-1]}: {details}")
    return result


def examples_folder() -> Path:
    """Return the folder of the shipped flowgraphs."""
    return Path(last_line(_companion("examples").stdout))


def compile_flowgraph(flowgraph: Path, folder: Path) -> Path:
    """Compile a .grc file into `folder`, and return the program."""
    output = _companion("compile", "-o", folder, flowgraph).stdout
    return Path(last_line(output.rpartition(">>> Generating: ")[2].partition("\n")[0]).strip("'"))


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

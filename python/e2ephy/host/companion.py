"""GNU Radio and its Companion, run as programs, since `e2ephy` never imports them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from e2ephy.atomic import save_keeping_old
from e2ephy.errors import E2EError
from e2ephy.folders import environment_with_home
from e2ephy.host.processes import last_line, run_python

_COMPANION = (sys.executable, "-m", "gnuradio.e2e.companion")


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
    command, environment = [*_COMPANION, *arguments], environment_with_home()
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


def copy_examples(folder: Path) -> list[Path]:
    """Copy the shipped flowgraphs into `folder`, keeping any edited ones, and return the copies."""
    copies = {folder / source.name: source for source in sorted(examples_folder().glob("*.grc"))}
    for copy, source in copies.items():
        save_keeping_old(copy, source.read_bytes())
    return list(copies)


def open_companion(*flowgraphs: Path) -> None:
    """Replace this process with Companion, or raise `E2EError` if it is not installed."""
    gnuradio_version()
    if not (program := shutil.which("gnuradio-companion")):
        raise E2EError("gnuradio-companion is not on the PATH; 'gr-e2e doctor' names the fix")
    os.execv(sys.executable, [*_COMPANION, "open", program, *map(str, flowgraphs)])

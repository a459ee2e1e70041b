"""Checks of the installation, each with the fix for its fault."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from e2ephy.errors import E2EError
from e2ephy.host.companion import gnuradio_version
from e2ephy.host.processes import last_line, run_python

_LOOPBACK = """
from gnuradio import blocks, e2e, gr
graph, sink = gr.top_block(), blocks.vector_sink_b()
graph.connect(blocks.vector_source_b(list(range(256))), e2e.transmitter(), e2e.receiver(), sink)
graph.run()
assert list(sink.data()) == list(range(256)), "the bytes came back changed"
print("256 bytes crossed the modem")
"""
_GTK = """
import gi
gi.require_version("Gtk", "3.0")
gi.require_version("PangoCairo", "1.0")
import gnuradio.grc
print("GTK 3")
"""
_CURVE = "import zmq; assert zmq.has('curve'), 'no CURVE'; print(zmq.zmq_version())"
_PRESENT = "import gnuradio.{}; print('present')"
_PIP, _APT = f"{sys.executable} -m pip install", "sudo apt install"
# Each check's name, whether a link needs it, the code that makes it, and its fix.
_CHECKS = (
    ("Blocks", True, _LOOPBACK, "reinstall gr-e2e into this environment"),
    ("ZMQ", True, _CURVE, f"{_PIP} -U pyzmq"),
    ("PyTorch (to train)", False, "import torch; print(torch.__version__)", f"{_PIP} torch"),
    ("Companion", False, _GTK, f"{_APT} gir1.2-gtk-3.0"),
    ("Qt displays", False, _PRESENT.format("qtgui"), f"{_APT} python3-pyqt5"),
    ("UHD blocks", False, _PRESENT.format("uhd"), f"{_APT} gnuradio uhd-host"),
    ("SoapySDR blocks", False, _PRESENT.format("soapy"), f"{_APT} gnuradio"),
)
_SEARCHES = (
    ("USRPs", ["uhd_find_devices"], "uhd-host"),
    ("SoapySDR radios", ["SoapySDRUtil", "--find"], "soapysdr-tools"),
)


def _run(code: str, fix: str) -> str:
    result = run_python(code)
    if result.returncode:
        raise E2EError(f"{last_line(result.stderr)}; fix: {fix}")
    return last_line(result.stdout)


def _search(command: list[str], package: str) -> str:
    if not shutil.which(command[0]):
        raise E2EError(f"{command[0]} is missing; fix: sudo apt install {package}")
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode:
        raise E2EError(
            "none found; check the cable, the power and, for a USRP, uhd_images_downloader"
        )
    return " ".join(result.stdout.split())


def _result(name: str, needed: bool, check: Callable[[], str]) -> dict[str, str]:
    try:
        return {"check": name, "status": "ok", "detail": check()}
    except E2EError as error:
        return {"check": name, "status": "FAIL" if needed else "absent", "detail": str(error)}


def check_installation(devices: bool = False) -> list[dict[str, str]]:
    """Try GNU Radio, the blocks and each optional library.

    Args:
        devices: Also search for radios, which broadcasts on the network.

    Returns:
        For each check, its name as "check", a "detail", and a "status": "ok", or else "FAIL" if a
        link needs it and "absent" if not.
    """
    checks: list[tuple[str, bool, Callable[[], str]]] = [("GNU Radio", True, gnuradio_version)]
    checks += [(name, needed, partial(_run, code, fix)) for name, needed, code, fix in _CHECKS]
    if devices:
        checks += [(name, False, partial(_search, tool, deb)) for name, tool, deb in _SEARCHES]
    with ThreadPoolExecutor() as pool:  # each check is a process of its own
        return list(pool.map(lambda check: _result(*check), checks))

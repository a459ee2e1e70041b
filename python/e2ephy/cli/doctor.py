"""`gr-e2e doctor`."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial

import click

from e2ephy.cli.options import json_option, print_json
from e2ephy.errors import E2EError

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
_PIP = f"{sys.executable} -m pip install"
# Each check's name, whether a link needs it, the code that makes it, and its fix.
_CHECKS = (
    ("Blocks", True, _LOOPBACK, "reinstall gr-e2e into this environment"),
    (
        "ZMQ",
        True,
        "import zmq; assert zmq.has('curve'), 'no CURVE'; print(zmq.zmq_version())",
        f"{_PIP} -U pyzmq",
    ),
    ("PyTorch (to train)", False, "import torch; print(torch.__version__)", f"{_PIP} torch"),
    ("Companion", False, _GTK, "sudo apt install gir1.2-gtk-3.0"),
    (
        "Qt displays",
        False,
        "from gnuradio import qtgui; print('present')",
        "sudo apt install python3-pyqt5",
    ),
    (
        "UHD blocks",
        False,
        "from gnuradio import uhd; print('present')",
        "sudo apt install gnuradio uhd-host",
    ),
    (
        "SoapySDR blocks",
        False,
        "from gnuradio import soapy; print('present')",
        "sudo apt install gnuradio",
    ),
)


def _run(code: str, fix: str) -> str:
    from e2ephy.cli.processes import last_line, run_python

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


@click.command()
@click.option(
    "--devices", is_flag=True, help="Also search for radios. This broadcasts on your network."
)
@json_option
def doctor(devices: bool, as_json: bool) -> int:
    """Check the installation, and name the fix for each fault."""
    from e2ephy.cli.processes import gnuradio_version

    checks: list[tuple[str, bool, Callable[[], str]]] = [("GNU Radio", True, gnuradio_version)]
    checks += [(name, needed, partial(_run, code, fix)) for name, needed, code, fix in _CHECKS]
    if devices:
        checks += [
            ("USRPs", False, partial(_search, ["uhd_find_devices"], "uhd-host")),
            (
                "SoapySDR radios",
                False,
                partial(_search, ["SoapySDRUtil", "--find"], "soapysdr-tools"),
            ),
        ]
    results = []
    for name, needed, check in checks:
        try:
            status, detail = "ok", check()
        except E2EError as error:
            status, detail = "FAIL" if needed else "absent", str(error)
        results.append({"check": name, "status": status, "detail": detail})
        if not as_json:
            click.echo(f"{status:7}{name}: {detail}")
    if as_json:
        print_json({"checks": results})
    return int(any(result["status"] == "FAIL" for result in results))

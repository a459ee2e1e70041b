"""Runs the real gr-soapy blocks on stand-in devices. Drivers search by broadcast, so no network."""

import os
import socket
import subprocess
import sys
from pathlib import Path

ISOLATED = ["unshare", "--net", "--map-root-user"]
_WITH_LOOPBACK = ["sh", "-c", 'PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"', "sh"]


def is_isolated():
    return [name for _, name in socket.if_nameindex()] == ["lo"] and "STAND_INS" in os.environ


def run_isolated(folder, *arguments, **options):
    """Build the stand-ins in `folder`, and run Python with them, where there is only loopback."""
    source, prefix = Path(__file__).parent / "blocks/soapy_stand_ins.cpp", sys.base_prefix
    build = ["g++", "-std=c++17", "-O1", "-shared", "-fPIC", f"-I{prefix}/include", source]
    subprocess.run(
        [*build, "-o", folder / "stand_ins.so", f"-L{prefix}/lib", "-lSoapySDR"], check=True
    )
    environment = os.environ | {"SOAPY_SDR_PLUGIN_PATH": str(folder), "STAND_INS": "1"}
    command = [*ISOLATED, *_WITH_LOOPBACK, sys.executable, *arguments]
    return subprocess.run(command, env=environment, **options)

"""Reads gr-fec's rate-1/2 LDPC code, or any other in an alist file."""

import sys
from pathlib import Path

from e2ephy.errors import E2EError
from e2ephy.fec.matrix import MatrixCode

GR_FEC = "gr-fec"
_GR_FEC_FILE = "share/gnuradio/fec/ldpc/n_1800_k_0902_gap_28.alist"
_MAX_BYTES = 2**25


def _locate(source: str) -> Path:
    if source != GR_FEC:
        return Path(source).expanduser()
    for prefix in (sys.prefix, "/usr", "/usr/local"):
        if (path := Path(prefix, _GR_FEC_FILE)).is_file():
            return path
    raise E2EError("it comes with GNU Radio, which is not installed; give an alist file")


def _read_alist(path: Path) -> tuple[int, list[list[int]]]:
    """Return a code's length, and the bits in each of its checks."""
    with path.open(encoding="utf-8-sig") as file:
        lines = [line.split() for line in file.readlines(_MAX_BYTES) if line.strip()]
    if len(lines) < 4 or len(lines[0]) != 2 or not all(map(str.isdigit, lines[0])):
        raise E2EError("expected an alist file, which starts with its length and count of checks")
    length, checks = map(int, lines[0])
    members = [[int(bit) - 1 for bit in line if int(bit)] for line in lines[4 + length :]]
    inside = all(row and min(row) >= 0 and max(row) < length for row in members)
    if not (inside and 0 < len(members) == checks < length):
        raise E2EError(f"it does not list {checks} checks on {length} bits, as its first line says")
    return length, members


def read_code(source: str) -> MatrixCode:
    """Return the code of "gr-fec" or of an alist file. Raises `E2EError` if it cannot be read."""
    try:
        return MatrixCode(*_read_alist(_locate(source)))
    except (OSError, ValueError) as error:
        raise E2EError(f"cannot read the LDPC code {source!r}: {error}") from None

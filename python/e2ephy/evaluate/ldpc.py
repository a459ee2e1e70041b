"""An LDPC code behind a model: gr-fec's rate-1/2 code, or any other in an alist file."""

import sys
from pathlib import Path

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.jit import kernel

GR_FEC = "gr-fec"
_GR_FEC_FILE = "share/gnuradio/fec/ldpc/n_1800_k_0902_gap_28.alist"
_ITERATIONS = 30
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


class LdpcCode:
    """Counts block errors under belief propagation.

    The words that are sent are random, and so are a random coset of the code. Decoding to their
    syndrome makes the same errors as an encoder with a whitener would.
    """

    def __init__(self, source: str) -> None:
        try:
            self.length, members = _read_alist(_locate(source))
        except (OSError, ValueError) as error:
            raise E2EError(f"cannot read the LDPC code {source!r}: {error}") from None
        self._members = np.concatenate(members)
        self._starts = np.cumsum([0, *map(len, members)])
        self._order = np.random.default_rng(0).permutation(self.length)
        self.rate = 1 - len(members) / self.length

    def failures(self, margins: np.ndarray) -> np.ndarray:
        """Return whether each whole block fails, given soft bits that are positive where right."""
        blocks = margins[: len(margins) // self.length * self.length].reshape(-1, self.length)
        return _propagate(np.ascontiguousarray(blocks[:, self._order]), self._starts, self._members)


@kernel
def _propagate(blocks: np.ndarray, starts: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Layered sum-product decoding, which stops as soon as every check holds."""
    failed = np.empty(len(blocks), np.bool_)
    advice, odds = np.empty(len(members), np.float32), np.empty(len(members), np.float32)
    for index in range(len(blocks)):
        # Beliefs are kept as odds of being right, so that no exp or log is needed in the loop.
        belief = np.exp(np.minimum(np.maximum(blocks[index].astype(np.float64), -30), 30))
        advice[:] = 1
        for _ in range(_ITERATIONS):
            satisfied = True
            for check in range(len(starts) - 1):
                product, parity = 1.0, False
                for edge in range(starts[check], starts[check + 1]):
                    own = belief[members[edge]] = belief[members[edge]] / advice[edge]
                    lean = (own - 1) / (own + 1)
                    odds[edge] = lean if abs(lean) > 1e-9 else 1e-9
                    product, parity = product * odds[edge], parity ^ (own * advice[edge] < 1)
                for edge in range(starts[check], starts[check + 1]):
                    others = min(max(product / odds[edge], -0.999999), 0.999999)
                    advice[edge] = (1 + others) / (1 - others)
                    belief[members[edge]] *= advice[edge]
                satisfied &= not parity
            if satisfied:
                break
        failed[index] = belief.min() <= 1
    return failed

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


class LdpcCode:
    """Counts block errors under belief propagation.

    The words that are sent are random, and so are a random coset of the code. Decoding to their
    syndrome makes the same errors as an encoder with a whitener would.
    """

    def __init__(self, source: str) -> None:
        installed = (Path(prefix, _GR_FEC_FILE) for prefix in (sys.prefix, "/usr", "/usr/local"))
        path = (
            next(filter(Path.is_file, installed), None)
            if source == GR_FEC
            else Path(source).expanduser()
        )
        if path is None:
            raise E2EError(
                "gr-fec's LDPC code comes with GNU Radio, which is not installed; give an "
                "alist file"
            )
        try:
            with path.open(encoding="utf-8-sig") as file:
                rows = [
                    [int(cell) for cell in line.split()]
                    for line in file.readlines(_MAX_BYTES)
                    if line.strip()
                ]
            self.length, checks = rows[0]
            members = [[bit - 1 for bit in row if bit] for row in rows[4 + self.length :]]
            self._members = np.concatenate(members)
            if (
                len(members) != checks
                or not 0 < checks < self.length
                or not 0 <= self._members.min() <= self._members.max() < self.length
            ):
                raise ValueError(f"it lists {len(members)} checks on {self.length} bits")
        except (OSError, ValueError, IndexError) as error:
            raise E2EError(
                f"cannot read the LDPC code {source!r} as an alist file: {error}"
            ) from None
        self._starts = np.cumsum([0, *map(len, members)])
        self._order = np.random.default_rng(0).permutation(self.length)
        self.rate = 1 - checks / self.length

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

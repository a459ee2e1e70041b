"""An LDPC code behind a model: gr-fec's rate-1/2 code, or any other in an alist file."""

import sys
from pathlib import Path

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.kernels.jit import inlined, kernel
from e2ephy.kernels.simd import (
    WIDTH,
    Lanes,
    if_greater,
    load,
    maximum,
    minimum,
    spread,
    store,
    total,
)

GR_FEC = "gr-fec"
_GR_FEC_FILE = "share/gnuradio/fec/ldpc/n_1800_k_0902_gap_28.alist"
_ITERATIONS = 30
_MAX_BYTES = 2**25
_SUREST = 1e31  # a likelihood ratio; times any check-node message, it is still a float32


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
        """Return whether each whole block fails, given LLRs that are positive where right."""
        blocks = margins[: len(margins) // self.length * self.length].reshape(-1, self.length)
        # Likelihood ratios, the exponentials of the LLRs, let decoding do without exp and log.
        ratios = np.full((-(-len(blocks) // WIDTH) * WIDTH, self.length), _SUREST, np.float32)
        np.exp(blocks.take(self._order, 1).clip(-30, 30), out=ratios[: len(blocks)])
        groups = np.ascontiguousarray(ratios.reshape(-1, WIDTH, self.length).swapaxes(1, 2))
        return _propagate(groups, self._starts, self._members)[: len(blocks)] <= 1


@inlined
def _check(ratios: np.ndarray, bits: np.ndarray, messages: np.ndarray, tanhs: np.ndarray) -> Lanes:
    """Renew one check node's `messages` to its `bits`. Return 1 where it held before, else -1.

    `tanhs` is room for tanh(LLR / 2) of each variable-node message.
    """
    product = parity = spread(1)
    for edge, bit in enumerate(bits):
        ratio = load(ratios, bit * WIDTH)
        incoming = minimum(maximum(ratio / load(messages, edge * WIDTH), 1 / _SUREST), _SUREST)
        tanh = (incoming - 1) / (incoming + 1)
        tanh = if_greater(tanh * tanh, 0, tanh, 1e-9)
        store(ratios, bit * WIDTH, incoming)
        store(tanhs, edge * WIDTH, tanh)
        product, parity = product * tanh, if_greater(1, ratio, 0 - parity, parity)
    for edge, bit in enumerate(bits):
        others = minimum(maximum(product / load(tanhs, edge * WIDTH), -0.999999), 0.999999)
        message = (1 + others) / (1 - others)
        store(messages, edge * WIDTH, message)
        store(ratios, bit * WIDTH, load(ratios, bit * WIDTH) * message)
    return parity


@kernel
def _propagate(groups: np.ndarray, starts: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Return each block's lowest likelihood ratio after layered sum-product decoding.

    `groups` is (G, length, WIDTH), with a block in each lane. A block ends when all checks hold.
    """
    results = np.empty(len(groups) * WIDTH, np.float32)
    messages = np.empty((len(members), WIDTH), np.float32)
    tanhs = np.empty_like(messages)
    for index, ratios in enumerate(groups):
        messages[:] = 1
        result = unfinished = spread(1)
        for _ in range(_ITERATIONS):
            holding, lowest = spread(1), spread(_SUREST)
            for check in range(len(starts) - 1):
                edges = slice(starts[check], starts[check + 1])
                holding = minimum(holding, _check(ratios, members[edges], messages[edges], tanhs))
            for bit in range(len(ratios)):
                lowest = minimum(lowest, load(ratios, bit * WIDTH))
            result = if_greater(unfinished, 0, lowest, result)
            unfinished = if_greater(holding, 0, 0, unfinished)
            if not total(unfinished):
                break
        store(results, index * WIDTH, result)
    return results

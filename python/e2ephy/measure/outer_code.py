"""The LDPC code that a model is judged behind: the link's own, or an alist file's."""

import re

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.fec.alist import read_code
from e2ephy.fec.ldpc import Ldpc
from e2ephy.fec.matrix import MatrixCode
from e2ephy.link.ldpc_sender import check_code_rate
from e2ephy.link.modes import HIGHEST_RATE, LOWEST_RATE


class LinkCode:
    """A fixed link's code at `rate`, with each block laid over its words as a frame's is.

    Random words are a random coset of the code, so one codeword serves for every block.
    """

    length = 27_720  # the least that holds whole words of 1 to 12 bits

    def __init__(self, rate: float) -> None:
        self._code = Ldpc(round(self.length * rate), self.length)
        self.rate = self._code.k / self.length
        self._bits = np.random.default_rng(0).integers(2, size=self._code.k, dtype=np.uint8)
        self._signs = 2 * self._code.encode(self._bits).astype(np.float32) - 1

    def failures(self, margins: np.ndarray) -> np.ndarray:
        """Return whether each whole block fails, given LLRs (words, bits), positive where right.

        The information goes into the surest bits, whichever places the labels give them.
        """
        words = self.length // margins.shape[1]
        planes = margins.T[np.argsort((margins < 0).sum(0), kind="stable")]
        starts = range(0, len(margins) - words + 1, words)
        blocks = (planes[:, first : first + words].ravel() * self._signs for first in starts)
        return np.array([(self._code.decode(llr).bits != self._bits).any() for llr in blocks], bool)


OuterCode = LinkCode | MatrixCode


def outer_code(source: str) -> OuterCode:
    """Return the code of a rate such as "3/4" or "0.75", of "gr-fec", or of an alist file.

    Raises:
        E2EError: If the link has no such rate, or the file cannot be read.
    """
    if not re.fullmatch(r"[-\d\s.,/]+", source):
        return read_code(source)
    try:
        rate = check_code_rate(source)
    except E2EError:
        raise E2EError(
            f"the LDPC code's rate is {source!r}; expected {LOWEST_RATE} to {HIGHEST_RATE}, "
            "such as 3/4 or 0.75"
        ) from None
    return LinkCode(rate)

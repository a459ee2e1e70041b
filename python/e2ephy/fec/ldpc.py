"""5G NR's low-density parity-check (LDPC) codes, at any rate and up to far longer blocks.

docs/coding.md defines them.
"""

from typing import NamedTuple

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.fec import decoder, encoder
from e2ephy.fec.lifting import CORE, layer_order, lift, standard_choice, tuned_choice

MIN_K, MAX_K, MAX_LENGTH, MAX_RATE = 40, 2**17, 2**22, 0.95
ITERATIONS = 80  # where half of all blocks fail, 30 would lose a third of the rest


class Decoded(NamedTuple):
    """The (k,) uint8 information bits, whether all checks hold, and the iterations used."""

    bits: np.ndarray
    valid: bool
    iterations: int


class Ldpc:
    """The code that sends `k` information bits as `n`. It is cheap to make; threads may share it.

    For incremental redundancy, `longer` is the length of a codeword that starts with those same `n`
    bits. `tuned` picks the base graph and its shortening by measured thresholds, which gains up to
    0.3 dB and raises the error floor; both ends must agree on it.

    Attributes:
        length: The bits in a codeword: `longer` if it is given, and otherwise `n`.
        punctured: The count of leading information bits that are not sent.

    Raises:
        E2EError: If a size or the rate is out of range.

    >>> code = Ldpc(1000, 2000)
    >>> bits = np.arange(1000, dtype=np.uint8) % 2
    >>> decoded = code.decode(code.encode(bits) * 8.0 - 4)
    >>> decoded.valid, np.array_equal(decoded.bits, bits)
    (True, True)
    """

    def __init__(self, k: int, n: int, longer: int | None = None, *, tuned: bool = False) -> None:
        self.k, self.n, self.length = int(k), int(n), int(n if longer is None else longer)
        if not MIN_K <= k <= MAX_K:
            raise E2EError(f"an LDPC code holds {MIN_K} to {MAX_K} information bits, not {k}")
        if k > MAX_RATE * n:
            raise E2EError(f"an LDPC code's rate is at most {MAX_RATE}, not {k} bits in {n}")
        if not n <= self.length <= MAX_LENGTH:
            raise E2EError(f"an LDPC codeword has n to {MAX_LENGTH} bits, not {self.length}")
        self.graph, columns = (tuned_choice if tuned else standard_choice)(self.k, self.n)
        self.lifting = lift(self.graph, -(-self.k // columns))
        self.punctured = 2 * self.lifting.size
        parity = self.length - self.k + self.punctured
        self.layers = layer_order(self.graph, max(-(-parity // self.lifting.size), CORE))

    def encode(self, bits: np.ndarray) -> np.ndarray:
        """Return the (length,) uint8 codeword of (k,) bits: those from `punctured` on, then parity.

        Raises:
            E2EError: If `bits` has another shape, or a value other than 0 and 1.
        """
        bits = np.ascontiguousarray(bits, np.uint8)
        if bits.shape != (self.k,) or bits.max() > 1:
            raise E2EError(
                f"expected {self.k} bits, each 0 or 1, "
                f"but got shape {bits.shape} with values up to {bits.max(initial=0)}"
            )
        sent = np.empty(self.length, np.uint8)
        encoder.encode(bits, *self.lifting, len(self.layers), sent)
        return sent

    def decode(self, llr: np.ndarray, iterations: int = ITERATIONS) -> Decoded:
        """Decode (length,) log-likelihood ratios, ln P(1)/P(0), in at most `iterations`.

        They must have their true scale. NaN counts as 0, and sizes above 12.5 as 12.5. Decoding
        ends early when all checks hold, or when it has stalled.

        Raises:
            E2EError: If `llr` has another shape.
        """
        llr = np.ascontiguousarray(llr, np.float32)
        if llr.shape != (self.length,):
            raise E2EError(f"expected {self.length} LLRs, but got shape {llr.shape}")
        bits = np.empty(self.k, np.uint8)
        return Decoded(bits, *decoder.decode(llr, *self.lifting, self.layers, iterations, bits))

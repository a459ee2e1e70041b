"""A modulation and coding scheme (MCS): how a block of bytes fills the payload of an LDPC frame.

    data, checksum -> whitener -> matcher, for any shaped planes -> one LDPC codeword -> planes

The codeword's bits fill the planes in order, so its parity lies in the last, which are not shaped.
That is probabilistic amplitude shaping (Böcherer, Steiner and Schulte, 2015).
"""

from functools import lru_cache

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.fec.ldpc import Ldpc
from e2ephy.fec.matcher import Matcher
from e2ephy.phy.header import Header
from e2ephy.phy.modulation import Modulation, join_planes
from e2ephy.phy.payload import CHECKSUM_BYTES, checksum, whitener

_matcher = lru_cache(256)(Matcher)


class Mcs:
    """For a payload of so many `symbols`, under a code of `code_rate`.

    A `tuned` code has a better threshold and a higher error floor, which suits a link that resends.

    Attributes:
        capacity: The bytes of data in a frame.

    Raises:
        E2EError: If there is no such code, or its parity would reach the shaped planes.
    """

    def __init__(
        self, modulation: Modulation, symbols: int, code_rate: float, tuned: bool = False
    ) -> None:
        self.modulation, self._words = modulation, round(symbols * modulation.density)
        self._tuned, coded = tuned, self._words * modulation.bits
        self._code = code = Ldpc(int(round(coded * code_rate, 6)) // 8 * 8, coded, tuned=tuned)
        self._shaped = slice(code.punctured, code.punctured + modulation.shaped_bits * self._words)
        self._matcher = (
            _matcher(modulation.weights, self._words) if modulation.shaped_bits else None
        )
        self._matched = self._matcher.size if self._matcher else 0
        self._size = self._matched + (code.k - modulation.shaped_bits * self._words) // 8
        self.capacity = self._size - CHECKSUM_BYTES
        if self._shaped.stop > code.k:
            raise E2EError(f"{modulation.name} needs a code rate above {code_rate:.3f}")

    def pack(self, header: Header, data: bytes) -> np.ndarray:
        """Return the symbols that carry `data`, which is padded to `capacity` with zeros."""
        return self.modulation.symbols(self.planes(self.information(header, data)))

    def information(self, header: Header, data: bytes) -> np.ndarray:
        """Return the information bits of the codeword that `pack` sends."""
        data = data.ljust(self.capacity, b"\0")
        block = np.frombuffer(data + checksum(header, data), np.uint8)
        block = block ^ whitener(header, self._size)
        bits = np.unpackbits(block[self._matched :])
        if self._matcher:
            shifts = np.arange(self.modulation.shaped_bits, dtype=np.uint8)[::-1, None]
            planes = self._matcher.match(block[: self._matched]) >> shifts & 1
            first, rest = np.split(bits, [self._shaped.start])
            bits = np.resize(np.concatenate([first, planes.ravel(), rest]), self._code.k)
        return bits

    def planes(self, bits: np.ndarray) -> np.ndarray:
        """Return the planes of the codeword whose information is `bits`."""
        return self._code.encode(bits).reshape(-1, self._words)

    def _longer(self, more: int) -> Ldpc:
        code = self._code
        return Ldpc(code.k, code.n, code.n + more, tuned=self._tuned) if more else code

    def parity(self, bits: np.ndarray, start: int, stop: int) -> np.ndarray:
        """Return the bits from `start` to `stop` of the parity that follows the frame's own."""
        return self._longer(stop).encode(bits)[self._code.n + start :]

    def residual_errors(self, margins: np.ndarray) -> int:
        """Do as `Layout.residual_errors` does, for `margins` (words, bits) with no shaping."""
        return int(self._code.decode(-margins.T.ravel()).bits.sum())

    def unpack(self, header: Header, llr: np.ndarray) -> tuple[bytes | None, np.ndarray]:
        """Return the data in `llr`, or None if its checksum fails, and the information bits.

        The LLRs of any further `parity` follow those of the frame.
        """
        bits = self._longer(llr.size - self._code.n).decode(llr.ravel()).bits
        if self._matcher:
            labels = join_planes(bits[self._shaped].reshape(-1, self._words)).astype(np.uint8)
            plain = np.concatenate([bits[: self._shaped.start], bits[self._shaped.stop :]])
            block = np.concatenate([self._matcher.unmatch(labels), np.packbits(plain)])
        else:
            block = np.packbits(bits)
        clear = (block[: self._size] ^ whitener(header, self._size)).tobytes()
        data = clear[: self.capacity]
        return data if clear[self.capacity :] == checksum(header, data) else None, bits


mcs_of = lru_cache(256)(Mcs)

"""Modulations for LDPC frames: square QAM, shaped or not, and any model.

Each maps bit planes (bits, words) to symbols, and symbols to LLRs of the same shape. For QAM a word
is one rail, I or Q, so that demapping costs the root of M.
"""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cache, cached_property

import numpy as np

from e2ephy.kernels.jit import kernel
from e2ephy.kernels.simd import WIDTH, exp, load, maximum, spread, store
from e2ephy.model.classical import classical
from e2ephy.model.decoder import Decoder
from e2ephy.model.labels import gray_positions, label_bits
from e2ephy.model.model import Model

RAIL_BITS, SHAPINGS = range(1, 7), (0, 1, 2, 3, 4, 6)
_MOST_SHAPED_BITS = 3  # of a rail; eight steps follow a Gaussian to within 0.02 dB
_SUREST = 12.5  # nats, as in the LDPC decoder
_LEVEL_STEP = 0.3  # in log N0; LLRs that are off by half of that lose under 0.01 bit
_NODES, _NODE_WEIGHTS = np.polynomial.hermite.hermgauss(20)


class Modulation(ABC):
    """What a frame's header names by `id`.

    Attributes:
        bits: In one word.
        density: Words in one symbol.
        weights: The integer shares of the values of the first `shaped_bits` planes.
        code_gap: The normalised GMI less the code rate that just decodes, if it was measured.
    """

    id: int
    name: str
    bits: int
    density: float
    weights: tuple[int, ...] = (1,)
    code_gap: float | None = None

    @property
    def shaped_bits(self) -> int:
        """The planes that a distribution matcher fills."""
        return len(self.weights).bit_length() - 1

    @cached_property
    def entropy_bits(self) -> float:
        """The information in one word."""
        shares = np.array(self.weights) / sum(self.weights)
        return float(self.bits - self.shaped_bits - shares @ np.log2(shares))

    @abstractmethod
    def symbols(self, planes: np.ndarray) -> np.ndarray:
        """Return the complex64 symbols of uint8 bit `planes` (bits, words)."""

    @abstractmethod
    def llr(self, symbols: np.ndarray, n0: float | np.ndarray) -> np.ndarray:
        """Return (bits, words) float32: log P(1) / P(0), for one `n0` or each symbol's."""

    def expected(self, planes: np.ndarray) -> np.ndarray:
        """Return the symbols as the demapper expects `planes` to arrive."""
        return self.symbols(planes)

    def gmi_bits(
        self, llr: np.ndarray, planes: np.ndarray, shares: np.ndarray | None = None
    ) -> float:
        """Return the generalised mutual information (GMI) of `llr`, in bits a symbol.

        That is the entropy less the sum over the planes of the mean of log2(1 + exp(-LLR)), with
        each LLR's sign turned so that positive is right. `shares` weight the words.
        """
        wrongness = (llr * (1 - 2 * planes.view(np.int8))).clip(-_SUREST, _SUREST)
        lost_bits = np.average(np.log2(1 + np.exp(wrongness)).sum(0), weights=shares)
        return self.density * (self.entropy_bits - float(lost_bits))

    def blind_gmi_bits(self, llr: np.ndarray) -> float:
        """Return the GMI that `llr` claims for itself, when the bits are not known."""
        sizes = abs(llr).clip(0, _SUREST)
        odds = np.exp(-sizes)
        lost_bits = (np.log1p(odds) + sizes * odds / (1 + odds)).sum() / llr.shape[1] / np.log(2)
        return self.density * (self.entropy_bits - float(lost_bits))


class ModelModulation(Modulation):
    """A model's codewords and decoder. The planes are its labels' bits, most significant first."""

    def __init__(self, model: Model) -> None:
        self.id, self.name, self.bits = model.id, model.name, model.bits
        self.density, self._model = 1 / model.length, model
        if isinstance(gap := model.origin.get("code_gap"), float) and 0 < gap < 0.1:
            self.code_gap = gap

    def symbols(self, planes: np.ndarray) -> np.ndarray:
        return self._model.codebook.take(join_planes(planes), axis=0).ravel()

    def expected(self, planes: np.ndarray) -> np.ndarray:
        return self._model.received_points.take(join_planes(planes), axis=0).ravel()

    def llr(self, symbols: np.ndarray, n0: float | np.ndarray) -> np.ndarray:
        words = symbols.reshape(-1, self._model.length)
        return np.ascontiguousarray(llr_by_level(self._model.decoder_at, words, n0).T)


class Qam(Modulation):
    """Gray square QAM with `bits` on each rail, at unit mean power.

    With `shaping`, an amplitude a, as a share of the rail's half width, has a probability of about
    exp(-shaping a^2). The amplitude's bits then come first, and the sign last.
    """

    density = 2

    def __init__(self, bits: int, shaping: int = 0) -> None:
        self.bits, self.shaping, side = bits, shaping, 2**bits
        levels = (2.0 * gray_positions(side) + 1) / side - 1
        self.name, shares = f"qam{side**2}", np.full(side, 1 / side)
        self.id = classical(self.name).id
        if shaping:
            levels = levels.reshape(2, -1).T.ravel()  # the sign becomes the last bit
            classes = levels.reshape(2 ** min(bits - 1, _MOST_SHAPED_BITS), -1)
            weights = np.rint(1000 * np.exp(-shaping * abs(classes).mean(1) ** 2))
            self.weights, shares = tuple(map(int, weights)), weights.repeat(classes.shape[1])
            self.name += f"-shaped{shaping}"
            self.id = zlib.crc32(self.name.encode())
        shares /= shares.sum()
        self._levels = (levels / np.sqrt(2 * shares @ levels**2)).astype(np.float32)
        self._log_shares = np.log(shares, dtype=np.float32)

    def symbols(self, planes: np.ndarray) -> np.ndarray:
        return self._levels.take(join_planes(planes)).view(np.complex64)

    def llr(self, symbols: np.ndarray, n0: float | np.ndarray) -> np.ndarray:
        scales = np.empty(len(symbols), np.float32)
        scales[:] = 1 / np.maximum(n0, 1e-6)
        odds = _rail_odds(symbols.view(np.float32), scales, self._levels, self._log_shares)
        return np.log(odds[:, : 2 * len(symbols)])

    def plane(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the M points, with I's bits before Q's, and the logarithms of their shares."""
        points = self._levels[:, None] + np.complex64(1j) * self._levels
        return points.ravel(), np.add.outer(self._log_shares, self._log_shares).ravel()

    def awgn_gmi_bits(self, n0: float) -> float:
        """Return the GMI in white noise of variance `n0`, by Gauss-Hermite quadrature."""
        rails = (self._levels[:, None] + n0**0.5 * _NODES).astype(np.float32).ravel()
        planes = label_bits(2**self.bits).T.repeat(len(_NODES), 1)
        shares = np.outer(np.exp(self._log_shares), _NODE_WEIGHTS).ravel()
        return self.gmi_bits(self.llr(rails.view(np.complex64), n0), planes, shares)


def llr_by_level(
    decoder_at: Callable[[float], Decoder], words: np.ndarray, n0: float | np.ndarray
) -> np.ndarray:
    """Return the LLRs (N, bits) of `words` (N, n), each by the decoder for about its own noise."""
    if np.ndim(n0) == 0:
        return decoder_at(float(n0)).llr(words)
    noise = np.reshape(n0, words.shape)[:, 0]
    levels = np.rint(np.log(noise) / _LEVEL_STEP).astype(int)
    order = np.argsort(levels, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(levels[order])) + 1)
    parts = np.concatenate([decoder_at(float(noise[g].mean())).llr(words[g]) for g in groups])
    llr = np.empty_like(parts)
    llr[order] = parts
    return llr


@cache
def qam_family() -> dict[tuple[int, int], Qam]:
    """Return the modulations that every receiver knows, by rail bits and shaping."""
    sizes = [(bits, shaping) for bits in RAIL_BITS for shaping in SHAPINGS]
    return {size: Qam(*size) for size in sizes if size[0] > 1 or not size[1]}


@cache
def known_modulations() -> dict[int, Modulation]:
    """Return the same, by id."""
    return {qam.id: qam for qam in qam_family().values()}


def modulation_of(model: Model) -> Modulation:
    """Return `model` as a modulation, with the quicker demapper if it is square QAM."""
    return known_modulations().get(model.id) or ModelModulation(model)


@kernel
def join_planes(planes: np.ndarray) -> np.ndarray:
    """Return each word's label, with the first of its `planes` as the most significant bit."""
    labels = np.zeros(planes.shape[1], np.int16)
    for bit in range(len(planes)):
        for word in range(len(labels)):
            labels[word] = 2 * labels[word] + planes[bit, word]
    return labels


@kernel
def _rail_odds(
    rails: np.ndarray, scales: np.ndarray, levels: np.ndarray, log_shares: np.ndarray
) -> np.ndarray:
    """Return P(1) / P(0) for each bit. `scales` has 1 / N0 for each two rails."""
    padded = np.zeros(len(rails) + WIDTH, np.float32)
    weights = np.zeros(len(padded), np.float32)
    for word in range(len(rails)):
        padded[word] = rails[word] if abs(rails[word]) < 1e3 else np.float32(0)  # false for NaN
        weights[word] = scales[np.uintp(word >> 1)]
    bits = round(np.log2(len(levels)))
    odds, terms = np.empty((bits, len(padded)), np.float32), np.empty(WIDTH << bits, np.float32)
    for first in range(0, len(rails), WIDTH):
        y, scale, top = load(padded, first), load(weights, first), spread(-3e38)
        for m, level in enumerate(levels):
            term = log_shares[m] - scale * (y - level) * (y - level)
            top = maximum(term, top)
            store(terms, m * WIDTH, term)
        for m in range(len(levels)):
            store(terms, m * WIDTH, exp(maximum(load(terms, m * WIDTH) - top, -40)))
        for bit in range(bits):
            half, zero, one = WIDTH << bits - 1 - bit, spread(0), spread(0)
            for place in range(0, half, WIDTH):
                low, high = load(terms, place), load(terms, half + place)
                zero, one = zero + low, one + high
                store(terms, place, low + high)
            store(odds, bit * len(padded) + first, one / zero)
    return odds

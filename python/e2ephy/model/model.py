"""A model: a codebook, its decoder and the story of how they were made."""

import os
import sys
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from e2ephy.atomic import write_atomically
from e2ephy.errors import E2EError
from e2ephy.model import file
from e2ephy.model.decoder import Decoder, as_real
from e2ephy.model.labels import bits_per_message
from e2ephy.model.mixture import Mixture
from e2ephy.model.noise import estimate_n0
from e2ephy.model.power import Constraint, check_power
from e2ephy.model.stage import Stage

MAX_MESSAGES = 4096
MAX_LENGTH = 8
_LONGEST_NAME = 100  # a name goes into heartbeats and onto terminals


def _is_amount(value: object) -> bool:
    return isinstance(value, int | float) and 0 <= value <= sys.float_info.max


def _taps(pairs: Any) -> np.ndarray | None:
    """Return the complex taps that a file holds as [real, imaginary] pairs, if it has any."""
    try:
        return None if pairs is None else np.array(pairs, np.float32).view(np.complex64).squeeze(1)
    except (ValueError, TypeError, OverflowError):
        raise E2EError("the equaliser is damaged: expected [real, imaginary] pairs") from None


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A modulation for M messages in n complex channel uses. It is finite and within its power.

    Attributes:
        codebook: (M, n) complex64. A row's index is its bits, most significant first.
        decoder: The network that turns received words into messages.
        constraint: The power limit that the codebook obeys: a mean |x|^2 of at most 1 over all
            symbols ("average"), in each "codeword", or in each symbol ("peak").
        origin: How the model was made, as JSON values, for display.
        n0: The noise variance in a nearest-point decoder's weights; None for a trained decoder.
        equaliser: The taps (6 r + 5,) complex64 of the widely linear filter, r to each side, that
            a recorded waveform passed through before it was learned from; or else None.
        dither: The rms to add to each I and Q of the next round's probes; None if not learned.
        stage: What the transmitter does to the samples after the pulse, or None.

    Raises:
        E2EError: Unless M is 2 to 4096, n is 1 to 8, the codebook is finite and within its
            constraint and the peak cap of 12 dB, and the other fields fit it.

    Example:
        >>> import e2ephy
        >>> model = e2ephy.load("hamming74")
        >>> model.messages, model.length, model.bits, model.is_classical
        (16, 7, 4, True)
        >>> model.decode(model.encode([3, 12])).tolist()
        [3, 12]
    """

    codebook: np.ndarray
    decoder: Decoder
    constraint: Constraint = "average"
    origin: dict[str, Any] = field(default_factory=dict)
    n0: float | None = None
    equaliser: np.ndarray | None = None
    dither: float | None = None
    stage: Stage | None = None

    def __post_init__(self) -> None:
        codebook = np.array(self.codebook, dtype=np.complex64, order="C")
        object.__setattr__(self, "codebook", codebook)
        messages, length = codebook.shape if codebook.ndim == 2 else (0, 0)
        if not (2 <= messages <= MAX_MESSAGES and 1 <= length <= MAX_LENGTH):
            raise E2EError(
                f"the codebook is shaped {codebook.shape}; expected (M, n) with M from 2 to "
                f"{MAX_MESSAGES} and n from 1 to {MAX_LENGTH}"
            )
        if self.constraint not in get_args(Constraint):
            raise E2EError(f"the constraint is {self.constraint!r}, not in {get_args(Constraint)}")
        check_power(codebook, self.constraint, "the codebook")
        self.decoder.check_fits(self.messages, self.length)
        if (taps := self.equaliser) is not None and not (
            taps.ndim == 1 and len(taps) % 6 == 5 and np.isfinite(taps).all()
        ):
            raise E2EError("the equaliser is damaged: expected 6 r + 5 finite complex taps")
        if self.dither is not None and not _is_amount(self.dither):
            raise E2EError(f"the dither is {self.dither!r:.40}; expected a number of 0 or more")

    def __repr__(self) -> str:
        return f"<Model {self.name}: {self.messages} messages in {self.length} uses>"

    @property
    def messages(self) -> int:
        """M, the number of messages."""
        return self.codebook.shape[0]

    @property
    def length(self) -> int:
        """n, the complex channel uses of one message."""
        return self.codebook.shape[1]

    @property
    def bits(self) -> int:
        """log2 M, the bits in one message. Raises `E2EError` unless M is a power of two."""
        return bits_per_message(self.messages)

    @property
    def is_classical(self) -> bool:
        """Whether the decoder takes the nearest codeword, as for QAM or a table of points."""
        return self.n0 is not None

    @cached_property
    def id(self) -> int:
        """The 32-bit hash of the weights that frames carry. It is never 0, which marks a probe."""
        return int(file.digest(self._tensors())[:8], 16) or 1

    @property
    def name(self) -> str:
        """A classical design's name, or else the id in hexadecimal."""
        stated = str(self.origin.get("name", ""))[:_LONGEST_NAME]
        return "".join(filter(str.isprintable, stated)) or f"{self.id:08x}"

    def encode(self, messages: ArrayLike) -> np.ndarray:
        """Map messages to their codewords: x = codebook[m].

        Args:
            messages: (N,) integers from 0 to M - 1.

        Returns:
            (N, n) complex64.

        Raises:
            E2EError: If a message is not an integer, or is out of range.

        Example:
            >>> import e2ephy
            >>> e2ephy.load("bpsk").encode([1, 0]).real.tolist()
            [[1.0], [-1.0]]
        """
        indices = np.asarray(messages)
        if indices.size == 0:
            indices = indices.astype(int)
        elif indices.dtype.kind not in "iu":
            raise E2EError(f"messages must be integers, not {indices.dtype}")
        elif indices.min() < 0 or indices.max() >= self.messages:
            bad = indices[(indices < 0) | (indices >= self.messages)].flat[0]
            raise E2EError(f"message {bad} is outside this model's 0 to {self.messages - 1}")
        return self.codebook.take(indices, axis=0)

    def decode(self, y: ArrayLike) -> np.ndarray:
        """Decide on the most probable messages: argmax over m of P(m | y).

        Args:
            y: Received words (N, n) complex, at the scale of `received_points`; or (N,) if n is 1.

        Returns:
            (N,) integers from 0 to M - 1.

        Raises:
            E2EError: If `y` has the wrong shape.

        Example:
            >>> import e2ephy
            >>> e2ephy.load("bpsk").decode([0.2, -0.7 + 1j]).tolist()
            [1, 0]
        """
        return self.decoder.decide(self._words(y))

    def llr(self, y: ArrayLike, n0: float | None = None) -> np.ndarray:
        """Return soft bits, as log-likelihood ratios (LLRs) that are positive for a 1.

            LLR_i = ln sum(P(m | y) for m with bit i = 1) - ln sum(P(m | y) for m with bit i = 0)

        Args:
            y: Received words (N, n) complex, at the scale of `received_points`; or (N,) if n is 1.
            n0: The noise variance of a complex symbol. By default, `estimate_n0(y)`.

        Returns:
            (N, log2 M) float32, most significant bit first. They saturate near ±80.

        Raises:
            E2EError: If `y` has the wrong shape, `n0` is not positive, or M is no power of two.

        Example:
            >>> import e2ephy
            >>> round(e2ephy.load("bpsk").llr([0.5], n0=0.25).item(), 2)  # 4 y / n0
            8.0
        """
        words = self._words(y)
        return self.decoder_at(self.estimate_n0(words) if n0 is None else n0).llr(words)

    def estimate_n0(self, y: ArrayLike) -> float:
        """Estimate the noise from received words alone, by their likelihood over all messages.

        NaNs and impulses are left out. A trained decoder keeps the noise that it learned with
        unless 32 words or more plainly show another.

        Args:
            y: Received words (N, n) complex, at the scale of `received_points`; or (N,) if n is 1.

        Returns:
            N0, the variance of a complex symbol. At unit power, Es/N0 is -10 log10 N0 dB.

        Raises:
            E2EError: If `y` has the wrong shape.

        Example:
            >>> import e2ephy
            >>> model, rng = e2ephy.load("qpsk"), np.random.default_rng(0)
            >>> noise = rng.normal(0, 0.05**0.5, (4000, 2)).view(complex)
            >>> round(model.estimate_n0(model.encode(np.arange(4000) % 4) + noise), 2)
            0.1
        """
        if self.mixture is None:
            return self._own_n0
        return estimate_n0(self.mixture, self._words(y), trained=not self.is_classical)

    def decoder_at(self, n0: float) -> Decoder:
        """Return the decoder whose soft outputs suit another noise, whether trained or not.

        Args:
            n0: The mean of |y - received_points[m]|^2 over complex symbols, so it includes phase
                noise and interference.

        Raises:
            E2EError: Unless `n0` is positive and finite.

        Example:
            >>> import e2ephy
            >>> decoder = e2ephy.load("bpsk").decoder_at(2.0)
            >>> round(decoder.llr(np.array([[0.5]])).item(), 2)
            1.0
        """
        if not 0 < n0 < np.inf:
            raise E2EError(f"n0 is {n0}; expected a positive noise variance")
        factor = self._own_n0 / max(n0, 1e-12)
        if factor == 1 or self.mixture is None:
            return self.decoder
        if self.is_classical:
            return Decoder(self.decoder.weights * np.float32(factor), self.decoder.affine)
        return Decoder(self.mixture.weights_at(max(n0, self.mixture.least_n0)), self.decoder.affine)

    @cached_property
    def mixture(self) -> Mixture | None:
        """What the decoder expects to receive; None only for weights that describe no density."""
        return Mixture.of(self.decoder)

    @property
    def received_points(self) -> np.ndarray:
        """(M, n) complex64: where the decoder expects each codeword to arrive, on average."""
        return self.codebook if self.is_classical or not self.mixture else self.mixture.points

    @property
    def _own_n0(self) -> float:
        return self.n0 or (self.mixture.n0 if self.mixture else 1.0)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, atomically. Any file at `path` is replaced.

        Raises:
            E2EError: If it cannot be written. What was at `path` is then as it was.
        """
        write_atomically(path, self.to_bytes())

    def to_bytes(self) -> bytes:
        """Return the model file's contents. One model always gives the same bytes."""
        origin = self.origin | ({} if self.dither is None else {"dither": self.dither})
        if self.equaliser is not None:
            origin["equaliser"] = as_real(self.equaliser[:, None]).tolist()
        facts = {"constraint": self.constraint, "origin": origin, "n0": self.n0}
        return file.pack(self._tensors(), facts)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Model":
        """Return the model in a model file's contents. Nothing in them is run as code.

        Raises:
            E2EError: If `data` is damaged, no model, over 64 MiB, or of a later format.

        Example:
            >>> import e2ephy
            >>> model = e2ephy.load("psk8")
            >>> e2ephy.Model.from_bytes(model.to_bytes()).id == model.id
            True
        """
        tensors, facts = file.unpack(data)
        pairs, origin, n0 = tensors["codebook"], facts.get("origin"), facts.get("n0")
        if (
            pairs.shape[2:] != (2,)
            or not isinstance(origin, dict)
            or not (n0 is None or (_is_amount(n0) and n0 > 0))
        ):
            raise E2EError("it is damaged: its codebook, origin or n0 has the wrong form")
        decoder = Decoder(tensors["decoder.weights"], tensors["decoder.affine"])
        codebook = pairs.view(np.complex64)[..., 0]
        taps, dither = _taps(origin.pop("equaliser", None)), origin.pop("dither", None)
        stage = Stage.from_tensors(tensors) if len(tensors) > len(file.TENSORS) else None
        return cls(codebook, decoder, facts.get("constraint", ""), origin, n0, taps, dither, stage)

    def _tensors(self) -> dict[str, np.ndarray]:
        return {
            "codebook": as_real(self.codebook[..., None]),
            "decoder.affine": self.decoder.affine,
            "decoder.weights": np.ascontiguousarray(self.decoder.weights),
            **(self.stage.tensors() if self.stage else {}),
        }

    def _words(self, y: ArrayLike) -> np.ndarray:
        words = np.asarray(y)
        if words.ndim == 1 and self.length == 1:
            return words[:, None]
        if words.ndim != 2 or words.shape[1] != self.length:
            raise E2EError(f"received words are shaped {words.shape}; expected (N, {self.length})")
        return words

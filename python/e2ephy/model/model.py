"""A model: a codebook, its decoder and the story of how they were made."""

import os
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
from e2ephy.model.power import Constraint, check_power

MAX_MESSAGES = 4096
MAX_LENGTH = 8


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A modulation for M messages in n complex channel uses. It is finite and within its power.

    Attributes:
        codebook: (M, n) complex64. A row's index is its bits, most significant first.
        decoder: The network that turns received words into messages.
        constraint: The power limit that the codebook obeys.
        origin: How the model was made, as JSON values.
        n0: The noise variance that a nearest-point decoder assumes; None for a trained decoder.
    """

    codebook: np.ndarray
    decoder: Decoder
    constraint: Constraint = "average"
    origin: dict[str, Any] = field(default_factory=dict)
    n0: float | None = None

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
        """log2 M. Raises unless M is a power of two."""
        return bits_per_message(self.messages)

    @cached_property
    def id(self) -> int:
        """The 32-bit hash of the weights that frames carry. It is never 0, which marks a probe."""
        return int(file.digest(self._tensors())[:8], 16) or 1

    @property
    def name(self) -> str:
        """A classical design's name, or else the id in hexadecimal."""
        return str(self.origin.get("name", f"{self.id:08x}"))

    def encode(self, messages: ArrayLike) -> np.ndarray:
        """Return the codewords (N, n) of `messages` (N,)."""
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
        """Return the most probable messages (N,) for received words `y` (N, n)."""
        return self.decoder.decide(self._words(y))

    def llr(self, y: ArrayLike, n0: float | None = None) -> np.ndarray:
        """Return soft bits (N, log2 M): log P(1) / P(0), which saturates near 80.

        A trained decoder knows its noise. For a classical design, pass the noise variance `n0`;
        without it, the design assumes its own `self.n0`.
        """
        return self.decoder.llr(self._words(y), self.sharpness(n0))

    def sharpness(self, n0: float | None) -> float:
        """Return the factor on the decoder's logits that suits a noise variance of `n0`."""
        if n0 is None:
            return 1.0
        if self.n0 is None:
            raise E2EError("n0 is for classical designs; a trained decoder has learned its noise")
        if not 0 < n0 < np.inf:
            raise E2EError(f"n0 is {n0}; expected a positive noise variance")
        return self.n0 / max(n0, 1e-12)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, atomically."""
        write_atomically(path, self.to_bytes())

    def to_bytes(self) -> bytes:
        """Return the model file's contents."""
        facts = {"constraint": self.constraint, "origin": self.origin, "n0": self.n0}
        return file.pack(self._tensors(), facts)

    @classmethod
    def from_bytes(cls, data: bytes) -> "Model":
        """Return the model in a model file's contents."""
        tensors, facts = file.unpack(data)
        pairs, origin, n0 = tensors["codebook"], facts.get("origin"), facts.get("n0")
        if (
            pairs.shape[2:] != (2,)
            or not isinstance(origin, dict)
            or not (n0 is None or (isinstance(n0, int | float) and 0 < n0 < np.inf))
        ):
            raise E2EError("it is damaged: its codebook, origin or n0 has the wrong form")
        decoder = Decoder(tensors["decoder.weights"], tensors["decoder.affine"])
        codebook = pairs.view(np.complex64)[..., 0]
        return cls(codebook, decoder, facts.get("constraint", ""), origin, n0)

    def _tensors(self) -> dict[str, np.ndarray]:
        return {
            "codebook": as_real(self.codebook[..., None]),
            "decoder.affine": self.decoder.affine,
            "decoder.weights": np.ascontiguousarray(self.decoder.weights),
        }

    def _words(self, y: ArrayLike) -> np.ndarray:
        words = np.asarray(y)
        if words.ndim == 1 and self.length == 1:
            return words[:, None]
        if words.ndim != 2 or words.shape[1] != self.length:
            raise E2EError(f"received words are shaped {words.shape}; expected (N, {self.length})")
        return words

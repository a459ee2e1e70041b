"""How well a model did on words that were sent and received."""

import math
from dataclasses import dataclass

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.model.decoder import Decoder
from e2ephy.model.labels import has_bits, label_bits
from e2ephy.model.model import Model


@dataclass(frozen=True)
class Score:
    """Error counts, and the rates in bits a word that this decoder's soft outputs support.

    Where the messages carry no whole number of bits, `bit_errors` and `gmi_bits` are NaN.
    """

    words: int
    errors: int
    bit_errors: float
    mi_bits: float
    gmi_bits: float

    @property
    def bler(self) -> float:
        """The share of words that were decoded wrongly."""
        return self.errors / self.words


def nearest_messages(codebook: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return the message of each sent word in `x` (N, n), which must be codewords."""
    messages = Decoder.nearest_point(codebook, 1.0).decide(x)
    if (error := np.quantile(abs(x - codebook[messages]), 0.99)) > 0.1 * math.sqrt(
        1 / len(codebook)
    ) + 0.02:
        raise E2EError(
            f"the sent recording does not hold this model's codewords: its symbols are up to {error:.2f} away"
        )
    return messages


def information(
    model: Model, messages: np.ndarray, y: np.ndarray, n0: float | None = None
) -> np.ndarray:
    """Return log2 of M times the posterior of each sent message: the terms of the MI."""
    posterior = model.decoder.posterior_of(messages, y, model.sharpness(n0))
    return np.log2(posterior, dtype=float) + math.log2(model.messages)


def score(model: Model, messages: np.ndarray, y: np.ndarray) -> Score:
    """Score `y` (N, n) against the `messages` (N,) that were sent.

    A classical design is told the noise level, as the receiver tells it.
    """
    n0 = None if model.n0 is None else float(np.mean(abs(y - model.encode(messages)) ** 2)) + 1e-9
    errors = int((model.decode(y) != messages).sum())
    bit_errors = gmi_bits = math.nan
    if has_bits(model.messages):
        margins = (
            model.llr(y, n0) * (2 * label_bits(model.messages).astype(np.float32) - 1)[messages]
        )
        bit_errors = int((margins < 0).sum())
        lost = np.log1p(np.exp(-np.clip(margins, -80, 80))).sum(dtype=float)
        gmi_bits = model.bits - float(lost) / len(y) / math.log(2)
    return Score(
        len(y), errors, bit_errors, float(information(model, messages, y, n0).mean()), gmi_bits
    )

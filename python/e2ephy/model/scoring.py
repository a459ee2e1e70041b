"""What sent and received words show: their messages, their bit errors and their noise."""

import math

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.model.decoder import Decoder
from e2ephy.model.labels import label_bits
from e2ephy.model.model import MAX_MESSAGES, Model

_ONES = label_bits(MAX_MESSAGES).sum(1, dtype=np.uint8)


def nearest_messages(codebook: np.ndarray, x: np.ndarray) -> np.ndarray:
    """Return the message of each sent word in `x` (N, n), which must be codewords."""
    messages = Decoder.nearest_point(codebook, 1.0).decide(x)
    error = np.quantile(abs(x - codebook[messages]), 0.99)
    if error > 0.02 + 0.1 / math.sqrt(len(codebook)):
        raise E2EError(
            "the sent recording does not hold this model's codewords: its symbols are up to "
            f"{error:.2f} away"
        )
    return messages


def wrong_bits(sent: np.ndarray, decided: np.ndarray) -> np.ndarray:
    """Return, for each word that was decided wrongly, how many of its bits are."""
    differences = sent ^ decided
    return _ONES[differences[differences != 0]]


def noise_hint(model: Model, messages: np.ndarray, y: np.ndarray) -> float:
    """Return the noise variance of `y` (N, n) given its `messages` (N,), as pilots show it."""
    # At random, since a stride could meet only a few of the messages that come in turn.
    rows = np.random.default_rng(0).integers(len(y), size=8192) if len(y) > 16_384 else slice(None)
    power = abs(y[rows] - model.received_points[messages[rows]]).astype(float) ** 2
    power = power[np.isfinite(power)]
    return float(power.mean()) + 1e-20 if power.size else model.estimate_n0(y)

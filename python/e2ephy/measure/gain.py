"""The gain and phase that bring what a path delivers to what a model's decoder expects.

A modem removes a channel's gain and phase, a bare channel keeps them, and a recording has its own.
They say nothing about a design, so every design is measured with them put right.
"""

from collections.abc import Iterable

import numpy as np

from e2ephy.measure.channel import Channel
from e2ephy.model.model import Model

_BATCHES, _SYMBOLS = 8, 4096  # the estimate's error then adds 0.003% to the noise
_STANDARD_ERRORS = 3.0
# Training leaves a decoder's points a little off the means, and its borders right. On the path that
# it learned on, the offset had up to 1.2% of the noise's power, and removing it added errors.
_TRAINING_OFFSET = 0.02


def matching_gain(model: Model, batches: Iterable[tuple[np.ndarray, np.ndarray]]) -> complex:
    """Return the factor on received words that best fits them to `model.received_points`.

    Each batch is its messages (N,) and their received words (N, n), and counts for less the noisier
    it is. The factor is exactly 1 unless the words show another, so that a path with no gain
    is measured as it is.
    """
    fits = []
    for messages, y in batches:
        good = np.isfinite(y).all(1)
        expected, y = model.received_points[messages[good]].astype(complex), y[good].astype(complex)
        if len(y) > 1 and y.any() and (energy := np.vdot(expected, expected).real):
            fit = np.vdot(expected, y) / energy
            variance = np.mean(abs(y - fit * expected) ** 2) / energy
            fits.append((fit, 1 / (variance + 1e-12 * abs(fit) ** 2), y.size))
    if not fits:
        return 1
    gains, weights, sizes = map(np.array, zip(*fits, strict=True))
    gain = np.average(gains, weights=weights)
    between = np.average(abs(gains - gain) ** 2, weights=weights) / max(len(gains) - 1, 1)
    doubt = _STANDARD_ERRORS**2 * max(1 / weights.sum(), between)
    offset = 0 if model.is_classical else _TRAINING_OFFSET * sizes.sum() / weights.sum()
    shown = abs(gain) ** 2 > doubt and abs(gain - 1) ** 2 > max(doubt, offset)
    return complex(1 / gain) if shown else 1


def measure_gain(channel: Channel, model: Model) -> complex:
    """Return `model`'s `matching_gain` on `channel`, from words that are sent for nothing else."""
    shape = _BATCHES, min(channel.symbols, _SYMBOLS) // model.length
    messages = np.random.default_rng(channel.seed).integers(model.messages, size=shape)
    answers = channel.send([model.encode(row) for row in messages], [model.stage] * _BATCHES)
    pairs = zip(messages, answers, strict=True)
    return matching_gain(model, [(sent, y) for sent, y in pairs if y is not None])

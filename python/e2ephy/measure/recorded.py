"""A model's errors on a recording of its own codewords."""

import numpy as np

from e2ephy.measure.tally import Tally
from e2ephy.measure.trial import Trial
from e2ephy.model.model import Model
from e2ephy.model.scoring import nearest_messages
from e2ephy.recording.capture import Capture
from e2ephy.recording.equalising import Equaliser

_STRETCHES = 16


def score_recording(model: Model, capture: Capture) -> Tally:
    """Score `capture`, through the equaliser that the model was trained with, if it has one."""
    pairs = capture.pairs
    x, y = pairs.x, pairs.y
    if capture.kind == "waveform":
        if model.equaliser is not None:
            y = Equaliser(model.equaliser).transfer(pairs)
        level = np.sqrt(np.mean(abs(model.codebook) ** 2))
        x, y = level * x, level * y
    whole = len(x) // model.length * model.length
    x, y = x[:whole].reshape(-1, model.length), y[:whole].reshape(-1, model.length)
    inner = pairs.inner[:whole].reshape(-1, model.length).all(1)
    messages, stretches = nearest_messages(model.codebook, x[inner]), min(_STRETCHES, inner.sum())
    return Trial(model, *(np.array_split(each, stretches) for each in (messages, y[inner]))).tally

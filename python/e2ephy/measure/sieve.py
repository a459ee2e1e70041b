"""Pairs from one state of a fading channel.

Each pair says how noisy each stretch of its frame was. Stretches that met a fade, or a peak, are
sent again. What is left shows the transmitter's distortion at one noise level, the median, which
is also the same for all the models that are compared. No sample is altered.
"""

from collections import deque
from collections.abc import Callable, Sequence

import numpy as np

from e2ephy.model.stage import Stage
from e2ephy.transport.messages import STRETCH, Probe

_NEAR_DB = 1.0  # of the median
_STEADY_DB = 0.8  # an interquartile range; twice that of a steady channel's estimates
_MEMORY, _LEAST_FRAMES = 128, 3  # frames that the median is taken over
_MOST_COST = 6  # times the frames that were asked for; then each stretch's nearest will do


class Sieve:
    """On a steady channel, and with ends that report no noise, it sends each frame once."""

    def __init__(self, exchange: Callable[[Sequence[Probe]], list[Probe]]) -> None:
        self._exchange = lambda frames, stage: exchange([Probe.of(each, stage) for each in frames])
        self._levels: deque[np.ndarray] = deque(maxlen=_MEMORY)

    def __call__(
        self, frames: Sequence[np.ndarray], stage: Stage | None = None
    ) -> list[np.ndarray]:
        """Return what arrives of `frames`, which are of one size, through any `stage`."""
        pairs, count = self._exchange(frames, stage), len(frames[0]) // STRETCH
        if len(frames[0]) % STRETCH or any(len(pair.noise_db) != count for pair in pairs):
            return [pair.received for pair in pairs]
        sent, (received, noise_db) = np.reshape(frames, (-1, STRETCH)), self._stretches(pairs)
        spare = (_MOST_COST - 1) * len(frames)
        while spare > 0 and len(self._levels) >= _LEAST_FRAMES:
            low, usual, high = np.percentile(np.concatenate(self._levels), [25, 50, 75])
            far = np.flatnonzero(abs(noise_db - usual) > _NEAR_DB)
            if high - low < _STEADY_DB or len(far) < count // 8:
                break
            # Repeats fill the last frame, and the nearest of them is written last.
            again = np.resize(far, count * min(-(-len(far) // count), spare))
            pairs = self._exchange(list(sent[again].reshape(-1, count * STRETCH)), stage)
            if any(len(pair.noise_db) != count for pair in pairs):
                break
            others, others_db = self._stretches(pairs)
            order = np.argsort(-abs(others_db - usual))
            order = order[abs(others_db[order] - usual) < abs(noise_db[again[order]] - usual)]
            received[again[order]], noise_db[again[order]] = others[order], others_db[order]
            spare -= len(pairs)
        return list(received.reshape(len(frames), -1))

    def _stretches(self, pairs: list[Probe]) -> tuple[np.ndarray, np.ndarray]:
        self._levels.extend(np.array(pair.noise_db) for pair in pairs)
        received = np.reshape([pair.received for pair in pairs], (-1, STRETCH))
        return received, np.ravel([pair.noise_db for pair in pairs])

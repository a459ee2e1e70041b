"""Samples that a radio lost, which most drivers do not report, found from the host's clock."""

import math
from collections import deque

from e2ephy.errors import E2EError

_WINDOW_SECONDS = 1.0
_SLACK_SECONDS = 0.005  # more than a crystal's drift and a scheduler's jitter over two windows


def check_sample_rate(sample_rate: float) -> float:
    """Return `sample_rate` if a radio could have it."""
    if not (isinstance(sample_rate, int | float) and 100 <= sample_rate <= 1e9):
        raise E2EError(f"sample_rate is {sample_rate!r}; expected 100 to 1e9 samples a second")
    return sample_rate


class Pacing:
    """Watches how far a stream lags the clock.

    After a stall that the buffers rode out, the stream catches up. After an underrun or an
    overflow it never does, so the least lag in each second steps up.

    Attributes:
        losses: The seconds in which more than 5 ms of samples were lost. Each is known 2 to 3 s
            later.
    """

    def __init__(self, sample_rate: float) -> None:
        self._rate, self.losses = check_sample_rate(sample_rate), 0
        self._lags = deque([math.inf], maxlen=3)
        self._due: float | None = None
        self._settled = False  # a radio starts some time after its buffers fill

    def add(self, samples: int, now: float) -> None:
        """Note that so many `samples` in all had passed at the time `now`, in seconds."""
        lags = self._lags
        if self._due is None:
            self._due = now + _WINDOW_SECONDS
        if self._settled:
            lags[-1] = min(lags[-1], now - samples / self._rate)
        if now >= self._due:
            self.losses += len(lags) == 3 and min(lags[1], lags[2]) > lags[0] + _SLACK_SECONDS
            self._due, self._settled = now + _WINDOW_SECONDS, True
            lags.append(math.inf)

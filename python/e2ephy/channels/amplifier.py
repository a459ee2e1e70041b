"""The simulated amplifier: Rapp's curve between two short filters (a Wiener-Hammerstein model)."""

from collections.abc import Sequence

import numpy as np

from e2ephy.channels.impairments import amplify
from e2ephy.channels.settings import ChannelSettings
from e2ephy.dsp.predistortion import convolve


class _Filter:
    """A stream through causal `taps`, scaled to unit gain at the carrier. With none, it passes."""

    def __init__(self, taps: Sequence[complex]) -> None:
        self._taps = np.array([tap / sum(taps) for tap in taps], np.complex64)
        self._past = np.zeros(len(taps), np.complex64)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        if not (size := len(self._taps)):
            return x
        joined = np.concatenate([self._past, x])
        self._past = joined[-size:].copy()
        return convolve(joined, self._taps)[size - size // 2 :][: len(x)]


class Amplifier:
    """Holds the filters of `settings`, for a stream whose rms at full drive is `level`."""

    def __init__(self, settings: ChannelSettings, level: float) -> None:
        self._before, self._after = _Filter(settings.taps_before), _Filter(settings.taps_after)
        self._level = level

    def __call__(self, x: np.ndarray, now: ChannelSettings) -> np.ndarray:
        """Return the output for complex64 `x`, which it may overwrite, with the curve of `now`."""
        x = self._before(x)
        if now.saturation:
            amplify(x, now.saturation * self._level, now.smoothness, now.am_pm_rad)
        return self._after(x)

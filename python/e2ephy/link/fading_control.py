"""Rate control for a channel that moves between a report and the frame that uses it.

The next frame's SNR is forecast by a regression on the last ones, which falls back on their mean
where they say nothing. Each modulation is judged by how far its GMI lay from white noise's at the
SNR that it met, so that a fade counts against none of them.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from e2ephy.link.margin import Margin
from e2ephy.link.modes import Choice, Mode, best_qam
from e2ephy.phy.modulation import Modulation

_MEAN_FRAMES, _OFFSET_FRAMES = 64, 6
_KEPT = 0.99  # of the regression's weight, at each frame
_FORGIVEN = 0.996  # of an offset, at each frame, so that every modulation gets another chance
_RIDGE = np.diag([8.0, 8.0])  # in dB squared
_RUNGS_DB = -3, 0, 2, 4, 7  # a frame's peaks can use more points than its mean SNR would


class FadingControl:
    """Hears every report, so that it is ready when the channel starts to move."""

    def __init__(self) -> None:
        self._levels: deque[float] = deque(maxlen=3)
        self._mean_db, self._count = 0.0, 0.0
        self._gram, self._cross = np.zeros((2, 2)), np.zeros(2)
        self._offsets: dict[Modulation, tuple[float, float]] = {}  # in bits, and their weights
        self._margin = Margin(0.4, failure_cost=0.1)

    def clues(self) -> np.ndarray:
        """Return what the next frame's SNR is forecast from: the last one, and its trend."""
        if not self._levels:
            return np.zeros(2)
        return np.array([self._levels[-1] - self._mean_db, self._levels[-1] - self._levels[0]])

    @property
    def snr_db(self) -> float:
        """The forecast for the next frame."""
        weights = np.linalg.solve(self._gram + _RIDGE, self._cross)
        return float(self._mean_db + self.clues() @ weights)

    def gmi_bits(self, mode: Mode, snr_db: float) -> float:
        """Return the GMI to expect. A modulation that has not been tried is hoped to do well."""
        best = max((offset for offset, _ in self._offsets.values()), default=0.0)
        return mode.awgn_gmi_bits(snr_db) + self._offsets.get(mode.modulation, (max(best, 0), 0))[0]

    def choose(self, usual: Mode, learned: list[Modulation], is_full: bool) -> Choice:
        """Return the choice for the next frame, with the drive and the pilots of `usual`."""
        snr_db, margin = self.snr_db, self._margin.bits + 0.3 * (not is_full)
        rungs = [best_qam(snr_db - 3 * margin + step) for step in (-30, -12, *_RUNGS_DB)]
        modes = [usual._replace(modulation=qam) for qam in rungs]
        modes += [Mode(modulation, 0, usual.pilots) for modulation in learned]
        mode = max(modes, key=lambda mode: mode.goodput(self.gmi_bits(mode, snr_db) - margin))
        forecast = max(self.gmi_bits(mode, snr_db), 0.3)
        rate = mode.code_rate(forecast - margin)
        return Choice(mode, rate, False, forecast, margin, snr_db, is_fading=True)

    def goodput(self, usual: Mode, learned: list[Modulation]) -> float:
        """Return what the best modulation would deliver at the mean SNR, with no margin."""
        modulations = best_qam(self._mean_db), *learned
        modes = [usual._replace(modulation=modulation) for modulation in modulations]
        return max(mode.goodput(self.gmi_bits(mode, self._mean_db)) for mode in modes)

    def keep(self, stays: Callable[[Modulation], bool]) -> None:
        """Forget the modulations that do not stay."""
        self._offsets = {each: offset for each, offset in self._offsets.items() if stays(each)}

    def hear(
        self, choice: Choice, clues: np.ndarray, snr_db: float, gmi_bits: float, weight: float
    ) -> None:
        """Learn from a frame of `weight` full ones, sent with `choice` and these `clues`."""
        self._count = min(self._count + weight, _MEAN_FRAMES)
        self._mean_db += (snr_db - self._mean_db) * weight / self._count
        self._gram = _KEPT * self._gram + weight * np.outer(clues, clues)
        self._cross = _KEPT * self._cross + weight * clues * (snr_db - self._mean_db)
        self._levels.append(snr_db)
        if not choice.is_fading:
            return
        if weight > 0.15:
            self._margin.add(gmi_bits - choice.gmi_bits, choice.gmi_bits)
        self._offsets = {m: (o * _FORGIVEN, w) for m, (o, w) in self._offsets.items()}
        offset, known = self._offsets.get(choice.mode.modulation, (0.0, 0.0))
        known = min(known + weight, _OFFSET_FRAMES)
        offset += (gmi_bits - choice.mode.awgn_gmi_bits(snr_db) - offset) * weight / known
        self._offsets[choice.mode.modulation] = offset, known

"""The receiver's own DC and I/Q imbalance, found in what soundings leave unexplained."""

import numpy as np

from e2ephy.phy import frontend
from e2ephy.phy.frontend import CENTRE_TAP, RETUNE, Taps, Timing, Track
from e2ephy.phy.sounding import CLEAN_ROWS, REACH, Sounding

_KEPT = 0.97  # of the earlier heads' weight
_WORTH_A_FILTER = 0.003  # of the noise's power: a change that is worth building the filter again


class MatchedFilter:
    """The matched filter at twice the symbol rate, which also cancels the image and the DC."""

    def __init__(self, sps: int, swapped: bool) -> None:
        self._sps, self._swapped, self._tuned = sps, swapped, np.inf
        self._gram, self._cross = np.zeros((2, 2), complex), np.zeros(2, complex)
        self._weights = np.zeros(2, complex)  # on the mirrored signal, and on a constant

    def _tune(self, frequency: float) -> None:
        plain, mirror = Taps.plain(self._swapped), Taps.plain(not self._swapped)
        plain.rows[int(not self._swapped), CENTRE_TAP] = self._weights[0]
        taps = plain._replace(dc=self._weights[1]), mirror
        self._filter, self._mirror = (frontend.build_filter(t, frequency, self._sps) for t in taps)
        self._tuned = frequency

    def __call__(self, planes: np.ndarray, timing: Timing, symbols: int) -> np.ndarray:
        """Return (2, `REACH` + `symbols`), from `REACH` symbols before the frame's start."""
        if abs(timing.frequency - self._tuned) > RETUNE:
            self._tune(timing.frequency)
        return frontend.read_halves(planes, self._filter, Track.steady(*timing), -REACH, symbols)

    def learn(self, planes: np.ndarray, timing: Timing, sounding: Sounding) -> None:
        """Improve the cancellation from the `sounding` of the head at `timing`."""
        times = np.arange(CLEAN_ROWS.start, CLEAN_ROWS.stop) - REACH
        track = Track.steady(*timing)
        mirror = frontend.read_halves(planes, self._mirror, track, times[0], times[-1] + 1)
        constant = np.exp(-2j * np.pi * timing.frequency * (times + np.array([[0], [0.5]])))
        rows = np.stack([mirror[:, : len(times)].ravel(), constant.ravel()])
        gram = np.einsum("an,bn->ab", rows.conj(), rows) / sounding.n0
        cross = np.einsum("an,n->a", rows.conj(), sounding.residual.ravel()) / sounding.n0
        if not np.isfinite(gram).all():
            return
        self._gram = _KEPT * self._gram + gram
        self._cross = _KEPT * self._cross + gram @ self._weights - cross
        weights = np.linalg.solve(self._gram + np.eye(2), self._cross)
        change = weights - self._weights
        if (change.conj() @ gram @ change).real > _WORTH_A_FILTER * rows.shape[1]:
            self._weights = weights
            self._tune(timing.frequency)

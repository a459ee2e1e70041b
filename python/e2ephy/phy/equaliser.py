"""Fit the widely linear equaliser of `frontend` to the known symbols of recent frames."""

import numpy as np

from e2ephy.dsp.regression import moments, sparse_fit
from e2ephy.phy import frontend
from e2ephy.phy.frontend import CENTRE_TAP, TAP_TIMES, Taps, Track
from e2ephy.phy.header import Header

_TAPS = len(TAP_TIMES)
_BACK, _AHEAD = -int(TAP_TIMES[0]), int(TAP_TIMES[-1]) + 1
_MEMORY = 0.9  # the weight that earlier frames keep at each fit


class Equaliser:
    """Least squares that takes on only the taps which clearly help.

    On a clean channel that is the matched filter alone, so no noise is fitted.
    """

    def __init__(self, swapped: bool) -> None:
        self._main_tap = CENTRE_TAP + swapped * _TAPS
        self._twin = slice((3 - swapped) * _TAPS, (4 - swapped) * _TAPS)
        self.forget()

    def forget(self) -> None:
        """Drop the earlier frames, because the channel has changed."""
        self._moments = np.zeros((4 * _TAPS + 3,) * 2, complex)
        self._symbols = 0.0

    def fit(self, planes: np.ndarray, track: Track, frequency: float, header: Header) -> Taps:
        """Add one frame, whose carrier is `frequency` cycles a symbol off, and return new taps."""
        known, positions = header.known_symbols(), header.format.known_positions
        carrier = np.interp(positions, track.times, track.turns - frequency * track.times)
        correction = np.exp(-2j * np.pi * carrier).astype(np.complex64)
        u, v = (
            correction * _windows(planes, track, frequency, positions, m) for m in (False, True)
        )
        dc = correction * np.exp(-2j * np.pi * frequency * positions) / track.gain
        columns = np.vstack([u, v, u.conj(), v.conj(), dc, 0 * dc + 1, known], dtype=np.complex64)
        self._moments = _MEMORY * self._moments + moments(columns)
        self._symbols = _MEMORY * self._symbols + len(known)
        # While the carrier hardly turns, the conjugate of the mirror is the signal itself. Taps on
        # it would fit as well, and then turn the wrong way with the carrier.
        allowed = np.ones(len(self._moments))
        allowed[self._twin] = abs(frequency) * header.format.body > 0.5
        usable = self._moments * allowed * allowed[:, None]
        weights = sparse_fit(usable, self._symbols, self._main_tap, 2 * _TAPS)
        # The gain is to be 1, and least squares leaves it a little lower.
        weights *= self._moments[-1, -1] / (self._moments[-1, :-1] @ weights)
        rows = weights[:-2].reshape(4, _TAPS)
        return Taps(np.vstack([rows[:2], rows[2:].conj()]), weights[-2], weights[-1])


def _windows(
    planes: np.ndarray, track: Track, frequency: float, positions: np.ndarray, mirror: bool
) -> np.ndarray:
    """Return the matched filter's output at `TAP_TIMES` around each known symbol."""
    matched = frontend.build_filter(Taps.plain(mirror), frequency, len(planes))
    steady = Track.steady(track.start, track.period, frequency, track.gain)
    halves = frontend.read_halves(planes, matched, steady, -_BACK, positions[-1] + 1 + _AHEAD)
    return halves.T.ravel()[2 * (positions + _BACK) + (2 * TAP_TIMES[:, None]).astype(int)]

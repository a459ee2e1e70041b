"""How payloads arrive, fitted to frames that decoded: what the head's QPSK cannot show.

An amplifier moves each point by its amplitude, and phase noise smears it along an arc. A demapper
that knows both gains about half a bit on such a channel, with no trainer.
"""

import numpy as np

from e2ephy.model.decoder import Decoder, as_real
from e2ephy.model.mixture import Mixture
from e2ephy.phy.modulation import Modulation, Qam, llr_by_level

_SAMPLED = 4096  # symbols of a frame
_KEPT = 0.8  # of the earlier frames' weight; the gain of one frame is a little off by chance
_CHANGED = 1.4  # a change in the head's noise by this factor outdates them
_WORTHWHILE_NATS = 0.03  # the demapper that knows the distortion is several times slower
_UNSCALED = np.array([0, 0, 1], np.float32)


def _curve(x: np.ndarray) -> np.ndarray:
    """Return (3, N): `x` times the powers of a bounded function of its amplitude."""
    power = x.real**2 + x.imag**2
    level = power / (power + 2)
    return np.stack([x, x * level, x * level**2])


def _line(x: np.ndarray) -> np.ndarray:
    """Return (2, N): 1 and the power of `x`."""
    return np.stack([np.ones(len(x), np.float32), x.real**2 + x.imag**2])


class _Fit:
    """Least squares that forgets, with a `prior` precision on the weights."""

    def __init__(self, prior: np.ndarray) -> None:
        self._prior, self._gram, self._cross = prior, 0j * prior, 0j * prior[0]
        self._weights, self._covariance = self._cross, self._gram

    def add(self, rows: np.ndarray, target: np.ndarray, kept: float, noise: float) -> None:
        """Fit `rows` (K, N) to `target` (N,), whose errors have a variance of `noise`."""
        rows = rows.astype(complex)  # QPSK makes them all but equal, which float32 cannot resolve
        self._gram = kept * self._gram + np.einsum("an,bn->ab", rows.conj(), rows) / noise
        self._cross = kept * self._cross + np.einsum("an,n->a", rows.conj(), target) / noise
        self._covariance = np.linalg.inv(self._gram + self._prior)
        self._weights = (self._covariance @ self._cross).astype(np.complex64)

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return np.einsum("a,an->n", self._weights, rows)

    def doubt(self, rows: np.ndarray) -> np.ndarray:
        """Return the variance of the prediction, which is large far from what was fitted."""
        return np.einsum("an,ab,bn->n", rows, self._covariance, rows.conj()).real


class Calibration:
    """For QAM at one drive level, or for one other model."""

    def __init__(self) -> None:
        self._head_n0, self._noise, self._gain = 0.0, 1.0, 1 + 0j  # the noise is over the head's
        # Until points of several sizes have come, the gain may change by a third across them, and
        # half of the noise is taken to follow the power.
        self._centres = _Fit(np.diag([1e-3, 10.0, 10.0]))
        self._spreads = _Fit(np.array([[1.001, -1], [-1, 1.001]]))
        self._is_distorted = False

    def llr(self, modulation: Modulation, y: np.ndarray, n0: float | np.ndarray) -> np.ndarray:
        """Do as `Modulation.llr` does, given the noise `n0` that the known symbols showed."""
        if not (self._is_distorted and isinstance(modulation, Qam)):
            return modulation.llr(y * np.complex64(1 / self._gain), n0 * self._noise)
        points, log_shares = modulation.plane()
        curve = _curve(points)
        centres = self._centres(curve)
        variances = self._variances(points) + self._centres.doubt(curve)[:, None] / 2
        along = centres / abs(centres)
        axes = as_real(np.stack([along, 1j * along], 1)).reshape(-1, 1, 2, 2).swapaxes(2, 3)
        shape = log_shares[:, None], as_real(centres).reshape(-1, 1, 2), variances[:, None], axes
        masses, means, spreads, axes = (np.ascontiguousarray(each, float) for each in shape)
        mixture = Mixture(masses, means, spreads, axes, _UNSCALED)

        def decoder_at(level: float) -> Decoder:
            # What the known symbols show beyond the usual is white noise, and the rest stays.
            own = max(mixture.n0 + level - self._head_n0, mixture.n0 * level / self._head_n0 / 2)
            return Decoder(mixture.weights_at(own), _UNSCALED)

        llr = llr_by_level(decoder_at, y[:, None], n0)
        return np.ascontiguousarray(llr.reshape(-1, modulation.bits).T)

    def _variances(self, x: np.ndarray) -> np.ndarray:
        """Return (N, 2): the noise along and across the ray of each of `x` (N,)."""
        variances = as_real(self._spreads(_line(x))[:, None])
        return variances.clip(0.1 * abs(variances).min(1).mean() + 1e-9)

    def add(
        self, modulation: Modulation, planes: np.ndarray, y: np.ndarray, n0: float | np.ndarray
    ) -> bool:
        """Fit to a payload `y` whose `planes` are known. Return whether that was a fresh start."""
        rows, head_n0 = np.arange(len(y)), float(np.median(n0))
        if np.ndim(n0):  # under fading, the symbols that met about the usual noise
            rows = rows[np.argsort(abs(np.log(n0 / head_n0)), kind="stable")[:_SAMPLED]]
        rows = rows[:: len(rows) // _SAMPLED | 1]
        x, y = modulation.expected(planes)[rows], y[rows]
        fresh = not 1 / _CHANGED < self._head_n0 / head_n0 < _CHANGED
        kept = 0.0 if fresh else _KEPT
        self._head_n0 += (1 - kept) * (head_n0 - self._head_n0)
        if isinstance(modulation, Qam):
            gain = complex(np.vdot(x, y) / np.vdot(x, x))
            self._gain += (1 - kept) * (gain - self._gain)
        white = float(np.mean(abs(y * np.complex64(1 / self._gain) - x) ** 2)) + 1e-9
        self._noise += (1 - kept) * (max(white / head_n0, 0.01) - self._noise)
        if isinstance(modulation, Qam):
            self._fit_distortion(x, y, kept, white * abs(self._gain) ** 2)
        return fresh

    def _fit_distortion(self, x: np.ndarray, y: np.ndarray, kept: float, white: float) -> None:
        curve = _curve(x)
        self._centres.add(curve, y, kept, white)
        centres = self._centres(curve)
        errors = (y - centres) * (centres.conj() / abs(centres))
        # Both variances are fitted at once, as the parts of one complex number.
        self._spreads.add(_line(x), (as_real(errors) ** 2).view(np.complex64), kept, 1.0)
        variances, left = self._variances(x[:512]), np.mean(abs(errors) ** 2) + 1e-9
        gain_nats = np.log(white / left * variances.mean()) - np.log(variances).mean()
        self._is_distorted = bool(gain_nats > _WORTHWHILE_NATS)

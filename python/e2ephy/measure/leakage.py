"""A link's adjacent-channel leakage ratio (ACLR), which lies under its receiver's noise."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft

from e2ephy.dsp.bursts import Burst, table_splines
from e2ephy.dsp.predistortion import Predistorter, convolve, look_up
from e2ephy.dsp.pulse import HALF_SPAN, TX_RMS, root_raised_cosine, transmit_filter
from e2ephy.measure.emissions import BAND, aclr_db, frames_of
from e2ephy.phy.frame import VERSION_1

_PROBE_BIAS_DB = 0.3  # a probe frame has more QPSK in it than a frame of data, and so leaks less
_PREDICTION_MARGIN_DB = 2.0
_ROUGH_DB = 1.0
_LAGS = 1, 2, 4, 8  # of the products that reach back and forward, in quarters of a symbol
_SUBBANDS = 12
_ROUGHEST, _STEEPEST = 0.02, 2.5  # a path's ripple in power, and its tilt, beyond an amplifier's
_SPS, _FRAMES = 4, 6  # of a prediction


@dataclass(frozen=True)
class Leakage:
    """An ACLR in dB, with its standard error if it `is_measured` and not predicted."""

    aclr_db: float
    stderr_db: float = 0.0
    is_measured: bool = True

    @property
    def assured_db(self) -> float:
        """The least that it may be."""
        margin_db = _PROBE_BIAS_DB if self.is_measured else _PREDICTION_MARGIN_DB
        return self.aclr_db - 2 * self.stderr_db - margin_db

    def decides(self, least_db: float) -> bool:
        """Return whether it is plainly above or plainly below `least_db`."""
        return self.assured_db >= least_db or self.aclr_db + 2 * self.stderr_db < least_db

    def __str__(self) -> str:
        if self.stderr_db > _ROUGH_DB:
            return f"ACLR over {self.assured_db:.0f} dB, measured; the rest is lost in the noise"
        how = f"± {self.stderr_db:.1f} dB, measured" if self.is_measured else "dB, predicted"
        return f"ACLR {self.aclr_db:.1f} {how}"


def _products(burst: Burst, predistorter: Predistorter, sps: int) -> tuple[np.ndarray, int]:
    """Return what an amplifier may make of a burst, and how many of the first have no memory."""
    c, power = burst.wanted, abs(burst.wanted) ** 2
    tables = table_splines(predistorter).T.astype(np.complex64)
    rows = [burst.sent, *(look_up(c, table)[0] for table in tables)]
    plain, v = len(rows), look_up(c, predistorter.table)[0]
    for lag in (sign * round(each * sps / 4) for each in _LAGS for sign in (-1, 1)):
        other = np.roll(c, lag)
        rows += [c * np.roll(power, lag), other * power, c * c * other.conj()]
        rows += [np.roll(v, lag) * power**4]
    return np.stack(rows) * burst.strength, plain


class Correlator:
    """Finds, in each band, the received power that follows from what was sent.

    It regresses the band's spectrum on those of the sent waveform's products. Noise follows from
    nothing, so what it adds is known, and is taken off.
    """

    def __init__(self, predistorter: Predistorter, sps: int) -> None:
        self._predistorter, self._sps = predistorter, sps
        self._grams: list[Any] = [0, 0, 0]
        self._bins = np.zeros(3)
        self._responses: list[np.ndarray] = []

    def add(self, burst: Burst) -> None:
        """Add one frame, whose `wanted` is from this predistorter."""
        products, plain = _products(burst, self._predistorter, self._sps)
        spectra, heard = fft.fft(products), fft.fft(burst.received)
        places = fft.fftfreq(len(heard), BAND / self._sps).astype(np.float32)
        grams = []
        for band in (-1, 0, 1):
            bins = np.flatnonzero(np.rint(places) == band)
            rows, offset = spectra[:, bins], places[bins] - band
            tilted = (rows[:plain] * offset**order for order in (1, 2))
            rows = np.vstack([rows, *tilted, heard[bins]]).astype(complex)
            grams.append(rows.conj() @ rows.T)
            self._bins[band + 1] += len(bins)
        self._grams = [a + b for a, b in zip(grams, self._grams, strict=True)]
        wanted, subbands = fft.fft(burst.wanted), np.floor((places * BAND + 0.5) * _SUBBANDS)
        each = (subbands == subband for subband in range(_SUBBANDS))
        self._responses.append(
            np.array([np.vdot(wanted[k], heard[k]) / np.vdot(wanted[k], wanted[k]) for k in each])
        )

    @property
    def is_flat(self) -> bool:
        """Whether the path is flat in the channel, and so can be trusted to pass its neighbours."""
        responses, places = np.array(self._responses), np.arange(_SUBBANDS)
        smooth = np.polyval(np.polyfit(places, responses.mean(0), 2), places)
        ripple = np.mean(abs(responses - smooth) ** 2) / np.mean(abs(smooth) ** 2)
        return bool(ripple < _ROUGHEST and abs(smooth).max() < _STEEPEST * abs(smooth).min())

    def leakage(self) -> Leakage:
        """Return the ACLR so far."""
        powers = []
        for gram, bins in zip(self._grams, self._bins, strict=True):
            sizes = np.sqrt(gram.diagonal()[:-1].real) + 1e-30  # no sample may reach a top spline
            values, vectors = np.linalg.eigh(gram[:-1, :-1] / np.outer(sizes, sizes))
            kept = values > 1e-7 * values[-1]
            parts = abs(vectors.conj().T @ (gram[:-1, -1] / sizes))[kept] ** 2 / values[kept]
            noise = max(gram[-1, -1].real - parts.sum(), 0) / (bins - len(parts))
            power = max(parts.sum() - len(parts) * noise, len(parts) ** 0.5 * noise)
            powers.append((power, noise * (len(parts) * noise + 2 * power)))
        (leaked, variance), inside = max(powers[::2]), powers[1][0]
        # The peaks that leak are few, so one frame's leakage differs from the next one's.
        share = math.sqrt(variance / leaked**2 + 0.06**2 / len(self._responses))
        return Leakage(10 * math.log10(inside / leaked), 10 * math.log10(1 + share))


def _curves(samples: np.ndarray) -> np.ndarray:
    """Return (4, N): `samples` at unit power's scale, times powers of a bounded function."""
    samples = samples / np.float32(TX_RMS)
    level = abs(samples) ** 2 / (abs(samples) ** 2 + 2)
    return np.stack([samples * level**order for order in range(4)])


class Prediction:
    """The ACLR of a memoryless curve that explains symbols `y` from `x`, through the modem's pulse.

    It only judges designs. Nothing is learned from it.
    """

    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        pulse = root_raised_cosine(np.arange(-HALF_SPAN * _SPS, HALF_SPAN * _SPS + 1) / _SPS) / _SPS
        curves = _curves(transmit_filter(x.ravel(), _SPS))
        matched = np.stack([convolve(each, pulse.astype(np.complex64)) for each in curves])
        good = np.isfinite(y := y.ravel())
        rows, y = (
            matched[:, HALF_SPAN * _SPS :: _SPS][:, : len(y)][:, good].astype(complex),
            y[good],
        )
        y = y * np.vdot(y, rows[0]) / np.vdot(y, y)
        noise = np.mean(abs(y - rows[0]) ** 2)
        gram = rows.conj() @ rows.T + noise * np.diag([0, 1, 1, 1])
        self._weights = np.linalg.solve(gram, rows.conj() @ y)

    def __call__(self, words: np.ndarray, gain: float) -> Leakage:
        """Return the leakage of frames of random rows of `words`, all at `gain` on `x`'s scale."""
        shape = _FRAMES, VERSION_1.payload // words.shape[1]
        payloads = np.random.default_rng(0).choice(words, shape).reshape(_FRAMES, -1)
        samples = np.concatenate([frame.samples for frame in frames_of(payloads, _SPS, None)])
        return Leakage(aclr_db(self._weights @ _curves(gain * samples), _SPS), is_measured=False)

"""A link's adjacent-channel leakage ratio (ACLR), which lies under its receiver's noise."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import fft

from e2ephy.dsp.bursts import Burst, table_splines
from e2ephy.dsp.predistortion import Predistorter, convolve, look_up
from e2ephy.dsp.pulse import HALF_SPAN, TX_RMS, root_raised_cosine, transmit_filter
from e2ephy.measure.emissions import BAND, aclr_db, drawn_payloads, frames_of

PROBE_BIAS_DB = 0.3  # a probe frame has more QPSK in it than a full LDPC frame, and so leaks less
_PREDICTION_MARGIN_DB = 2.0
_ROUGH_DB = 1.0
_LAGS = 1, 2, 4, 8  # of the products that reach back and forward, in quarters of a symbol
_SUBBANDS = 12
_THINNING = 4  # of the bins in the channel itself, which is far above the noise
_PLAIN = 3.5  # standard errors; it is asked many times
_SCATTER = 0.05  # the least by which one payload's leakage differs from another's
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
        margin_db = PROBE_BIAS_DB if self.is_measured else _PREDICTION_MARGIN_DB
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
    sizes = abs(burst.sent) / abs(predistorter.curve[-1])
    rows = [burst.sent * (sizes - edge).clip(0) for edge in (0.6, 0.8, 0.9, 1.0)]
    rows += [burst.sent, *(look_up(c, table)[0] for table in tables)]
    plain, v = len(rows), look_up(c, predistorter.table)[0]
    for lag in (sign * round(each * sps / 4) for each in _LAGS for sign in (-1, 1)):
        other = np.roll(c, lag)
        rows += [c * np.roll(power, lag), other * power, c * c * other.conj()]
        rows += [np.roll(v, lag) * power**4]
    return np.stack(rows) * burst.strength, plain


class Correlator:
    """Finds, in each band, the received power that follows from what was sent.

    It regresses the band's spectrum on those of the sent waveform's products. Noise follows from
    nothing, so what it adds is known, and is taken off. Whatever the products miss shows where
    frames with the same payload agree, though less sharply, and is added once it is plain.
    """

    def __init__(self, predistorter: Predistorter, sps: int) -> None:
        self._predistorter, self._sps = predistorter, sps
        self._grams: list[Any] = [0, 0, 0]
        self._bins = np.zeros(3)
        self._payloads: list[np.ndarray] = []  # each one's first frame
        self._sums: list[list[Any]] = []  # of each payload's rows, by band; and then its count
        self._responses: list[np.ndarray] = []

    def add(self, burst: Burst) -> None:
        """Add one frame, whose `wanted` is from this predistorter."""
        products, plain = _products(burst, self._predistorter, self._sps)
        spectra, heard = fft.fft(products), fft.fft(burst.received)
        places = fft.fftfreq(len(heard), BAND / self._sps).astype(np.float32)
        sums = self._sums_for(burst.sent)
        sums[-1] += 1
        for band in range(3):
            bins = np.flatnonzero(np.rint(places) == band - 1)[:: _THINNING if band == 1 else 1]
            rows, offset = spectra[:, bins], places[bins] - band + 1
            rows = np.vstack(
                [rows, *(rows[:plain] * offset**order for order in (1, 2)), heard[bins]]
            )
            sums[band], precise = sums[band] + rows, rows.astype(complex)
            self._grams[band] += precise.conj() @ precise.T
            self._bins[band] += len(bins)
        wanted, subbands = fft.fft(burst.wanted), np.floor((places * BAND + 0.5) * _SUBBANDS)
        each = (subbands == subband for subband in range(_SUBBANDS))
        self._responses.append(
            np.array([np.vdot(wanted[k], heard[k]) / np.vdot(wanted[k], wanted[k]) for k in each])
        )

    def _sums_for(self, sent: np.ndarray) -> list[Any]:
        for first, sums in zip(self._payloads, self._sums, strict=True):
            if len(first) == len(sent) and np.var(first - sent) < 0.8 * np.var(sent):
                return sums
        self._payloads.append(sent)
        self._sums.append([0, 0, 0, 0])
        return self._sums[-1]

    @property
    def is_flat(self) -> bool:
        """Whether the path is flat in the channel, and so can be trusted to pass its neighbours."""
        responses, places = np.array(self._responses), np.arange(_SUBBANDS)
        smooth = np.polyval(np.polyfit(places, responses.mean(0), 2), places)
        ripple = np.mean(abs(responses - smooth) ** 2) / np.mean(abs(smooth) ** 2)
        return bool(ripple < _ROUGHEST and abs(smooth).max() < _STEEPEST * abs(smooth).min())

    def _band(self, band: int, doubting: bool) -> tuple[float, float]:
        """Return the energy in one band, and its variance."""
        gram, bins = self._grams[band], self._bins[band]
        sizes = np.sqrt(gram.diagonal()[:-1].real) + 1e-20
        values, vectors = np.linalg.eigh(gram[:-1, :-1] / np.outer(sizes, sizes))
        kept = values > 1e-7 * values[-1]
        values, vectors = values[kept], vectors[:, kept]
        parts = vectors.conj().T @ (gram[:-1, -1] / sizes)
        explained, count = np.sum(abs(parts) ** 2 / values), len(values)
        noise = max(gram[-1, -1].real - explained, 0) / (bins - count)
        energy = max(explained - count * noise, count**0.5 * noise)
        weights = vectors @ (parts / values) / sizes
        repeats = np.array([sums[-1] for sums in self._sums])
        fitted = [(weights @ sums[band][:-1], sums[band][-1]) for sums in self._sums]
        each = np.array([np.sum(abs(fit) ** 2) for fit, _ in fitted]) / repeats**2
        scatter = max(np.var(each) / np.mean(each) ** 2, _SCATTER**2) / max(len(each) - 1, 1)
        variance = noise * (count * noise + 2 * energy) + scatter * energy**2
        if partners := np.sum(repeats * (repeats - 1)) / repeats.sum():
            shared = sum(np.sum(abs(heard - fit) ** 2) for fit, heard in fitted)
            missed = (shared - noise * (bins - count * (1 + partners))) / partners
            if (is_plain := missed > _PLAIN * noise * (bins / partners) ** 0.5) or doubting:
                energy, variance = energy + is_plain * missed, variance + noise**2 * bins / partners
        return energy, variance

    def leakage(self, doubting: bool = False) -> Leakage:
        """Return the ACLR so far. If `doubting`, its error allows for what is not yet plain."""
        leaked, variance = max(self._band(band, doubting) for band in (0, 2))
        inside, share = _THINNING * self._band(1, False)[0], math.sqrt(variance) / leaked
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
        payloads = drawn_payloads(words, _FRAMES)
        samples = np.concatenate([frame.samples for frame in frames_of(payloads, _SPS, None)])
        return Leakage(aclr_db(self._weights @ _curves(gain * samples), _SPS), is_measured=False)

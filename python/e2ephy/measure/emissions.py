"""What a transmitter puts on the air: its spectrum, leakage, peaks and distortion.

The adjacent-channel leakage ratio (ACLR) is the power within ±0.675 symbol rates over that in the
worse neighbouring band of the same width, or in as much of that band as is sampled.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.signal import welch

from e2ephy.channels.settings import ChannelSettings, amplifier_alone
from e2ephy.channels.simulator import Simulator
from e2ephy.dsp.predistortion import convolve
from e2ephy.dsp.pulse import HALF_SPAN, ROLLOFF, TX_RMS, root_raised_cosine
from e2ephy.model.model import Model
from e2ephy.model.stage import Stage
from e2ephy.phy.frame import GUARD, UNIT, VERSION_1, version_2
from e2ephy.phy.header import PROBE_MODEL, Header, Kind
from e2ephy.phy.modulator import frame_samples

BAND = 1 + ROLLOFF  # a channel's width, and the distance to the next one, in symbol rates
LEAST_SPS = 4  # with fewer samples a symbol, much of each neighbour is not sampled
SAFE_ACLR_DB = 30.0  # with no hard limit, a design that keeps this may leak more than another
FIGURES = "aclr_db", "papr_db", "evm_percent"
_SPS, _FRAMES, _BINS = 8, 8, 1024
_EQUALISER_SYMBOLS, _EVM_FRAMES = 3, 8  # to each side; and the most frames that EVM is taken over

BlackBox = Callable[[np.ndarray], np.ndarray]  # from samples to an amplifier's output


class Frame(NamedTuple):
    """A frame as it was sent."""

    header: Header
    payload: np.ndarray
    samples: np.ndarray


@dataclass(frozen=True)
class Emissions:
    """All but `papr_db` are after the amplifier, with no noise.

    Attributes:
        papr_db: The peak-to-average power ratio that 1 sample in 10,000 exceeds.
        frequencies: Those of `density_db`, in symbol rates.
        evm_percent: The rms error vector magnitude of the payload, after a linear equaliser.
        power_db: The mean power, over that of full drive through no amplifier.
    """

    papr_db: float
    aclr_db: float
    frequencies: np.ndarray
    density_db: np.ndarray
    evm_percent: float
    power_db: float

    def figures(self) -> dict[str, float]:
        """Return the `FIGURES` by name."""
        return {name: getattr(self, name) for name in FIGURES}


def spectrum(samples: np.ndarray, size: int = 512) -> tuple[np.ndarray, np.ndarray]:
    """Return frequencies in cycles a sample, rising, and the power density by Welch's method."""
    samples, size = samples[: 2048 * size], min(size, len(samples))
    frequencies, density = welch(samples, 1, "blackman", size, detrend=False, return_onesided=False)
    return np.fft.fftshift(frequencies), np.fft.fftshift(density) + 1e-20


def _leakage_db(frequencies: np.ndarray, density: np.ndarray) -> float:
    bands = np.rint(frequencies / BAND)
    below, inside, above = (density[bands == band].sum() for band in (-1, 0, 1))
    return 10 * math.log10(inside / max(below, above))


def aclr_db(samples: np.ndarray, sps: int) -> float:
    """Return the ACLR of `samples`.

    Example:
        >>> tones = np.exp(2j * np.pi * np.outer([0, 1.35], np.arange(8192)) / 4)
        >>> round(aclr_db([1, 0.01] @ tones, sps=4), 1)
        40.0
    """
    frequencies, density = spectrum(samples, _BINS)
    return _leakage_db(frequencies * sps, density)


def frames_of(payloads: np.ndarray, sps: int, stage: Stage | None) -> list[Frame]:
    """Return a frame, with its head and pilots, for each row of `payloads`.

    Rows of `VERSION_1.payload` symbols get that format, and others an LDPC frame's sparsest pilots.
    """
    count, size = payloads.shape
    layout = VERSION_1 if size == VERSION_1.payload else version_2(size // UNIT, 0)
    headers = (Header(1, n, PROBE_MODEL, Kind.PROBE, format=layout) for n in range(count))
    pairs = zip(headers, payloads, strict=True)
    return [Frame(header, x, frame_samples(header, x, sps, stage)) for header, x in pairs]


def drawn_payloads(words: np.ndarray, frames: int = _FRAMES) -> np.ndarray:
    """Return (frames, `VERSION_1.payload`) symbols from `words` (K, n), the same at each call."""
    shape = frames, VERSION_1.payload // words.shape[1]
    return words[np.random.default_rng(0).integers(len(words), size=shape)].reshape(frames, -1)


def radiated(frames: Sequence[Frame], channel: ChannelSettings | BlackBox, sps: int) -> np.ndarray:
    """Return `frames`, one after another, through the amplifier of `channel` and nothing else."""
    amplifier = channel if callable(channel) else Simulator(amplifier_alone(channel), sps)
    return amplifier(np.concatenate([frame.samples for frame in frames]))


def _error_share(frame: Frame, output: np.ndarray, sps: int) -> float:
    """Return the share of the payload's power that the best half-symbol equaliser leaves wrong."""
    layout, reach = frame.header.format, _EQUALISER_SYMBOLS * sps
    pulse = root_raised_cosine(np.arange(-HALF_SPAN * sps, HALF_SPAN * sps + 1) / sps)
    matched = convolve(np.ascontiguousarray(output, np.complex64), pulse.astype(np.complex64))
    places = (layout.payload_of(np.arange(layout.body)).ravel() + GUARD) * sps
    rows = matched[places[:, None] + np.arange(-reach, reach + 1, sps // 2)].astype(complex)
    sent, gram = frame.payload.ravel(), rows.conj().T @ rows
    taps = np.linalg.lstsq(gram, rows.conj().T @ sent, rcond=1e-6)[0]
    return float(np.mean(abs(rows @ taps - sent) ** 2) / np.mean(abs(sent) ** 2))


def emissions_of(
    frames: Sequence[Frame], channel: ChannelSettings | BlackBox, sps: int
) -> Emissions:
    """Return what `frames` put on the air through the amplifier of `channel`."""
    output = radiated(frames, channel, sps)
    frequencies, density = spectrum(output, _BINS)
    powers = abs(np.concatenate([frame.samples for frame in frames])) ** 2
    each = np.split(output, np.cumsum([len(frame.samples) for frame in frames[:-1]], dtype=int))
    chosen = range(0, len(frames), math.ceil(len(frames) / _EVM_FRAMES))
    wrong = np.mean([_error_share(frames[index], each[index], sps) for index in chosen])
    return Emissions(
        papr_db=10 * math.log10(np.quantile(powers, 1 - 1e-4) / powers.mean()),
        aclr_db=_leakage_db(frequencies * sps, density),
        frequencies=frequencies * sps,
        density_db=10 * np.log10(density / density.max()),
        evm_percent=100 * math.sqrt(wrong / (1 - wrong)),  # least squares shrinks what it returns
        power_db=10 * math.log10(np.mean(abs(output) ** 2) / TX_RMS**2),
    )


def stage_loss_db(model: Model) -> float:
    """Return by how much the model's stage lowers the mean power that is sent; 0 with no stage."""
    if not (stage := model.stage):
        return 0.0
    frames = (
        frames_of(drawn_payloads(model.codebook, 1), stage.sps, each) for each in (None, stage)
    )
    plain, staged = (np.mean(abs(frame.samples) ** 2) for (frame,) in frames)
    return 10 * math.log10(plain / staged)


def emissions(
    model: Model, channel: ChannelSettings | BlackBox, sps: int | None = None
) -> Emissions:
    """Simulate the modem's frames through the amplifier of `channel`, with nothing else.

    Args:
        channel: Its settings, or a noiseless amplifier that delays by under two symbols.
        sps: Samples a symbol. By default, those of the model's stage, or else 8.

    Raises:
        E2EError: If the model's stage is for another `sps`.
    """
    sps = sps or (model.stage.sps if model.stage else _SPS)
    if model.stage:
        model.stage.check_fits(sps)
    return emissions_of(frames_of(drawn_payloads(model.codebook), sps, model.stage), channel, sps)

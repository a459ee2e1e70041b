"""What a model puts on the air: its waveform's peaks, spectrum and leakage."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import welch

from e2ephy.channels.settings import ChannelSettings
from e2ephy.dsp.pulse import ROLLOFF
from e2ephy.measure.channel import ModemChannel
from e2ephy.model.model import Model
from e2ephy.phy.frame import VERSION_1

_SPS, _FRAMES = 8, 6
_AMPLIFIER = {"saturation", "smoothness", "am_pm_rad"}


def spectrum(samples: np.ndarray, size: int = 512) -> tuple[np.ndarray, np.ndarray]:
    """Return frequencies in cycles a sample, rising, and the power density by Welch's method."""
    samples, size = samples[: 512 * size], min(size, len(samples))
    frequencies, density = welch(samples, 1, "blackman", size, detrend=False, return_onesided=False)
    return np.fft.fftshift(frequencies), np.fft.fftshift(density) + 1e-20


@dataclass(frozen=True)
class Emissions:
    """`papr_db` is exceeded by 1 sample in 10,000, before the amplifier; the rest are after it."""

    papr_db: float
    aclr_db: float  # the power in the channel over that in the worse neighbour of equal width
    frequencies: np.ndarray  # in symbol rates
    density_db: np.ndarray


def emissions(model: Model, channel: ChannelSettings) -> Emissions:
    """Simulate the modem's frames through the amplifier of `channel`, with nothing else."""
    shape = _FRAMES, VERSION_1.payload // model.length
    messages = np.random.default_rng(0).integers(model.messages, size=shape)
    amplifier = ChannelSettings(**channel.model_dump(include=_AMPLIFIER))
    clean, amplified = (
        np.concatenate([modem.waveform(model.encode(row).ravel()) for row in messages])
        for modem in (ModemChannel(each, _SPS) for each in (ChannelSettings(), amplifier))
    )
    frequencies, density = spectrum(amplified)
    bands = np.rint(frequencies * _SPS / (1 + ROLLOFF))
    below, inside, above = (density[bands == band].sum() for band in (-1, 0, 1))
    papr = np.quantile(abs(clean) ** 2, 1 - 1e-4) / np.mean(abs(clean) ** 2)
    papr_db, aclr_db = (10 * np.log10([papr, inside / max(below, above)])).tolist()
    return Emissions(papr_db, aclr_db, frequencies * _SPS, 10 * np.log10(density / density.max()))

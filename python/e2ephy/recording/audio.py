"""The modem's signal on an audio carrier, for a sound card or a real-valued WAV file."""

import re
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.recording.columns import Column

AUDIO_RATE = 48_000
AUDIO_SPS = 4
# At 2,000 symbols a second, the equaliser's 32 symbols cover 16 ms of a room's echoes. From a
# carrier of 4,050 Hz up, no second-order or third-order harmonic then falls on the signal.
SYMBOL_RATE, CARRIER_HZ = 2000, 5000
_EDGE = 0.85  # of the low-pass filter, in symbol rates: flat to 0.7, and 75 dB down from 1
_HALF_SPAN = 8  # symbols


@dataclass(frozen=True)
class AudioBand:
    """Sound is Re(x exp(2j pi carrier_hz t)), for the modem's samples x: it never clips.

    Raises:
        E2EError: If the symbol rate does not divide 12,000, or the band does not fit.
    """

    symbol_rate: int = SYMBOL_RATE
    carrier_hz: float = CARRIER_HZ

    def __post_init__(self) -> None:
        most = AUDIO_RATE // AUDIO_SPS
        if self.symbol_rate < 100 or most % self.symbol_rate:
            raise E2EError(
                f"the symbol rate is {self.symbol_rate}; expected at least 100 and a divisor of "
                f"{most}, such as 1000, 2000, 4000 or 6000"
            )
        margin = _EDGE * self.symbol_rate
        if not margin <= self.carrier_hz <= AUDIO_RATE / 2 - margin:
            raise E2EError(
                f"the carrier is {self.carrier_hz:g} Hz; at {self.symbol_rate} symbols a second it "
                f"must be from {margin:g} to {AUDIO_RATE / 2 - margin:g}"
            )

    def __str__(self) -> str:
        return f"gr-e2e: {self.symbol_rate} symbols a second on {self.carrier_hz:.10g} Hz"

    @classmethod
    def stated_in(cls, comment: str) -> "AudioBand | None":
        """Return the band whose `str` is a file's `comment`, if it is one."""
        found = re.fullmatch(r"gr-e2e: (\d{1,5}) symbols a second on (\d+\.?\d*) Hz", comment)
        return cls(int(found[1]), float(found[2])) if found else None

    @property
    def sample_rate(self) -> int:
        """The modem's samples a second."""
        return AUDIO_SPS * self.symbol_rate

    @property
    def factor(self) -> int:
        """The samples of sound, at `AUDIO_RATE`, for each of the modem's."""
        return AUDIO_RATE // self.sample_rate

    def taps(self, gain: float = 1.0, rate: int = AUDIO_RATE) -> list[float]:
        """Return the low-pass filter, at `rate` samples a second, for either direction."""
        half = _HALF_SPAN * rate // self.symbol_rate
        times = np.arange(-half, half + 1) * self.symbol_rate / rate
        taps = np.sinc(2 * _EDGE * times) * np.kaiser(len(times), 7.5)
        return (gain * taps / taps.sum()).tolist()

    def _carrier(self, start: int, count: int, rate: int) -> np.ndarray:
        return np.exp(2j * np.pi * self.carrier_hz / rate * np.arange(start, start + count))

    def to_sound(self, samples: np.ndarray) -> np.ndarray:
        """Return `factor` real samples for each of the modem's."""
        from scipy.signal import resample_poly

        smooth = resample_poly(samples, self.factor, 1, window=np.array(self.taps(), np.float32))
        return (smooth * self._carrier(0, len(smooth), AUDIO_RATE)).real

    def from_sound(self, sound: Column, rate: int) -> Column:
        """Return the modem's samples in real `sound`, which has `rate` samples a second."""
        from scipy.signal import resample_poly

        up, down = Fraction(self.sample_rate, rate).as_integer_ratio()
        if rate / 2 < self.carrier_hz + _EDGE * self.symbol_rate or up > 2000:
            raise E2EError(f"its {rate} samples a second do not suit this band; record at 48000")
        taps, reach = np.array(self.taps(2, rate * up)), _HALF_SPAN * AUDIO_SPS

        def read(start: int, stop: int) -> np.ndarray:
            block = max(start - reach, 0) // up
            part = sound.read(block * down, min(sound.size, (stop + reach) * down // up + 1))
            mixed = part * self._carrier(block * down, len(part), rate).conj()
            samples = resample_poly(mixed, up, down, window=taps)
            return samples[start - block * up : stop - block * up].astype(np.complex64)

        return Column(sound.name, sound.size * up // down, True, read)

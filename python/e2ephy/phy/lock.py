"""What the receiver knows about a signal that it has found, and how it reads a frame with that."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from e2ephy.dsp.resampling import read_whole_band
from e2ephy.phy import fading, frame, steady
from e2ephy.phy.detection import Detection
from e2ephy.phy.fading import FadingReader
from e2ephy.phy.frontend import MAX_CLOCK, Timing, Track
from e2ephy.phy.gain import STEP
from e2ephy.phy.header import Header
from e2ephy.phy.sounding import REACH
from e2ephy.phy.steady import SteadyReader

# In the logarithm of the noise. The steady reader is quicker and mends I/Q faults, so the other
# must beat it by the first figure. Once the steady one has settled, the other gets its chance when
# the noise has risen by the second, and must win by that.
_PREFERENCE, _WORSE = 0.12, 0.3
_STILL_FREEDOM = 3.0  # a gain with fewer degrees of freedom over a frame needs no more pilots
_MOST_PATIENCE = 64  # frames between the steady reader's chances
_CLEAN = math.log(1e-4)  # no mode gains from less noise
_EXCESS_OF_A_CUT = 8.0
_RATE_MEMORY = 30_000  # symbols


@dataclass
class Reception:
    """One frame whose header was good.

    Attributes:
        payload: Equalised symbols, at the scale at which they were sent.
        intact: False if the frame's end was not where it belongs, as when samples were lost.
        n0: The noise variance on the known symbols or, under fading, its geometric mean.
        frequency: The carrier's offset, in cycles a symbol.
        clock_ppm: How much faster the receiver's sample clock runs than the transmitter's.
        noise: Under fading, the noise variance of each symbol of the payload.
        pilots, units: The sparsest pilot pattern, and the longest frame, that suit the channel.
        idle_symbols: For how long the receiver searched before it found this frame.
        waveform: If the header asks for them, the frame's samples, on the transmitter's clock and
            carrier but with no filter.
    """

    header: Header
    payload: np.ndarray
    intact: bool
    n0: float
    frequency: float
    clock_ppm: float
    noise: np.ndarray | None = None
    pilots: int = 0
    units: int = frame.MOST_UNITS
    idle_symbols: float = 0.0
    waveform: np.ndarray | None = None

    @property
    def each_n0(self) -> float | np.ndarray:
        """The `noise`, or else `n0`."""
        return self.n0 if self.noise is None else self.noise

    @property
    def snr_db(self) -> float:
        """The Es/N0 of the known symbols."""
        return -10 * math.log10(self.n0)


class Head(NamedTuple):
    """A frame that has been found, and what either reader has made of it so far."""

    header: Header
    start: float
    track: Track | None = None
    sounded: fading.Head | None = None


class Lock:
    """Reads each frame with whichever of two readers does better on this channel.

    Args:
        offset, scale: What `frontend.split_phases` is to be given for this signal.
    """

    def __init__(self, detection: Detection, sps: int, offset: complex, scale: float) -> None:
        self.offset, self.scale, self.swapped = offset, scale, detection.swapped
        self.frequency, self._period, self._sps = detection.frequency, float(sps), sps
        self._steady = SteadyReader(sps, detection.swapped, detection.frequency)
        self._fading = FadingReader(sps, detection.swapped)
        self._is_fading = False
        self._following: fading.Head | None = None
        self._settled = -math.inf  # the steady reader's log noise when it last won
        self._patience = self._waited = 0
        self._evidence = 0.0  # for the period and the frequency, in symbols cubed

    def read_head(self, planes: np.ndarray, start: float, is_next: bool = False) -> Head | None:
        """Return the frame near sample `start`, which `is_next` if the last one ended there."""
        timing, sounded = Timing(start, self._period, self.frequency), self._following
        self._following = None
        if not self._is_fading and (found := self._steady.read_head(planes, timing)):
            return Head(found[0], start, found[1])
        if sounded := (is_next and sounded) or self._fading.read_head(planes, timing):
            return Head(sounded.header, start, None, sounded)
        return None

    def read(self, planes: np.ndarray, head: Head) -> tuple[Reception, float | None]:
        """Return the frame, and the sample at which the next one starts, if that is known."""
        header, timing = head.header, Timing(head.start, self._period, self.frequency)
        first = head.track and self._steady.read(planes, header, head.track, timing)
        if first and first.intact and first.log_noise < _CLEAN:
            self._is_fading, self._settled = False, first.log_noise
        if first and first.log_noise < self._settled + _WORSE:
            self._settled += 0.1 * min(first.log_noise - self._settled, 0)
            return self._use_steady(header, first)
        if head.sounded and self._settled == -math.inf and not self._is_fading:
            timing = timing._replace(frequency=timing.frequency + head.sounded.frequency)
        elif first and first.intact:
            timing = first.timing
        sounded = head.sounded if self._is_fading else None
        second = self._fading.read(planes, timing, header, sounded)
        log_noise = float(np.log(second.gains.noise).mean())
        if not first and self._is_due():
            first = self._try_steady(planes, second)
        is_settled = not self._is_fading and self._settled > -math.inf
        if first and not log_noise < first.log_noise - (_WORSE if is_settled else _PREFERENCE):
            self._is_fading, self._settled = False, first.log_noise if first.intact else -math.inf
            return self._use_steady(header, first)
        if not self._is_fading:
            self._is_fading, self._patience, self._waited = True, 2, 0
        return self._use_fading(planes, second, timing, math.exp(log_noise))

    def waveform(self, samples: np.ndarray, head: Head) -> np.ndarray:
        """Return `Reception.waveform` of the frame that has just been read from `samples`."""
        level = (samples - self.offset) * self.scale
        level[~(abs(level) < 1e6)] = 0
        turns = self.frequency / self._period * np.arange(len(samples))
        turned = (level.conj() if self.swapped else level) * np.exp(-2j * np.pi * turns)
        first, count = (
            head.start - frame.GUARD * self._period,
            head.header.format.length * self._sps,
        )
        return read_whole_band(turned, first, self._period / self._sps, count)

    def _is_due(self) -> bool:
        """Return whether the steady reader gets another chance, which it does ever more seldom."""
        self._waited += 1
        if self._waited < self._patience:
            return False
        self._waited, self._patience = 0, min(2 * self._patience, _MOST_PATIENCE)
        return True

    def _try_steady(self, planes: np.ndarray, reading: fading.Reading) -> steady.Reading | None:
        """Give the steady reader a fresh start, on the strongest path."""
        start, period, frequency = reading.timing
        peak = int(abs(reading.head.sounding.taps.T).argmax()) / 2 - REACH
        timing = Timing(start + peak * period, period, frequency)
        self._steady = SteadyReader(self._sps, self.swapped, frequency)
        found = self._steady.read_head(planes, timing)
        return self._steady.read(planes, *found, timing) if found else None

    def _reception(self, header: Header, body: np.ndarray, intact: bool, n0: float) -> Reception:
        n0, clock_ppm = n0 + 1e-9 if n0 < 1e9 else 1e9, (self._period / self._sps - 1) * 1e6
        payload = header.format.payload_of(body).ravel()
        return Reception(header, payload, intact, n0, float(self.frequency), clock_ppm)

    def _use_steady(
        self, header: Header, reading: steady.Reading
    ) -> tuple[Reception, float | None]:
        following = None
        if reading.intact:
            (start, period, frequency), length = reading.timing, header.format.length
            following = start + length * period
            # A short frame says little of either rate, unless it plainly differs.
            slips = frequency - self.frequency, (period - self._period) / self._sps / 4
            kept = math.exp(-length / _RATE_MEMORY) * (max(map(abs, slips)) * length < 0.25)
            self._evidence = kept * self._evidence + length**3
            self._period += (period - self._period) * length**3 / self._evidence
            self.frequency += (frequency - self.frequency) * length**3 / self._evidence
        return self._reception(header, reading.body, reading.intact, reading.n0), following

    def _use_fading(
        self, planes: np.ndarray, reading: fading.Reading, before: Timing, n0: float
    ) -> tuple[Reception, float | None]:
        header, gains, start = reading.head.header, reading.gains, None
        layout, intact = header.format, bool(reading.following) and math.isfinite(n0)
        if intact:
            timing, self._following = self._fading.accept(planes, reading, before)
            start, period, self.frequency = timing
            limit = MAX_CLOCK * self._sps
            self._period = min(max(period, self._sps - limit), self._sps + limit)
        reception = self._reception(
            header, reading.body, intact and gains.excess < _EXCESS_OF_A_CUT, n0
        )
        noise = np.nan_to_num(gains.noise, nan=1e6).clip(1e-9, 1e6).astype(np.float32).repeat(STEP)
        reception.noise = layout.payload_of(noise).ravel()
        # About two bursts should share each of the gain's degrees of freedom.
        longest = (
            layout.payload / (1.7 * gains.freedom) if gains.freedom > _STILL_FREEDOM else math.inf
        )
        denser = [segment > longest for segment, _ in frame.PILOT_PATTERNS[:-1]]
        units = np.nan_to_num(reading.doppler.longest(gains.floor) / frame.UNIT)
        reception.pilots, reception.units = sum(denser), int(min(max(units, 3), frame.MOST_UNITS))
        return reception, start

"""What the receiver knows about a signal that it has found, and how it reads a frame with that."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from e2ephy.phy import frontend, tracking
from e2ephy.phy.detection import Detection
from e2ephy.phy.equaliser import Equaliser
from e2ephy.phy.frontend import Taps, Track
from e2ephy.phy.header import Header, read_header

_MAX_PASSES = 8
_MAX_CLOCK = 7e-4
_RETUNE = 0.002  # cycles a symbol by which the carrier may leave the filter's centre
_REFIT_EVERY = 256  # frames, once the first few have been fitted
_WORSE = 1.4  # a rise in noise by this factor means that the channel has changed


@dataclass
class Reception:
    """One frame whose header was good.

    Attributes:
        payload: Equalised symbols, at the scale at which they were sent.
        intact: False if the frame's end was not where it belongs, as when samples were lost.
        n0: The noise variance on the known symbols.
        frequency: The carrier's offset, in cycles a symbol.
        clock_ppm: How much faster the receiver's sample clock runs than the transmitter's.
        idle_symbols: For how long the receiver searched before it found this frame.
    """

    header: Header
    payload: np.ndarray
    intact: bool
    n0: float
    frequency: float
    clock_ppm: float
    idle_symbols: float = 0.0


class _Reading(NamedTuple):
    track: Track
    body: np.ndarray
    n0: float
    intact: bool


class Lock:
    """The frequency, clock, level and equaliser that carry over from one frame to the next.

    Args:
        offset, scale: What `frontend.split_phases` is to be given for this signal.
    """

    def __init__(self, detection: Detection, sps: int, offset: complex, scale: float) -> None:
        self.offset, self.scale, self.swapped = offset, scale, detection.swapped
        self.frequency, self.period = detection.frequency, float(sps)
        self._sps, self._gain, self._frames, self._fitted_n0 = sps, 1.0, 0, math.inf
        self._equaliser = Equaliser(detection.swapped)
        self._use(Taps.plain(detection.swapped))

    def _use(self, taps: Taps) -> None:
        self._taps, self._tuned = taps, self.frequency
        self._filter = frontend.build_filter(taps, self.frequency, self._sps)

    def read(self, planes: np.ndarray, start: float) -> tuple[Reception, float] | None:
        """Return the frame near sample `start` and its exact start, or None if there is none."""
        track = Track.steady(start, self.period, self.frequency, self._gain)
        head = frontend.read_tiles(planes, self._filter, track, tracking.HEAD_TILES)
        symbols, track = tracking.lock_head(head, track)
        header = read_header(symbols)
        if header is None:
            return None
        reading = self._follow(planes, track, header)
        track, body, n0, intact = (
            self._adapt(planes, reading, header) if reading.intact else reading
        )
        if intact:
            start, self.period, self._gain = track.start, track.period, track.gain
        payload, n0 = header.format.payload_of(body).ravel(), n0 + 1e-9 if n0 < 1e9 else 1e9
        clock_ppm = (self.period / self._sps - 1) * 1e6
        return Reception(header, payload, intact, n0, float(self.frequency), clock_ppm), start

    def _adapt(self, planes: np.ndarray, reading: _Reading, header: Header) -> _Reading:
        """Follow the carrier and, if it is due, fit the equaliser and read the frame again."""
        times, turns = reading.track.times, reading.track.turns
        self.frequency = (turns[-1] - turns[0]) / (times[-1] - times[0])
        frames = self._frames = 0 if reading.n0 > _WORSE * self._fitted_n0 else self._frames
        if frames & (frames - 1) == 0 or frames % _REFIT_EVERY == 0:
            # A first fit rests on a track from unequalised symbols, so it is made again.
            for _ in range(1 if frames else 3):
                if not frames:
                    self._equaliser.forget()
                self._use(self._equaliser.fit(planes, reading.track, self.frequency, header))
                before, reading = reading, self._follow(planes, reading.track, header)
                if reading.n0 > 0.8 * before.n0:
                    break
            self._fitted_n0 = max(reading.n0, 1e-5)
        elif abs(self.frequency - self._tuned) > _RETUNE:
            self._use(self._taps)
        self._frames += 1
        return reading

    def _follow(self, planes: np.ndarray, track: Track, header: Header) -> _Reading:
        """Settle `track` on the known symbols, and read the frame along it."""
        enough = max(0.015, 0.25 * math.sqrt(min(self._fitted_n0, 1))) if self._frames else 0.005
        start, layout, known = track.start, header.format, header.known_symbols()
        runs = tracking.runs_of(layout)
        for _ in range(_MAX_PASSES):
            seen = frontend.read_tiles(planes, self._filter, track, runs.tiles)[runs.in_tiles]
            track, moved = tracking.refine(seen, known, runs.edges, runs.times, track)
            if not moved > enough:
                break
        body = frontend.read_tiles(planes, self._filter, track, frontend.tiles_over(0, layout.body))
        n0, intact = tracking.inspect(body, known, layout.known_positions, layout.head)
        near = abs(track.start - start) < 2 * self._sps
        in_time = abs(track.period / self._sps - 1) < _MAX_CLOCK
        return _Reading(track, body, n0, intact and near and in_time)

"""Reads frames through a channel that holds still for a frame, in one pass over the samples."""

import math
from typing import NamedTuple

import numpy as np

from e2ephy.phy import frontend, tracking
from e2ephy.phy.equaliser import Equaliser
from e2ephy.phy.frontend import MAX_CLOCK, RETUNE, Taps, Timing, Track
from e2ephy.phy.header import Header, read_either_header

_MAX_PASSES = 8
# Over longer segments than this, the head's rough frequency could slip a cycle; the last frame's
# is tried first.
_DENSE_PILOTS = 120
_REFIT_EVERY = 256  # frames, once the first few have been fitted
_WORSE = 1.4  # a rise in noise by this factor means that the channel has changed


class Reading(NamedTuple):
    """One frame, with the noise variance in its head and the logarithm of that in its pilots."""

    track: Track
    body: np.ndarray
    n0: float
    log_noise: float
    intact: bool

    @property
    def timing(self) -> Timing:
        """The track, with the carrier's mean frequency."""
        start, period, times, turns, _ = self.track
        return Timing(start, period, (turns[-1] - turns[0]) / (times[-1] - times[0]))


class SteadyReader:
    """Keeps the level and the equaliser from one frame to the next."""

    def __init__(self, sps: int, swapped: bool, frequency: float) -> None:
        self._sps, self._gain, self._frames, self._fitted_n0 = sps, 1.0, 0, math.inf
        self._equaliser = Equaliser(swapped)
        self._use(Taps.plain(swapped), frequency)

    def _use(self, taps: Taps, frequency: float) -> None:
        self._taps, self._tuned = taps, frequency
        self._filter = frontend.build_filter(taps, frequency, self._sps)

    def read_head(self, planes: np.ndarray, timing: Timing) -> tuple[Header, Track] | None:
        """Return the header of the frame near `timing` and a first track, or None."""
        track = Track.steady(*timing, self._gain)
        head = frontend.read_tiles(planes, self._filter, track, tracking.HEAD_TILES)
        symbols, track = tracking.lock_head(head, track)
        header = read_either_header(symbols)
        return header and (header, track)

    def read(self, planes: np.ndarray, header: Header, track: Track, timing: Timing) -> Reading:
        """Return the frame that `read_head` found."""
        reading, known = None, header.known_symbols()
        if self._frames and header.format.segment > _DENSE_PILOTS:
            reading = self._follow(planes, Track.steady(*timing, track.gain), header, known)
        if not (reading and reading.intact):
            reading = self._follow(planes, track, header, known)
        if reading.intact:
            reading = self._adapt(planes, reading, header)
        if reading.intact:
            self._gain = reading.track.gain
        return reading

    def _adapt(self, planes: np.ndarray, reading: Reading, header: Header) -> Reading:
        """Follow the carrier and, if it is due, fit the equaliser and read the frame again."""
        frequency = reading.timing.frequency
        frames = self._frames = 0 if reading.n0 > _WORSE * self._fitted_n0 else self._frames
        if frames & (frames - 1) == 0 or frames % _REFIT_EVERY == 0:
            # A first fit rests on a track from unequalised symbols, so it is made again.
            for _ in range(1 if frames else 3):
                if not frames:
                    self._equaliser.forget()
                self._use(self._equaliser.fit(planes, reading.track, frequency, header), frequency)
                before = reading
                reading = self._follow(planes, reading.track, header, header.known_symbols())
                if reading.n0 > 0.8 * before.n0:
                    break
            self._fitted_n0 = max(reading.n0, 1e-5)
        elif abs(frequency - self._tuned) > RETUNE:
            self._use(self._taps, frequency)
        self._frames += 1
        return reading

    def _follow(
        self, planes: np.ndarray, track: Track, header: Header, known: np.ndarray
    ) -> Reading:
        """Settle `track` on the known symbols, and read the frame along it."""
        enough = max(0.015, 0.25 * math.sqrt(min(self._fitted_n0, 1))) if self._frames else 0.005
        start, layout = track.start, header.format
        runs = tracking.runs_of(layout)
        for _ in range(_MAX_PASSES):
            seen = frontend.read_tiles(planes, self._filter, track, runs.tiles)[runs.in_tiles]
            track, moved = tracking.refine(seen, known, runs.edges, runs.times, track)
            if not moved > enough:
                break
        body = frontend.read_tiles(planes, self._filter, track, frontend.tiles_over(0, layout.body))
        n0, pilots, intact = tracking.inspect(body, known, layout.known_positions, layout.head)
        near = abs(track.start - start) < 2 * self._sps
        in_time = abs(track.period / self._sps - 1) < MAX_CLOCK
        return Reading(
            track, body, n0, math.log(min(pilots, 1e9) + 1e-6), intact and near and in_time
        )

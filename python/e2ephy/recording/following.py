"""Cutting an excerpt of a capture into unbroken stretches, each aligned by itself."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from e2ephy.recording.aligned import Timing, settle
from e2ephy.recording.correlation import MIN_OVERLAP, tone
from e2ephy.recording.playing import MIN_STRENGTH, Playing
from e2ephy.recording.steps import Step, find_steps
from e2ephy.recording.stretches import Stretch, sound_parts

_OVERLAP = 4096  # samples studied on each side of an excerpt, so that a break at its edge is seen
_SHORTEST, _SHORT = 96, 2048

Ends = tuple[int | None, int | None]  # the times of any breaks before and after


class Follower:
    """Reads excerpts of one `Playing`. Each starts from the lag and frequency of the last."""

    def __init__(self, playing: Playing) -> None:
        self.playing, self._timing = playing, Timing()
        match = playing.match
        self.lag = round((match.anchor + match.lag) / (1 + playing.drift)) - match.anchor
        self.frequency = match.frequency

    def read(self, start: int, stop: int, near: Stretch | None = None) -> list[Stretch]:
        """Return the stretches between two times, in order. What matches nothing is left out."""
        if near:
            self.lag, self.frequency = round(near.lag), near.frequency
        first, last = max(0, start - _OVERLAP), min(self.playing.size, stop + _OVERLAP)
        raw, stored = self.playing.heard(first, last)
        found: list[Stretch] = []
        waiting: list[tuple[int, int, Ends]] = [(first, last, (None, None))]
        while waiting:
            a, b, ends = waiting.pop()
            rows = slice(a - first, b - first)
            for guess in self._guesses(raw[rows], a, b - a == len(raw)):
                self.lag, self.frequency = guess
                if new := self._at_one_lag(raw[rows], stored[rows], a, ends):
                    found += new
                    waiting += _gaps(a, b, ends, new)[::-1]
                    break
        # A short stretch that is far noisier than the long ones holds a break too near its end.
        usual = max((each.noise for each in found if len(each.x) >= _SHORT), default=np.inf)
        found = [each for each in found if each.noise < 3 * usual]
        found.sort(key=lambda each: each.start)
        if found:
            self.lag, self.frequency = round(found[-1].lag), found[-1].frequency
        parts = (each.within(start, stop) for each in found)
        return [each for each in parts if len(each.x)]

    def _guesses(self, raw: np.ndarray, first: int, as_before: bool) -> Iterator[tuple[int, float]]:
        """Yield lags and frequencies at which some of `raw`, from time `first`, may agree."""
        lag, tried = self.lag, set()
        if as_before:
            yield lag, self.frequency
        for skip in (0, 2**8, 2**10, 2**12, *range(2**14, len(raw), 2**14)):
            far = skip % 2**15 == 0 or skip == 2**12
            match = self.playing.locate(raw[skip:], first + skip, lag, far)
            if match and match.lag not in tried:
                tried.add(match.lag)
                yield match.lag, match.frequency

    def _at_one_lag(
        self, raw: np.ndarray, stored: np.ndarray, first: int, broken: Ends
    ) -> list[Stretch]:
        """Return what agrees at the present lag, or else at the nearby one that fits best.

        An oversampled signal agrees a few samples off as well, but steps are not clear there.
        """
        found = self._agreeing(raw, stored, first, broken)
        if found and all(abs(each.lag - self.lag) > 0.75 for each in found):
            self.lag = round(max(found, key=lambda each: len(each.x)).lag)
            found = self._agreeing(raw, stored, first, broken)
        return [each for each in found if abs(each.lag - self.lag) <= 0.75] or found

    def _agreeing(
        self, raw: np.ndarray, stored: np.ndarray, first: int, broken: Ends
    ) -> list[Stretch]:
        """Return the stretches of `raw`, from time `first`, that agree at about the present lag."""
        playing, lag = self.playing, self.lag
        x = playing.played(first - lag, first - lag + len(raw))
        good = np.isfinite(x) & np.isfinite(stored)
        stored, x = np.where(good, stored, np.nan), np.where(good, x, 0)
        spread, steady = (np.where(good, v - v.mean(), 0) for v in (x, raw))
        ends = [Step(0, 0), *find_steps(spread, steady, self.frequency), Step(len(x), 0)]
        found = []
        for left, right in pairwise(ends):
            a, b = left.at + left.doubt, right.at - right.doubt
            if b - a < _SHORTEST or not _agrees(spread[a:b], steady[a:b]):
                continue
            a, b = self._to_seams(spread, steady, left, right, lag - first)
            if b - a < _SHORTEST or not spread[a:b].any():
                continue
            fit = settle(x[a:b], raw, slice(a, b), self.frequency, playing.block, self._timing)
            before = first + left.at if left.doubt else broken[0]
            after = first + right.at if right.doubt else broken[1]
            arrays = x[a:b], fit.y, fit.carrier, stored[a:b]
            whole = Stretch(
                first + a, first + a - lag, *arrays, lag + fit.lag, fit.frequency, before, after
            )
            if np.var(fit.y) < np.var(x[a:b]) / MIN_STRENGTH:
                found += sound_parts(whole, playing.sent.size)
        return found

    def _to_seams(
        self, x: np.ndarray, y: np.ndarray, left: Step, right: Step, origin: int
    ) -> tuple[int, int]:
        """Return the rows between two steps, moved to an end of the sent file where one is likely.

        That file begins at row `origin`.
        """
        period, (a, b) = self.playing.sent.size, (left.at + left.doubt, right.at - right.doubt)
        error = int(16 + 40 / self.playing.match.strength)  # of a step's place, where signal ends
        low, high = max(0, left.at - error), min(len(x), right.at + error)
        seams = range(low + (origin - low) % period, high + 1, period)
        if not seams:
            return a, b

        def silent(start: int, stop: int) -> bool:
            return not _agrees(x[start:stop], y[start:stop])

        head, tail = seams[0], seams[-1]
        if head < b - _SHORTEST and (head <= a + left.doubt or silent(a, head)):
            a = head
        if tail > a + _SHORTEST and (tail >= b - right.doubt or silent(tail, b)):
            b = tail
        return a, b


def _gaps(start: int, stop: int, ends: Ends, found: list[Stretch]) -> list[tuple[int, int, Ends]]:
    """Return the times that `found` leaves to be searched, and the breaks at their ends.

    What was left out on one side of a break is left out on its other side too.
    """
    starts, stops = [(start, ends[0])], []
    for each in found:
        stops.append((min(each.start, 2 * (each.before or each.start) - each.start), each.before))
        starts.append((max(each.stop, 2 * (each.after or each.stop) - each.stop), each.after))
    stops.append((stop, ends[1]))
    gaps = zip(starts, stops, strict=True)
    return [(a, b, (left, right)) for (a, left), (b, right) in gaps if b - a >= MIN_OVERLAP]


def _agrees(x: np.ndarray, y: np.ndarray) -> bool:
    """Return whether `y` holds `x` at some frequency, beyond chance."""
    if len(x) < 32:
        return False
    product = y * x.conj()
    energy = float(np.vdot(x, x).real) * float(np.vdot(y, y).real)
    if abs(product.sum()) ** 2 > 0.5 * energy > 0:
        return True
    _, power, contrast = tone(product)
    clear = contrast > 32 or power > 0.6 * energy
    return clear and power > MIN_STRENGTH / 2 * energy

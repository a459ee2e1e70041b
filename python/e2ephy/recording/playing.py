"""A sent file and its capture, read on one clock, and where in the one a part of the other is."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from e2ephy.dsp.phasors import phasors
from e2ephy.dsp.resampling import Resampler
from e2ephy.recording.columns import Column
from e2ephy.recording.correlation import (
    MIN_OVERLAP,
    WINDOW,
    Match,
    centred,
    fine_peak,
    quick_match,
    swap,
    tapered,
)
from e2ephy.recording.excerpts import MAX_PAIRS

MIN_STRENGTH = 0.025  # an SNR of -16 dB
_BLOCK_SNR = 400.0  # of the correlation over one block
_MOST_DRIFT = 1.5e-3  # a steeper slope of the lag is a break
_MARGIN = 32  # samples that the resampler needs on each side


@dataclass(frozen=True)
class Playing:
    """`sent`, perhaps in a loop, as it is heard in `received`.

    Attributes:
        match: The place where they were first found to agree.
        drift: How much faster the receiver's clock runs. Times count the sender's samples.
    """

    sent: Column
    received: Column
    match: Match
    drift: float = 0.0

    @property
    def size(self) -> int:
        """The length of the capture."""
        return int(self.received.size / (1 + self.drift))

    @property
    def block(self) -> int:
        """A number of samples over which the two clearly correlate."""
        return int(np.clip(_BLOCK_SNR / self.match.strength, 2048, 2**15))

    @cached_property
    def _short_file(self) -> np.ndarray:
        return self.sent.head(MAX_PAIRS)

    def played(self, start: int, stop: int) -> np.ndarray:
        """Read the sent file as if it were played in a loop."""
        size = self.sent.size
        if size <= MAX_PAIRS:
            return self._short_file[np.arange(start, stop) % size]
        parts = []
        while start < stop:
            parts.append(self.sent.read(start % size, min(size, start % size + stop - start)))
            start += len(parts[-1])
        return np.concatenate(parts)

    def heard(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the capture with I and Q put right, and the nearest samples as they are stored."""
        if not self.drift:
            samples = stored = self.received.read(start, stop)
        else:
            step = 1 + self.drift
            first = max(0, int(start * step) - _MARGIN)
            raw = self.received.read(first, min(self.received.size, int(stop * step) + _MARGIN))
            nearest = np.rint(np.arange(start, stop) * step).astype(int) - first
            stored = raw.take(nearest, mode="clip")
            finite = np.pad(np.where(np.isfinite(raw), raw, 0), (0, 2 * _MARGIN))
            samples = Resampler([first - start * step], [1], step)(finite)[: stop - start]
        samples = np.where(np.isfinite(stored), samples, 0)
        return swap(samples) if self.match.swapped else samples, stored

    def locate(self, y: np.ndarray, start: int, lag: int, far: bool = True) -> Match | None:
        """Return where `y`, heard from time `start`, is in the sent file, looking near `lag` first.

        If `far`, the search goes on for up to `WINDOW` samples either way.
        """
        best = None
        tries = [(512, 512), (self.block, 2**13), (2**15, WINDOW)][: 3 if far else 2]
        for count, reach in tries if len(y) >= MIN_OVERLAP else ():
            part, reach = centred(y[:count]), min(reach, self.sent.size // 2 + 1)
            first = start - lag - reach
            around = centred(self.played(first, first + len(part) + 2 * reach))
            found = quick_match(part, around) if part.any() else None
            if found and not found.swapped and found.strength > (best.strength if best else 0):
                period = self.sent.size
                moved = (start - first + found.lag - lag + period // 2) % period - period // 2
                best = found._replace(lag=lag + moved)
                if best.strength > self.match.strength / 2:
                    break
        return best


def clock_drift(playing: Playing) -> float:
    """Return how much faster the receiver's clock runs, or 0 if that is small or unsure.

    It is the slope of the lag from block to block, within the runs between any breaks.
    """
    match = playing.match
    anchor = match.anchor + match.lag
    first = max(0, min(anchor, playing.size - WINDOW))
    y = playing.heard(first, min(playing.size, first + WINDOW))[0]
    y = centred(y) * phasors(-match.frequency * np.arange(len(y)))
    size, whole, searches, found = playing.block, match.lag, 6, []
    for start in range(0, len(y) - size + 1, size):
        seen = tapered(y[start : start + size])
        if 0 <= first + start - anchor < size:
            whole, searches = match.lag, 6
        for again in (False, True):
            x = centred(playing.played(first + start - whole, first + start - whole + size))
            lag, gain = fine_peak(seen, tapered(x), 3 + size // 4096)
            least = max(match.strength / 6, 12 / size) * np.vdot(seen, seen).real
            if abs(gain) ** 2 * size > least:
                found.append((start, whole + lag))
                whole += round(lag)
                break
            if again or not searches:
                break
            if not (moved := playing.locate(seen, first + start, whole, far=searches % 3 == 2)):
                searches -= 1
                break
            whole = moved.lag
    if len(found) < 4:
        return 0.0
    times, lags = np.array(found).T
    slopes = np.diff(lags) / np.diff(times)
    steady = abs(slopes) < _MOST_DRIFT
    if steady.sum() < 3:
        return 0.0
    odd = abs(np.diff(lags) - np.median(slopes[steady]) * np.diff(times))
    runs = np.append(0, np.cumsum(odd > np.clip(7 * np.median(odd[steady]), 0.04, 0.6)))
    times, lags = (v - (np.bincount(runs, v) / np.bincount(runs))[runs] for v in (times, lags))
    spare = len(times) - runs[-1] - 2
    if spare < 2:
        return 0.0
    slope = float(times @ lags / (times @ times))
    # A few blocks can line up by chance, more closely than the noise allows.
    least = 0.3 * (1 - match.strength) / match.strength / size
    doubt = np.sqrt(max(np.sum((lags - slope * times) ** 2) / spare, least) / (times @ times))
    return slope / (1 - slope) if abs(slope) > max(5 * doubt, 0.05 / np.ptp(times)) else 0.0

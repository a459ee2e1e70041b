"""An unbroken stretch of aligned pairs."""

from dataclasses import dataclass, replace

import numpy as np

_EDGE = 256  # samples at each end of a stretch that are checked one by one
_GUARD = 8  # samples left out on each side of one that is wrong


@dataclass(frozen=True)
class Stretch:
    """Pairs between two breaks, from time `start` on. All arrays are (N,).

    Attributes:
        place: Where it starts in the sent file, counting on through any loop.
        x: Sent samples, in the file's units.
        y: Received samples at the same scale, which arrived as `y * carrier`.
        stored: The received samples as the file has them.
        lag: A sample's time in the capture less its place in the sent file.
        frequency: The carrier's offset, in cycles a sample.
        before, after: The break at each end, or None if the stretch may go on there.
    """

    start: int
    place: int
    x: np.ndarray
    y: np.ndarray
    carrier: np.ndarray
    stored: np.ndarray
    lag: float
    frequency: float
    before: int | None = None
    after: int | None = None

    @property
    def stop(self) -> int:
        """The time after its last sample."""
        return self.start + len(self.x)

    @property
    def noise(self) -> float:
        """The power of all that one tap does not explain, relative to the signal's."""
        return float(np.var(self.y - self.x) / (np.var(self.x) + 1e-30))

    def within(self, start: int, stop: int) -> "Stretch":
        """Return the part between two times, which may be empty."""
        start, stop = max(start, self.start), min(stop, self.stop)
        rows = slice(start - self.start, max(start, stop) - self.start)
        x, y, carrier, stored = (each[rows] for each in (self.x, self.y, self.carrier, self.stored))
        before = self.before if start == self.start else None
        after = self.after if stop == self.stop else None
        place = self.place + rows.start
        return Stretch(start, place, x, y, carrier, stored, self.lag, self.frequency, before, after)


def sound_parts(stretch: Stretch, period: int) -> list[Stretch]:
    """Return `stretch` without wrong samples at its ends, or zero-filled or held ones within it."""
    stored, count = stretch.stored, len(stretch.x)
    error = stretch.y - stretch.x
    error = np.where(np.isfinite(stored), abs(error - error.mean()) ** 2, 0)
    power = float(np.mean(abs(stretch.x) ** 2))
    usual = max(float(np.minimum(error, 3 * np.quantile(error, 0.9)).mean()), 1e-5 * power)
    holes = []
    for rows, end in ((slice(None), 0), (slice(None, None, -1), count)):
        # Against the noise just further in, since that may differ from the rest's.
        edge, further = error[rows][: min(_EDGE, count // 2)], error[rows][_EDGE : 2 * _EDGE]
        level = max(usual, float(further.mean()) if len(further) else 0)
        excess = np.cumsum(edge - 6 * level)
        place = (stretch.place + end) % period
        wrong = int(excess.argmax()) + 1
        # Phase wander also leaves more error at the ends, but not nearly as much.
        gross = edge[:wrong].sum() > np.sum(abs(stretch.x[rows][:wrong]) ** 2) / 3
        if place and gross and excess.max() > max(60 * level, 0.5 * power):
            holes.append((end - wrong, end) if end else (0, wrong))
    rails = np.maximum(abs(stored.real), abs(stored.imag))
    held = np.append(False, stored[1:] == stored[:-1]) & (rails < 0.99 * np.nanmax(rails))
    runs = np.flatnonzero(np.diff((stored == 0) | held, prepend=False, append=False)).reshape(-1, 2)
    total = np.append(0, np.cumsum(error, dtype=float))
    wrong_runs = np.diff(total[runs])[:, 0] > usual * (25 + 3 * np.diff(runs)[:, 0])
    # A coarse converter gives zeros and repeats all the time, and few of them are wrong.
    if wrong_runs.sum() > len(runs) / 4 or len(runs) < count / 1000:
        holes += [(int(a), int(b)) for a, b in runs[wrong_runs]]
    if holes:
        x = stretch.x - stretch.x.mean()
        for a, b in holes:
            x[a:b] = 0
        gain = np.complex64(np.vdot(x, stretch.y) / (np.vdot(x, x) + 1e-30) or 1)
        stretch = replace(stretch, y=stretch.y / gain, carrier=stretch.carrier * gain)
    parts, start, before = [], stretch.start, stretch.before
    for a, b in sorted(holes):
        part = stretch.within(start, stretch.start + a - _GUARD)
        parts.append(replace(part, before=before, after=stretch.start + a))
        start, before = max(start, stretch.start + b + _GUARD), stretch.start + b
    parts.append(replace(stretch.within(start, stretch.stop), before=before))
    return [each for each in parts if len(each.x) >= 32]

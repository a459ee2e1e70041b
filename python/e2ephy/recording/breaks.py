"""What happened between one stretch of a capture and the next, in plain words."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from e2ephy.recording.correlation import MIN_OVERLAP, block_sums
from e2ephy.recording.following import Follower
from e2ephy.recording.playing import Playing
from e2ephy.recording.stretches import Stretch

_LOOK = 2**12  # samples read at each step of a search between two excerpts
_LOOKS = 150  # in all, so that a capture with countless breaks takes no longer
_COMPARED = 512
_SHORT_END = 1024
_LEAST_STEP = 0.025


def slip(a: Stretch, b: Stretch, period: int) -> float:
    """Return the samples gained from `a` to `b`, which in a loop are known only within `period`."""
    gained = (b.lag - a.lag + period / 2) % period - period / 2
    if abs(gained) > 0.5 and a.after is not None and b.before is not None:
        # Samples that were filled in are still there, and can be counted.
        filled = gained + period * round((b.before - a.after - gained) / period)
        if abs(filled - (b.before - a.after)) < 256:
            return filled
    return gained


def residual_drift(stretches: list[Stretch], period: int) -> float:
    """Return the slope of the lag over distant `stretches`, leaving out the breaks."""
    pairs = list(pairwise(stretches))
    slips = np.array([slip(a, b, period) for a, b in pairs])
    spans = np.array([_middle(b) - _middle(a) for a, b in pairs])
    smooth = (abs(slips) < 0.4 + 3e-7 * spans) & (spans > 2**14)
    if smooth.sum() < 3:
        return 0.0
    smooth &= abs(slips - np.median((slips / spans)[smooth]) * spans) < 0.4
    clear = abs(slips[smooth].sum()) > 0.25
    return float(slips[smooth].sum() / spans[smooth].sum()) if clear else 0.0


def _middle(stretch: Stretch) -> float:
    return (stretch.start + stretch.stop) / 2


def _gain_ratio(a: Stretch, b: Stretch) -> complex:
    """Return the gain at the start of `b`, over what the end of `a` leads one to expect there."""
    gains = []
    for part, row in (
        (a.within(a.stop - _COMPARED, a.stop), -1),
        (b.within(0, b.start + _COMPARED), 0),
    ):
        x = part.x - part.x.mean()
        gains.append(part.carrier[row] * np.vdot(x, part.y) / (np.vdot(x, x) + 1e-30))
    turns = (a.frequency + b.frequency) / 2 * (b.start - a.stop + 1)
    return complex(gains[1] / (gains[0] or 1) * np.exp(-2j * np.pi * turns)) or 1


def _gain_doubt(part: Stretch) -> float:
    """Return the error of a gain from `_COMPARED` samples, by noise, distortion and wander."""
    x, error = part.x - part.x.mean(), part.y - part.x
    product, power = (error - error.mean()) * x.conj(), np.var(x) + 1e-30
    short, long = (block_sums(product, size) / (size * power) for size in (64, _COMPARED))
    by_noise = np.mean(abs(short) ** 2) * 64 / min(len(x), _COMPARED)
    return float(np.sqrt(max(by_noise, np.sum(abs(np.diff(long)) ** 2) / len(long))))


class Breaks:
    """Names the breaks among stretches, and looks for those that lie between two excerpts."""

    def __init__(self, follower: Follower, drift: float) -> None:
        self._follower, self._drift, self._looks = follower, drift, _LOOKS

    def name(self, stretches: list[Stretch]) -> tuple[str, ...]:
        """Return a finding for each break in or between `stretches`, which are in order."""
        chain, playing = stretches[:1], self._follower.playing
        for stretch in stretches[1:]:
            chain += [*self._between(chain[-1], stretch), stretch]
        pairs = pairwise(chain)
        inner = [text for a, b in pairs if (text := self._describe(a, b))]
        head, tail = _ends(chain[0], chain[-1], playing)
        return tuple(f"Break: {text}." for text in (head, *inner, tail) if text)

    def _slip(self, a: Stretch, b: Stretch) -> int:
        gained = slip(a, b, self._follower.playing.sent.size)
        gained -= self._drift * (_middle(b) - _middle(a))
        return round(gained) if abs(gained) > 0.6 else 0

    def _unlike(self, a: Stretch, b: Stretch) -> float:
        """Return the size of the change in gain or frequency, where 1 is worth a closer look."""
        noise = max(a.noise, b.noise)
        turn = abs(a.frequency - b.frequency) * _LOOK
        return (abs(np.log(_gain_ratio(a, b))) + turn) / (0.05 + 6 * (noise / _COMPARED) ** 0.5)

    def _between(self, a: Stretch, b: Stretch, least: float = 1.0) -> list[Stretch]:
        """Return stretches on both sides of any break in the unread samples from `a` to `b`."""
        unread = b.start - a.stop > 1 and (a.after is None or b.before is None)
        if not unread or self._looks <= 0:
            return []
        unlike = self._unlike(a, b)
        if not self._slip(a, b) and (unlike < least or self._looks < _LOOKS // 2):
            return []
        self._looks -= 1
        if b.start - a.stop <= 8 * _LOOK:
            return self._follower.read(a.stop, b.start, a)
        middle = (a.stop + b.start) // 2
        if not (seen := self._follower.read(middle, middle + _LOOK, a)):
            return []
        # A step stays whole in one half, and wander is shared between the two.
        least = max(1.0, 0.8 * unlike) if unlike < 10 else 8.0
        return [*self._between(a, seen[0], least), *seen, *self._between(seen[-1], b, least)]

    def _describe(self, a: Stretch, b: Stretch) -> str | None:
        stop, start = a.after or a.stop, b.before or b.start
        scale, seen = 1 + self._follower.playing.drift, a.after is not None or b.before is not None
        where = f"near received sample {stop * scale:,.0f}"
        if not seen and start - stop > _LOOK:
            where = f"between received samples {stop * scale:,.0f} and {start * scale:,.0f}"
        if gained := self._slip(a, b):
            return f"{_samples(abs(gained))} {'inserted' if gained > 0 else 'lost'} {where}"
        if not seen:
            return None
        if _same_fit(a, b):
            return f"{_samples(start - stop)} zero-filled or held {where}"
        changes, missing = list(_changes(a, b)), start - stop
        if missing > (MIN_OVERLAP if changes else max((b.start - a.stop) / 2, 16)):
            return f"about {missing:,} samples {where} do not hold the sent signal"
        return f"{' and '.join(changes)} {where}" if changes else None


def _same_fit(a: Stretch, b: Stretch) -> bool:
    """Return whether the two are parts of one stretch, from which a few samples were taken."""
    return a.after is not None and a.y.base is not None and a.y.base is b.y.base


def _samples(count: int) -> str:
    return "1 sample was" if count == 1 else f"{count:,} samples were"


def _changes(a: Stretch, b: Stretch) -> Iterator[str]:
    ratio, step = _gain_ratio(a, b), b.frequency - a.frequency
    shortest = min(len(a.x), len(b.x))
    sides = a.within(a.stop - 2 * _LOOK, a.stop), b.within(b.start, b.start + 2 * _LOOK)
    doubt = math.hypot(*map(_gain_doubt, sides))
    least = max(_LEAST_STEP, 4 * doubt, abs(np.log(ratio)) / 8)
    unsure = 0.0
    if abs(step) * shortest > max(0.02, doubt * (shortest / _COMPARED) ** 0.5):
        yield f"the frequency steps by {step:+.2g} cycles a sample"
        unsure = np.pi * abs(step) * (b.start - a.stop)
    if abs(np.angle(ratio)) > least + unsure:
        yield f"the phase steps by {math.degrees(np.angle(ratio)):+.0f}°"
    if abs(math.log(abs(ratio))) > least:
        yield f"the gain steps by {20 * math.log10(abs(ratio)):+.1f} dB"


def _ends(first: Stretch, last: Stretch, playing: Playing) -> Iterator[str | None]:
    """Yield what was left out at each end of the capture, if it is too short to be aligned."""
    for word, stretch, cut, end in (
        ("first", first, first.before, 0),
        ("last", last, last.after, playing.size),
    ):
        text = None
        if cut is not None and 4 <= abs(end - cut) < _SHORT_END:
            place = (cut - stretch.start + stretch.place + 32) % playing.sent.size
            if place > 64:
                text = f"the {word} {abs(end - cut)} samples do not line up with the rest"
        yield text

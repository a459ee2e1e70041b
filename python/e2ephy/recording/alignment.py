"""Line up a sent and a received recording, sample for sample."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from scipy.ndimage import minimum_filter1d

from e2ephy.errors import E2EError
from e2ephy.recording.aligned import REACH, Aligned
from e2ephy.recording.breaks import Breaks, residual_drift
from e2ephy.recording.columns import Column
from e2ephy.recording.correlation import MIN_OVERLAP, WINDOW, matches
from e2ephy.recording.excerpts import MAX_PAIRS, excerpts
from e2ephy.recording.following import Follower
from e2ephy.recording.playing import MIN_STRENGTH, Playing, clock_drift
from e2ephy.recording.stretches import Stretch

_EXCERPT = 2**15


def align(sent: Column, received: Column) -> Aligned:
    """Return aligned pairs from all of the capture, or from excerpts spread over a long one.

    Raises:
        E2EError: If either recording is too short, or they have nothing in common.
    """
    for role, column in (("sent", sent), ("received", received)):
        if column.size < MIN_OVERLAP:
            raise E2EError(
                f"the {role} recording has {column.size} samples; aligning needs {MIN_OVERLAP}"
            )
    for match in matches(received, sent):
        if match.strength > MIN_STRENGTH and (aligned := _follow(Playing(sent, received, match))):
            return aligned
    raise E2EError(
        "the recordings are unrelated: the sent waveform is nowhere in the received one, down to "
        "an SNR of about -14 dB; check the files, and that their sample rates are the same"
    )


def _follow(playing: Playing) -> Aligned | None:
    """Grow the first match over all of the capture for which it holds."""
    playing = replace(playing, drift=clock_drift(playing))
    follower, period = Follower(playing), playing.sent.size
    start, stop = _extent(follower)
    follower = Follower(playing)
    stretches: list[Stretch] = []
    size = _EXCERPT if stop - start > MAX_PAIRS else 2 * _EXCERPT
    for excerpt in excerpts(start, stop, size):
        stretches += follower.read(*excerpt)
    if not stretches or _incidental(stretches, playing):
        return None
    drift = residual_drift(stretches, period)
    span = stretches[-1].stop - stretches[0].start
    return replace(
        _joined(stretches, playing),
        clock_ppm=(playing.drift + drift) * 1e6,
        drawn_from=span if stop - start > MAX_PAIRS else 0,
        breaks=Breaks(follower, drift).name(stretches),
    )


def _incidental(stretches: list[Stretch], playing: Playing) -> bool:
    """Return whether `stretches` are too small a part of what is heard to be the same transmission.

    Two transmissions may share their preambles and nothing else.
    """
    if max(len(each.x) for each in stretches) >= _EXCERPT // 2:
        return False
    start = stretches[0].start - min(stretches[0].start, stretches[0].place % playing.sent.size)
    stop = min(playing.size, start + min(playing.sent.size, MAX_PAIRS))
    explained = sum(float(np.var(each.y * each.carrier)) * len(each.x) for each in stretches)
    return explained < np.var(playing.heard(start, stop)[0]) * (stop - start) / 2


def _extent(follower: Follower) -> tuple[int, int]:
    """Return the times between which the sent file is heard, or a little more."""
    playing = follower.playing
    anchor, block = playing.match.anchor + playing.match.lag, 2 * playing.block
    start = max(0, anchor - WINDOW)
    if playing.size <= 4 * _EXCERPT:
        return 0, playing.size
    last, lag = anchor, follower.lag

    def heard(time: int) -> bool:
        nonlocal last, lag
        y = playing.heard(time, min(time + block, playing.size))[0]
        found = playing.locate(y, time, lag, far=False) or playing.locate(y, time, lag)
        if found:
            last, lag = time, found.lag
        return bool(found)

    end = playing.size - block
    if not heard(end):
        # A file that was played once ends at a known time. A loop's end is searched for.
        once = follower.lag + playing.sent.size - block
        times = {*np.geomspace(_EXCERPT, max(end - anchor, _EXCERPT), 6).astype(int) + anchor, once}
        for time in sorted((int(each) for each in times if anchor < each < end), reverse=True):
            if heard(time):
                break
            end = time
        if last == once and once + 2 * block < end and not heard(once + 2 * block):
            end = once + 2 * block
        while end - last > max(_EXCERPT, (last - anchor) // 32):
            if not heard(middle := (last + end) // 2):
                end = middle
    # Nothing is lost by starting at the sent file's start, unless it was heard before that.
    if start < (first := follower.lag - block) - block:
        last = lag = follower.lag
        start = start if heard(first - block) or heard(start) else first
    return start, min(playing.size, end + block)


def _joined(stretches: list[Stretch], playing: Playing) -> Aligned:
    """Return the pairs of all `stretches`, with the delay and gain of the first."""
    step, period, first = 1 + playing.drift, playing.sent.size, stretches[0]
    x, y, carrier, stored = (
        np.concatenate([getattr(each, name) for each in stretches])
        for name in ("x", "y", "carrier", "stored")
    )
    times = np.concatenate([np.arange(each.start, each.stop) for each in stretches])
    places = np.concatenate([each.place + np.arange(len(each.x)) for each in stretches])
    good = np.isfinite(stored)
    follows = np.append(True, (np.diff(times) == 1) & (np.diff(places) == 1))
    inner = minimum_filter1d(follows & good, 2 * REACH + 1, mode="nearest")
    if inner.sum() < good.sum() / 2:
        inner = minimum_filter1d(follows, 2 * REACH + 1, mode="nearest")
    level = np.float32(np.sqrt(np.mean(abs(x[good]) ** 2, dtype=float)))
    rails = abs(stored[good].view(np.float32))
    span = stretches[-1].stop - first.start
    # A looped file's delay is to its first whole playing.
    place = first.place % period
    begins = first.place - place + first.lag
    begins += period * (place > 64 and span > 1.05 * period + _inserted(stretches))
    order = sorted(stretches, key=lambda each: each.frequency)
    weights = np.cumsum([len(each.x) ** 2 for each in order], dtype=float)
    frequency = order[int(np.searchsorted(weights, weights[-1] / 2))].frequency
    turns = first.frequency * (first.place + first.lag + np.arange(len(first.x)))
    return Aligned(
        x / level,
        y / level,
        carrier * level,
        np.rint(times * step).astype(int),
        inner,
        gain=complex(np.mean(first.carrier * np.exp(-2j * np.pi * turns))),
        delay_samples=float(begins * step),
        frequency_offset=frequency / step,
        swapped=playing.match.swapped,
        repeats=(span - _inserted(stretches)) / period,
        clipped=float(np.mean(rails >= 0.999 * rails.max())),
        dropped=int((~good).sum()),
    )[good]


def _inserted(stretches: list[Stretch]) -> int:
    """Return about how many samples between `stretches` are no new part of the sent file."""
    pairs = pairwise(stretches)
    return sum(
        max(round(b.lag - a.lag), b.start - a.stop if a.after and b.before else 0) for a, b in pairs
    )

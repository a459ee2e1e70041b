"""The level at which an error curve crosses a target, and the gain of one curve over another."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

Point = dict[str, Any]
Measure = Callable[[float, bool], Point]  # from Eb/N0 in dB, and whether to count carefully

LOWEST_DB, HIGHEST_DB = -12.0, 60.0


@dataclass(frozen=True)
class Crossing:
    """The Eb/N0 in dB that a design needs, and its standard error."""

    ebn0_db: float
    stderr_db: float


def _rate(point: Point, key: str) -> float:
    return 1.0 if point[key] is None else point[key]


def crossing(points: Sequence[Point], key: str, target: float) -> Crossing | None:
    """Interpolate log `key` between the last two points that lie on either side of `target`."""
    ordered = sorted(points, key=lambda point: point["ebn0_db"])
    for left, right in reversed(list(itertools.pairwise(ordered))):
        if left[key] and right[key] and left[key] > target >= right[key]:
            fall, span = math.log(left[key] / right[key]), right["ebn0_db"] - left["ebn0_db"]
            share = math.log(left[key] / target) / fall
            low, high = (
                math.log(p[f"{key}_interval"][1] / p[f"{key}_interval"][0]) / 3.92
                for p in (left, right)
            )
            stderr_db = math.hypot((1 - share) * low, share * high) * span / fall
            return Crossing(left["ebn0_db"] + share * span, stderr_db)
    return None


def find_crossing(measure: Measure, key: str, target: float, start_db: float) -> Crossing | None:
    """Bracket the crossing roughly, then count carefully on both sides. None if there is none."""

    def rough(ebn0_db: float) -> float:
        return _rate(measure(ebn0_db, False), key)

    low, high, step = round(start_db) - 1.0, round(start_db) + 1.0, 2.0
    while rough(high) > target:
        low, high, step = high, high + step, 1.5 * step
        if high > HIGHEST_DB:
            return None
    while rough(low) <= target:
        low, high = low - 3, low
        if low < LOWEST_DB:
            return None
    # Over a fall of a factor of four or less, the logarithm of an error rate is nearly straight.
    while high - low > 0.02 and (high - low > 1 or rough(low) > 4 * rough(high)):
        middle = (low + high) / 2
        low, high = (middle, high) if rough(middle) > target else (low, middle)
    points, step = [measure(low, True), measure(high, True)], high - low
    for _ in range(12):
        if found := crossing(points, key, target):
            return found
        if _rate(points[-1], key) > target:
            points.append(measure(points[-1]["ebn0_db"] + step, True))
        else:
            points.insert(0, measure(points[0]["ebn0_db"] - step, True))
    return None


def gain(ours: Crossing | None, theirs: Crossing | None) -> dict[str, Any]:
    """Return the outcome, "gain", "tie" or "loss", with the gain in dB and its 95% interval.

    If only one design reaches the target there is no figure; if neither does, no outcome.
    """
    if ours is None or theirs is None:
        outcome = "gain" if ours else "loss" if theirs else None
        return {"outcome": outcome, "gain_db": None, "interval_db": None}
    difference = theirs.ebn0_db - ours.ebn0_db
    margin = 1.96 * math.hypot(ours.stderr_db, theirs.stderr_db)
    outcome = "tie" if abs(difference) <= margin else "gain" if difference > 0 else "loss"
    return {
        "outcome": outcome,
        "gain_db": difference,
        "interval_db": [difference - margin, difference + margin],
    }

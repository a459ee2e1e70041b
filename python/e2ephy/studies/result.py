"""The result of a comparison, and its verdict."""

import math
from dataclasses import dataclass, field
from typing import Any

from e2ephy.channels.settings import ChannelSettings
from e2ephy.measure.crossing import Crossing, Point, gain
from e2ephy.model.model import Model
from e2ephy.model.power import backoff_db
from e2ephy.studies.rig import Method


@dataclass
class Entry:
    """One design: its sweep, and the Eb/N0 at which it reaches the target, if it does."""

    name: str
    model: Model
    is_baseline: bool
    points: list[Point] = field(default_factory=list)
    crossing: Crossing | None = None

    @property
    def needs_db(self) -> float:
        """The Eb/N0 at the target, or infinity."""
        return self.crossing.ebn0_db if self.crossing else math.inf


@dataclass(frozen=True)
class Comparison:
    """What `e2ephy.compare` found. The first entry is the one that is judged."""

    entries: list[Entry]
    method: Method
    channel: ChannelSettings
    where: str
    framing_overhead: float
    is_live: bool

    @property
    def rival(self) -> Entry | None:
        """The strongest of the other entries."""
        others = self.entries[1:]
        return min(others, key=lambda e: (e.needs_db, e.points[-1]["bler"] or 0), default=None)

    @property
    def verdict(self) -> dict[str, Any] | None:
        """Against the `rival`: the outcome ("gain", "tie", "loss" or None), figures and text."""
        first, rival = self.entries[0], self.rival
        if rival is None:
            return None
        result = gain(first.crossing, rival.crossing)
        goal = f"{'an LDPC' if self.method.ldpc else 'a'} block error rate"
        goal += f" of {self.method.target_bler:g}"
        if result["gain_db"] is not None:
            low, high = result["interval_db"]
            text = (
                f"A {result['outcome']}: {first.name} against {rival.name}, the best of the rest, "
                f"is {result['gain_db']:+.2f} dB (95% interval {low:+.2f} to {high:+.2f}) "
                f"at {goal}."
            )
        elif self.is_live:
            result["outcome"] = None
            text = (
                f"No verdict: the sweep must cross {goal} for {first.name} and {rival.name}; "
                "give other levels, or another target."
            )
        elif first.crossing:
            text = f"A gain: {first.name} reaches {goal}, and no other design does."
        elif rival.crossing:
            text = f"A loss: {rival.name} reaches {goal}, and {first.name} never does."
        else:
            text = f"No verdict: no design reaches {goal} on this channel."
        return result | {"model": first.name, "against": rival.name, "text": text}

    def to_json(self) -> dict[str, Any]:
        """Return everything as JSON values. `points` is the sweep of each model, in order."""

        def points(baselines: bool) -> list[Point]:
            return [
                {"model": e.name, **p}
                for e in self.entries
                if e.is_baseline == baselines
                for p in e.points
            ]

        designs = [
            {
                "model": entry.name,
                "id": f"{entry.model.id:08x}",
                "backoff_db": backoff_db(entry.model.codebook, self.entries[0].model.constraint),
                "ebn0_db_at_target": entry.crossing and entry.crossing.ebn0_db,
                "stderr_db": entry.crossing and entry.crossing.stderr_db,
            }
            for entry in self.entries
        ]
        changed = self.channel.model_dump(exclude_defaults=True)
        return {
            "verdict": self.verdict,
            "measured_on": self.where,
            "framing_overhead": self.framing_overhead,
            "points": points(False),
            "baseline_points": points(True),
            "designs": designs,
            "method": self.method.model_dump(),
            "channel": {
                name: str(value) if name in ("dc", "echoes") else value
                for name, value in changed.items()
            },
        }

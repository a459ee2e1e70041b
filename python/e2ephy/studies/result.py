"""The result of a comparison, and its verdict."""

import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from e2ephy.channels.settings import ChannelSettings
from e2ephy.measure.crossing import Crossing, Point, gain
from e2ephy.measure.emissions import FIGURES, Emissions, emissions, stage_loss_db
from e2ephy.measure.leakage import Leakage
from e2ephy.model.model import Model
from e2ephy.model.power import backoff_db
from e2ephy.studies.limit import Limit
from e2ephy.studies.sweep import Method

_COMPLEX = "dc", "echoes", "taps_before", "taps_after"  # settings that JSON holds as text


@dataclass
class Entry:
    """One design in a comparison.

    Attributes:
        name: Its label in tables and plots.
        model: The model as it was measured; a baseline has its back-off and trained decoder.
        is_baseline: Whether the comparison tuned it, as a rival.
        crossing: The Eb/N0 at the target and its standard error, in dB. None if it never gets
            there, or a lone model was only swept.
        points: One dictionary for each level: `ebn0_db`, `esn0_db`, `words`, `errors`,
            `frames_missed` and `missed_share`; `receiver_gain_db` and `receiver_phase_rad`; and
            `bler`, `ber`, `coded_bler`, `mi_bits` and `gmi_bits` (bits a word), each with a 95%
            `..._interval`. A rate that was not measured is None.
        leakage_backoff_db: How far the whole frame had to be lowered to keep the leakage limit.
        leakage: The ACLR that a live link showed, or that was predicted from it.
    """

    name: str
    model: Model
    is_baseline: bool
    crossing: Crossing | None = None
    points: list[Point] = field(default_factory=list)
    leakage_backoff_db: float = 0.0
    leakage: Leakage | None = None

    @property
    def needs_db(self) -> float:
        """The Eb/N0 at the target, or infinity."""
        return self.crossing.ebn0_db if self.crossing else math.inf


@dataclass(frozen=True)
class Comparison:
    """What `e2ephy.compare` found.

    Attributes:
        entries: The designs. The first is the one that is judged.
        method: How errors were counted.
        channel: The simulated channel's settings.
        where: The channel under test, in words.
        framing_overhead: The share of symbols that framing takes, which Eb/N0 leaves out.
        is_live: Whether it was measured on a live link.
        limit: The leakage limit that every design keeps.

    Example:
        >>> import e2ephy
        >>> result = e2ephy.compare("qam4", ebn0_db=[0, 4])
        >>> [point["ebn0_db"] for point in result.entries[0].points], result.verdict
        ([0.0, 4.0], None)
    """

    entries: list[Entry]
    method: Method
    channel: ChannelSettings
    where: str
    framing_overhead: float
    is_live: bool
    limit: Limit

    @cached_property
    def emitted(self) -> list[Emissions]:
        """What each entry puts on the air, through the simulated amplifier if there is one."""
        return [emissions(entry.model, self.channel, self.method.sps) for entry in self.entries]

    @cached_property
    def designs(self) -> list[dict[str, Any]]:
        """Each entry's back-off, ACLR, PAPR and EVM, and the Eb/N0 that it needs."""
        constraint, designs = self.entries[0].model.constraint, []
        for entry, emitted in zip(self.entries, self.emitted, strict=True):
            lowered_db = backoff_db(entry.model.codebook, constraint) + stage_loss_db(entry.model)
            figures: dict[str, Any] = emitted.figures() | {"aclr_source": "simulated"}
            if self.is_live:  # its noise hides the transmitter's EVM
                figures |= {"aclr_db": None, "evm_percent": None, "aclr_source": None}
            if found := entry.leakage:
                source = "measured" if found.is_measured else "predicted"
                figures |= {"aclr_db": found.aclr_db, "aclr_source": source}
            designs.append(
                {
                    "model": entry.name,
                    "id": f"{entry.model.id:08x}",
                    "backoff_db": max(0.0, round(lowered_db, 2)),
                    "leakage_backoff_db": entry.leakage_backoff_db,
                    "ebn0_db_at_target": entry.crossing and entry.crossing.ebn0_db,
                    "stderr_db": entry.crossing and entry.crossing.stderr_db,
                    **figures,
                }
            )
        return designs

    @property
    def rival(self) -> Entry | None:
        """The strongest of the other entries."""
        others = self.entries[1:]
        return min(others, key=lambda e: (e.needs_db, e.points[-1]["bler"] or 0), default=None)

    @property
    def verdict(self) -> dict[str, Any] | None:
        """The first entry against the `rival`, or None if it is alone.

        Its keys are `outcome` ("gain", "tie", "loss" or None), `gain_db` and its 95% `interval_db`
        (None unless both reach the target), the names `model` and `against`, and `text`.
        """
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
        points: dict[bool, list[Point]] = {False: [], True: []}
        for entry, design in zip(self.entries, self.designs, strict=True):
            figures = {name: design[name] for name in FIGURES}
            points[entry.is_baseline] += [{"model": entry.name} | p | figures for p in entry.points]
        changed = self.channel.model_dump(exclude_defaults=True)
        return {
            "verdict": self.verdict,
            "measured_on": self.where,
            "framing_overhead": self.framing_overhead,
            "points": points[False],
            "baseline_points": points[True],
            "designs": self.designs,
            "aclr_limit_db": self.limit.aclr_db or None,
            "method": self.method.model_dump(),
            "channel": {
                name: str(value) if name in _COMPLEX else value for name, value in changed.items()
            },
        }


def passes(
    facts: dict[str, Any], min_gain_db: float | None = None, max_bler: float | None = None
) -> bool:
    """Return whether the first model clears the thresholds that are given.

    Args:
        facts: From `Comparison.to_json`, or from `on_recording`.
        min_gain_db: The whole interval of its gain must reach this, or it alone reach the target.
        max_bler: At every level, its block error rate (BLER), behind any outer code, must be at
            most this. The words of missed frames count as wrong.
    """
    key = "coded_bler" if facts.get("method", {}).get("ldpc") else "bler"
    first, verdict = facts["points"][0]["model"], facts.get("verdict") or {}
    rates = [(p[key], p["missed_share"]) for p in facts["points"] if p["model"] == first]
    if max_bler is not None and any(
        rate is None or missed + (1 - missed) * rate > max_bler for rate, missed in rates
    ):
        return False
    if min_gain_db is None:
        return True
    if verdict.get("interval_db"):
        return verdict["interval_db"][0] >= min_gain_db
    return verdict.get("outcome") == "gain"

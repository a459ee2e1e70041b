"""The designs of one comparison: making each as strong as it can be, and measuring all."""

import base64
import logging
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from e2ephy.loading import load
from e2ephy.measure.crossing import crossing
from e2ephy.model.classical import with_nearest_point_decoder
from e2ephy.model.model import Model
from e2ephy.model.power import at_full_drive, check_power
from e2ephy.studies import baselines as classics
from e2ephy.studies.limit import Limit
from e2ephy.studies.result import Entry
from e2ephy.studies.sweep import Sweep

Level = float | None  # Es/N0 in dB, or None for a live link as it is
_RETUNE_DB = 1.0  # a baseline that needs this much more or less than it was tuned at is tuned again
_STRIDE_DB, _FAR_DB = 6.0, 2.0
_log = logging.getLogger("e2ephy")


@dataclass
class Rivals:
    """Measures designs on `sweep`, at `levels` in dB: of Eb/N0 if `by_bit`, or else of Es/N0."""

    sweep: Sweep
    by_bit: bool
    levels: list[float]
    limit: Limit
    _tuned: dict[tuple[int, str, Level], str] = field(default_factory=dict, init=False)

    def measure(self, given: list[Entry], baselines: list[str], retrain: bool) -> list[Entry]:
        """Return the `given` designs and the `baselines`, with their sweeps and crossings."""
        sweep, (first, *others) = self.sweep, given
        entries = [first]
        for entry in others:
            is_plain = entry.model.origin.get("method") == "classical" and not entry.model.stage
            if is_plain and entry.model.id != first.model.id:
                baselines = [*baselines, entry.name]
            else:
                what = f"{entry.name}, held to the limit of {first.name},"
                check_power(entry.model.codebook, first.model.constraint, what)
                entries.append(entry)
        designs, own = {name: load(classics.points_of(name)) for name in baselines}, first.model
        for entry in entries:
            entry.model, entry.leakage_backoff_db = self.limit.held(entry.model)
        if others or baselines or retrain or not self.levels:
            for entry in entries:
                entry.crossing = sweep.crossing(entry.model)
        if retrain:
            first = entries[0] = self._strongest(first.name, own, first)[0]
            first.is_baseline = False
        for name, design in designs.items():
            _log.info("Tuning %s: its drive level and its decoder.", name)
            trained, esn0_db = self._strongest(name, design, first)
            entries.append(trained)
            if name == classics.points_of(name):
                plain = classics.nearest_point(sweep, esn0_db, trained.model)
                twin = replace(trained, name=f"{name}, nearest point", model=plain, points=[])
                entries.append(replace(twin, crossing=sweep.crossing(plain)))
        for entry in entries:
            entry.leakage = self.limit.leakage(entry.model)
        self._add_points(entries)
        if sweep.link and self.levels:
            for entry in entries:
                entry.crossing = crossing(entry.points, sweep.key, sweep.method.target_bler)
        return entries

    def _esn0_db(self, level: float, model: Model) -> float:
        return level + self.by_bit * self.sweep.offset_db(model)

    def _working_db(self, entry: Entry) -> Level:
        """Return the Es/N0 at which `entry` meets the target, or else the best guess at it."""
        model = entry.model
        if entry.crossing:
            return round(entry.needs_db + self.sweep.offset_db(model), 1)
        if self.levels:
            return self._esn0_db(sorted(self.levels)[len(self.levels) // 2], model)
        return None if self.sweep.link else self.sweep.guess_db(model.messages, model.length) + 3

    def _strongest(self, name: str, design: Model, first: Entry) -> tuple[Entry, Level]:
        """Return `design` at its best, under the power limit of `first`, and where it was tuned."""
        sweep, constraint = self.sweep, first.model.constraint
        esn0_db, tries = self._working_db(first), []
        points = at_full_drive(design.codebook, constraint)
        full = with_nearest_point_decoder(points, {"name": name}, constraint)
        held, backoff_db = self.limit.held(replace(full, stage=design.stage))
        is_linearised = name.endswith(classics.LINEARISED)

        def tune() -> str:
            # A retrained classical design is its own baseline too, and a simulation repeats.
            task = held.id, name.removeprefix(classics.points_of(name)), esn0_db
            if sweep.link or task not in self._tuned:
                shape, start = classics.scaled(design.codebook, constraint), held
                if is_linearised:
                    assert esn0_db is not None
                    start = classics.linearised(full, sweep, esn0_db, self.limit)
                elif name.endswith(classics.PREDISTORTED):
                    shape = classics.predistorted(held, sweep, esn0_db)
                model = classics.tuned(sweep, esn0_db, shape, start, self.limit)
                self._tuned[task] = base64.b64encode(model.to_bytes()).decode()
            return self._tuned[task]

        for _ in range(1 if sweep.link else 3):
            key = ["baseline", f"{name} {first.model.id}", constraint, esn0_db, self.limit.aclr_db]
            model = Model.from_bytes(base64.b64decode(sweep.store.get(key, tune)))
            entry = Entry(name, model, True, sweep.crossing(model))
            entry.leakage_backoff_db = 0.0 if is_linearised else backoff_db
            tries.append((entry, esn0_db))
            needed = round(entry.needs_db + sweep.offset_db(model), 1)
            if esn0_db is None or abs(needed - esn0_db) < _RETUNE_DB:
                break
            esn0_db = min(needed, esn0_db + _STRIDE_DB)
        return min(tries, key=lambda each: each[0].needs_db)

    def _lead_db(self, entry: Entry, first: Entry) -> int:
        """Return how far down to move a sweep in which `entry` would make too few errors to count.

        Only a leakage limit sets designs that far apart.
        """
        lead_db = first.needs_db - entry.needs_db
        return round(lead_db) if self.limit.aclr_db and _FAR_DB < lead_db < math.inf else 0

    def _add_points(self, entries: list[Entry]) -> None:
        sweep, first = self.sweep, entries[0]
        levels: Sequence[Level] = self.levels or [None]
        if not self.levels and (working_db := self._working_db(first)) is not None:
            step, steps = (0.25, np.arange(-4, 2)) if sweep.method.ldpc else (1.0, np.arange(-4, 4))
            middle = round((working_db - sweep.offset_db(first.model)) / step)
            self.by_bit, levels = True, (step * (middle + steps)).tolist()
        # On a live link all designs take turns at one Es/N0: that of the first.
        groups = [entries] if sweep.link else [[entry] for entry in entries]
        for level in levels:
            for group in groups:
                model, lead_db = (
                    group[0].model,
                    0 if self.levels else self._lead_db(group[0], first),
                )
                esn0_db = None if level is None else self._esn0_db(level - lead_db, model)
                points = sweep.points([entry.model for entry in group], esn0_db)
                for entry, point in zip(group, points, strict=True):
                    entry.points.append(point)

"""The field of one comparison: making each rival as strong as it can be, and measuring all."""

import logging
from collections.abc import Sequence

import numpy as np

from e2ephy.loading import load
from e2ephy.measure.crossing import crossing
from e2ephy.model.model import Model
from e2ephy.model.power import check_power
from e2ephy.studies.baselines import PREDISTORTED, Tuner, predistorted, scaled
from e2ephy.studies.result import Entry
from e2ephy.studies.rig import Rig

_RETUNE_DB = 1.0  # a baseline that needs this much more or less than it was tuned at is tuned again
_STRIDE_DB = 6.0
_log = logging.getLogger("e2ephy")


class Field:
    """Measures designs on `rig`, at `levels` of Eb/N0 if `by_bit` and otherwise of Es/N0."""

    def __init__(self, rig: Rig, by_bit: bool, levels: list[float]) -> None:
        self._rig, self._by_bit, self._levels = rig, by_bit, levels

    def measure(self, given: list[Entry], baselines: list[str], retrain: bool) -> list[Entry]:
        """Return the `given` designs and the `baselines`, with their sweeps and crossings."""
        rig, (first, *others) = self._rig, given
        entries = [first]
        for entry in others:
            if entry.model.origin.get("method") == "classical" and entry.model.id != first.model.id:
                baselines = [*baselines, entry.name]
            else:
                what = f"{entry.name}, held to the limit of {first.name},"
                check_power(entry.model.codebook, first.model.constraint, what)
                entries.append(entry)
        codebooks = {name: load(name.removesuffix(PREDISTORTED)).codebook for name in baselines}
        if others or baselines or retrain or not self._levels:
            for entry in entries:
                self._find_crossing(entry)
        if retrain:
            first = entries[0] = self._strongest(first.name, first.model.codebook, first)[0]
            first.is_baseline = False
        for name, codebook in codebooks.items():
            _log.info("Tuning %s: its drive level and its decoder.", name)
            trained, tuner = self._strongest(name, codebook, first)
            entries.append(trained)
            if not name.endswith(PREDISTORTED):
                plain = tuner.nearest_point(trained.model.codebook)
                entries.append(self._find_crossing(Entry(f"{name}, nearest point", plain, True)))
        self._sweep(entries)
        if rig.is_live and self._levels:
            for entry in entries:
                entry.crossing = crossing(entry.points, rig.key, rig.method.target_bler)
        return entries

    def _find_crossing(self, entry: Entry) -> Entry:
        if not self._rig.is_live:  # there, only interleaved measurements count
            entry.crossing = self._rig.crossing(entry.model)
        return entry

    def _esn0_db(self, level: float, model: Model) -> float:
        return level + self._by_bit * self._rig.offset_db(model)

    def _working_db(self, entry: Entry) -> float | None:
        """Return the Es/N0 at which `entry` meets the target, or else the best guess at it."""
        model = entry.model
        if entry.crossing:
            return round(entry.needs_db + self._rig.offset_db(model), 1)
        if self._levels:
            return self._esn0_db(sorted(self._levels)[len(self._levels) // 2], model)
        return None if self._rig.is_live else self._rig.guess_db(model.messages, model.length) + 3

    def _strongest(self, name: str, codebook: np.ndarray, first: Entry) -> tuple[Entry, Tuner]:
        """Return a design at its best, under the power limit of `first`, and what tuned it."""
        rig, constraint = self._rig, first.model.constraint
        esn0_db, tries = self._working_db(first), []
        for _ in range(1 if rig.is_live else 3):
            tuner, shape = Tuner(rig, constraint, esn0_db), scaled(codebook, constraint)
            if name.endswith(PREDISTORTED):
                shape = predistorted(codebook, constraint, rig, esn0_db)
            model = tuner.best(f"{name} {first.model.id}", shape)
            entry = self._find_crossing(Entry(name, model, is_baseline=True))
            tries.append((entry, tuner))
            needed = round(entry.needs_db + rig.offset_db(entry.model), 1)
            if esn0_db is None or abs(needed - esn0_db) < _RETUNE_DB:
                break
            esn0_db = min(needed, esn0_db + _STRIDE_DB)
        return min(tries, key=lambda each: each[0].needs_db)

    def _sweep(self, entries: list[Entry]) -> None:
        rig, first = self._rig, entries[0]
        levels: Sequence[float | None] = self._levels or [None]  # a live link as it is
        if not self._levels and (working_db := self._working_db(first)) is not None:
            step, steps = (0.25, np.arange(-4, 2)) if rig.method.ldpc else (1.0, np.arange(-4, 4))
            middle = round((working_db - rig.offset_db(first.model)) / step)
            self._by_bit, levels = True, (step * (middle + steps)).tolist()
        # On a live link all designs take turns at one Es/N0: that of the first.
        groups = [entries] if rig.is_live else [[entry] for entry in entries]
        for level in levels:
            for group in groups:
                esn0_db = None if level is None else self._esn0_db(level, group[0].model)
                points = rig.points([entry.model for entry in group], esn0_db)
                for entry, point in zip(group, points, strict=True):
                    entry.points.append(point)

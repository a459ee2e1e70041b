"""`e2ephy.compare`: error and information rates, and a verdict that cannot flatter by accident."""

import logging
import math
import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from e2ephy.channels.settings import ChannelSource, channel_settings
from e2ephy.dsp import frame
from e2ephy.errors import E2EError
from e2ephy.evaluate.crossing import crossing
from e2ephy.evaluate.media import Attenuator
from e2ephy.loading import ModelSource, load
from e2ephy.model.model import Model
from e2ephy.model.power import check_power
from e2ephy.studies import baselines as classics
from e2ephy.studies.result import Comparison, Entry
from e2ephy.studies.rig import Method, Rig
from e2ephy.studies.store import Store
from e2ephy.transport.address import optional_address
from e2ephy.transport.client import LinkClient

MAX_LEVELS = 1000
_RETUNE_DB = 1.0
_log = logging.getLogger("e2ephy")


def compare(
    models: ModelSource | Sequence[ModelSource],
    channel: ChannelSource = "awgn",
    *,
    ebn0_db: float | Sequence[float] = (),
    esn0_db: float | Sequence[float] = (),
    baselines: Sequence[str] | None = None,
    retrain: bool = False,
    endpoint: str = "",
    keys: str | os.PathLike[str] | None = None,
    attenuator: Attenuator | None = None,
    store: str | os.PathLike[str] | None = None,
    resume: bool = False,
    **method: Any,
) -> Comparison:
    """Measure `models`, and judge the first against the best of the rest and of the baselines.

    Args:
        models: Models, files or names. A classical design after the first becomes a baseline.
        channel: A preset's name, a YAML file or a mapping of `ChannelSettings`.
        ebn0_db, esn0_db: The levels of the sweep. With neither, it covers the target.
        baselines: Classical designs, each with "+dpd" for a predistorter or not. None means all
            of the first model's size, unless there are other models or the levels are given.
        retrain: Give the first model a baseline's treatment too: its best drive and a new decoder.
        endpoint, keys: Measure on this live link instead of a simulated channel.
        attenuator: On a live link, sets the Es/N0 in dB. Without one, noise is added here.
        store: A folder for finished points, which `resume` uses again.
        **method: `errors` to count at each level (400), `max_words`, `soft_words` for MI and GMI,
            `target_bler` for the verdict (0.01), `modem` and `sps` to go through the whole modem,
            `ldpc` ("gr-fec" or an alist file) for results behind a code, and `seed`.
    """
    how, settings = Method(**method), channel_settings(channel)
    sources = [models] if isinstance(models, str | os.PathLike | Model) else list(models)
    by_bit, levels = _levels(ebn0_db, esn0_db, settings.esn0_db)
    if not sources:
        raise E2EError("there are no models to compare")
    entries = [
        Entry(_name(source, model := load(source)), model, is_baseline=False) for source in sources
    ]
    address = optional_address(endpoint, keys)
    if (attenuator and not address) or (
        address and (how.modem or settings != channel_settings("awgn"))
    ):
        raise E2EError(
            "a live link takes no simulated channel or modem, and only a live link takes an "
            "attenuator"
        )
    if baselines is None:
        baselines = classics.suitable(entries[0].model) if len(entries) == 1 and not levels else []
    context = [how.model_dump(), settings.model_dump(), str(address), bool(attenuator)]
    with LinkClient(address, "trainer", 30) if address else nullcontext() as link:
        rig = Rig(
            how, settings, Store(Path(store) if store else None, context, resume), link, attenuator
        )
        entries = _Field(rig, entries, by_bit, levels).measure(list(baselines), retrain)
        overhead = 1 - frame.PAYLOAD / frame.LENGTH if how.modem or link else 0.0
    where = (
        "a live link"
        if link
        else "a simulated channel, " + ("through the modem" if how.modem else "at symbol level")
    )
    if link and levels:
        where += ", with an attenuator" if attenuator else ", with noise added after the receiver"
    return Comparison(entries, how, settings, where, overhead)


def _name(source: ModelSource, model: Model) -> str:
    return (
        model.name
        if isinstance(source, Model) or model.origin.get("method") == "classical"
        else Path(source).stem
    )


def _levels(ebn0_db: Any, esn0_db: Any, fixed: float | None) -> tuple[bool, list[float]]:
    by_bit, by_symbol = (np.ravel(np.array(each, float)).tolist() for each in (ebn0_db, esn0_db))
    if by_bit and by_symbol:
        raise E2EError("give the levels as Eb/N0 or as Es/N0, not both")
    levels = by_bit or by_symbol or ([] if fixed is None else [fixed])
    if len(levels) > MAX_LEVELS or not all(-50 <= level <= 200 for level in levels):
        raise E2EError(f"expected at most {MAX_LEVELS} levels, each from -50 to 200 dB")
    return bool(by_bit), levels


@dataclass
class _Field:
    """The designs in one comparison, as they are prepared and measured."""

    rig: Rig
    entries: list[Entry]
    by_bit: bool
    levels: list[float]
    _working_db: float | None = field(default=None, init=False)  # the Es/N0 at which to tune

    def measure(self, baselines: list[str], retrain: bool) -> list[Entry]:
        rig, first = self.rig, self.entries[0]
        constraint, rest = first.model.constraint, []
        for entry in self.entries[1:]:
            if entry.model.origin.get("method") == "classical" and entry.model.id != first.model.id:
                baselines.append(entry.name)
            else:
                check_power(
                    entry.model.codebook,
                    constraint,
                    f"{entry.name}, held to the limit of {first.name},",
                )
                rest.append(entry)
        shapes = {
            name: load(name.removesuffix(classics.PREDISTORTED)).codebook
            for name in dict.fromkeys(baselines)
        }
        judged = bool(rest or shapes or retrain or not self.levels)
        if self.levels:
            self._working_db = self._esn0_db(
                sorted(self.levels)[len(self.levels) // 2], first.model
            )
        entries = [first, *rest]
        for entry in entries if judged else ():
            self._find_crossing(entry)
        if retrain:
            self._working_db = (
                self._needed_db(first) or self._working_db or self._guess_db(first.model)
            )
            entries[0] = first = self._strongest(first.name, first.model.codebook, first.model)[0]
            first.is_baseline = False
        self._working_db = self._needed_db(first) or self._working_db or self._guess_db(first.model)
        for name, codebook in shapes.items():
            _log.info("Tuning %s: its drive level and its decoder.", name)
            entries += self._strongest(name, codebook, first.model)[
                : 1 if name.endswith(classics.PREDISTORTED) else 2
            ]
        self._sweep(entries)
        for entry in entries if rig.is_live and self.levels else ():
            entry.crossing = crossing(entry.points, rig.key, rig.method.target_bler)
        return entries

    def _esn0_db(self, level: float, model: Model) -> float:
        return level + self.by_bit * self.rig.offset_db(model)

    def _needed_db(self, entry: Entry) -> float | None:
        if entry.crossing is None:
            return None
        return round(entry.needs_db + self.rig.offset_db(entry.model), 1)

    def _guess_db(self, model: Model) -> float | None:
        return None if self.rig.is_live else 3 * math.log2(model.messages) / model.length + 8

    def _find_crossing(self, entry: Entry) -> Entry:
        if not self.rig.is_live:  # there, only interleaved measurements count
            entry.crossing = self.rig.crossing(entry.model)
        return entry

    def _strongest(self, name: str, codebook: np.ndarray, like: Model) -> list[Entry]:
        """Return a design with a trained decoder and with a plain one, tuned where it works."""
        best, esn0_db = None, self._working_db
        for _ in range(1 if self.rig.is_live else 3):
            tuner = classics.Tuner(self.rig, like.constraint, esn0_db)
            shape = (
                classics.predistorted(codebook, like.constraint, self.rig, esn0_db)
                if name.endswith(classics.PREDISTORTED)
                else classics.scaled(codebook, like.constraint)
            )
            entry = self._find_crossing(
                Entry(name, tuner.best(f"{name} {like.id}", shape), is_baseline=True)
            )
            if best is None or entry.needs_db < best[0].needs_db:
                best = entry, tuner
            needed = self._needed_db(entry)
            if esn0_db is None or (needed is not None and abs(needed - esn0_db) < _RETUNE_DB):
                break
            esn0_db = esn0_db + 6 if needed is None else min(needed, esn0_db + 6)
        assert best is not None
        plain = Entry(
            f"{name}, nearest point",
            best[1].nearest_point(best[0].model.codebook),
            is_baseline=True,
        )
        return [best[0], self._find_crossing(plain)]

    def _sweep(self, entries: list[Entry]) -> None:
        rig, first = self.rig, entries[0]
        levels: Sequence[float | None] = self.levels
        if not levels and rig.is_live:
            levels = [None]
        elif not levels:
            middle = (
                first.crossing.ebn0_db
                if first.crossing
                else (self._working_db or 0) - rig.offset_db(first.model)
            )
            step = 0.25 if rig.method.ldpc else 1.0
            self.by_bit, levels = (
                True,
                (
                    step * (round(middle / step) + np.arange(-4, 2 if rig.method.ldpc else 4))
                ).tolist(),
            )
        for level in levels:
            # On a live link all designs share one Es/N0: that of the first.
            for group in [entries] if rig.is_live else [[entry] for entry in entries]:
                esn0_db = None if level is None else self._esn0_db(level, group[0].model)
                for entry, point in zip(
                    group, rig.points([each.model for each in group], esn0_db), strict=True
                ):
                    entry.points.append(point)

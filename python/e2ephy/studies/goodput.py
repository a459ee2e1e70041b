"""Goodput against Es/N0: the adaptive link, untrained and with each of some models."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from e2ephy.channels.settings import ChannelSettings, ChannelSource, channel_settings
from e2ephy.link.auto import auto
from e2ephy.link.modes import FULL_UNITS
from e2ephy.loading import ModelSource
from e2ephy.measure.crossing import Point
from e2ephy.measure.dvb_s2x import dvb_s2x_bits
from e2ephy.measure.emissions import SAFE_ACLR_DB
from e2ephy.measure.link import LAG_FRAMES, SimulatedLink, measure_goodput
from e2ephy.model import power
from e2ephy.model.model import Model
from e2ephy.model.sizes import check_size
from e2ephy.model.stage import Stage
from e2ephy.phy.frame import UNIT
from e2ephy.studies.comparison import checked_levels, entry_of
from e2ephy.studies.limit import Limit, hard_limit
from e2ephy.studies.store import Store
from e2ephy.studies.sweep import stages_sps
from e2ephy.studies.tables import EMISSION_HEADS, emission_cells, limit_lines
from e2ephy.validation import Settings

_USUAL_LEVELS_DB = [0.0, 5.0, 10.0, 15.0, 20.0, 25.0]
_FEWEST_SYMBOLS, _MOST_SYMBOLS, _DOPPLER_CYCLES = 10**6, 10**7, 30
_GAUSSIAN_FRAMES = 12  # rare peaks do most of the leaking
_SCATTER_DB = 0.3  # between two counts of one link's ACLR


class GoodputMethod(Settings):
    """How to count. `goodput_curves` describes the fields."""

    symbols: int | None = Field(None, ge=1, le=10**10)
    sps: int = Field(4, ge=2, le=8)
    seed: int = Field(0, ge=0, lt=2**63)
    aclr_db: float | None = Field(None, ge=0, le=100)


@dataclass(frozen=True)
class GoodputCurves:
    """The points of each link by its name, the untrained one first, and how they were measured.

    Attributes:
        limit: Any leakage limit, and `backoffs_db` how far each link was lowered to keep it.
    """

    curves: dict[str, list[Point]]
    method: GoodputMethod
    channel: ChannelSettings
    limit: Limit | None
    backoffs_db: dict[str, float]

    @property
    def points(self) -> list[Point]:
        """All of them, each with its link's name as `model`."""
        return [
            {"model": name, **point, "leakage_backoff_db": self.backoffs_db[name]}
            for name, each in self.curves.items()
            for point in each
        ]

    def to_json(self) -> dict[str, Any]:
        """Return the `points`, the `method`, and the `channel`'s settings that are not defaults."""
        channel = self.channel.model_dump(mode="json", exclude_defaults=True)
        method = self.method.model_dump() | {"lag_frames": LAG_FRAMES}
        facts = {"points": self.points, "method": method, "channel": channel}
        return facts | {"aclr_limit_db": self.limit.aclr_db if self.limit else None}

    def table(self) -> list[list[str]]:
        """Return a header and a row of text for each point."""
        heads = "Link", "Es/N0", "Goodput", "DVB-S2X", "Shannon", *EMISSION_HEADS
        rows = [[*heads, "Failed frames", "Last mode"]]
        for point in self.points:
            low, high = point["goodput_bits_interval"]
            goodput = f"{point['goodput_bits']:.2f} ({low:.2f} to {high:.2f})"
            marks = (f"{point[key]:.2f}" for key in ("dvb_s2x_bits", "shannon_bits"))
            failed = point["frames_bad"] + point["frames_lost"]
            frames, level = f"{failed} of {failed + point['frames_good']}", point["esn0_db"]
            figures = goodput, *marks, *emission_cells(point)
            rows.append([point["model"], f"{level:.2f}", *figures, frames, point["mode"]])
        return rows

    def summary(self) -> list[str]:
        """Return the result, and how it was reached, in a few lines."""
        (_, untrained), *others = self.curves.items()
        ahead = sum(
            point["goodput_bits_interval"][0] > point["dvb_s2x_bits"] for point in untrained
        )
        lines = [
            f"Untrained, the link beats DVB-S2X's table at {ahead} of {len(untrained)} levels."
        ]
        for name, points in others:
            pairs = list(zip(points, untrained, strict=True))
            gains = [ours["goodput_bits"] - theirs["goodput_bits"] for ours, theirs in pairs]
            span = f"{min(gains):+.2f}" + f" to {max(gains):+.2f}" * (len(gains) > 1)
            lines.append(f"Against the untrained link, {name} delivers {span} bit a symbol.")
            excess = max(
                min(theirs["aclr_db"], SAFE_ACLR_DB) - ours["aclr_db"] for ours, theirs in pairs
            )
            if not self.limit and excess > _SCATTER_DB:
                lines.append(
                    f"It also leaks up to {excess:.1f} dB more, so that is no like-for-like gain. "
                    "To compare at equal leakage, give a limit (--aclr-db)."
                )
        return [
            *lines,
            *(limit_lines(self.limit, self.backoffs_db.items()) if self.limit else []),
            "Goodput is the payload bits that arrive for each symbol period, with 95% intervals. "
            "Framing, code, trials of other modes and retransmissions all count against it.",
            f"Measured on a simulated channel, with feedback {LAG_FRAMES} frames late. Shannon's "
            "bound and DVB-S2X's table, which has no pilots, are for white noise alone.",
        ]


def _in_all_modes(limit: Limit, model: Model) -> tuple[Model, float]:
    """Return `model` with a stage that keeps `limit` in any mode, and how far that lowers it.

    No mode leaks more than Gaussian symbols do.
    """
    rails = np.random.default_rng(0).normal(size=(_GAUSSIAN_FRAMES, 2 * FULL_UNITS * UNIT))
    model, db = limit.held(model, power.limit(rails.view(complex), "average"))
    stage = replace(model.stage or Stage.backoff(0, limit.sps), aclr_db=limit.aclr_db)
    return replace(model, stage=stage), db


def goodput_curves(
    models: Sequence[ModelSource] = (),
    channel: ChannelSource = "awgn",
    *,
    esn0_db: float | Sequence[float] = (),
    store: str | os.PathLike[str] | None = None,
    resume: bool = False,
    **method: Any,
) -> GoodputCurves:
    """Run the adaptive link at each level: untrained, and then with each of `models` as a mode.

    Every run meets the same fades.

    Args:
        channel: A preset's name, a YAML file or a mapping of `ChannelSettings`.
        esn0_db: The levels, (L,) in dB at full drive. By default the channel's own, or 0 to 25.
        store: A folder for finished points, which `resume` uses again.
        **method: `symbols` to count at each level (a million or, under fading, 30 Doppler cycles
            up to ten million), `sps`, `seed`, and `aclr_db`: a leakage limit that every link is
            backed off to keep in all its modes. By default it is the highest hard limit of
            `models`, or none.

    Raises:
        E2EError: If a model, a setting or a level is bad, or the limit cannot be met or checked.
    """
    how, settings = GoodputMethod(**method), channel_settings(channel)
    levels = checked_levels((), esn0_db, settings.esn0_db)[1] or _USUAL_LEVELS_DB
    links = {"auto": auto()}
    for number, entry in enumerate(map(entry_of, models), 1):
        check_size("bits", entry.model.codebook.shape, ())
        name = f"auto with {entry.name}"
        links[f"{name} ({number})" if name in links else name] = entry.model
    fades = _DOPPLER_CYCLES / settings.doppler if settings.doppler else 0
    symbols = how.symbols or round(min(max(fades, _FEWEST_SYMBOLS), _MOST_SYMBOLS))
    own = stages_sps(list(links.values()), method.get("sps"))
    how = how.model_copy(update=own | {"symbols": symbols})
    stages = (model.stage for model in links.values() if model.stage)
    strictest = max(stages, key=lambda stage: stage.aclr_db, default=None)
    limit = hard_limit(how.aclr_db, strictest, settings, how.sps) if how.aclr_db != 0 else None
    backoffs_db = dict.fromkeys(links, 0.0)
    if limit:
        for name, model in links.items():
            links[name], backoffs_db[name] = _in_all_modes(limit, model)
    kept = Store(Path(store) if store else None, [how.model_dump(), settings.model_dump()], resume)

    def point(model: Model, level: float) -> Point:
        at_level = channel_settings(settings, esn0_db=level, seed=settings.seed + how.seed)
        link = SimulatedLink(at_level, how.sps)
        if limit:
            link.publish(links["auto"])
        mode = None if model is links["auto"] else model
        shannon_bits = math.log2(1 + 10 ** (level / 10))
        marks = {"dvb_s2x_bits": dvb_s2x_bits(level), "shannon_bits": shannon_bits}
        return {"esn0_db": level} | measure_goodput(link, symbols, how.seed, mode) | marks

    curves = {
        name: [kept.get([model.id, db], partial(point, model, db)) for db in levels]
        for name, model in links.items()
    }
    return GoodputCurves(curves, how, settings, limit, backoffs_db)

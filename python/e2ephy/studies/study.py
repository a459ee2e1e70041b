"""Studies: learn and judge a model for each of many channels, sizes and seeds."""

import itertools
import logging
import math
import multiprocessing
import signal
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from e2ephy.atomic import write_atomically
from e2ephy.channels.settings import ChannelSettings, channel_settings
from e2ephy.errors import E2EError
from e2ephy.learner.settings import Design
from e2ephy.measure.emissions import FIGURES
from e2ephy.model.model import Model
from e2ephy.studies.comparison import compare
from e2ephy.studies.limit import hard_limit, plain_qam, usual_limit
from e2ephy.studies.store import Store
from e2ephy.studies.sweep import Method, Sweep, asks_for_linearity

_FIRST_BUDGET, _MAX_POINTS = 8192, 100_000
_log = logging.getLogger("e2ephy")


class Job(NamedTuple):
    """One point of a study. `design` holds arguments of `e2ephy.learn`."""

    label: str
    channel: ChannelSettings
    design: dict[str, Any]
    method: Method


def plan(
    channels: Sequence[str], designs: Sequence[dict[str, Any]], seeds: int, method: Method
) -> list[Job]:
    """Return a job for each channel, design and seed.

    Args:
        channels: Presets or YAML files.
        designs: Arguments of `e2ephy.learn`.
        seeds: How many, from that of `method` on.

    Raises:
        E2EError: If any of them is bad, or there are no points or over 100,000.
    """
    settings = {name: channel_settings(name) for name in channels}
    if not 0 < len(settings) * len(designs) * seeds <= _MAX_POINTS:
        raise E2EError(f"a study must have 1 to {_MAX_POINTS} points")
    for design in designs:
        Design(**{key: value for key, value in design.items() if key != "budget"})
    for channel in settings.values():
        if limit := hard_limit(method.aclr_db, None, channel, method.sps):
            limit.backoff_db(plain_qam(4, 1, "average"))  # refuses one that cannot be met
    methods = [Method(**dict(method, seed=method.seed + index)) for index in range(seeds)]
    points = itertools.product(settings, designs, methods)
    return [Job(name, settings[name], design, each) for name, design, each in points]


def learn_for_target(
    channel: ChannelSettings, design: dict[str, Any], method: Method
) -> tuple[Model, float]:
    """Learn at the channel's own Es/N0 or, if it has none, where the model meets the target.

    It learns at the drive at which plain QAM keeps the leakage limit. If it then leaks more, its
    points are backed off and it gets a new decoder.

    Returns the model and that level. Finding the level takes short runs that are thrown away.
    """
    from e2ephy.learner.schedule import learn
    from e2ephy.trainer.drive import with_trained_decoder

    if asks_for_linearity(method, channel):
        method = method.model_copy(update={"modem": True})
    sweep, calls = Sweep(method, channel), itertools.count()
    esn0_db, messages, length = channel.esn0_db, design["messages"], design.get("length", 1)
    plain = plain_qam(messages, length, design.get("constraint", "average"))
    limit = hard_limit(method.aclr_db, None, channel, method.sps)
    limit = limit or usual_limit(plain, channel, method.sps)
    stage = limit.held(plain)[0].stage

    def learn_at(esn0_db: float, **changes: Any) -> Model:
        channels = (sweep.channel(esn0_db, "exchange", call) for call in calls)
        arguments: dict[str, Any] = design | changes | {"seed": method.seed}
        return replace(learn(lambda x: next(channels).exchange(x, stage), **arguments), stage=stage)

    if esn0_db is None:
        esn0_db = sweep.guess_db(messages, length)
        for _ in range(3):
            rough = learn_at(esn0_db, budget=max(_FIRST_BUDGET, 2 * messages) * length)
            found = sweep.crossing(rough)
            needed = round(found.ebn0_db + sweep.offset_db(rough), 1) if found else math.inf
            before, esn0_db = esn0_db, min(esn0_db + 5, needed)
            if abs(esn0_db - before) < 1:
                break
    model = learn_at(esn0_db)
    if backoff_db := limit.backoff_db(model):
        path = sweep.channel(esn0_db, "train")
        model = with_trained_decoder(path, model, backoff_db, method.seed).model
    return model, esn0_db


Finished = tuple[Job, dict[str, Any], bytes]  # with its row of results and its model file


def run_job(job: Job) -> Finished:
    """Learn a model, and judge it against every suitable baseline."""
    model, esn0_db = learn_for_target(job.channel, job.design, job.method)
    how = job.method.model_dump()
    comparison = compare(model, job.channel, esn0_db=esn0_db, baselines=["auto"], **how)
    verdict, (point,) = comparison.verdict or {}, comparison.entries[0].points
    row = {"channel": job.label, **job.design, "seed": job.method.seed, "id": model.name}
    row["channel_uses"] = model.origin["channel_uses"]
    row |= {key: point[key] for key in ("esn0_db", "bler", "mi_bits", "gmi_bits")}
    row |= {key: verdict.get(key) for key in ("outcome", "against", "gain_db", "interval_db")}
    ours, rival = comparison.designs[0], comparison.rival
    theirs = comparison.designs[comparison.entries.index(rival)] if rival else {}
    row["aclr_limit_db"] = comparison.limit.aclr_db or None
    row |= {key: ours[key] for key in ("backoff_db", *FIGURES)}
    row |= {f"against_{key}": theirs.get(key) for key in ("backoff_db", *FIGURES)}
    return job, row, model.to_bytes()


@contextmanager
def _finishing(jobs: list[Job], workers: int, dask: str | None) -> Iterator[Iterator[Finished]]:
    """Give the results of `jobs` as they finish. Leaving the block stops the rest."""
    if not jobs or (min(workers, len(jobs)) == 1 and not dask):
        yield map(run_job, jobs)
    elif dask:
        try:
            import distributed
        except ImportError:
            raise E2EError("a Dask cluster needs the dask extra: pip install '.[dask]'") from None
        with distributed.Client(dask, timeout=20) as client:
            futures = client.map(run_job, jobs, pure=False)
            yield (future.result() for future in distributed.as_completed(futures))
    else:
        context, count = multiprocessing.get_context("spawn"), min(workers, len(jobs))
        with context.Pool(count, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
            yield pool.imap_unordered(run_job, jobs)


def run_study(
    jobs: Sequence[Job], folder: Path, workers: int = 1, dask: str | None = None
) -> list[dict[str, Any]]:
    """Return a row for each job. Each goes to `folder` at once, and is never made twice."""
    store = Store(folder / "points", version("gr-e2e"), resume=True)

    def key(job: Job) -> list[Any]:
        return [job.label, job.channel.model_dump(), job.design, job.method.model_dump()]

    left = [job for job in jobs if store.find(key(job)) is None]
    _log.info("%d of %d points are left to do.", len(left), len(jobs))
    with _finishing(left, workers, dask) as results:
        for job, row, model in results:
            write_atomically(folder / f"{row['id']}.safetensors", model)
            store.keep(key(job), row)
            label = "{channel}, {messages} messages, seed {seed}".format(**row)
            _log.info("%s: %s.", label, row["outcome"] or "no verdict")
    return [store.find(key(job)) for job in jobs]

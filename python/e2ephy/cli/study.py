"""`gr-e2e study`."""

import os
from pathlib import Path
from typing import Any

import click

from e2ephy.atomic import save_keeping_old
from e2ephy.cli import options
from e2ephy.cli.options import COUNT, FOLDER, choice
from e2ephy.cli.output import print_json, print_table


@click.command()
@click.option(
    "--out", type=FOLDER, required=True, help="For the models, study.csv and the finished points."
)
@click.option(
    "--channel",
    "channels",
    multiple=True,
    default=["awgn"],
    help="A preset or a YAML file; repeat it.",
)
@click.option("--messages", "sizes", type=COUNT, multiple=True, default=[64], help="M; repeat it.")
@click.option("--length", "lengths", type=COUNT, multiple=True, default=[1], help="n; repeat it.")
@click.option("--seeds", type=COUNT, default=1, help="How many seeds, from --seed on.")
@click.option("--budget", type=COUNT, default=16_384, help="Channel uses for each model.")
@click.option(
    "--objective", type=choice("mi", "gmi"), default="mi", help="Information in words or in bits."
)
@options.constraint_option
@options.method_options
@click.option("--workers", type=COUNT, help="Local processes. By default, one for each core.")
@click.option("--dask", metavar="ADDRESS", help="Run on this Dask scheduler instead.")
@options.json_option
@options.config_option
def study(out: Path, workers: int | None, dask: str | None, as_json: bool, **given: Any) -> None:
    """Learn and judge a model for each channel, size and seed.

    Each is learned at its channel's esn0_db or, with none, where it meets the target. Run the same
    command again to finish a study that was cut short.
    """
    from e2ephy.studies.study import plan, run_study
    from e2ephy.studies.sweep import Method
    from e2ephy.studies.tables import EMISSION_HEADS, as_csv, emission_cells

    method = Method(**options.chosen(given, Method.model_fields))
    shared = {name: given[name] for name in ("budget", "objective", "constraint")}
    sizes = [{"messages": m, "length": n} for m in given["sizes"] for n in given["lengths"]]
    jobs = plan(given["channels"], [size | shared for size in sizes], given["seeds"], method)
    rows = run_study(jobs, out, workers or os.cpu_count() or 1, dask)
    save_keeping_old(out / "study.csv", as_csv(rows))
    if as_json:
        print_json({"points": rows})
        return
    columns = ("channel", "messages", "length", "seed", "id", "outcome", "against", "gain_db")
    cells = ([f"{r[k]:+.2f}" if isinstance(r[k], float) else r[k] for k in columns] for r in rows)
    lines = ([*each, *emission_cells(row)] for each, row in zip(cells, rows, strict=True))
    print_table([[*columns, *EMISSION_HEADS], *lines])

"""`gr-e2e demo`."""

from pathlib import Path
from typing import Any

import click

from e2ephy.cli import options
from e2ephy.cli.options import FOLDER, NUMBER
from e2ephy.cli.output import THRESHOLD_MISSED, print_json


@click.command()
@click.option(
    "--out", type=FOLDER, default="demo-output", help="Where the models and report.html go."
)
@click.option("--esn0-db", type=NUMBER, default=24, help="Es/N0 at full drive.")
@click.option(
    "--saturation", type=NUMBER, default=1.6, help="The amplifier's limit, in rms; 0 for none."
)
@click.option("--am-pm-rad", type=NUMBER, default=0.5, help="Its phase shift, deep in saturation.")
@click.option("--phase-noise-rad", type=NUMBER, default=0.08, help="Drawn afresh for each symbol.")
@click.option("--frequency-offset", type=NUMBER, default=0.01, help="In cycles a symbol.")
@click.option("--clock-ppm", type=NUMBER, default=30, help="How fast the receiver's clock runs.")
@click.option("--delay-samples", type=NUMBER, default=137.4, help="The path's delay.")
@options.seed_option
@click.option(
    "--endpoint", default="tcp://127.0.0.1:0", help="The adaptive link's; port 0 is any free one."
)
@click.option(
    "--max-error-ratio",
    type=NUMBER,
    help="Exit with status 3 if, on the fixed link, learned over QAM errors exceed this.",
)
@options.json_option
@options.config_option
def demo(
    out: Path, endpoint: str, max_error_ratio: float | None, as_json: bool, **channel: Any
) -> int:
    """Watch a simulated link learn, and count the bytes that it delivers.

    An adaptive link runs beside a fixed one of 64 points. Each has a collector, a trainer and a
    flowgraph as separate processes, with no radio.
    """
    from e2ephy.demo.run import passes, run_demo

    summary = run_demo(out, endpoint, channel)
    if as_json:
        print_json(summary)
    else:
        from e2ephy.demo.report import verdict

        click.echo("\n".join(["", *verdict(summary), f"The models and report.html are in {out}."]))
    return 0 if passes(summary, max_error_ratio) else THRESHOLD_MISSED

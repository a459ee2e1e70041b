"""`gr-e2e inspect`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from e2ephy.atomic import prepare_output
from e2ephy.cli import options
from e2ephy.cli.options import COUNT, FILE, NUMBER
from e2ephy.cli.output import print_json, print_table
from e2ephy.errors import E2EError


@click.command()
@click.argument("file", required=False)
@click.option("--sent", metavar="FILE", help="What was sent.")
@click.option("--received", metavar="FILE", help="What arrived.")
@click.option(
    "--messages", type=COUNT, default=64, help="The size of the QAM to compare learning with."
)
@click.option("--design-snr-db", type=NUMBER, help="Forecast the gain with this much noise added.")
@click.option("--plot", type=FILE, help="Draw the findings into this .png, .pdf or .svg file.")
@options.json_option
@options.config_option
def inspect(file: str | None, plot: Path | None, as_json: bool, **link: Any) -> None:
    """Say what a link does to a signal, or what is in one FILE.

    FILE is a model or a recording. Recordings may be SigMF, .cf32, .ci16, .ci8, .cu8, .wav,
    .iq.tar, .npy, .npz, .mat, .csv or from a File Meta Sink, and need not be aligned. After a
    colon, name a file's variable, recording, I and Q columns or sample type, as in capture.mat:rx,
    both.csv:2,3 or capture.bin:ci16.
    """
    sent, received = link["sent"], link["received"]
    if (sent is None) != (received is None) or (file is None) == (sent is None):
        raise E2EError("give either one FILE, or both --sent and --received")
    if plot:
        from e2ephy.report.figures import check_format

        check_format(plot)
        prepare_output(plot)
    if sent and received:
        from e2ephy.inspection.link import inspect_link

        facts = inspect_link(**link, plot=plot)
    else:
        from e2ephy.inspection.file import inspect_file

        options.refuse(["messages", "design_snr_db"], "needs --sent and --received")
        facts = inspect_file(str(file), plot)
    if as_json:
        print_json(facts)
        return
    findings, codebook = facts.pop("findings", []), facts.pop("codebook", [])
    print_table(list(_rows(facts)))
    points = (f"{m:6}  " + " ".join(f"{v:+.4f}" for v in row) for m, row in enumerate(codebook))
    if lines := [*points, *(f"- {finding}" for finding in findings)]:
        click.echo("\n".join(["", *lines]))


def _rows(facts: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    """Yield a name and a text for each value. Those within others are named with dots."""
    for name, value in facts.items():
        if isinstance(value, dict):
            yield from _rows(value, f"{prefix}{name}.")
        elif isinstance(value, list):
            for item in value:
                yield from _rows({name: item}, prefix)
        elif value is not None:
            yield prefix + name, format(value, ".4g" if isinstance(value, float) else "")

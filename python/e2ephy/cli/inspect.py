"""`gr-e2e inspect`."""

from pathlib import Path

import click

from e2ephy.cli import options
from e2ephy.cli.options import COUNT, FILE, NUMBER
from e2ephy.cli.output import (
    prepare_output,
    print_json,
)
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
def inspect(
    file: str | None,
    sent: str | None,
    received: str | None,
    messages: int,
    design_snr_db: float | None,
    plot: Path | None,
    as_json: bool,
) -> None:
    """Say what a link does to a signal, or what is in one FILE: a model or a recording.

    Recordings may be SigMF, .cf32, .ci16, .ci8, .cu8, .npy, .npz, .mat or .csv, and need not be
    aligned. After a colon, name a file's variable, column, I and Q columns or sample type, as in
    capture.mat:rx, both.csv:2,3 or capture.bin:ci16.
    """
    if (sent is None) != (received is None) or (file is None) == (sent is None):
        raise E2EError("give either one FILE, or both --sent and --received")
    if plot:
        from e2ephy.evaluate.figures import check_format

        check_format(plot)
        prepare_output(plot)
    if sent and received:
        from e2ephy.cli.inspect_link import inspect_link

        facts = inspect_link(sent, received, messages, design_snr_db, plot)
    else:
        from e2ephy.cli.inspect_file import inspect_file

        options.refuse(["messages", "design_snr_db"], "needs --sent and --received")
        facts = inspect_file(str(file), plot)
    if as_json:
        print_json(facts)
        return
    findings = facts.pop("findings", [])
    for name, value in facts.items():
        if name == "codebook":
            for message, row in enumerate(value):
                click.echo(f"{message:6}  " + " ".join(f"{rail:+.4f}" for rail in row))
        elif value is not None:
            click.echo(f"{name:22}{format(value, '.4g') if isinstance(value, float) else value}")
    click.echo("".join(f"\n- {finding}" for finding in findings))

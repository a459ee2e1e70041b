"""`gr-e2e export`."""

from pathlib import Path

import click

from e2ephy.cli.options import FILE
from e2ephy.cli.output import prepare_output, save_keeping_old


@click.command()
@click.argument("model")
@click.option(
    "--out",
    "outs",
    type=FILE,
    multiple=True,
    required=True,
    help="A file to write; repeat it for more.",
)
def export(model: str, outs: tuple[Path, ...]) -> None:
    """Write MODEL's points in another format.

    The ending of --out chooses it: .py (a stock GNU Radio constellation), .json, .csv, .npy, .mat,
    .h or .safetensors. Only the last holds the trained decoder.
    """
    from e2ephy.loading import load
    from e2ephy.recording.export import exported

    loaded = load(model)
    for out, data in [(out, exported(loaded, out.suffix)) for out in outs]:
        prepare_output(out)
        save_keeping_old(out, data)
        click.echo(f"Wrote {out}.")

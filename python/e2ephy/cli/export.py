"""`gr-e2e export`."""

from pathlib import Path

import click

from e2ephy.atomic import save_keeping_old
from e2ephy.cli.options import FILE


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
    """Write MODEL's points, as they are sent and as they arrive, in another format.

    The ending of --out chooses it: .py (a stock GNU Radio constellation), .json, .csv, .npy, .mat,
    .h or .safetensors. Only the last holds the trained decoder. A stage is kept in .json, .h and
    .safetensors.
    """
    from e2ephy.loading import load
    from e2ephy.recording.export import export_files, stage_loss, what_is_lost

    loaded = load(model)
    files = {path: data for out in outs for path, data in export_files(loaded, out).items()}
    for path, data in files.items():
        save_keeping_old(path, data)
        click.echo(f"Wrote {path}.")
    for line in filter(None, (stage_loss(loaded, out) for out in outs)):
        click.echo(line)
    if any(out.suffix.lower() != ".safetensors" for out in outs):
        for line in what_is_lost(loaded):
            click.echo(line)

"""`gr-e2e keys`."""

from pathlib import Path

import click

from e2ephy.cli.options import FOLDER


@click.command()
@click.option("--out", type=FOLDER, default="link-keys", help="The folder to create.")
def keys(out: Path) -> None:
    """Make the keys that a link needs to span several hosts."""
    from e2ephy.transport.keys import create_keys

    create_keys(out)
    click.echo(
        f"Wrote keys to {out}. Copy the folder to each host, and give it to every command (--keys) "
        "and block (keys=).\nOnly the collector's host needs collector.key_secret."
    )

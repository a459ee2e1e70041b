"""What the subcommands print and write."""

import json
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from e2ephy.atomic import write_atomically

THRESHOLD_MISSED = 3  # an exit status
_log = logging.getLogger("e2ephy")


def print_table(rows: Sequence[Sequence[Any]]) -> None:
    """Print rows in aligned columns."""
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (str(cell).ljust(width) for cell, width in zip(row, widths, strict=True))
        click.echo("  ".join(cells).rstrip())


def print_json(value: Any) -> None:
    """Print `value` as one line of strict JSON, in which NaN and infinity are null."""
    click.echo(json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None)))


def prepare_output(path: Path) -> None:
    """Find out before any work whether `path` can be written."""
    path.parent.mkdir(parents=True, exist_ok=True)
    trial = path.with_name(f".{path.name}.trial")
    write_atomically(trial, b"")
    trial.unlink()


def save_keeping_old(path: Path, data: bytes) -> None:
    """Write `data` to `path`. A different file that is there already moves aside, with a notice."""
    if not path.is_file():
        write_atomically(path, data)
    elif path.read_bytes() != data:
        names = (path.with_name(f"{path.stem}.{n}{path.suffix}") for n in range(1, 10**6))
        kept = next(name for name in names if not os.path.lexists(name))
        write_atomically(path, data, kept)
        _log.info("The earlier %s is now %s.", path.name, kept)

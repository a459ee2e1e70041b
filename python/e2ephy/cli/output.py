"""What the subcommands print."""

import json
from collections.abc import Sequence
from typing import Any

import click

THRESHOLD_MISSED = 3  # an exit status


def print_table(rows: Sequence[Sequence[Any]]) -> None:
    """Print rows in aligned columns."""
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (str(cell).ljust(width) for cell, width in zip(row, widths, strict=True))
        click.echo("  ".join(cells).rstrip())


def print_json(value: Any) -> None:
    """Print `value` as one line of strict JSON, in which NaN and infinity are null."""
    click.echo(json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None)))

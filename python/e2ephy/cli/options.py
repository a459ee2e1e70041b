"""Options and habits that several subcommands share."""

import json
import logging
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from e2ephy.errors import E2EError
from e2ephy.transport.address import DEFAULT_ENDPOINT

THRESHOLD_MISSED = 3  # an exit status
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
_log = logging.getLogger("e2ephy")


class _Number(click.ParamType):
    """A finite number. A count may be written 16384, 16_384 or 1e6."""

    def __init__(self, name: str) -> None:
        self.name = name

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        try:
            number = float(str(value).replace("\N{MINUS SIGN}", "-"))
        except ValueError:
            number = math.nan
        if not math.isfinite(number):
            self.fail(f"{value!r} is not a number; write it like 16384, 18.5 or 1e6", param, ctx)
        if self.name == "count" and not (number.is_integer() and 0 <= number <= 2**53):
            self.fail(f"{value!r} is not a whole number of 0 or more", param, ctx)
        return int(number) if self.name == "count" else number


COUNT, NUMBER = _Number("count"), _Number("number")


def choice(*names: str) -> click.Choice:
    """Return a choice in any letter case."""
    return click.Choice(names, case_sensitive=False)


def _read_config(ctx: click.Context, _: click.Parameter, path: Path | None) -> None:
    if path is None:
        return
    from e2ephy.yamlfile import read_settings

    settings = read_settings(path)
    assert ctx.parent and isinstance(ctx.parent.command, click.Group)
    sections = {
        name: settings.pop(name, {})
        for name in ctx.parent.command.list_commands(ctx)
        if isinstance(settings.get(name), dict)
    }
    known = {
        max(param.opts, key=len).strip("-").replace("-", "_"): param
        for param in ctx.command.params
        if param.expose_value
    }
    ctx.default_map = {}
    for name, value in (settings | sections.get(str(ctx.command.name), {})).items():
        if name not in known:
            raise E2EError(
                f"{path}: '{ctx.command.name}' has no setting {name!r}; it has {', '.join(known)}"
            )
        many = known[name].multiple or known[name].nargs < 0
        if isinstance(value, dict) or (isinstance(value, list) and not many):
            raise E2EError(f"{path}: {name} must be a single value")
        ctx.default_map[str(known[name].name)] = (
            [value] if many and isinstance(value, str) else value
        )


config_option = click.option(
    "--config",
    type=FILE,
    is_eager=True,
    expose_value=False,
    callback=_read_config,
    help="A YAML file of these options. The command line overrides it.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
seed_option = click.option("--seed", type=COUNT, default=0, help="The seed of all that is random.")


def link_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add --endpoint and --keys."""
    keys = click.option(
        "--keys", type=FOLDER, help="The folder from 'gr-e2e keys'; needed off loopback."
    )
    return click.option("--endpoint", default=DEFAULT_ENDPOINT, help="The collector's address.")(
        keys(command)
    )


def method_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that say how errors are counted."""
    for option in (
        seed_option,
        click.option(
            "--ldpc",
            metavar="gr-fec|FILE",
            help="Judge behind gr-fec's rate-1/2 LDPC code, or an alist file's.",
        ),
        click.option("--sps", type=COUNT, default=4, help="The modem's samples a symbol."),
        click.option(
            "--modem", is_flag=True, help="Go through the whole modem, not just the channel."
        ),
        click.option(
            "--target-bler",
            type=NUMBER,
            default=0.01,
            help="The error rate at which designs are compared.",
        ),
        click.option(
            "--max-words",
            type=COUNT,
            help="Give up on a level after this many. By default 1e9; 3e7 with a modem or code; "
            "1e6 live.",
        ),
        click.option("--errors", type=COUNT, default=400, help="Errors to count at each level."),
    ):
        command = option(command)
    return command


def print_table(rows: Sequence[Sequence[Any]]) -> None:
    """Print rows in aligned columns."""
    widths = [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]
    for row in rows:
        click.echo(
            "  ".join(
                str(cell).ljust(width) for cell, width in zip(row, widths, strict=True)
            ).rstrip()
        )


def print_json(value: Any) -> None:
    """Print `value` as one line of strict JSON, in which NaN and infinity are null."""
    click.echo(json.dumps(json.loads(json.dumps(value), parse_constant=lambda _: None)))


def prepare_output(path: Path) -> None:
    """Find out before any work whether `path` can be written."""
    from e2ephy.atomic import write_atomically

    path.parent.mkdir(parents=True, exist_ok=True)
    trial = path.with_name(f".{path.name}.trial")
    write_atomically(trial, b"")
    trial.unlink()


def save_keeping_old(path: Path, data: bytes) -> None:
    """Write `data` to `path`. A different file that is there already moves aside, with a notice."""
    from e2ephy.atomic import write_atomically

    if path.is_file() and path.read_bytes() != data:
        names = (path.with_name(f"{path.stem}.{n}{path.suffix}") for n in range(1, 10**6))
        kept = path.rename(next(name for name in names if not name.exists()))
        _log.info("The earlier %s is now %s.", path.name, kept)
    write_atomically(path, data)

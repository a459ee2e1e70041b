"""Options that several subcommands share."""

import math
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from pathlib import Path
from typing import Any

import click

from e2ephy.errors import E2EError
from e2ephy.transport.address import DEFAULT_ENDPOINT

FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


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
        listed = [value] if many and isinstance(value, str) else value
        ctx.default_map[str(known[name].name)] = listed


config_option = click.option(
    "--config",
    type=FILE,
    is_eager=True,
    expose_value=False,
    callback=_read_config,
    help="A YAML file of these options. The command line overrides it.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
constraint_option = click.option(
    "--constraint",
    type=choice("average", "codeword", "peak"),
    default="average",
    help="The power that is held to 1.",
)
seed_option = click.option("--seed", type=COUNT, default=0, help="The seed of all that is random.")


def _together(*decorators: Callable[..., Any]) -> Callable[..., Any]:
    return lambda command: reduce(lambda inner, option: option(inner), decorators[::-1], command)


link_options = _together(
    click.option("--endpoint", default=DEFAULT_ENDPOINT, help="The collector's address."),
    click.option("--keys", type=FOLDER, help="The folder from 'gr-e2e keys'; needed off loopback."),
)
method_options = _together(
    click.option("--errors", type=COUNT, default=400, help="Errors to count at each level."),
    click.option(
        "--max-words",
        type=COUNT,
        help="Give up on a level after this many. By default 1e9; 3e7 with a modem or code; "
        "1e6 live.",
    ),
    click.option("--target-bler", type=NUMBER, default=0.01, help="The error rate to compare at."),
    click.option("--modem", is_flag=True, help="Go through the whole modem, not just the channel."),
    click.option(
        "--sps", type=COUNT, help="The modem's samples a symbol. By default a stage's own, or 4."
    ),
    click.option(
        "--aclr-db",
        type=NUMBER,
        help="Back every design off until it keeps this leakage limit; 0 for none. By default a "
        "model's own hard limit, or 30, or plain QAM's ACLR if that is less.",
    ),
    click.option(
        "--ldpc",
        metavar="RATE|gr-fec|FILE",
        help="Judge behind the link's LDPC code at a rate such as 3/4, gr-fec's, or an alist's.",
    ),
    seed_option,
)


def chosen(given: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    """Return those of the options `names` that have a value in `given`."""
    return {name: given[name] for name in names if given.get(name) is not None}


def refuse(names: Iterable[str], reason: str) -> None:
    """Raise if the command line gives an option that would be ignored. A config file may."""
    ctx, unused = click.get_current_context(), set(names)
    for param in ctx.command.params:
        typed = ctx.get_parameter_source(str(param.name)) == click.core.ParameterSource.COMMANDLINE
        if typed and param.name in unused:
            raise E2EError(f"{param.opts[0]} {reason}")

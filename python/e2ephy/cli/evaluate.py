"""`gr-e2e evaluate`."""

from pathlib import Path
from typing import Any

import click

from e2ephy.cli import options
from e2ephy.cli.options import COUNT, FOLDER, NUMBER
from e2ephy.cli.output import THRESHOLD_MISSED, print_json, print_table
from e2ephy.errors import E2EError

_LEVELS = "A level, a list such as 6,8,10, or a range such as 6:12:0.5."
_FOR_RECORDINGS = ("sent", "received", "max_bler")
_FOR_AUTO = "channel", "changes", "esn0_db", "symbols", "sps", "aclr_db", "seed", "modem", "resume"

Table = list[list[str]]


def _show(facts: dict[str, Any], tables: list[Table], lines: list[str], as_json: bool) -> None:
    if as_json:
        print_json(facts)
        return
    for table in tables:
        print_table(table)
        click.echo()
    click.echo("\n".join(lines))


@click.command()
@click.argument("models", nargs=-1, required=True)
@click.option(
    "--channel",
    default="awgn",
    help="A YAML file, or awgn, amplifier, phase_noise, oscillator, interferer, rayleigh, rician, "
    "epa, eva, etu, or tdl_a to tdl_e.",
)
@click.option(
    "--set",
    "changes",
    multiple=True,
    metavar="NAME=VALUE",
    help="Change one of the channel's settings.",
)
@click.option("--ebn0-db", multiple=True, metavar="LEVELS", help=_LEVELS)
@click.option("--esn0-db", multiple=True, metavar="LEVELS", help="The same, as Es/N0.")
@click.option(
    "--baseline",
    "baselines",
    multiple=True,
    metavar="NAME",
    help="A classical rival such as qam64, qam64+dpd or qam64+cfr+dpd; auto for all of the "
    "model's size; or none.",
)
@click.option(
    "--retrain", is_flag=True, help="Give the first model its best drive and a new decoder too."
)
@options.method_options
@click.option(
    "--symbols",
    type=COUNT,
    help="For auto: count so many at each level; 1e6, or more under fading.",
)
@click.option("--live", is_flag=True, help="Measure on a running link. Levels then add noise.")
@options.link_options
@click.option(
    "--attenuator", metavar="FILE.py:FUNCTION", help="Live: your function that sets Es/N0 in dB."
)
@click.option("--sent", metavar="FILE", help="Score the model on a recording of its own codewords.")
@click.option("--received", metavar="FILE", help="What arrived of --sent.")
@click.option("--out", type=FOLDER, help="Write report.html, figures and CSV into this folder.")
@click.option("--resume", is_flag=True, help="Use the finished points that are in --out.")
@click.option(
    "--min-gain-db",
    type=NUMBER,
    help="Exit with status 3 unless the gain's interval is above this.",
)
@click.option(
    "--max-bler",
    type=NUMBER,
    help="Exit with status 3 if the first model's errors exceed this at any level.",
)
@options.json_option
@options.config_option
def evaluate(models: tuple[str, ...], out: Path | None, as_json: bool, **given: Any) -> int:
    """Measure MODELS, and judge the first against the strongest rival.

    With no levels, or with --out or --min-gain-db, a lone model meets every classical design of
    its size, each at its best drive level and with a trained decoder. All keep the same limit on
    leakage into the neighbouring channels.

    With auto among them, it measures the adaptive link's goodput instead: untrained, and with each
    of the other models.
    """
    from e2ephy.cli.evaluate_run import on_adaptive_link, on_channel
    from e2ephy.studies.comparison import on_recording
    from e2ephy.studies.result import passes
    from e2ephy.studies.tables import design_table, point_table

    others = [name for name in models if name.strip().lower() != "auto"]
    if len(others) < len(models):
        reason = "does not apply to auto, whose goodput is simulated at levels of --esn0-db"
        options.refuse(set(given).difference(_FOR_AUTO), reason)
        curves, lines = on_adaptive_link(others, out, given)
        _show(curves.to_json(), [curves.table()], lines, as_json)
        return 0
    options.refuse(["symbols"], "is for the model auto; others take --errors and --max-words")
    if given["sent"] or given["received"]:
        unused = {"out", *given}.difference(_FOR_RECORDINGS)
        options.refuse(unused, "does not apply to a recording, which is scored as it is")
        if not (given["sent"] and given["received"]):
            raise E2EError("--sent and --received come together")
        facts, lines = on_recording(models, given["sent"], given["received"])
    else:
        if not given["live"]:
            options.refuse(["endpoint", "keys"], "needs --live, or the channel is simulated")
        facts, lines = on_channel(models, out, given)
    tables = [point_table(facts["points"] + facts.get("baseline_points", []))]
    if "designs" in facts:
        tables.append(design_table(facts["designs"]))
    _show(facts, tables, lines, as_json)
    return 0 if passes(facts, given["min_gain_db"], given["max_bler"]) else THRESHOLD_MISSED

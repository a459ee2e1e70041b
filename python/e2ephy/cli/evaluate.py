"""`gr-e2e evaluate`."""

import runpy
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from e2ephy.cli import options
from e2ephy.cli.options import FOLDER, NUMBER, print_json, print_table, save_keeping_old
from e2ephy.errors import E2EError

_LEVELS = "A level, a list such as 6,8,10, or a range such as 6:12:0.5."


@click.command()
@click.argument("models", nargs=-1, required=True)
@click.option(
    "--channel", default="awgn", help="awgn, amplifier, phase_noise, interferer or a YAML file."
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
    help="A classical rival such as qam64 or qam64+dpd; auto for all of the model's size; or none.",
)
@click.option(
    "--retrain", is_flag=True, help="Give the first model its best drive and a new decoder too."
)
@options.method_options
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
    its size, each at its best drive level and with a trained decoder.
    """
    from e2ephy.studies.documents import documents, point_table, summary

    if given["sent"] or given["received"]:
        facts = _on_recording(models, given["sent"], given["received"])
        lines = ["Scored on a recording."]
    else:
        comparison = _compare(models, out, given)
        facts, lines = comparison.to_json(), summary(comparison)[comparison.verdict is None :]
        if out:
            for name, data in documents(comparison, shlex.join(["gr-e2e", *sys.argv[1:]])).items():
                save_keeping_old(out / name, data)
            lines.append(f"The report is {out / 'report.html'}.")
    if as_json:
        print_json(facts)
    else:
        print_table(point_table(facts["points"] + facts.get("baseline_points", [])))
        click.echo("\n".join(["", *lines]))
    return (
        0 if _passes(facts, given["min_gain_db"], given["max_bler"]) else options.THRESHOLD_MISSED
    )


def _passes(facts: dict[str, Any], min_gain_db: float | None, max_bler: float | None) -> bool:
    verdict, key = (
        facts.get("verdict") or {},
        "coded_bler" if facts.get("method", {}).get("ldpc") else "bler",
    )
    rates = [
        point[key] for point in facts["points"] if point["model"] == facts["points"][0]["model"]
    ]
    if max_bler is not None and any(rate is None or rate > max_bler for rate in rates):
        return False
    if min_gain_db is None:
        return True
    return (
        verdict["interval_db"][0] >= min_gain_db
        if verdict.get("interval_db")
        else verdict.get("outcome") == "gain"
    )


def _levels(texts: tuple[str, ...]) -> list[float]:
    levels = []
    for part in (part for text in texts for part in text.split(",")):
        first, last, step = [
            *(NUMBER.convert(cell, None, None) for cell in part.split(":")),
            None,
            None,
        ][:3]
        assert first is not None
        count = 0 if last is None else (last - first) / (step or 1) + 1e-9
        if not 0 <= count <= 1000 or step == 0 or part.count(":") > 2:
            raise E2EError(
                f"the range {part!r} must be FIRST:LAST or FIRST:LAST:STEP, with at most 1000 steps"
            )
        levels += [round(first + index * (step or 1), 9) for index in range(int(count) + 1)]
    return levels


def _attenuator(text: str) -> Callable[[float], None]:
    path, _, name = text.rpartition(":")
    if not Path(path).is_file() or not callable(function := runpy.run_path(path).get(name)):
        raise E2EError(
            f"--attenuator is {text!r}; expected a Python file, a colon and one of its functions"
        )
    return function


def _compare(models: tuple[str, ...], out: Path | None, given: dict[str, Any]) -> Any:
    from e2ephy.channels.settings import channel_settings
    from e2ephy.loading import load
    from e2ephy.studies.baselines import suitable
    from e2ephy.studies.comparison import compare
    from e2ephy.studies.rig import Method

    if bad := [change for change in given["changes"] if "=" not in change]:
        raise E2EError(f"--set is {bad[0]!r}; expected NAME=VALUE, such as saturation=1.5")
    if given["resume"] and not out:
        raise E2EError("--resume needs the --out folder of the run that was cut short")
    if (
        not given["live"]
        and click.get_current_context().get_parameter_source("endpoint")
        == click.core.ParameterSource.COMMANDLINE
    ):
        raise E2EError("--endpoint needs --live; without it the channel is simulated")
    changes = {
        name.strip().replace("-", "_"): value
        for name, _, value in (c.partition("=") for c in given["changes"])
    }
    names = [name.lower() for name in given["baselines"]]
    if not names and len(models) == 1 and (out or given["min_gain_db"] is not None):
        names = ["auto"]
    chosen = [
        each
        for name in names
        if name != "none"
        for each in (suitable(load(models[0])) if name == "auto" else [name])
    ]
    if out:
        options.prepare_output(out / "report.html")
    return compare(
        models,
        channel_settings(given["channel"], **changes),
        ebn0_db=_levels(given["ebn0_db"]),
        esn0_db=_levels(given["esn0_db"]),
        baselines=chosen if names else None,
        retrain=given["retrain"],
        endpoint=given["endpoint"] if given["live"] else "",
        keys=given["keys"],
        attenuator=_attenuator(given["attenuator"]) if given["attenuator"] else None,
        store=out and out / "points",
        resume=given["resume"],
        **{name: given[name] for name in Method.model_fields if name in given},
    )


def _on_recording(
    models: tuple[str, ...], sent: str | None, received: str | None
) -> dict[str, Any]:
    from e2ephy.evaluate.recorded import score_recording
    from e2ephy.loading import load
    from e2ephy.recording.pairs import read_capture

    if not (sent and received):
        raise E2EError("--sent and --received come together")
    loaded, capture = [load(model) for model in models], read_capture(sent, received)
    levels = {"ebn0_db": None, "esn0_db": None}
    return {
        "points": [
            {"model": name, **levels, **score_recording(model, capture).figures()}
            for name, model in zip(models, loaded, strict=True)
        ]
    }

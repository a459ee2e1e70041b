"""From the options of `gr-e2e evaluate` to the arguments of `e2ephy.compare` or its like."""

import runpy
import shlex
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from e2ephy.atomic import prepare_output, save_keeping_old
from e2ephy.channels.settings import channel_settings
from e2ephy.cli.options import NUMBER, chosen
from e2ephy.errors import E2EError
from e2ephy.studies.comparison import MAX_LEVELS, compare
from e2ephy.studies.goodput import GoodputCurves, GoodputMethod, goodput_curves
from e2ephy.studies.sweep import Method
from e2ephy.studies.tables import summary

Findings = tuple[dict[str, Any], list[str]]


def _levels(texts: tuple[str, ...]) -> list[float]:
    levels = []
    for part in (part for text in texts for part in text.split(",")):
        first, *rest = (NUMBER.convert(cell, None, None) for cell in part.split(":"))
        last, step = rest[0] if rest else first, rest[1] if rest[1:] else 1
        if len(rest) > 2 or not step or not 0 <= (steps := (last - first) / step) <= MAX_LEVELS:
            raise E2EError(
                f"the range {part!r} must be FIRST:LAST or FIRST:LAST:STEP, with at most "
                f"{MAX_LEVELS} steps"
            )
        levels += [round(first + index * step, 9) for index in range(int(steps + 1e-9) + 1)]
    return levels


def _changes(texts: tuple[str, ...]) -> dict[str, str]:
    changes = {}
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise E2EError(f"--set is {text!r}; expected NAME=VALUE, such as saturation=1.5")
        changes[name.strip().replace("-", "_")] = value
    return changes


def _attenuator(text: str) -> Callable[[float], None]:
    path, _, name = text.rpartition(":")
    if not Path(path).is_file() or not callable(function := runpy.run_path(path).get(name)):
        raise E2EError(
            f"--attenuator is {text!r}; expected a Python file, a colon and one of its functions"
        )
    return function


def _prepare(out: Path | None, resume: bool) -> None:
    if resume and not out:
        raise E2EError("--resume needs the --out folder of the run that was cut short")
    if out:
        prepare_output(out / "report.html")


def _save(out: Path, draw: Callable[[str], dict[str, bytes]]) -> str:
    for name, data in draw(shlex.join(["gr-e2e", *sys.argv[1:]])).items():
        save_keeping_old(out / name, data)
    return f"The report is {out / 'report.html'}."


def on_adaptive_link(
    models: list[str], out: Path | None, given: dict[str, Any]
) -> tuple[GoodputCurves, list[str]]:
    """Measure goodput, untrained and with each of `models`, and write any report."""
    _prepare(out, given["resume"])
    curves = goodput_curves(
        models,
        channel_settings(given["channel"], **_changes(given["changes"])),
        esn0_db=_levels(given["esn0_db"]),
        store=out and out / "points",
        resume=given["resume"],
        **chosen(given, GoodputMethod.model_fields),
    )
    lines = curves.summary()
    if out:
        from e2ephy.studies.documents import goodput_documents  # Matplotlib

        lines.append(_save(out, partial(goodput_documents, curves)))
    return curves, lines


def on_channel(models: tuple[str, ...], out: Path | None, given: dict[str, Any]) -> Findings:
    """Compare `models` on a simulated channel or a live link, and write any report."""
    _prepare(out, given["resume"])
    names = [name.lower() for name in given["baselines"]]
    if not names and len(models) == 1 and (out or given["min_gain_db"] is not None):
        names = ["auto"]
    comparison = compare(
        models,
        channel_settings(given["channel"], **_changes(given["changes"])),
        ebn0_db=_levels(given["ebn0_db"]),
        esn0_db=_levels(given["esn0_db"]),
        baselines=[name for name in names if name != "none"] if names else None,
        retrain=given["retrain"],
        endpoint=given["endpoint"] if given["live"] else "",
        keys=given["keys"],
        attenuator=_attenuator(given["attenuator"]) if given["attenuator"] else None,
        store=out and out / "points",
        resume=given["resume"],
        **chosen(given, Method.model_fields),
    )
    lines = summary(comparison)[0 if comparison.verdict else 1 :]
    if out:
        from e2ephy.studies.documents import documents  # Matplotlib

        lines.append(_save(out, partial(documents, comparison)))
    return comparison.to_json(), lines

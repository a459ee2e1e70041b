"""A comparison or a sweep of goodput as files: a page, and figures and a table for a paper."""

import json
from collections.abc import Iterator
from typing import Any

from e2ephy.measure.emissions import emissions
from e2ephy.measure.geometry import papr_db
from e2ephy.report import plots
from e2ephy.report.constellations import constellations
from e2ephy.report.figures import render
from e2ephy.report.page import Section, page
from e2ephy.studies.goodput import GoodputCurves
from e2ephy.studies.limit import plain_qam
from e2ephy.studies.result import Comparison, Entry
from e2ephy.studies.tables import as_csv, design_table, point_table, summary

Named = dict[str, Entry]


def _errors(named: Named, designs: list[dict[str, Any]], target: float) -> Section:
    rows = [["Design", "Eb/N0 at the target, dB", "Back-off, dB"]]
    for (name, entry), design in zip(named.items(), designs, strict=True):
        found = entry.crossing
        needs = f"{found.ebn0_db:.2f} ± {1.96 * found.stderr_db:.2f}" if found else "not reached"
        rows.append([name, needs, f"{design['backoff_db']:.2f}"])
    text = (
        "Each baseline has the same limits on power and leakage, its own best back-off and a "
        "trained decoder. Its dotted twin decides by distance, which shows how much of any gain a "
        "better receiver alone would give. Bars are 95% intervals."
    )
    figure = plots.curves({name: entry.points for name, entry in named.items()}, target)
    return Section("Error curves", text, rows, figure)


def _peaks(named: Named, comparison: Comparison) -> Section:
    rows = design_table(comparison.designs)
    rows[0].append("PAPR of the points, dB")
    for row, entry in zip(rows[1:], comparison.entries, strict=True):
        row.append(f"{papr_db(entry.model.codebook):.1f}")
    first, rival = comparison.entries[0], comparison.rival
    plain = plain_qam(first.model.messages, first.model.length, first.model.constraint)
    before = emissions(plain, comparison.channel, comparison.method.sps)
    emitted = {f"plain {plain.name} at full drive": before}
    for (name, entry), each in zip(named.items(), comparison.emitted, strict=True):
        if entry is first or entry is rival:
            emitted[name] = each
    text = (
        "The adjacent-channel leakage ratio (ACLR) and the error vector magnitude (EVM) are after "
        "the amplifier. The peak-to-average power ratio (PAPR) is before it, and 1 sample in "
        "10,000 exceeds it. The spectra are of plain QAM, the model and its strongest rival, and "
        "dotted lines are their means in the worse neighbour. They are simulated: no live link's "
        "spectrum is drawn."
    )
    figure = plots.spectra(emitted, comparison.limit.aclr_db)
    return Section("Peaks and spectrum", text, rows, figure)


def _illustrated(comparison: Comparison, facts: dict[str, Any]) -> Iterator[tuple[str, Section]]:
    """Yield each section that has a figure, with the name of that figure's files."""
    named: Named = {}
    for number, entry in enumerate(comparison.entries, 1):
        named[f"{entry.name} ({number})" if entry.name in named else entry.name] = entry
    yield "errors", _errors(named, facts["designs"], comparison.method.target_bler)
    first, rival = comparison.entries[0], comparison.rival
    figure = constellations({n: e.model for n, e in named.items() if e is first or e is rival})
    text = "The model and its strongest rival."
    yield "constellations", Section("Constellations", text, figure=figure)
    if rounds := {n: r for n, e in named.items() if (r := e.model.origin.get("rounds"))}:
        text = "From the model's own record of how it was made."
        yield "learning", Section("Learning curve", text, figure=plots.learning_curves(rounds, {}))
    yield "spectrum", _peaks(named, comparison)


def _settings(command: str, facts: dict[str, Any]) -> Section:
    ids = {f"id of {design['model']}": design["id"] for design in facts.get("designs", [])}
    settings = {"command": command} | facts["method"] | facts["channel"] | ids
    rows = [["Setting", "Value"], *([k, v] for k, v in settings.items() if v is not None)]
    return Section("Settings", "On a simulated channel, these draw the same report again.", rows)


def _files(report: bytes, facts: dict[str, Any], drawn: dict[str, Section]) -> dict[str, bytes]:
    files = {
        "report.html": report,
        "points.csv": as_csv(facts["points"] + facts.get("baseline_points", [])),
        "results.json": json.dumps(facts, indent=1).encode(),
    }
    for name, section in drawn.items():
        assert section.figure
        files |= {f"{name}.png": section.png, f"{name}.pdf": render(section.figure, ".pdf")}
    return files


def documents(comparison: Comparison, command: str) -> dict[str, bytes]:
    """Return the files of a report, by name. `command` is the one that draws it again."""
    facts = comparison.to_json()
    illustrated = dict(_illustrated(comparison, facts))
    points = Section(
        "All points",
        "Levels are in dB and information in bits a word. Missed frames are left out of the rates.",
        point_table(facts["points"] + facts["baseline_points"]),
    )
    sections = [*illustrated.values(), points, _settings(command, facts)]
    return _files(page("gr-e2e comparison", summary(comparison), sections), facts, illustrated)


def goodput_documents(result: GoodputCurves, command: str) -> dict[str, bytes]:
    """Return the same for a sweep of goodput."""
    facts = result.to_json()
    text = "DVB-S2X's table is that of ETSI EN 302 307-1 (table 13) and -2 (table 20a)."
    curves = Section("Goodput", text, figure=plots.goodput(result.curves))
    points = Section("All points", "Levels are in dB, and rates in bits a symbol.", result.table())
    sections = [curves, points, _settings(command, facts)]
    return _files(page("gr-e2e goodput", result.summary(), sections), facts, {"goodput": curves})

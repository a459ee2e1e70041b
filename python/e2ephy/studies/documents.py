"""A comparison as files: a page, and figures and a table for a paper."""

import csv
import io
import json
import math
from collections.abc import Iterable, Mapping
from typing import Any

from e2ephy.evaluate.crossing import Point
from e2ephy.studies.result import Comparison


def as_csv(rows: Iterable[Mapping[str, Any]]) -> bytes:
    """Return `rows` as CSV. Intervals become two columns, and no text can pass for a formula."""
    flat = []
    for row in rows:
        cells = {}
        for name, value in row.items():
            if "interval" in name:
                cells[name.replace("interval", "low")], cells[name.replace("interval", "high")] = (
                    value or (None, None)
                )
            else:
                is_formula = isinstance(value, str) and value.lstrip().startswith(
                    ("=", "+", "-", "@")
                )
                cells[name] = f"'{value}" if is_formula else value
        flat.append(cells)
    writer = csv.DictWriter(
        buffer := io.StringIO(),
        dict.fromkeys(name for row in flat for name in row),
        quoting=csv.QUOTE_NONNUMERIC,
    )
    writer.writeheader()
    writer.writerows(flat)
    return buffer.getvalue().encode()


def point_table(points: Iterable[Point]) -> list[list[str]]:
    """Return a header and a row of text for each point."""

    def rate(point: Point, key: str) -> str:
        if point[key] is None:
            return "-" if point["words"] else "no frames"
        return "{:.2e} ({:.1e} to {:.1e})".format(point[key], *point[f"{key}_interval"])

    def number(value: float | None, digits: int) -> str:
        return "-" if value is None else f"{value:.{digits}f}"

    points = list(points)
    rates = {"bler": "Block errors", "ber": "Bit errors", "coded_bler": "LDPC block errors"}
    keys = [
        key for key in rates if key == "bler" or any(point[key] is not None for point in points)
    ]
    rows = [
        ["Design", "Eb/N0", "Es/N0", *(rates[key] for key in keys), "MI", "GMI", "Missed frames"]
    ]
    for p in points:
        levels, information = (
            (number(p[k], 2) for k in ("ebn0_db", "esn0_db")),
            (number(p[k], 3) for k in ("mi_bits", "gmi_bits")),
        )
        rows.append(
            [
                p["model"],
                *levels,
                *(rate(p, key) for key in keys),
                *information,
                str(p["frames_missed"]),
            ]
        )
    return rows


def summary(comparison: Comparison) -> list[str]:
    """Return the verdict, and how it was reached, in a few lines."""
    verdict, overhead = comparison.verdict, comparison.framing_overhead
    lines = [verdict["text"] if verdict else "No verdict: there is only one design."]
    lines.append(
        f"Measured on {comparison.where}. Levels are in dB at full drive, so backing off is "
        "no advantage."
    )
    if overhead:
        lines.append(
            f"Framing takes {overhead:.1%} of the symbols "
            f"({-10 * math.log10(1 - overhead):.2f} dB), which Eb/N0 leaves out."
        )
    if verdict and not any(entry.is_baseline for entry in comparison.entries):
        lines.append("No classical baseline took part.")
    return lines


def documents(comparison: Comparison, command: str) -> dict[str, bytes]:
    """Return the files of a report, by name. `command` is the one that draws it again."""
    from e2ephy.evaluate import plots
    from e2ephy.evaluate.emissions import emissions
    from e2ephy.evaluate.figures import render
    from e2ephy.evaluate.geometry import papr_db
    from e2ephy.evaluate.report import Section, page

    facts, entries = comparison.to_json(), comparison.entries
    points = facts["points"] + facts["baseline_points"]
    names = [
        e.name + (f" ({i + 1})" if e.name in [o.name for o in entries[:i]] else "")
        for i, e in enumerate(entries)
    ]
    named = dict(zip(names, entries, strict=True))
    shown = {name: e.model for name, e in named.items() if e is entries[0] or e is comparison.rival}
    emitted = {
        name: emissions(e.model, comparison.channel)
        for name, e in named.items()
        if not name.endswith("nearest point")
    }
    rounds = {
        name: e.model.origin["rounds"] for name, e in named.items() if e.model.origin.get("rounds")
    }
    figures = {
        "errors": plots.curves(
            {name: e.points for name, e in named.items()}, comparison.method.target_bler
        ),
        "constellations": plots.constellations(shown),
        "spectrum": plots.spectra(emitted),
    } | ({"learning": plots.learning_curves(rounds, {})} if rounds else {})
    needs = [["Design", "Eb/N0 at the target, dB", "Back-off, dB"]]
    for name, design in zip(names, facts["designs"], strict=True):
        needed = design["ebn0_db_at_target"]
        needs.append(
            [
                name,
                "not reached"
                if needed is None
                else f"{needed:.2f} ± {1.96 * design['stderr_db']:.2f}",
                f"{design['backoff_db']:.1f}",
            ]
        )
    peaks = [
        [
            "Design",
            "Peak to average: symbols, dB",
            "Waveform (1 in 10,000), dB",
            "Adjacent-channel leakage, dBc",
        ]
    ]
    peaks += [
        [n, f"{papr_db(named[n].model.codebook):.1f}", f"{e.papr_db:.1f}", f"{-e.aclr_db:.1f}"]
        for n, e in emitted.items()
    ]
    settings = (
        {"command": command}
        | facts["method"]
        | facts["channel"]
        | {f"id of {d['model']}": d["id"] for d in facts["designs"]}
    )
    sections = [
        Section(
            "Error curves",
            "Each baseline has the same power limit, its own best back-off and a trained "
            "decoder. Its dotted twin decides by distance, which shows how much of any gain a "
            "better receiver alone would give. Bars are 95% intervals.",
            needs,
            figures["errors"],
        ),
        Section(
            "Constellations", "The model and its strongest rival.", figure=figures["constellations"]
        ),
        *(
            [
                Section(
                    "Learning curve",
                    "From the model's own record of how it was made.",
                    figure=figures["learning"],
                )
            ]
            if rounds
            else []
        ),
        Section(
            "Peaks and spectrum",
            "Simulated: the modem's frames through the simulated amplifier, if there is one. "
            "No live link's spectrum is measured.",
            peaks,
            figures["spectrum"],
        ),
        Section(
            "All points",
            "Levels are in dB and information in bits a word. Missed frames are left out of "
            "the rates.",
            point_table(points),
        ),
        Section(
            "Settings",
            "On a simulated channel, these draw the same report again.",
            [["Setting", "Value"], *([k, v] for k, v in settings.items() if v is not None)],
        ),
    ]
    files = {"report.html": page("gr-e2e comparison", summary(comparison), sections)}
    files |= {"points.csv": as_csv(points), "results.json": json.dumps(facts, indent=1).encode()}
    return files | {
        name + suffix: render(figure, suffix)
        for name, figure in figures.items()
        for suffix in (".png", ".pdf")
    }

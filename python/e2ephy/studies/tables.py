"""A comparison as text: its verdict, and its points as a table or as CSV."""

import csv
import io
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from e2ephy.measure.crossing import Point
from e2ephy.measure.emissions import FIGURES
from e2ephy.model.power import Constraint
from e2ephy.studies.limit import Limit
from e2ephy.studies.result import Comparison, Entry

_RATES = {"bler": "Block errors", "ber": "Bit errors", "coded_bler": "LDPC block errors"}
EMISSION_HEADS = "ACLR, dB", "PAPR, dB", "EVM, %"


def _cells(row: Mapping[str, Any]) -> dict[str, Any]:
    cells: dict[str, Any] = {}
    for name, value in row.items():
        if "interval" in name:
            names = (name.replace("interval", end) for end in ("low", "high"))
            cells.update(zip(names, value or (None, None), strict=True))
        elif isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
            cells[name] = f"'{value}"
        else:
            cells[name] = value
    return cells


def as_csv(rows: Iterable[Mapping[str, Any]]) -> bytes:
    """Return `rows` as CSV. Intervals become two columns, and no text can pass for a formula."""
    flat, buffer = [_cells(row) for row in rows], io.StringIO()
    names = dict.fromkeys(name for row in flat for name in row)
    writer = csv.DictWriter(buffer, names, quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    writer.writerows(flat)
    return buffer.getvalue().encode()


def _rate(point: Point, key: str) -> str:
    if point[key] is None:
        return "-" if point["words"] else "no frames"
    return "{:.2e} ({:.2e} to {:.2e})".format(point[key], *point[f"{key}_interval"])


def _numbers(point: Point, keys: Sequence[str], digits: int) -> list[str]:
    return ["-" if point[key] is None else f"{point[key]:.{digits}f}" for key in keys]


def point_table(points: Sequence[Point]) -> list[list[str]]:
    """Return a header and a row of text for each point."""
    keys = [key for key in _RATES if key == "bler" or any(p[key] is not None for p in points)]
    rows = [["Design", "Eb/N0", "Es/N0", *(_RATES[k] for k in keys), "MI", "GMI", "Missed frames"]]
    for point in points:
        levels = _numbers(point, ("ebn0_db", "esn0_db"), 2)
        rates = [_rate(point, key) for key in keys]
        information = _numbers(point, ("mi_bits", "gmi_bits"), 3)
        rows.append([point["model"], *levels, *rates, *information, str(point["frames_missed"])])
    return rows


def emission_cells(figures: Point) -> list[str]:
    """Return the text under `EMISSION_HEADS`."""
    return _numbers(figures, FIGURES, 1)


def design_table(designs: Sequence[Point]) -> list[list[str]]:
    """Return a header and a row of text for each of `Comparison.designs`."""
    rows = ([design["model"], *emission_cells(design)] for design in designs)
    return [["Design", *EMISSION_HEADS], *rows]


def limit_lines(limit: Limit, backoffs_db: Iterable[tuple[str, float]]) -> list[str]:
    """Return a line for any leakage limit, and one for each named design that it held back."""
    if not limit.aclr_db:
        return []
    lines = [f"Leakage: every design keeps an ACLR of {limit.aclr_db:g} dB, {limit.reason}."]
    return lines + [
        f"{name} leaks more than that, so its whole frame is backed off by {db:.2f} dB."
        for name, db in backoffs_db
        if db
    ]


def backoff_lines(backoffs_db: Iterable[tuple[str, float]], constraint: Constraint) -> list[str]:
    """Return a line for each named design that stays below the power that `constraint` allows."""
    return [
        f"Back-off: {name} is {db:.2f} dB below the limit on {constraint} power."
        for name, db in backoffs_db
        if db
    ]


def _gain_lines(entries: Sequence[Entry]) -> list[str]:
    """Return a line for each of the user's models whose words had to be scaled or turned."""
    lines = []
    for entry in entries:
        db, rad = (entry.points[-1][f"receiver_{key}"] for key in ("gain_db", "phase_rad"))
        if not entry.is_baseline and (abs(db) >= 0.05 or abs(rad) >= 0.005):
            lines.append(
                f"{entry.name} is decoded after a gain of {db:+.2f} dB and a phase of "
                f"{rad:+.3f} rad, measured on separate words."
            )
    return lines


def summary(comparison: Comparison) -> list[str]:
    """Return the verdict, and how it was reached, in a few lines."""
    verdict, overhead = comparison.verdict, comparison.framing_overhead
    lines = [verdict["text"] if verdict else "No verdict: there is only one design."]
    lines.append(
        f"Measured on {comparison.where}. Levels are in dB at full drive, so backing off is "
        "no advantage."
    )
    entries = comparison.entries
    held = [(e.name, e.leakage_backoff_db) for e in entries if not e.name.endswith("nearest point")]
    lines += limit_lines(comparison.limit, held)
    lines += [
        f"On the link, {entry.name} has an {entry.leakage}." for entry in entries if entry.leakage
    ]
    backoffs_db = [(design["model"], design["backoff_db"]) for design in comparison.designs]
    lines += backoff_lines(backoffs_db, entries[0].model.constraint)
    lines += _gain_lines(entries)
    if overhead:
        lines.append(
            f"Framing takes {overhead:.1%} of the symbols "
            f"({-10 * math.log10(1 - overhead):.2f} dB), which Eb/N0 leaves out."
        )
    if verdict and not any(entry.is_baseline for entry in entries):
        lines.append("No classical baseline took part.")
    return lines

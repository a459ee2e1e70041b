"""A user's own table of points, as a model."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.model.classical import with_nearest_point_decoder
from e2ephy.model.labels import has_bits
from e2ephy.model.model import MAX_LENGTH, MAX_MESSAGES, Model
from e2ephy.model.power import held_power
from e2ephy.model.stage import TENSORS, Stage
from e2ephy.recording.labelling import Series, labelled_points
from e2ephy.recording.opening import ARRAY_READERS, TABLES, split_mark
from e2ephy.recording.readers.arrays import Variable
from e2ephy.recording.readers.layout import cells_of, find_layout, is_filled
from e2ephy.recording.readers.numerals import decimal_mark, number
from e2ephy.recording.readers.table import numbered_chunks
from e2ephy.textfile import open_text

SUFFIXES = {f".{suffix}" for suffix in (*ARRAY_READERS, *TABLES, "dat", "json")}
_MAX_BYTES = 2**24
_MAX_COLUMNS = 64
_JSON_LABELS = re.compile(r"(?i)(bit_?)?label(s|l?ing)?|bits|messages?|ids?|index|symbols?")


def read_points(path: Path, choice: str | None = None) -> Model:
    """Return the model whose codewords are the table's rows, in the order of any labels.

    A table above unit average power is scaled down to it. Any other is kept as it is.

    Args:
        choice: The columns or variables to use, with commas between. By default, all.

    Raises:
        E2EError: If it is no such table, or has a column that is neither points nor labels.
    """
    choice, mark = split_mark(choice)
    table = _table(path, mark)
    # TU Eindhoven publishes NAME_X.txt with its labels in NAME_Lbin.mat.
    beside = path.with_name(f"{path.stem.removesuffix('_X')}_Lbin.mat")
    if path.stem.endswith("_X") and beside.is_file():
        table += _table(beside, None)
    if choice:
        table = [each for name in choice.split(",") for each in _named(table, name.strip())]
    if len({len(each.cells) for each in table}) > 1:
        sizes = {each.matrix or each.name: len(each.cells) for each in table}
        longest = ",".join(name for name, size in sizes.items() if size == max(sizes.values()))
        raise E2EError(
            f"it holds tables of different sizes: {', '.join(sizes)}; name the points and any "
            f"labels by ending its name as in :{longest}"
        )
    _check_count(len(table[0].cells) if table else 0)
    points = labelled_points(table, bool(choice))
    if not (finite := np.isfinite(points).all(1)).all():
        raise E2EError(f"its point {finite.argmin()}, counted from 0, is NaN or infinite")
    if len(np.unique(points, axis=0)) < len(points):
        raise E2EError("two of its points are the same")
    power = held_power(points, "average").item()
    origin = {"method": "table", "name": path.stem}
    model = with_nearest_point_decoder(points / power**0.5 if power > 1.0005 else points, origin)
    return replace(model, stage=_stage_in(path)) if path.suffix.lower() == ".json" else model


def _stage_in(path: Path) -> Stage | None:
    """Return the stage of a JSON table that was exported with one."""
    value = json.loads(path.read_bytes())
    if not (isinstance(value, dict) and isinstance(parts := value.get("stage"), dict)):
        return None
    try:
        with np.errstate(over="ignore"):
            tensors = {name: np.array(parts[name.removeprefix("stage.")], "f4") for name in TENSORS}
    except (ValueError, KeyError, TypeError, OverflowError) as error:
        raise E2EError(f"its stage is damaged, or lacks a part ({error})") from None
    return Stage.from_tensors(tensors)


def _check_count(count: int, least: int = 2) -> None:
    if not least <= count <= MAX_MESSAGES:
        raise E2EError(f"it has {count} points; expected 2 to {MAX_MESSAGES}")


def _named(table: list[Series], name: str) -> list[Series]:
    found = [each for each in table if name in (each.name, each.matrix)]
    found = found or [s for s in table if name.lower() in (s.name.lower(), s.matrix.lower())]
    if not found and not (name.isdecimal() and int(name) < len(table)):
        names = dict.fromkeys(each.matrix or each.name for each in table)
        raise E2EError(f"it has nothing named {name!r}, only {', '.join(names)}")
    return found or [table[int(name)]]


def _table(path: Path, mark: str | None) -> list[Series]:
    suffix, size = path.suffix[1:].lower(), path.stat().st_size
    if not size:
        raise E2EError("it is empty")
    if size > _MAX_BYTES:
        raise E2EError(
            f"it is larger than the limit of {_MAX_BYTES // 2**20} MiB for a table of points"
        )
    if suffix == "json":
        return _from_json(path)
    if suffix in ARRAY_READERS:
        return _from_arrays(ARRAY_READERS[suffix](path))
    return _from_text(path, mark)


def _lies_on_its_side(rows: int, columns: int, is_complex: bool) -> bool:
    """Return whether a matrix of this shape has a point in each column."""
    if rows == 1 or is_complex:
        return rows == 1 or columns > max(rows, MAX_LENGTH)
    return columns > rows and (has_bits(columns) or columns > 2 * MAX_LENGTH)


def _from_arrays(variables: Iterable[Variable]) -> list[Series]:
    table = []
    for variable in variables:
        if variable.kind not in "cfiubUS" or math.prod(variable.shape) < 2:
            continue
        name = variable.name
        _check_count(max(variable.shape))
        matrix = variable.whole().squeeze()
        matrix = matrix.reshape(len(matrix), -1)
        if _lies_on_its_side(len(matrix), matrix.shape[1], variable.kind == "c"):
            matrix = matrix.T
        if matrix.shape[1] > _MAX_COLUMNS:
            raise E2EError(f"{name or 'it'} is shaped {matrix.shape}, which is no table of points")
        for index, column in enumerate(matrix.T):
            title = (f"{name}:{index}" if matrix.shape[1] > 1 else name) if name else str(index)
            values = None if variable.kind in "US" else column + np.zeros(len(column))
            cells = (column if values is None else values).astype(str).tolist()
            table.append(Series(title, name, cells, values))
    return table


def _from_json(path: Path) -> list[Series]:
    try:
        value = json.loads(path.read_bytes())
        fields = value if isinstance(value, dict) else {"points": value}
        rails = np.array(fields["points"], float)
        if rails.ndim not in (2, 3) or rails.shape[-1] % 2:
            raise ValueError(f"their shape is {rails.shape}")
        labels = [
            Variable.of(name, np.array(entries))
            for name, entries in fields.items()
            if isinstance(entries, list) and _JSON_LABELS.fullmatch(name)
        ]
        _check_count(len(rails))
    except E2EError:
        raise
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
        raise E2EError(
            f'expected JSON whose "points" are a list of [I, Q] pairs ({error})'
        ) from None
    uses = enumerate(rails.reshape(len(rails), -1).view(complex).T)
    points = [Series(f"points:{n}", "points", list(map(str, use)), use) for n, use in uses]
    return points + _from_arrays(labels)


def _from_text(path: Path, mark: str | None) -> list[Series]:
    with open_text(path) as file:
        layout, lines = find_layout(file)
        filled = {
            line_number: line
            for first, chunk in numbered_chunks(lines, layout)
            for line_number, line in enumerate(chunk, first)
            if is_filled(line)
        }
    _check_count(len(filled), least=0)  # one row may hold them all
    rows = [cells_of(line, layout.delimiter) for line in filled.values()]
    width, names = max(len(layout.names), *map(len, rows)), layout.names
    if width > MAX_MESSAGES + 1:
        _check_count(width)
    rows = [row + [""] * (width - len(row)) for row in rows]
    columns = [list(column) for column in zip(*rows, strict=True)]
    is_complex = any((number(cell) or 0).imag for cell in rows[0])
    captioned = len(rows) < len(layout.places) == width - 1 and layout.places[0] == 1
    if not names and _lies_on_its_side(len(rows), width - captioned, is_complex):
        names, columns = columns[0] if captioned else [], [row[captioned:] for row in rows]
    mark = mark or decimal_mark(columns)
    table = []
    for place, cells in enumerate(columns):
        name = names[place] if place < len(names) and names[place] else str(place)
        numbers = [number(cell, mark) for cell in cells]
        values = None if None in numbers else np.array(numbers, complex)
        if values is not None and not any(re.search(r"[ij]\)?$", cell) for cell in cells):
            values = values if values.imag.any() else values.real
        if values is not None and layout.factor != 1:
            values = values * layout.factor
        if any(cells):
            table.append(Series(name, "", cells, values))
    return table

"""CSV, as instruments and spreadsheets save it."""

import csv
import itertools
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.recording.columns import Column, Contents

MAX_ROWS = 2**22  # later rows are not read
_PREAMBLE_LINES = 500
_CHUNK_LINES = 2**16
_DELIMITERS = (";", "\t", "|", ",", " ")  # a comma may be a decimal mark, so it comes late
_BLANK = ' \t\r\n,;|"'
_log = logging.getLogger("e2ephy")


def _cells(line: str, delimiter: str) -> list[str]:
    reader = csv.reader([line.strip(" \r\n")], delimiter=delimiter, skipinitialspace=True)
    cells = [cell.strip() for cell in next(reader, [])]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _number(cell: str) -> complex | None:
    text = re.sub(r"\s|^'", "", cell).replace(",", ".").replace("\N{MINUS SIGN}", "-")
    text = re.sub(r"(?<=[\d.])[iI](\)?)$", r"j\1", text)
    if text.lower() == "j" or (text.startswith("(") and "j" not in text):  # (1.5) may mean -1.5
        return None
    try:
        return complex(text)
    except ValueError:
        return None


def _layout(lines: list[str]) -> tuple[str, int, list[int]]:
    """Return the delimiter, the first line of data and the places of the numeric cells."""
    filled = [(index, line) for index, line in enumerate(lines) if line.strip(_BLANK)]
    if not filled:
        raise E2EError("it is empty")
    if "\0" in filled[0][1]:
        raise E2EError("it is not UTF-8 text; save it as CSV UTF-8")
    sample = [line for _, line in filled[-9:]]
    common = (d for d in _DELIMITERS if 2 * sum(d in line.strip() for line in sample) > len(sample))
    delimiter = next(common, ";")
    rows = [_cells(line, delimiter) for _, line in filled]
    shapes = [[p for p, cell in enumerate(row) if _number(cell) is not None] for row in rows]
    places = max(shapes[-9:], key=shapes[-9:].count)
    if not places:
        raise E2EError(f"it has no rows of numbers in its first {len(lines)} lines")
    first = shapes.index(places)
    # Rows that start like data are data, however damaged: to skip one would shift all the rest.
    while first and places[0] in shapes[first - 1]:
        first -= 1
    numbered = rows[first] == [str(n) for n in range(len(places))]
    if numbered and any("." in line for line in sample):  # pandas names columns 0, 1 and so on
        first += 1
    return delimiter, filled[first][0], places


def _slowly(
    lines: list[str], first: int, delimiter: str, places: list[int]
) -> Iterator[list[complex]]:
    """Read any spelling of a number, and name the line that has none."""
    for number, line in enumerate(lines, first):
        if line.strip(_BLANK) and not line.lstrip().startswith("#"):
            cells = _cells(line, delimiter)
            values = [_number(cells[place]) if place < len(cells) else None for place in places]
            if None in values:
                raise E2EError(
                    f"line {number} is cut short or is not {len(places)} numbers: "
                    f"{line.strip()[:60]!r}"
                )
            yield [value for value in values if value is not None]


def _block(lines: list[str], first: int, delimiter: str, places: list[int]) -> np.ndarray:
    filled = (line for line in lines if line.strip(_BLANK))
    quick = [line if delimiter == "," else line.replace(",", ".") for line in filled]
    if quick:
        with suppress(ValueError):
            floats = np.loadtxt(quick, np.float32, "#", delimiter.strip(" ") or None, ndmin=2)
            if floats.shape[1] == len(places):
                return floats
    rows = list(_slowly(lines, first, delimiter, places))
    block = np.array(rows, np.complex64).reshape(-1, len(places))
    return block if block.imag.any() else block.real


def _names(lines: list[str], first: int, delimiter: str, places: list[int]) -> list[str]:
    """Return the columns' names, from above the `first` line of data, or else their numbers."""
    above = [_cells(line.lstrip("#% "), delimiter) for line in lines[:first] if line.strip(_BLANK)]
    width = len(_cells(lines[first], delimiter))
    widest = width if delimiter == " " else lines[first].count(delimiter) + 1  # with empty cells
    # The names are in the last row as wide as the data, unless that row only gives units.
    for row in reversed(above[-2:]):
        fits = width <= len(row) <= max(width, widest)
        if fits and len({row[place] for place in places} - {"-"}) == len(places):
            return [row[place] or str(index) for index, place in enumerate(places)]
    if delimiter == "," and above and 1 < len(above[-1]) == width / 2:
        raise E2EError(
            "commas both part its columns and mark its decimals; save it with semicolons"
        )
    return [str(index) for index in range(len(places))]


def read_table(path: Path) -> Contents:
    """Return the numeric columns, named by the row above them if there is one."""
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        start = list(itertools.islice(iter(lambda: file.readline(2**16), ""), _PREAMBLE_LINES))
        delimiter, first, places = _layout(start)
        lines, blocks = itertools.chain(start[first:], file), []
        for number in range(first + 1, first + 1 + MAX_ROWS, _CHUNK_LINES):
            if chunk := list(itertools.islice(lines, _CHUNK_LINES)):
                blocks.append(_block(chunk, number, delimiter, places))
        if file.read(1):
            _log.warning("Only the first %d rows of %s are read.", MAX_ROWS, path)
    series = zip(_names(start, first, delimiter, places), np.concatenate(blocks).T, strict=True)
    return Contents([Column.of(name, s if s.imag.any() else s.real) for name, s in series])

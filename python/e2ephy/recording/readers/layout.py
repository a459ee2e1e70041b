"""Where the numbers are in a text table, and what its columns are called."""

import csv
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TextIO

from e2ephy.errors import E2EError
from e2ephy.recording.columns import iq_pairs
from e2ephy.recording.readers.numerals import close_up, number

# `csv.Sniffer` splits "0,5;0,3" at its commas, and fails on title rows.
_DELIMITERS = (";", "\t", "|", ",", " ")  # a comma may be a decimal mark, so it comes late
_BLANK = ' \t\r\n,;|"'
# Not a comment is a first cell such as a spreadsheet's #N/A or #DIV/0!, or a hexadecimal #F.
_COMMENT = re.compile(r'\s*(%|```|#(?!N/A|[A-Z/0]+[!?]|[^\s,;|]+[,;\t|] *"?[-+.\d#]))')
_HEAD_LINES, _HEAD_CHARACTERS = 500, 2**18
_TAIL = 9  # the rows at the end of the head, which are taken to be typical
_MAX_LINE = 2**28
_WRAPPED = re.compile(r"\s*Columns? \d+( (through|and|to) \d+)?:?\s*")  # MATLAB's and Octave's
_FACTOR = re.compile(r"\s*(1\.0+e[-+]\d+)\s*\*\s*")


def is_filled(line: str) -> bool:
    """Return whether `line` is neither blank nor a comment."""
    return bool(line.strip(_BLANK)) and not _COMMENT.match(line)


def cells_of(line: str, delimiter: str) -> list[str]:
    """Return a line's cells, without any empty ones at its end."""
    text = close_up(line).strip(" \r\n")
    try:
        cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error as error:
        raise E2EError(f"it is not a table of text ({error})") from None
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


@dataclass(frozen=True)
class Layout:
    """The shape of a table.

    Attributes:
        first: The number of the first line of data, from 1.
        places: Which of a row's cells hold numbers.
        names: A name for each cell of a row, or none at all.
        factor: What MATLAB's display took out of every number.
    """

    delimiter: str
    first: int
    places: list[int]
    names: list[str]
    factor: float


def find_layout(file: TextIO) -> tuple[Layout, Iterator[str]]:
    """Return the layout of the table in `file`, and its lines from the first of data."""
    head, size = list[str](), 0
    while (
        len(head) < _HEAD_LINES and size < _HEAD_CHARACTERS and (line := file.readline(_MAX_LINE))
    ):
        if len(line) == _MAX_LINE:
            raise E2EError(f"its line {len(head) + 1} is longer than the limit of 256 MiB")
        head.append(line)
        size += len(line)
    if any(map(_WRAPPED.fullmatch, head)):
        head = _unwrapped([*head, *file])
    filled = [index for index, line in enumerate(head) if is_filled(line)]
    delimiter = _delimiter([head[index] for index in filled[-_TAIL:]])
    rows = [cells_of(head[index], delimiter) for index in filled]
    numeric = [{p for p, cell in enumerate(row) if number(cell) is not None} for row in rows]
    if not any(numeric):
        raise E2EError(f"it has no rows of numbers in its first {len(head)} lines")
    places, first = _data_rows(rows, numeric)
    above = [
        cells_of(line.lstrip("#% "), delimiter)
        for line in head[: filled[first]]
        if line.strip(_BLANK)
    ]
    names = _names(above, max(len(rows[first]), places[-1] + 1), delimiter)
    factors = [float(found[1]) for found in map(_FACTOR.fullmatch, head[: filled[first]]) if found]
    layout = Layout(delimiter, filled[first] + 1, places, names, factors[0] if factors else 1.0)
    return layout, itertools.chain(head[filled[first] :], file)


def _unwrapped(lines: list[str]) -> list[str]:
    """Put the groups of columns in MATLAB's display of a wide matrix side by side."""
    groups: list[list[str]] = [[]]
    for line in filter(is_filled, lines):
        if _WRAPPED.fullmatch(line):
            groups.append([])
        else:
            groups[-1].append(line.rstrip())
    if len({len(group) for group in groups[1:]}) > 1:
        raise E2EError("its groups of columns have different numbers of rows")
    return groups[0] + ["  ".join(parts) for parts in zip(*groups[1:], strict=True)]


def _delimiter(lines: list[str]) -> str:
    lines = [close_up(line[:4096]).strip() for line in lines]
    lines = [line for line in lines if re.search(r"\d", line)]
    lines = [re.sub(r'"[^"]*"', "0", line) for line in lines]
    common = [d for d in _DELIMITERS if 2 * sum(d in line for line in lines) > len(lines)]
    if common[:2] == [",", " "] and all(
        re.fullmatch(r"([-+]?\d+(,\d+)?([eE][-+]?\d+)?( +|$)){2,}", line) for line in lines[-3:]
    ):
        return " "  # as in "0,5 0,3"
    return common[0] if common else ";"


def _data_rows(rows: list[list[str]], numeric: list[set[int]]) -> tuple[list[int], int]:
    """Return the places of the numeric cells, and the first row of data."""
    tail = [index for index, places in enumerate(numeric) if places][-_TAIL:]
    widths = [len(rows[index]) for index in reversed(tail)]
    width = max(widths, key=widths.count)
    tail = [index for index in tail if len(rows[index]) == width]
    places = [p for p in range(width) if 3 * sum(p in numeric[i] for i in tail) > len(tail)]
    places = places or sorted(numeric[tail[-1]])
    first = next((index for index, each in enumerate(numeric) if each >= set(places)), tail[0])
    for index, row in enumerate(rows[: tail[-1]]):
        if len(row) >= width and not numeric[index] and _names_axes(row):
            named = (place for _, *pair in iq_pairs(row) for place in pair if place < width)
            places = sorted({*places, *(p for p in named if any(rows[i][p] for i in tail))})
            return places, next(i for i in range(index, len(rows)) if numeric[i])
    # Rows that look like data are data, however damaged: to skip one would shift all the rest.
    while first and (places[0] in numeric[first - 1] or len(numeric[first - 1]) > 1):
        if len(rows[first - 1]) != width and places[0] not in numeric[first - 1]:
            break
        first -= 1
    counted = [cell for cell in rows[first] if cell] == [str(n) for n in range(len(places))]
    fractions = any(re.search("[.,]", cell) for cell in rows[tail[-1]])
    indexed = rows[first] == ["", *map(str, range(width - 1))]
    return places, first + (first < tail[-1] and (indexed or (counted and fractions)))  # pandas


def _names_axes(row: list[str]) -> bool:
    return bool(iq_pairs(row)) or {"x", "y"} <= set(map(str.lower, row))


def _names(above: list[list[str]], width: int, delimiter: str) -> list[str]:
    """Return the names in the rows `above` the data, which may also hold groups and units."""
    headers = list(itertools.takewhile(lambda row: len(row) > 1 or width == 1, above[:-4:-1]))
    for index, row in enumerate(headers):
        if len(row) >= width and iq_pairs(row):
            if len(set(row)) < len(row) and headers[index + 1 :]:  # "tx,,rx," above "I,Q,I,Q"
                groups = [*headers[index + 1], *[""] * len(row)]
                for place in range(1, len(row)):
                    groups[place] = groups[place] or groups[place - 1]
                return [f"{group} {name}".strip() for group, name in zip(groups, row, strict=False)]
            return row
    if delimiter == "," and above and len(above[-1]) < width - 1 and _names_axes(above[-1]):
        raise E2EError(
            "commas both separate its columns and mark its decimals; save it with semicolons"
        )
    for row in headers[:2]:
        if any(number(cell) is not None for cell in row):  # an instrument's setting
            break
        fits = len(row) == width or (len(row) > width and delimiter != " ")
        if fits and len(set(row) - {"-"}) == len(row):
            return row
    return []

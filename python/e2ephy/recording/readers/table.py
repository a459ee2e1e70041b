"""The samples in a text table, as instruments, MATLAB and spreadsheets save it."""

import bisect
import itertools
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.recording.columns import Column, Contents
from e2ephy.recording.readers.layout import Layout, cells_of, find_layout, is_filled
from e2ephy.recording.readers.numerals import close_up, decimal_mark, number
from e2ephy.textfile import open_text

_BLOCK_LINES = 2**16
_IN_MEMORY_BYTES = 2**26
_MARK_LINES = 200
_MAX_COLUMNS = 64  # a wider table has its signals in rows


class _Rows:
    """Blocks of parsed rows, which move to a temporary file once they are many."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._blocks: list[tuple[int, np.dtype]] = []
        self.starts = [0]

    def add(self, block: np.ndarray) -> None:
        self._blocks.append((self._file.tell(), block.dtype))
        self._file.write(block.T.tobytes())
        self.starts.append(self.starts[-1] + len(block))

    def read(self, column: int, start: int, stop: int) -> np.ndarray:
        parts = [np.zeros(0, np.float32)]
        while start < stop:
            index = bisect.bisect_right(self.starts, start) - 1
            (offset, dtype), (first, last) = self._blocks[index], self.starts[index : index + 2]
            self._file.seek(offset + (column * (last - first) + start - first) * dtype.itemsize)
            count = min(stop, last) - start
            parts.append(np.frombuffer(self._file.read(count * dtype.itemsize), dtype))
            start += count
        return np.concatenate(parts)


def read_table(path: Path, mark: str | None = None) -> Contents:
    """Return the numeric columns, named by the row above them if there is one.

    Args:
        mark: The decimal mark. By default the numbers show it, or are refused as ambiguous.
    """
    rows = _Rows()
    with open_text(path) as file:
        layout, lines = find_layout(file)
        width = len(layout.places)
        has_real, has_imag = np.zeros(width, bool), np.zeros(width, bool)
        for first, chunk in numbered_chunks(lines, layout):
            mark = mark or _mark(chunk, layout)
            block = _block(chunk, first, layout, mark) * np.float32(layout.factor)
            if not rows.starts[-1]:
                opening, captions = block, chunk[: _MAX_COLUMNS + 1]
            if block.dtype.kind == "c":
                has_imag |= block.imag.any(0)
            has_real |= [rail.any() for rail in block.real.T]
            rows.add(block)
    count = rows.starts[-1]
    if count == 1 or count <= _MAX_COLUMNS < width:
        return _in_rows(opening, [line for line in captions if is_filled(line)], layout)

    def column(index: int, place: int) -> Column:
        is_complex = bool(has_imag[index] and (has_real[index] or width == 1))

        def read(start: int, stop: int) -> np.ndarray:
            values = rows.read(index, start, min(stop, count))
            if is_complex:
                return values.astype(np.complex64, copy=False)
            return values.imag if has_imag[index] else values.real  # "0.5 0.2i" is I and Q

        name = layout.names[place] if place < len(layout.names) else ""
        return Column(name or str(index), count, is_complex, read)

    timed = count > 32 and bool((np.diff(opening[:, 0].real) > 0).all())  # then that is not I
    return Contents([column(*each) for each in enumerate(layout.places)], not timed)


def numbered_chunks(lines: Iterator[str], layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """Yield runs of lines with the number of their first, but no closing words such as "END"."""
    first = layout.first
    while chunk := list(itertools.islice(lines, _BLOCK_LINES)):
        while 1 < len(chunk) < _BLOCK_LINES and not any(
            number(cell) is not None for cell in cells_of(chunk[-1], layout.delimiter)
        ):
            chunk.pop()
        yield first, chunk
        first += _BLOCK_LINES


def _in_rows(block: np.ndarray, lines: list[str], layout: Layout) -> Contents:
    names = [
        cells_of(line[:200], layout.delimiter)[0] if layout.places[0] else "" for line in lines
    ]
    series = enumerate(zip(names, block, strict=False))
    return Contents([Column.of(n or str(i), s if s.imag.any() else s.real) for i, (n, s) in series])


def _mark(lines: list[str], layout: Layout) -> str | None:
    comma = "," if layout.delimiter != "," else '"'
    marked = (line for line in lines if ("." in line or comma in line) and is_filled(line))
    rows = [cells_of(line, layout.delimiter) for line in itertools.islice(marked, _MARK_LINES)]
    if len(layout.places) > _MAX_COLUMNS:
        return decimal_mark(row[:_MARK_LINES] for row in rows)
    rows += [cells_of(line, layout.delimiter) for line in lines[:_MARK_LINES] if is_filled(line)]
    return decimal_mark(itertools.zip_longest(*rows, fillvalue=""))


def _block(lines: list[str], first: int, layout: Layout, mark: str | None) -> np.ndarray:
    """Return `lines` as float32 or complex64, shaped (rows, numeric columns)."""
    text, width = "".join(lines), len(layout.places)
    delimiter = layout.delimiter.strip(" ") or None
    if not any(map(is_filled, lines)):
        return np.zeros((0, width), np.float32)
    has_error_cell = "#" in text and any(is_filled(n) for n in lines if n.lstrip()[:1] == "#")
    if not has_error_cell and (mark != "," or "." not in text):
        plain = text.replace(",", ".") if mark == "," and delimiter != "," else text
        imaginary = "i" in plain or "j" in plain
        plain = close_up(plain).replace("i", "j") if imaginary else plain
        filled = lines if plain is text else plain.split("\n")
        for attempt in (filled, filter(is_filled, filled)):
            with suppress(ValueError):
                dtype = np.complex64 if imaginary else np.float32
                block = np.loadtxt(attempt, dtype, "#", delimiter, ndmin=2)
                if block.shape[1] == width and not (imaginary and "(" in plain and width > 1):
                    return block
    rows = np.array(list(_slowly(lines, first, layout, mark)), np.complex64).reshape(-1, width)
    return rows if rows.imag.any() else rows.real


def _slowly(
    lines: list[str], first: int, layout: Layout, mark: str | None
) -> Iterator[list[complex | None]]:
    """Read any spelling of a number, and name the line that has none."""
    places = layout.places
    known = max(places[-1] + 1, len(layout.names))
    for line_number, line in enumerate(lines, first):
        if is_filled(line):
            cells = cells_of(line, layout.delimiter)
            values = [number(cells[p], mark) if p < len(cells) else None for p in places]
            if None in values or any(number(cell) is not None for cell in cells[known:]):
                raise E2EError(
                    f"line {line_number} is cut short or is not {len(places)} numbers: "
                    f"{line.strip()[:60]!r}"
                )
            yield values

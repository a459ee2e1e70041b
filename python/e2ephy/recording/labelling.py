"""Which columns of a table of points are its labels, and which its coordinates."""

import re
from dataclasses import dataclass

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.model.labels import has_bits
from e2ephy.recording.columns import iq_pairs
from e2ephy.recording.readers.numerals import number

_BITS = re.compile(r"(?:0b|\d*'b|b)?([01]+)b?")
_HEX = re.compile(r"(?:0x|\d*'h|#|\$)?([0-9a-f]+)h?")
_SAYS_LABEL = re.compile(r"(?i)message|label|bit|hex|gray")
_AXIS = re.compile(r"(?i)[xyzw]|(x|y|s|d|dim|dimension|coord|coordinate|var|column)?[ _]?\d*")


@dataclass(frozen=True, eq=False)
class Series:
    """One column of a table of points.

    Attributes:
        matrix: The name of the array that it is part of, or "" in a text table.
        cells: Each entry as it was written.
        values: The same as numbers, or None if any entry is not one.
    """

    name: str
    matrix: str
    cells: list[str]
    values: np.ndarray | None

    @property
    def is_complex(self) -> bool:
        """Whether it holds both I and Q."""
        return self.values is not None and self.values.dtype.kind == "c"


@dataclass(frozen=True, eq=False)
class _Labels:
    """Each row's message. Of several, those of the highest `rank` count; others number the rows."""

    columns: list[Series]
    messages: np.ndarray
    rank: int


def labelled_points(table: list[Series], chosen: bool = False) -> np.ndarray:
    """Return the (M, n) complex points in `table`, in the order of their labels.

    Args:
        chosen: Whether the user picked these columns, so that their names need not be known.

    Raises:
        E2EError: If any column is neither coordinates nor labels, or labels disagree.
    """
    real = [each for each in table if not each.is_complex]
    pairs = sorted(iq_pairs([each.name for each in real]), key=lambda p: _use_order(*p[:2]))
    axes = [each for each in table if each.is_complex]
    axes += [real[place] for _, i, q in pairs for place in (i, q)]
    rest = [each for each in table if each not in axes]
    labels = _all_labels(rest) if axes or len(rest) > 2 else []
    rest = [each for each in rest if not any(each in found.columns for found in labels)]
    if not axes:
        axes = _unnamed_axes(rest, labels, chosen)
        rest = [each for each in rest if each not in axes]
    elif len(matrices := dict.fromkeys(each.matrix for each in axes if each.is_complex)) > 1:
        raise E2EError(_several("tables", [_choice([m], labels) for m in matrices]))
    if rest:
        _refuse(rest[0], axes, labels)
    if not axes:
        raise E2EError("it holds labels, and no coordinates")
    points = _points(axes)
    best = [each for each in labels if each.rank == max(other.rank for other in labels)]
    if any(not np.array_equal(each.messages, best[0].messages) for each in best):
        raise E2EError(_several("labellings", [_choice(_names(axes), [each]) for each in best]))
    return points[np.argsort(best[0].messages)] if best else points


def _use_order(name: str, place: int) -> tuple[int, int]:
    return (int(name), place) if name.isdecimal() else (0, place)


def _points(axes: list[Series]) -> np.ndarray:
    rails: list[np.ndarray] = []
    for axis in axes:
        if axis.values is None:
            row = [number(cell) for cell in axis.cells].index(None)
            raise E2EError(
                f"its point {row}, counted from 0, has {axis.cells[row]!r} for {axis.name}"
            )
        rails += [axis.values.real, axis.values.imag] if axis.is_complex else [axis.values]
    return np.stack(rails, 1).astype(float, "C").view(complex)


def _unnamed_axes(columns: list[Series], labels: list[_Labels], chosen: bool) -> list[Series]:
    """Return the coordinates among `columns`, in the order I, Q, I, Q and so on."""
    numeric = [each for each in columns if each.values is not None]
    matrices = [each.matrix for each in numeric]
    wide = [name for name in dict.fromkeys(matrices) if name and matrices.count(name) > 1]
    if wide:
        axes = [each for each in numeric if each.matrix == wide[0]]
    else:
        axes = [each for each in numeric if chosen or _AXIS.fullmatch(each.name)]
        axes += [c for c in columns if c.values is None and c.name.lower() in ("x", "y")]
    if numeric and (not axes or len(axes) % 2):
        names = [each.name for each in numeric]
        advice = f"; if two are I and Q, end its name as in {_choice(names[-2:], labels)}"
        raise E2EError(
            f"its columns {', '.join(names[:20])} are neither pairs of I and Q nor labels that "
            f"count its points, each once{advice if len(names) > 1 else ''}"
        )
    return axes


def _all_labels(columns: list[Series]) -> list[_Labels]:
    found = []
    count = len(columns[0].cells) if columns else 0
    for matrix in dict.fromkeys(_bit_group(each) for each in columns):
        bits = [each for each in columns if _bit_group(each) == matrix and _is_bit(each)]
        if len(bits) > 1 and 2 ** len(bits) == count:
            messages = np.array([each.values for each in bits]).T @ 2 ** np.arange(len(bits))[::-1]
            if len(set(messages)) == count:
                found.append(_Labels(bits, messages, 2))
    singles = [each for each in columns if not any(each in bits.columns for bits in found)]
    return found + [labels for each in singles if (labels := _labels(each))]


def _bit_group(column: Series) -> str:
    return column.matrix if column.matrix != column.name else ""


def _is_bit(column: Series) -> bool:
    half = len(column.cells) // 2
    return column.values is not None and sorted(column.values) == [0] * half + [1] * half


def _labels(column: Series) -> _Labels | None:
    """Return `column` as binary, decimal or hexadecimal labels, if it counts each point once."""
    count = len(column.cells)
    words = [re.sub(r'^\'|["=\s_,()\[\]]|\'$|\.0*$', "", cell.lower()) for cell in column.cells]
    says_label = bool(_SAYS_LABEL.search(column.name))
    readings = [
        (_in_base(words, _BITS, 2) if has_bits(count) and count > 2 else None, True),
        (column.values, says_label),
        (_in_base(words, _HEX, 16), True),
    ]
    for values, is_explicit in readings:
        if values is not None and np.array_equal(np.sort(values) - values.min(), range(count)):
            if values.min() not in (0, 1) and _AXIS.fullmatch(column.name.rpartition(":")[2]):
                continue
            messages = (values - values.min()).astype(int)
            return _Labels(
                [column], messages, 2 if is_explicit else int(any(np.diff(messages) < 0))
            )
    return None


def _in_base(words: list[str], spelling: re.Pattern[str], base: int) -> np.ndarray | None:
    digits = [found[1] for found in map(spelling.fullmatch, words) if found and len(found[1]) < 15]
    return np.array([int(each, base) for each in digits]) if len(digits) == len(words) else None


def _names(columns: list[Series]) -> list[str]:
    return list(dict.fromkeys(each.matrix or each.name for each in columns))


def _choice(axes: list[str], labels: list[_Labels]) -> str:
    return ":" + ",".join(axes + _names([column for each in labels for column in each.columns]))


def _several(what: str, choices: list[str]) -> str:
    return (
        f"it holds {len(choices)} {what}; choose one by ending its name with {' or '.join(choices)}"
    )


def _refuse(column: Series, axes: list[Series], labels: list[_Labels]) -> None:
    count = len(column.cells)
    if _SAYS_LABEL.search(column.name) and not labels:
        raise E2EError(f"its {column.name} column must count its {count} points, each once")
    kept = _choice(_names(axes), labels)
    if column.matrix in _names(axes) or not column.matrix:
        kept = ":" + ",".join(c.name for c in axes + [c for each in labels for c in each.columns])
    raise E2EError(
        f"its column {column.name} is not understood: it is not I or Q, nor labels that count its "
        f"{count} points, each once"
        + (f"; to leave it out, end its name with {kept}" if axes else "")
    )

"""Numbers as people, spreadsheets and MATLAB spell them."""

import re
from collections.abc import Iterable, Sequence

from e2ephy.errors import E2EError

MARKS = {"decimal-point": ".", "decimal-comma": ","}
"""What a user may put after a file's name, and the decimal mark that it stands for."""

_GROUPED = {
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}
_SPACED_IMAGINARY = re.compile(r"(?<=[\d.]) +([-+]) *(?=[\d.][\d.,]*(?:[eE][-+]?\d+)?[ij]\b)")
_UNIT_FIRST = re.compile(r"([-+]|^)[ij]\*?([\d.].*)")
_TYPESET = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\uff0d\uff0e", "---.")  # and full-width forms
_OTHER = {".": ",", ",": "."}


def close_up(text: str) -> str:
    """Turn MATLAB's "0.5 - 0.2i" into "0.5-0.2i", so that spaces separate only columns."""
    return _SPACED_IMAGINARY.sub(r"\1", text) if "i" in text or "j" in text else text


def _bare(cell: str) -> str:
    return "".join(cell.split()).lstrip("'").translate(_TYPESET)


def number(cell: str, mark: str | None = None) -> complex | None:
    """Return the number in `cell`, or None.

    Args:
        mark: The decimal mark, so that the other may group thousands. By default both are decimal.
    """
    text = _bare(cell)
    for grouping in _OTHER.get(mark or "", ",."):
        # With no mark known, only "1,234.5" and "1,234,567" are surely grouped.
        sure = mark in _OTHER or text.count(",") + text.count(".") > 1
        if sure and _GROUPED[grouping].fullmatch(text):
            text = text.replace(grouping, "")
            break
    text = text.replace(",", ".")
    if text[-1:] in "iI" or text.endswith("i)"):
        text = re.sub(r"(?<=[\d.])\*?[iI](\)?)$", r"j\1", text)
    elif (found := _UNIT_FIRST.search(text)) and found.start():  # 0.5+j0.2
        text = f"{text[: found.start()]}{found[1]}{found[2]}j"
    if text.lower() == "j" or (text.startswith("(") and "j" not in text):  # (1.5) may mean -1.5
        return None
    try:
        return complex(text.replace("+-", "-"))
    except ValueError:
        return None


def decimal_mark(columns: Iterable[Sequence[str]]) -> str | None:
    """Return the decimal mark in `columns` of cells: ".", ",", both as ".,", or None if none shows.

    Raises:
        E2EError: If the only marks could as well be grouping thousands.
    """
    marks, doubtful = set(), []
    for column in columns:
        cells = [_bare(cell) for cell in column if number(cell) is not None]
        # 1.234 is in doubt only beside a whole number that would dwarf it.
        has_hundreds = any(re.fullmatch(r"[-+]?[1-9]\d\d", cell) for cell in cells)
        for cell in cells:
            grouping = next((m for m in ",." if _GROUPED[m].fullmatch(cell)), None)
            if grouping is None:
                marks |= {mark for mark in ".," if mark in cell}
            elif cell.count(",") + cell.count(".") > 1:
                marks.add(_OTHER[grouping])
            else:
                doubtful.append((cell, grouping == "," or has_hundreds))
    if marks:
        return "".join(sorted(marks, reverse=True))
    if cell := next((cell for cell, in_doubt in doubtful if in_doubt), ""):
        as_decimal = "decimal-comma" if "," in cell else "decimal-point"
        (as_thousands,) = set(MARKS) - {as_decimal}
        raise E2EError(
            f"{cell} is ambiguous; end its name with :{as_thousands} if that is "
            f"{re.sub('[.,]', '', cell)}, or with :{as_decimal} if it has a fraction"
        )
    return "." if doubtful else None

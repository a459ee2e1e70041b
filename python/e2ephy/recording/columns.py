"""What any file of samples comes down to: named columns that can be read a stretch at a time."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from e2ephy.errors import E2EError

MAX_SERIES = 4096  # of one array, or channels of one recording
_LISTED = 20
_Q_FOR_I = {"i": ["q"], "re": ["im"], "real": ["imag", "imaginary"], "inphase": ["quadrature"]}


@dataclass(frozen=True)
class Column:
    """A real or complex series. `read(start, stop)` takes indices within its `size`."""

    name: str
    size: int
    is_complex: bool
    read: Callable[[int, int], np.ndarray]

    @classmethod
    def of(cls, name: str, values: np.ndarray) -> "Column":
        """Wrap a 1-D array, which may be memory-mapped."""
        is_complex = values.dtype.kind == "c"
        return cls(name, len(values), is_complex, lambda a, b: full_scale(values[a:b]))

    def head(self, count: int) -> np.ndarray:
        """Return at most the first `count` values."""
        return self.read(0, min(count, self.size))


def full_scale(values: np.ndarray) -> np.ndarray:
    """Return `values` as floats. For 8-bit and 16-bit integers, full scale is 1."""
    if values.dtype.kind == "c":
        return values.astype(np.complex64)
    if values.dtype.kind in "iu" and values.itemsize <= 2:
        half = 2 ** (8 * values.itemsize - 1)
        return (values.astype(np.float32) - half * (values.dtype.kind == "u")) / np.float32(half)
    return values.astype(np.float32)


def joined(name: str, real: Column, imag: Column) -> Column:
    """Return the complex column whose I is `real` and whose Q is `imag`."""
    if real.is_complex or imag.is_complex or real.size != imag.size:
        raise E2EError(f"{real.name} and {imag.name} are not two real columns of one length")
    return Column(
        name, real.size, True, lambda a, b: real.read(a, b) + np.complex64(1j) * imag.read(a, b)
    )


def _words(name: str) -> list[str]:
    """Split "Tx_I (V)" or "txI" into ["tx", "i"]."""
    without_unit = re.sub(r"\s*[(\[]\w{1,4}[)\]]$", "", name) if " " in name else name
    bare = re.sub(r"(?i)in[-_ ]phase", "inphase", without_unit)
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", bare)]


def iq_pairs(names: Sequence[str]) -> list[tuple[str, int, int]]:
    """Return each signal whose I and Q are among `names`: its own name, and their places."""
    places = {tuple(_words(name)): place for place, name in enumerate(names)}
    pairs = []
    for words, i in places.items():
        for at, word in enumerate(words):
            partners = [(partner, "") for partner in _Q_FOR_I.get(word, ())]
            if len(word) in (2, 3) and word.endswith("i"):  # "XI" and "XQ"
                partners.append((f"{word[:-1]}q", word[:-1]))
            if len(word) in (2, 3) and word.startswith("i"):  # "Ix" and "Qx"
                partners.append((f"q{word[1:]}", word[1:]))
            for partner, rest in partners:
                if (q := places.get((*words[:at], partner, *words[at + 1 :]))) is not None:
                    stem = "_".join(filter(None, (*words[:at], rest, *words[at + 1 :])))
                    pairs.append((stem or f"{names[i]},{names[q]}", i, q))
    return pairs


def _find(columns: Sequence[Column], name: str) -> Column | None:
    """Return the column of that name, in any case. MATLAB's "a(1).b" and "a{1}" count from 1."""
    dotted = re.sub(r"[({](\d+)[)}]", lambda found: f".{int(found[1]) - 1}", name)
    exact = [each for each in columns if each.name == name]
    alike = exact or [c for c in columns if c.name.lower() in (name.lower(), dotted.lower())]
    return alike[0] if len(alike) == 1 else None


@dataclass(frozen=True)
class Contents:
    """A file's columns.

    Attributes:
        pairs_unnamed: Whether a table or matrix of just two real columns can be taken for I and Q.
        facts: What the file says of itself, such as its sample rate.
    """

    columns: list[Column]
    pairs_unnamed: bool = True
    facts: dict[str, Any] = field(default_factory=dict)

    def signals(self) -> list[Column]:
        """Return the complex signals: complex columns, and real ones that belong together."""
        found = [column for column in self.columns if column.is_complex]
        real = [column for column in self.columns if not column.is_complex]
        names = [column.name for column in real]
        for name, i, q in iq_pairs(names):
            if real[i].size == real[q].size and names.count(names[i]) == 1:
                found.append(joined(name, real[i], real[q]))
        if found or not self.pairs_unnamed:
            return found
        matrices: dict[str, list[Column]] = {}
        for column in real:
            matrix, _, index = column.name.rpartition(":")
            if index.isdigit():
                matrices.setdefault(matrix, []).append(column)
        if len(matrices.get("", real)) < len(real):  # only some of a table's columns are unnamed
            return []
        twos = ((name, pair) for name, pair in matrices.items() if len(pair) == 2)
        return [joined(name or f"{i.name},{q.name}", i, q) for name, (i, q) in twos]

    def choose(self, choice: str | None, role: str = "") -> Column:
        """Return the signal that `choice` names: by name, by number, or as "I,Q" columns.

        With no choice, return the only signal, or the one that is named `role`.

        Raises:
            E2EError: If that is not one signal. Its text lists the choices.
        """
        signals = self.signals()
        if signal := _find(signals, (choice or role).strip()):
            return signal
        if choice:
            columns = [self._column(name.strip()) for name in choice.split(",")]
            if len(columns) == 2:
                return joined(choice, *columns)
            if len(columns) == 1 and columns[0].is_complex:
                return columns[0]
            raise E2EError(f"{choice!r} is real-valued, not I/Q samples; {self._choices()}")
        if len(signals) == 1:
            return signals[0]
        if signals:
            raise E2EError(f"it holds {len(signals)} signals; {self._choices()}")
        raise E2EError(
            f"it holds {len(self.columns)} real-valued series, not I/Q samples; {self._choices()}"
        )

    def _column(self, name: str) -> Column:
        if column := _find(self.columns, name):
            return column
        if name.isdecimal() and int(name) < len(self.columns):
            return self.columns[int(name)]
        raise E2EError(f"it has no one thing named {name!r}; {self._choices()}")

    def _choices(self) -> str:
        if signals := self.signals():
            endings = " or ".join(f":{signal.name}" for signal in signals[:_LISTED])
            more = ", and so on" if signals[_LISTED:] else ""
            return f"choose one by ending its name with {endings}{more}"
        names = [column.name for column in self.columns[:_LISTED]]
        if len(names) < 2:
            return "a signal needs both I and Q"
        plain = len(set(names)) == len(names) and all(re.fullmatch(r"[\w.:]+", n) for n in names)
        example = ",".join(names[-2:]) if plain else f"{len(names) - 2},{len(names) - 1}"
        return f"if two of {', '.join(names)} are I and Q, end its name as in :{example}"

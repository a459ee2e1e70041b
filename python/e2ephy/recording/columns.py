"""What any file of samples comes down to: named columns that can be read a stretch at a time."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from e2ephy.errors import E2EError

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


@dataclass(frozen=True)
class Contents:
    """A file's columns.

    Attributes:
        pairs_unnamed: Whether exactly two real columns can be taken for I and Q.
        facts: What the file says of itself, such as its sample rate.
    """

    columns: list[Column]
    pairs_unnamed: bool = True
    facts: dict[str, Any] = field(default_factory=dict)

    def signals(self) -> list[Column]:
        """Return the complex signals: complex columns, and real ones that belong together."""
        found = [column for column in self.columns if column.is_complex]
        real = {tuple(_words(each.name)): each for each in self.columns if not each.is_complex}
        for words, column in real.items():
            for place, word in enumerate(words):
                for partner in _Q_FOR_I.get(word, ()):
                    if other := real.get((*words[:place], partner, *words[place + 1 :])):
                        stem = "_".join(words[:place] + words[place + 1 :])
                        found.append(joined(stem or f"{column.name},{other.name}", column, other))
        unnamed = all(column.name.rpartition(":")[2].isdigit() for column in self.columns)
        if not found and self.pairs_unnamed and unnamed and len(self.columns) == 2:
            found.append(joined(",".join(column.name for column in self.columns), *self.columns))
        return found

    def choose(self, choice: str | None, role: str = "") -> Column:
        """Return the signal that `choice` names: by name, by number, or as "I,Q" columns.

        With no choice, return the only signal, or the one that is named `role`.
        """
        signals = self.signals()
        for signal in signals:
            if signal.name.lower() == (choice or role).strip().lower():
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
        for column in self.columns:
            if column.name.lower() == name.lower():
                return column
        if name.isdigit() and int(name) < len(self.columns):
            return self.columns[int(name)]
        raise E2EError(f"it has nothing named {name!r}; {self._choices()}")

    def _choices(self) -> str:
        if signals := self.signals():
            endings = " or ".join(f":{signal.name}" for signal in signals[:20])
            return f"choose one by ending its name with {endings}"
        names = [column.name for column in self.columns[:20]]
        if len(names) < 2:
            return "a signal needs both I and Q"
        example = ",".join(names[-2:])
        return f"if two of {', '.join(names)} are I and Q, end its name as in :{example}"

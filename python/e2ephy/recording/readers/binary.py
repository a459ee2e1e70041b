"""Interleaved samples within a file: where their bytes are, and what type they have."""

import bisect
import io
import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.recording.columns import Column

_TYPE = re.compile(r"([cr])(f32|f64|[iu](?:8|16|32))(_le|_be)?")
_ALIASES = {
    "fc32": "cf32",
    "cfile": "cf32",
    "fc64": "cf64",
    "sc16": "ci16",
    "cs16": "ci16",
    "sc8": "ci8",
    "cs8": "ci8",
}


@dataclass(frozen=True)
class SampleType:
    """A type of sample. Its `rail` is the type of one I, Q or real value."""

    rail: np.dtype
    is_complex: bool = True

    @classmethod
    def named(cls, name: str) -> "SampleType | None":
        """Return the type with this name in SigMF, such as "ci16_be", or in UHD or SoapySDR."""
        if not (found := _TYPE.fullmatch(_ALIASES.get(name.lower(), name.lower()))):
            return None
        order = ">" if found[3] == "_be" else "<"
        return cls(np.dtype(f"{order}{found[2][0]}{int(found[2][1:]) // 8}"), found[1] == "c")

    def __str__(self) -> str:
        order = "_be" if self.rail.str[0] == ">" else ""
        return f"{'c' if self.is_complex else 'r'}{self.rail.kind}{8 * self.rail.itemsize}{order}"

    @property
    def size(self) -> int:
        """The bytes in one sample."""
        return self.rail.itemsize * (1 + self.is_complex)

    @property
    def full_scale(self) -> float:
        """The stored magnitude that is read as 1."""
        return 1.0 if self.rail.kind == "f" else 2.0 ** (8 * self.rail.itemsize - 1)


class Extents:
    """Stretches of a file, or of bytes in memory, that are read as one.

    Args:
        spans: Each stretch's offset and length in bytes. By default, all that there is.
    """

    def __init__(
        self, source: Path | bytes, spans: Sequence[tuple[int, int]] | None = None
    ) -> None:
        if spans is None:
            spans = [(0, source.stat().st_size if isinstance(source, Path) else len(source))]
        self._source, self._spans = source, spans
        self._starts = [0, *itertools.accumulate(length for _, length in spans)]
        self.size = self._starts[-1]

    def within(self, spans: Sequence[tuple[int, int]]) -> "Extents":
        """Return parts of what must be a single stretch."""
        ((base, _),) = self._spans
        return Extents(self._source, [(base + offset, length) for offset, length in spans])

    def read(self, start: int, stop: int) -> np.ndarray:
        """Return those bytes as uint8, or as many of them as lie within `size`."""
        stop, source = min(stop, self.size), self._source
        data, place = np.empty(max(stop - start, 0), np.uint8), start
        with source.open("rb") if isinstance(source, Path) else io.BytesIO(source) as file:
            while place < stop:
                index = bisect.bisect_right(self._starts, place) - 1
                end = min(stop, self._starts[index + 1])
                file.seek(self._spans[index][0] + place - self._starts[index])
                if file.readinto(data[place - start : end - start].data) != end - place:
                    raise E2EError(f"{file.name} is cut short")
                place = end
        return data

    def whole(self) -> bytes:
        """Return all the bytes."""
        return self.read(0, self.size).tobytes()


def channel_columns(data: Extents, kind: SampleType, names: Sequence[str]) -> list[Column]:
    """Return a column for each of the channels that are interleaved in `data`. Full scale is 1."""
    step = kind.size * len(names)

    def column(index: int) -> Column:
        def read(start: int, stop: int) -> np.ndarray:
            stored = data.read(start * step, stop * step).view(kind.rail)
            chosen = stored.reshape(-1, len(names), 1 + kind.is_complex)[:, index]
            rails = np.ascontiguousarray(chosen, np.float32).reshape(-1)
            if kind.rail.kind != "f":
                rails *= np.float32(1 / kind.full_scale)
            if kind.rail.kind == "u":
                rails -= 1
            return rails.view(np.complex64) if kind.is_complex else rails

        return Column(names[index], data.size // step, kind.is_complex, read)

    return [column(index) for index in range(len(names))]

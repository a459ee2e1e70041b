"""Named arrays as columns, and NumPy's files of them."""

import math
import tokenize
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.recording.columns import MAX_SERIES, Column, Contents, full_scale
from e2ephy.recording.readers.archive import PACKING_FAULTS, check_unpacked

DAMAGE = (*PACKING_FAULTS, ValueError, OSError, IndexError, TypeError, OverflowError, MemoryError)


@dataclass(frozen=True)
class Variable:
    """An array that may still be on disk. `read` takes an integer or a slice for each axis.

    Attributes:
        kind: NumPy's letter for its type.
    """

    name: str
    shape: tuple[int, ...]
    kind: str
    read: Callable[[tuple[Any, ...]], np.ndarray]

    @classmethod
    def of(cls, name: str, values: np.ndarray) -> "Variable":
        """Wrap an array in memory."""
        return cls(name, values.shape, values.dtype.kind, values.__getitem__)

    def whole(self) -> np.ndarray:
        """Return all of it."""
        return np.asarray(self.read((slice(None),) * len(self.shape)))


def member(parent: str, name: object) -> str:
    """Return the name of a field or an element."""
    return f"{parent}.{name}" if parent else str(name)


def as_contents(variables: Iterable[Variable]) -> Contents:
    """Return every series of numbers. An array's samples run along its longest axis."""
    numeric = (each for each in variables if each.kind in "cfiu" and math.prod(each.shape) > 1)
    return Contents([column for variable in numeric for column in _columns(variable)])


def _columns(variable: Variable) -> Iterator[Column]:
    name, shape = variable.name, variable.shape
    axis = shape.index(max(shape))
    others = shape[:axis] + shape[axis + 1 :]

    def column(title: str, place: tuple[int, ...]) -> Column:
        def read(start: int, stop: int) -> np.ndarray:
            return full_scale(variable.read((*place[:axis], slice(start, stop), *place[axis:])))

        return Column(title, shape[axis], variable.kind == "c", read)

    count = math.prod(others)
    for index, place in zip(range(MAX_SERIES), np.ndindex(*others), strict=False):
        yield column((f"{name}:{index}" if count > 1 else name) if name else str(index), place)


def numpy_variables(path: Path) -> list[Variable]:
    """Return the arrays, and their fields, in a .npy or .npz file. Pickled objects are refused."""
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if not isinstance(loaded, np.ndarray):
            with loaded:
                check_unpacked(sum(each.file_size for each in loaded.zip.infolist()))
                arrays = {name: np.asarray(value) for name, value in loaded.items()}
            return [
                Variable.of(member(name, field) if field else name, array[field or ...])
                for name, array in arrays.items()
                for field in array.dtype.names or [""]
            ]
    except E2EError:
        raise
    except (*DAMAGE, tokenize.TokenError, SyntaxError) as error:
        raise E2EError(f"it is cut short, or not a NumPy file of numbers ({error})") from None

    def mapped(field: str) -> Variable:
        # A new mapping for each read, or every page that was ever read would stay in memory.
        def array() -> np.ndarray:
            return np.load(path, mmap_mode="r")[field or ...]

        return Variable(field, array().shape, array().dtype.kind, lambda index: array()[index])

    return [mapped(field) for field in loaded.dtype.names or [""]]

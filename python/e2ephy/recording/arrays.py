"""NumPy and MATLAB files."""

import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.model.model import MAX_LENGTH
from e2ephy.recording.columns import Column, Contents

_MAX_COLUMNS = 64
_DAMAGE = (ValueError, EOFError, OSError, IndexError, TypeError, zipfile.BadZipFile, zlib.error)


def _columns(name: str, value: Any) -> Iterator[Column]:
    """Yield the series in a variable. A matrix is taken along its longer side."""
    if isinstance(value, dict):
        for key, member in value.items():
            if not key.startswith("__"):
                yield from _columns(f"{name}.{key}" if name else key, member)
    elif isinstance(value, np.ndarray) and value.dtype.kind in "cfiu" and value.size > 1:
        table = value.squeeze()
        if table.ndim == 1:
            yield Column.of(name or "0", table)
        elif table.ndim == 2 and min(table.shape) <= _MAX_COLUMNS:
            words = table.dtype.kind == "c" and table.shape[1] <= MAX_LENGTH  # a small codebook
            upright = words or table.shape[0] >= table.shape[1]
            for index, series in enumerate(table.T if upright else table):
                yield Column.of(f"{name}:{index}" if name else str(index), series)


def read_numpy(path: Path) -> Contents:
    """Return the arrays in a .npy or .npz file. Pickled objects are refused."""
    try:
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        if not isinstance(loaded, np.ndarray):
            with loaded:
                return Contents(list(_columns("", dict(loaded))))
    except _DAMAGE as error:
        raise E2EError(f"it is cut short, or not a NumPy file of numbers ({error})") from None

    def fresh(index: int, column: Column) -> Column:
        # A new mapping for each read, or every page that was ever read would stay in memory.
        def read(start: int, stop: int) -> np.ndarray:
            return list(_columns("", np.load(path, mmap_mode="r")))[index].read(start, stop)

        return Column(column.name, column.size, column.is_complex, read)

    return Contents([fresh(*each) for each in enumerate(_columns("", loaded))])


def read_matlab(path: Path) -> Contents:
    """Return the variables, and the fields of structures, in a .mat file."""
    from scipy.io import matlab

    try:
        if matlab.matfile_version(path)[0] == 2:
            raise E2EError("it is in MATLAB's version 7.3 format; save it again with -v7")
        return Contents(list(_columns("", matlab.loadmat(path, simplify_cells=True))))
    except E2EError:
        raise
    except (*_DAMAGE, matlab.MatReadError) as error:
        raise E2EError(f"it is cut short, or not a MATLAB file ({error})") from None

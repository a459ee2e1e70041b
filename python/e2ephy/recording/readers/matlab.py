"""MATLAB files: SciPy reads them up to version 7, and h5py reads version 7.3."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.recording.readers.arrays import DAMAGE, Variable, member

_TRIAL = "import sys, scipy.io; scipy.io.loadmat(sys.argv[1])"


def matlab_variables(path: Path) -> list[Variable]:
    """Return every array, with those in structures and cells named as in "sweep.0.rx"."""
    from scipy.io import matlab

    try:
        with path.open("rb") as file:
            if matlab.matfile_version(file)[0] == 2:
                return _hdf5_variables(path)
            # SciPy's reader can crash on a damaged file, so a child process tries it first.
            if (
                subprocess.run([sys.executable, "-c", _TRIAL, path], capture_output=True).returncode
                < 0
            ):
                raise matlab.MatReadError("it crashes SciPy's reader")
            classes = {name: kind for name, _, kind in matlab.whosmat(file)}
            loaded = matlab.loadmat(file)
        return [
            variable
            for name, kind in classes.items()
            if not name.startswith("__")
            for variable in _in_memory(name, loaded.get(name), "int" in kind)
        ]
    except (*DAMAGE, KeyError, RuntimeError, AttributeError, matlab.MatReadError) as error:
        raise E2EError(f"it is cut short, or not a MATLAB file ({error})") from None


def _elements(name: str, values: np.ndarray) -> Iterator[tuple[str, Any]]:
    """Yield the elements of a structure or cell array in MATLAB's order, counted from 0."""
    for index, value in enumerate(values.ravel("F")):
        yield member(name, index) if values.size > 1 else name, value


def _in_memory(name: str, value: Any, is_integer: bool = False) -> Iterator[Variable]:
    if type(value) is not np.ndarray:  # a sparse matrix, a function or an object
        return
    if value.dtype.names:
        for element, record in _elements(name, value):
            for field in value.dtype.names:
                yield from _in_memory(member(element, field), record[field])
    elif value.dtype.kind == "O":
        if value.size and all(_is_word(each) for each in value.flat):
            yield Variable.of(name, np.concatenate(list(value.ravel("F"))))
        else:
            for element, cell in _elements(name, value):
                yield from _in_memory(element, cell)
    else:
        # MATLAB stores whole doubles in the smallest integers that hold them.
        packed = value.dtype.kind in "iu" and not is_integer
        yield Variable.of(name, value.astype(float) if packed else value)


def _is_word(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind == "U" and value.shape == (1,)


def _hdf5_variables(path: Path) -> list[Variable]:
    import h5py

    def on_disk(name: str, node: Any) -> Iterator[Variable]:
        if isinstance(node, h5py.Group):
            if "MATLAB_sparse" in node.attrs:
                return
            for field, child in node.items():
                if field.startswith("#"):  # what cells and objects refer to
                    continue
                if is_cells(child) and name and "MATLAB_class" not in child.attrs:
                    for element, target in _elements(name, child[()].T):  # a structure array
                        yield from on_disk(member(element, field), node.file[target])
                else:
                    yield from on_disk(member(name, field), child)
        elif node.attrs.get("MATLAB_empty") or "MATLAB_object_decode" in node.attrs:
            return
        elif is_cells(node):
            cells = [
                variable
                for element, target in _elements(name, node[()].T)
                for variable in on_disk(element, node.file[target])
            ]
            if cells and all(each.kind == "U" and each.shape == (1,) for each in cells):
                cells = [Variable.of(name, np.concatenate([each.whole() for each in cells]))]
            yield from cells
        elif node.attrs.get("MATLAB_class") in (b"char", "char"):
            rows = np.atleast_2d(node[()].T)
            yield Variable.of(name, np.array(["".join(map(chr, row.flat)) for row in rows]))
        else:
            yield array(name, node)

    def is_cells(node: Any) -> bool:
        return isinstance(node, h5py.Dataset) and h5py.check_ref_dtype(node.dtype) is not None

    def array(name: str, node: Any) -> Variable:
        reference, is_complex = node.ref, node.dtype.names == ("real", "imag")

        def read(index: tuple[Any, ...]) -> np.ndarray:
            with h5py.File(path, "r") as file:
                values = file[reference][index[::-1]].T  # MATLAB's axes are stored in reverse
            if not is_complex:
                return values
            joined = np.empty(values.shape, np.complex64)
            joined.real, joined.imag = values["real"], values["imag"]
            return joined

        return Variable(name, node.shape[::-1], "c" if is_complex else node.dtype.kind, read)

    with h5py.File(path, "r") as file:
        return list(on_disk("", file))

"""One capture, and the means to save it in other programs' formats and read it again."""

import io
import re
import tarfile

import h5py
import numpy as np
import pytest
from helpers import noise

from e2ephy import E2EError
from e2ephy.recording.opening import open_recording

X = noise(2000, power=0.05)
RAILS = X.view(np.float32)
ROWS = [(repr(float(v.real)), repr(float(v.imag))) for v in X]


def samples(name):
    """Return a file's signal, having checked that it reads the same a stretch at a time."""
    signal = open_recording(name).signal
    whole = signal.read(0, signal.size)
    assert whole.dtype == np.complex64
    start, stop = signal.size // 3, signal.size * 4 // 5
    np.testing.assert_array_equal(signal.read(start, stop), whole[start:stop])
    return whole


def advised(name, cause, read=samples):
    """Return what each ending gives that the complaint about `name` suggests."""
    with pytest.raises(E2EError, match=cause) as complaint:
        read(name)
    endings = re.findall(r" :(\S+?),?(?= |$)", str(complaint.value))
    assert endings
    return {ending: read(f"{name}:{ending}") for ending in endings}


def lines(form, decimal="."):
    return "".join(
        form.format(*(v.replace(".", decimal) for v in row), n=n) for n, row in enumerate(ROWS)
    )


def stored(kind):
    """The rails in one of SigMF's sample types, and that type's step."""
    letter, bits = kind[1], int(kind[2:].partition("_")[0])
    order = ">" if kind.endswith("be") else "<"
    half = 1 if letter == "f" else 2 ** (bits - 1)
    values = (
        RAILS if letter == "f" else np.rint(RAILS.astype(float) * half) + half * (letter == "u")
    )
    return values.astype(f"{order}{letter}{bits // 8}"), max(1e-6, (letter != "f") / half)


def write_tar(path, files, mode="w"):
    with tarfile.open(path, mode) as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return path


def write_mat73(path, variables):
    """Save as MATLAB's -v7.3 does. A list is a cell array, and a tuple a structure array."""

    def references(group, name, values):
        store = group.file.require_group("#refs#")
        targets = [[put(store, str(len(store)), value).ref] for value in values]
        return group.create_dataset(name, data=targets, dtype=h5py.ref_dtype)

    def put(group, name, value):
        if isinstance(value, dict | tuple):
            node, kind = group.create_group(name), "struct"
            for field in value if isinstance(value, dict) else value[0]:
                if isinstance(value, dict):
                    put(node, field, value[field])
                else:
                    references(node, field, [each[field] for each in value])
        elif isinstance(value, list):
            node, kind = references(group, name, value), "cell"
        elif isinstance(value, str):
            codes = np.array([[ord(letter)] for letter in value], "u2")
            node, kind = group.create_dataset(name, data=codes), "char"
        else:
            matrix = np.atleast_2d(value).T
            if np.iscomplexobj(matrix):
                matrix = matrix.astype(complex, "C").view([("real", "f8"), ("imag", "f8")])
            node, kind = group.create_dataset(name, data=matrix, compression="gzip"), "double"
        node.attrs["MATLAB_class"] = np.bytes_(kind)
        return node

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            put(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")

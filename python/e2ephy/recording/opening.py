"""From what a user typed, such as "capture.mat:rx", to a signal."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from e2ephy.errors import E2EError
from e2ephy.recording.arrays import read_matlab, read_numpy
from e2ephy.recording.columns import Column, Contents
from e2ephy.recording.raw import ALIASES, RAIL_TYPES, read_raw
from e2ephy.recording.sigmf_files import read_sigmf
from e2ephy.recording.table import read_table

READERS = {
    "npy": read_numpy,
    "npz": read_numpy,
    "mat": read_matlab,
    "csv": read_table,
    "tsv": read_table,
    "txt": read_table,
}
_UNTYPED = ("", "bin", "dat", "iq", "raw")  # taken for cf32, as from GNU Radio's file sink


@dataclass(frozen=True)
class Recording:
    """One complex signal in a file, and what that file says of itself."""

    path: Path
    signal: Column
    facts: dict[str, Any]


def split_choice(text: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """Return the file, and whatever follows its name after a colon."""
    pieces = os.fspath(text).split(":")
    for count in range(len(pieces), 0, -1):
        path = Path(":".join(pieces[:count])).expanduser()
        for candidate in (path, Path(f"{path}.sigmf-meta")):
            if candidate.is_file():
                return candidate, ":".join(pieces[count:]) or None
    raise E2EError(f"there is no file {os.fspath(text)!r}")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Name `path` in any complaint about it."""
    try:
        yield
    except (E2EError, OSError) as error:
        raise E2EError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from None


def open_contents(path: Path, choice: str | None) -> tuple[Contents, str | None]:
    """Return what is in a file, and what is left of `choice` once any sample type is taken out."""
    if not path.stat().st_size:
        raise E2EError("it is empty")
    suffix, named = path.suffix[1:].lower(), ALIASES.get(str(choice).lower(), str(choice).lower())
    if named in RAIL_TYPES:
        return read_raw(path, named), None
    if suffix.startswith("sigmf") or path.stem.endswith(".sigmf"):
        contents = read_sigmf(path)
    elif suffix in READERS:
        contents = READERS[suffix](path)
    elif (kind := "cf32" if suffix in _UNTYPED else ALIASES.get(suffix, suffix)) in RAIL_TYPES:
        contents = read_raw(path, kind)
    else:
        raise E2EError(
            f"its ending .{suffix} is not known; use SigMF, .csv, .npy, .npz or .mat, or end the "
            f"name of a file of bare samples with one of :{', :'.join(RAIL_TYPES)}"
        )
    if not any(column.size for column in contents.columns):
        raise E2EError("it holds no samples")
    return contents, choice


def open_recording(text: str | os.PathLike[str], role: str = "") -> Recording:
    """Return the signal that `text` names. A file's signal that is named `role` needs no choice."""
    path, choice = split_choice(text)
    with reading(path):
        contents, choice = open_contents(path, choice)
        return Recording(path, contents.choose(choice, role), contents.facts)

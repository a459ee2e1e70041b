"""From what a user typed, such as "capture.mat:rx", to a signal."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.recording.audio import AudioBand
from e2ephy.recording.columns import Column, Contents
from e2ephy.recording.readers.archive import members
from e2ephy.recording.readers.arrays import as_contents, numpy_variables
from e2ephy.recording.readers.binary import Extents, SampleType
from e2ephy.recording.readers.file_meta import is_header, read_file_meta
from e2ephy.recording.readers.iq_tar import read_iq_tar
from e2ephy.recording.readers.matlab import matlab_variables
from e2ephy.recording.readers.numerals import MARKS
from e2ephy.recording.readers.raw import likely_type, read_raw
from e2ephy.recording.readers.sigmf import description_of, read_sigmf, read_sigmf_archive
from e2ephy.recording.readers.table import read_table
from e2ephy.recording.readers.wav import read_wav
from e2ephy.textfile import open_text

ARRAY_READERS = {"npy": numpy_variables, "npz": numpy_variables, "mat": matlab_variables}
TABLES = ("csv", "tsv", "txt")
_ARCHIVES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip", ".tar", ".tar.gz", ".tgz")
_SPREADSHEETS = ("xls", "xlsx", "xlsm", "ods")
_UNTYPED = ("", "bin", "dat", "iq", "raw")  # taken for cf32, as from GNU Radio's file sink
# A header is never read as samples, whatever the file is called: (offset, signature, ending).
_SIGNATURES = (
    (8, b"WAVE", "wav"),
    (0, b"\x93NUMPY", "npy"),
    (0, b"MATLAB ", "mat"),
    (257, b"ustar", "tar"),
)


@dataclass(frozen=True)
class Recording:
    """One complex signal in a file, and what that file says of itself."""

    path: Path
    signal: Column
    facts: dict[str, Any]
    band: AudioBand | None = None
    """Where the signal was, if the file holds sound."""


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
    except MemoryError:
        raise E2EError(f"cannot read {path}: it does not fit in memory") from None


def split_mark(choice: str | None) -> tuple[str | None, str | None]:
    """Return `choice` without any ":decimal-comma" or ":decimal-point", and that mark."""
    words = choice.split(":") if choice else []
    marks = [MARKS[word] for word in words if word in MARKS]
    return ":".join(word for word in words if word not in MARKS) or None, next(iter(marks), None)


def open_contents(path: Path, choice: str | None) -> tuple[Contents, str | None]:
    """Return what is in a file, and what is left of `choice` without a sample type or a mark."""
    if not path.stat().st_size:
        raise E2EError("it is empty")
    choice, mark = split_mark(choice)
    rest, _, last = (choice or "").rpartition(":")
    if kind := SampleType.named(last):
        choice = rest or None
    contents = _read(path, choice, kind, mark)
    if not any(column.size for column in contents.columns):
        raise E2EError("it holds no samples")
    return contents, choice


def _read(path: Path, choice: str | None, kind: SampleType | None, mark: str | None) -> Contents:
    head, suffix = _head(path), path.suffix[1:].lower()
    if suffix.startswith("sigmf-"):
        return read_sigmf(path, choice, kind)
    signed = next((end for at, sign, end in _SIGNATURES if head.startswith(sign, at)), None)
    ending = signed or ("" if kind else suffix)
    if ending in ("wav", "rf64", "w64", "flac"):
        return read_wav(path)
    if ending in ARRAY_READERS:
        return as_contents(ARRAY_READERS[ending](path))
    if ending == "tar" or path.name.lower().endswith(_ARCHIVES):
        files = members(path)
        if any(name.suffix == ".sigmf-meta" for name in files):
            return read_sigmf_archive(files, choice, kind)
        return read_iq_tar(files)
    if is_header(head):
        if suffix == "hdr":
            return read_file_meta(path.with_suffix(""), path, kind)
        return read_file_meta(path, None, kind)
    if (headers := Path(f"{path}.hdr")).is_file() and is_header(_head(headers)):
        return read_file_meta(path, headers, kind)
    if meta := description_of(path):
        return read_sigmf(meta, choice, kind)
    if ending in TABLES or _is_text(path):
        return read_table(path, mark)
    if suffix in _SPREADSHEETS:
        raise E2EError("it is a spreadsheet; save it as CSV")
    if stated := kind or SampleType.named("cf32" if suffix in _UNTYPED else suffix):
        return read_raw(Extents(path), stated, insisted=bool(kind))
    raise E2EError(
        f"its ending .{suffix} is not known; if it holds bare samples with no header, end its name "
        f"with their type, which looks like :{likely_type(Extents(path))}"
    )


def _head(path: Path) -> bytes:
    return Extents(path).read(0, 512).tobytes()


def _is_text(path: Path) -> bool:
    with open_text(path) as file:
        start = file.read(4096)
    plain = sum(each.isascii() and (each.isprintable() or each.isspace()) for each in start)
    digits = sum(map(start.count, "0123456789"))
    has_rows = (digits > 0 and "\n" in start) or digits > len(start) / 3
    return has_rows and plain > 0.98 * len(start)


def open_recording(
    text: str | os.PathLike[str], role: str = "", band: AudioBand | None = None
) -> Recording:
    """Return the signal that `text` names. A file's signal that is named `role` needs no choice.

    With a `band`, or if the file states one, it is taken for sound and brought down to baseband.
    """
    path, choice = split_choice(text)
    with reading(path):
        contents, choice = open_contents(path, choice)
        facts = contents.facts
        if band := band or AudioBand.stated_in(str(facts.get("comment"))):
            signal = band.from_sound(_track(contents, choice), round(facts["sample_rate"]))
            return Recording(path, signal, facts | {"sample_rate": float(band.sample_rate)}, band)
        return Recording(path, contents.choose(choice, role), facts)


def _track(contents: Contents, choice: str | None) -> Column:
    """Return the channel of a sound file that `choice` numbers, or else the loudest."""
    tracks = {each.name: each for each in contents.columns if not each.is_complex}
    if not (tracks and contents.facts.get("sample_rate")):
        raise E2EError("what was sent is sound, so this must be sound too, in a WAV or FLAC file")
    if choice and choice not in tracks:
        raise E2EError(f"it has no channel {choice!r}; end its name with :{' or :'.join(tracks)}")

    def power(track: Column) -> float:
        starts = np.linspace(0, track.size, 16, endpoint=False).astype(int)
        return sum(float(track.read(at, min(at + 4096, track.size)).var()) for at in starts)

    return tracks[choice] if choice else max(tracks.values(), key=power)

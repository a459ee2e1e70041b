"""SigMF recordings, archives and collections.

The samples are placed here, since the `sigmf` package (1.14) skips only the first capture's header,
ignores `core:offset` and opens one recording of an archive.
"""

import hashlib
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Any

from e2ephy.errors import E2EError, check_version
from e2ephy.recording.columns import MAX_SERIES, Contents
from e2ephy.recording.readers.binary import Extents, SampleType, channel_columns
from e2ephy.recording.readers.raw import check_type, check_whole_samples
from e2ephy.recording.sigmf_files import FORMAT_VERSION

_META, _DATA = ".sigmf-meta", ".sigmf-data"
_CHECKED_BYTES = 2**28  # larger recordings are not hashed, which would take longer than the work
_HASHED_AT_ONCE = 2**22

Finder = Callable[[PurePosixPath], Extents | None]


def description_of(path: Path) -> Path | None:
    """Return the metadata beside `path` whose `core:dataset` names it, if there is any."""
    for meta in (path.with_suffix(_META), Path(f"{path}{_META}")):
        if meta.is_file():
            with _valid():
                if json.loads(meta.read_bytes())["global"].get("core:dataset") == path.name:
                    return meta
    return None


def read_sigmf(path: Path, choice: str | None, kind: SampleType | None) -> Contents:
    """Return the channels of a recording, or of a collection's recordings.

    Args:
        choice: If it names one recording, the others are not opened.
        kind: A sample type to use in place of the stated one.
    """

    def find(name: PurePosixPath) -> Extents | None:
        return Extents(path.parent / name) if (path.parent / name).is_file() else None

    metas = [path.with_suffix(_META).name if path.suffix.lower() == _DATA else path.name]
    if path.suffix.lower() == ".sigmf-collection":
        with _valid():
            streams = json.loads(path.read_bytes())["collection"]["core:streams"]
            names = [each["name"] if isinstance(each, dict) else each[0] for each in streams]
            metas = [name.removesuffix(_META) + _META for name in names]
    return _recordings([PurePosixPath(meta) for meta in metas], find, choice, kind)


def read_sigmf_archive(
    files: Mapping[PurePosixPath, Extents], choice: str | None, kind: SampleType | None
) -> Contents:
    """Return the channels of every recording among an archive's `files`. See `read_sigmf`."""
    return _recordings([name for name in files if name.suffix == _META], files.get, choice, kind)


@contextmanager
def _valid() -> Iterator[None]:
    try:
        yield
    except E2EError:
        raise
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        OverflowError,
        RecursionError,
    ) as error:
        reason = f"{error} is missing" if isinstance(error, KeyError) else error
        raise E2EError(f"it is cut short, or not valid SigMF ({reason})") from None


def _recordings(
    metas: list[PurePosixPath], find: Finder, choice: str | None, kind: SampleType | None
) -> Contents:
    named = {meta.stem: meta for meta in metas}
    if len(named) < len(metas):
        named = {str(meta.with_suffix("")): meta for meta in metas}
    chosen = [name for name in named if f"{choice}:".startswith(f"{name}:")] or list(named)
    with _valid():
        parts = [_recording(named[n], n if len(named) > 1 else "", find, kind) for n in chosen]
    facts = parts[0].facts if parts else {}
    common = {k: v for k, v in facts.items() if all(part.facts[k] == v for part in parts)}
    return Contents([column for part in parts for column in part.columns], False, common)


def _recording(meta: PurePosixPath, name: str, find: Finder, named: SampleType | None) -> Contents:
    if (text := find(meta)) is None:
        raise E2EError(f"its description is missing: there is no {meta.name}")
    contents = json.loads(text.whole())
    described = contents["global"]
    version = described.get("gr_e2e:format_version")
    if version is not None:
        check_version("it", version, FORMAT_VERSION)
    if not (kind := named or SampleType.named(described["core:datatype"])):
        raise ValueError(f"there is no core:datatype {described['core:datatype']!r}")
    if not 1 <= (channels := int(described.get("core:num_channels", 1))) <= MAX_SERIES:
        raise ValueError(f"it has {channels} channels")
    dataset = meta.with_name(PurePosixPath(described.get("core:dataset") or meta.stem + _DATA).name)
    # An archive's writer may have renamed the samples and left `core:dataset` as it was.
    if (stored := find(dataset) or find(meta.with_suffix(_DATA))) is None:
        raise E2EError(f"its samples are missing: there is no {dataset.name}")
    _check_hash(stored, described.get("core:sha512"))
    step = kind.size * channels
    data = stored.within(_spans(contents, stored.size, step))
    if not version:  # a recorder of pairs that was killed may have left part of one
        check_type(data, kind, insisted=bool(named))
        check_whole_samples(data, kind, channels)
        _check_annotations(contents, data.size // step)
    names = ["sent", "received"] if version else [str(index) for index in range(channels)]
    if name:
        names = [f"{name}:{each}" for each in names] if channels > 1 else [name]
    facts = {
        "sample_type": str(named or described["core:datatype"]),
        "sample_rate": float(described.get("core:sample_rate") or 0) or None,
        "paired": (is_paired := bool(version) and not described.get("gr_e2e:waveforms")),
        "staged": (is_paired and str(version) != "1") or None,
    }
    return Contents(channel_columns(data, kind, names), False, facts)


def _first_index(contents: dict[str, Any]) -> int:
    """Return the index of the dataset's first sample. Some writers count from 0 regardless."""
    offset = int(contents["global"].get("core:offset", 0))
    starts = (int(each.get("core:sample_start", offset)) for each in contents.get("captures", ()))
    return offset if min(starts, default=offset) >= offset else 0


def _spans(contents: dict[str, Any], size: int, step: int) -> list[tuple[int, int]]:
    """Return the offset and length of each stretch of samples, between headers and trailer."""
    spans, place, index = [], 0, _first_index(contents)
    for capture in contents.get("captures", ()):
        if header := int(capture.get("core:header_bytes", 0)):
            start = int(capture.get("core:sample_start", index))
            spans.append((place, (start - index) * step))
            place, index = place + (start - index) * step + header, start
    spans.append((place, size - int(contents["global"].get("core:trailing_bytes", 0)) - place))
    if any(min(span) < 0 or sum(span) > size for span in spans):
        raise ValueError(f"its captures and headers do not fit in its {size} bytes")
    return spans


def _check_annotations(contents: dict[str, Any], count: int) -> None:
    notes = contents.get("annotations", ())
    ends = (each["core:sample_start"] + each.get("core:sample_count", 0) for each in notes)
    if (end := max(ends, default=0)) > count + int(contents["global"].get("core:offset", 0)):
        raise E2EError(f"it is cut short: it has {count} samples, and annotations up to {end}")


def _check_hash(stored: Extents, expected: str | None) -> None:
    if expected and stored.size <= _CHECKED_BYTES:
        digest = hashlib.sha512()
        for start in range(0, stored.size, _HASHED_AT_ONCE):
            digest.update(stored.read(start, start + _HASHED_AT_ONCE).data)
        if digest.hexdigest() != expected.lower():
            raise E2EError("it is cut short or was changed: its samples do not match core:sha512")

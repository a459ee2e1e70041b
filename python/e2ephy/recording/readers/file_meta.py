"""GNU Radio's File Meta Sink: segments of samples, each described by a PMT dictionary."""

import io
import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.recording.columns import Contents
from e2ephy.recording.readers.binary import Extents, SampleType, channel_columns

_HEADER_BYTES = 149  # without the extra dictionary of tags, which is skipped
_RAILS = dict(enumerate(("i1", "<i2", "<i4", "<i4", "<i8", "<f4", "<f8")))  # gr_file_types
_ENTRIES = (b"\x09\x07\x02", b"\x07\x07\x02")  # a dictionary or a list, of pairs, keyed by symbols
_NUMBERS = {0x03: ">i", 0x04: ">d", 0x0B: ">Q", 0x0D: ">q"}
_TRUE, _FALSE, _TUPLE = 0x00, 0x01, 0x0C


def is_header(data: bytes) -> bool:
    """Return whether `data` begins with a segment's header."""
    return data.startswith(_ENTRIES) and b"rx_rate" in data[:_HEADER_BYTES]


def read_file_meta(path: Path, detached: Path | None, kind: SampleType | None) -> Contents:
    """Return the samples of all segments, in order.

    Args:
        detached: The file of headers, if they are not in `path`.
        kind: A sample type to use in place of the stated one.
    """
    try:
        segments = _segments(detached or path, attached=not detached)
        types = {(each["type"], each["cplx"], each["size"]) for each, _ in segments}
        rates = {each["rx_rate"] for each, (_, length) in segments if length}
        ((code, is_complex, item_size),) = types
        rail = np.dtype(_RAILS[code])
    except (struct.error, LookupError, ValueError, TypeError) as error:
        raise E2EError(f"it is cut short, or not from a File Meta Sink ({error})") from None
    # The Companion calls no integers complex, so I and Q come as a vector of two.
    kind = kind or SampleType(rail, is_complex or item_size == 2 * rail.itemsize)
    data = Extents(path, None if detached else [span for _, span in segments])
    facts = {"sample_type": str(kind), "sample_rate": rates.pop() if len(rates) == 1 else None}
    return Contents(channel_columns(data, kind, ["0"]), facts=facts)


def _segments(path: Path, attached: bool) -> list[tuple[dict[str, Any], tuple[int, int]]]:
    """Return each header, and the offset and length of the samples that would follow it."""
    segments, place, size = [], 0, path.stat().st_size
    with path.open("rb") as file:
        while place + _HEADER_BYTES <= size:
            file.seek(place)
            header = _header(file.read(_HEADER_BYTES))
            start, length = place + header["strt"], header["bytes"]
            if header["strt"] < _HEADER_BYTES or length < 0:
                raise ValueError(f"the header at byte {place} is damaged")
            file.seek(min(start, size))
            # A flowgraph that was killed never wrote the length of its last segment.
            unfinished = not length and not is_header(file.read(_HEADER_BYTES))
            left = max(size - start, 0)
            length = (left if unfinished else min(length, left)) if attached else length
            segments.append((header, (start, length)))
            place = start + length * attached
    if not segments:
        raise ValueError("it has no whole header")
    return segments


def _header(data: bytes) -> dict[str, Any]:
    if not is_header(data):
        raise ValueError("a header is missing")
    stream, header = io.BytesIO(data), {}
    while stream.read(3) in _ENTRIES:
        key = stream.read(_unpack(">H", stream)).decode()
        header[key] = _value(stream)
    return header


def _value(stream: BinaryIO) -> Any:
    tag = _unpack("B", stream)
    if tag == _TUPLE:
        return [_value(stream) for _ in range(_unpack(">I", stream))]
    return tag == _TRUE if tag in (_TRUE, _FALSE) else _unpack(_NUMBERS[tag], stream)


def _unpack(form: str, stream: BinaryIO) -> Any:
    return struct.unpack(form, stream.read(struct.calcsize(form)))[0]

"""Rohde & Schwarz's iq.tar: an XML description, and samples interleaved by channel."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePosixPath
from xml.etree import ElementTree

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.recording.columns import MAX_SERIES, Column, Contents
from e2ephy.recording.readers.binary import Extents, SampleType, channel_columns
from e2ephy.recording.readers.raw import check_whole_samples

_RAILS = {"int8": "i1", "int16": "<i2", "int32": "<i4", "float32": "<f4", "float64": "<f8"}
_FORMATS = ("complex", "polar", "real")
_DATA_NAME = re.compile(
    r"\.(?P<Format>complex|polar|real)\.?(?P<NumberOfChannels>\d+)ch\.(?P<DataType>\w+)$"
)


def read_iq_tar(files: Mapping[PurePosixPath, Extents]) -> Contents:
    """Return the channels among an archive's `files`, in volts if they have a scaling factor.

    Without the XML, the data file's name, as in "x.complex.1ch.float32", describes it.
    """
    stated = _description(files)
    wanted = PurePosixPath(stated.get("DataFilename", "").replace("\\", "/")).name
    names = [name for name in files if name.name == wanted]
    names = names or [name for name in files if _DATA_NAME.search(name.name)]
    if len(names) != 1:
        raise E2EError(
            f"it is not a SigMF archive, and has {len(names)} files of samples where an iq.tar "
            "has one"
        )
    data, from_name = files[names[0]], _DATA_NAME.search(names[0].name)
    stated = (from_name.groupdict() if from_name else {}) | stated
    try:
        form, channels = stated["Format"].lower(), int(stated.get("NumberOfChannels", 1))
        kind = SampleType(np.dtype(_RAILS[stated["DataType"].lower()]), form != "real")
        count = int(stated.get("Samples", 0))
        volts = float(stated.get("ScalingFactor", 1 / kind.full_scale)) * kind.full_scale
        rate = float(stated.get("Clock", 0)) or None
        if form not in _FORMATS or not 1 <= channels <= MAX_SERIES or count < 0:
            raise ValueError(f"{count} {form!r} samples in {channels} channels")
    except (KeyError, ValueError) as error:
        raise E2EError(f"its iq.tar description is not valid ({error})") from None
    if count * kind.size * channels > data.size:
        raise E2EError(f"it is cut short: {data.size} bytes cannot hold its {count} samples")
    data = data.within([(0, count * kind.size * channels or data.size)])
    check_whole_samples(data, kind, channels)

    def in_volts(column: Column) -> Column:
        def read(start: int, stop: int) -> np.ndarray:
            values = column.read(start, stop)
            if form == "polar":
                values = values.real * np.exp(np.complex64(1j) * values.imag)
            return values if volts == 1 else values * np.float32(volts)

        return replace(column, read=read)

    columns = channel_columns(data, kind, [str(index) for index in range(channels)])
    facts = {"sample_type": f"{form} {stated['DataType']}", "sample_rate": rate}
    return Contents([in_volts(column) for column in columns], False, facts)


def _description(files: Mapping[PurePosixPath, Extents]) -> dict[str, str]:
    for name, data in files.items():
        if name.suffix.lower() == ".xml":
            try:
                root = ElementTree.fromstring(data.whole())
            except (ElementTree.ParseError, LookupError, ValueError) as error:
                raise E2EError(f"its {name.name} is not valid XML ({error})") from None
            if root.tag.endswith("RS_IQ_TAR_FileFormat"):
                texts = {each.tag.rpartition("}")[2]: (each.text or "").strip() for each in root}
                return {tag: text for tag, text in texts.items() if text}
    return {}

"""SigMF: reading any recording, and the names and metadata of those that are written here."""

import json
import tarfile
import warnings
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import numpy as np

from e2ephy.errors import E2EError, check_version
from e2ephy.recording.columns import Column, Contents

FORMAT_VERSION = 1
_CHECKED_BYTES = 2**28  # larger recordings are not hashed, which would take longer than the work
_DAMAGE = (ValueError, KeyError, TypeError, EOFError, tarfile.TarError)


def read_sigmf(path: Path) -> Contents:
    """Return the channels of a recording or an archive."""
    import sigmf

    data = path.with_suffix(".sigmf-data") if path.suffix == ".sigmf-meta" else path
    large = data.is_file() and data.stat().st_size > _CHECKED_BYTES
    try:
        with warnings.catch_warnings(record=True) as doubts:
            warnings.simplefilter("always", UserWarning)
            recording = sigmf.fromfile(path, skip_checksum=large)
        described = recording.get_global_info()
        channels, is_complex = recording.num_channels, described["core:datatype"].startswith("c")
    except (sigmf.error.SigMFError, *_DAMAGE) as error:
        raise E2EError(f"it is cut short, or not valid SigMF ({error})") from None
    version = described.get("gr_e2e:format_version")
    if version is not None:
        check_version("it", version, FORMAT_VERSION)
    if recording.data_file is None and recording.data_buffer is None:
        raise E2EError(f"its samples are missing: there is no {data.name}")
    # A recorder of pairs that was killed may have left part of one, which is not read.
    if not version and (cut := [d for d in doubts if "Data source" in str(d.message)]):
        raise E2EError(f"it is cut short: {cut[0].message}")

    def column(index: int) -> Column:
        def read(start: int, stop: int) -> np.ndarray:
            rows = recording.read_samples(start, stop - start).reshape(stop - start, -1)
            return rows[:, index].copy()

        name = ("sent", "received")[index] if version else str(index)
        return Column(name, recording.sample_count, is_complex, read)

    facts = {
        "sample_type": described["core:datatype"],
        "sample_rate": described.get("core:sample_rate"),
        "paired": bool(version),
    }
    return Contents([column(index) for index in range(channels)], False, facts)


def sigmf_paths(name: Path) -> tuple[Path, Path]:
    """Return the metadata's path and the samples', for a name with or without either ending."""
    stem = name.with_suffix("") if name.suffix.startswith(".sigmf") else name
    return Path(f"{stem}.sigmf-meta"), Path(f"{stem}.sigmf-data")


def metadata(description: str, **fields: Any) -> bytes:
    """Return a .sigmf-meta file for cf32 samples."""
    described = {
        "core:datatype": "cf32_le",
        "core:version": "1.2.0",
        "core:recorder": "gr-e2e",
        "core:description": description,
    }
    began = datetime.now(timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")
    captures = [{"core:sample_start": 0, "core:datetime": began}]
    contents = {"global": described | fields, "captures": captures, "annotations": []}
    return json.dumps(contents, indent=2).encode()

"""SigMF: reading any recording, and writing a link's pairs as they arrive."""

import json
import os
import tarfile
import time
import warnings
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

import numpy as np

from e2ephy.atomic import write_atomically
from e2ephy.errors import E2EError
from e2ephy.recording.columns import Column, Contents

FORMAT_VERSION = 1
_CHECKED_BYTES = 2**28  # larger recordings are not hashed, which would take longer than the work
_PAIR_BYTES = 16
_SYNC_SECONDS = 0.5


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
    except (
        sigmf.error.SigMFError,
        ValueError,
        KeyError,
        TypeError,
        EOFError,
        tarfile.TarError,
    ) as error:
        raise E2EError(f"it is cut short, or not valid SigMF ({error})") from None
    version = described.get("gr_e2e:format_version")
    if version not in (None, FORMAT_VERSION):
        raise E2EError(
            f"it has format version {version}, and this release reads version "
            f"{FORMAT_VERSION}; upgrade gr-e2e"
        )
    if recording.data_file is None and recording.data_buffer is None:
        raise E2EError(f"its samples are missing: there is no {data.name}")
    # A recorder of pairs that was killed may have left part of one, which is not read.
    if not version and (cut := [d for d in doubts if "Data source" in str(d.message)]):
        raise E2EError(f"it is cut short: {cut[0].message}")

    def column(index: int) -> Column:
        def read(start: int, stop: int) -> np.ndarray:
            return (
                recording.read_samples(start, stop - start)
                .reshape(stop - start, -1)[:, index]
                .copy()
            )

        return Column(
            ("sent", "received")[index] if version else str(index),
            recording.sample_count,
            is_complex,
            read,
        )

    facts = {
        "sample_type": described["core:datatype"],
        "sample_rate": described.get("core:sample_rate"),
    }
    return Contents(
        [column(index) for index in range(channels)], False, facts | {"paired": bool(version)}
    )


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
    return json.dumps(
        {"global": described | fields, "captures": captures, "annotations": []}, indent=2
    ).encode()


class PairRecorder:
    """Appends pairs to a two-channel recording that is valid at every moment."""

    def __init__(self, name: Path) -> None:
        meta, self.path = sigmf_paths(name)
        if meta.exists() or self.path.exists():
            raise E2EError(
                f"{meta if meta.exists() else self.path} exists already; choose another name"
            )
        self._file = self.path.open("xb", buffering=0)
        self._synced = time.monotonic()
        extension = {"name": "gr_e2e", "version": "1.0.0", "optional": True}
        fields = {
            "core:num_channels": 2,
            "core:extensions": [extension],
            "gr_e2e:format_version": FORMAT_VERSION,
        }
        write_atomically(
            meta, metadata("Probe symbols: channel 0 as sent, channel 1 as received", **fields)
        )

    def add(self, sent: np.ndarray, received: np.ndarray) -> None:
        """Append one frame's pairs, or raise and leave the recording as it was."""
        data, before = (
            memoryview(np.stack([sent, received], 1).astype("<c8").tobytes()),
            self._file.tell(),
        )
        try:
            while data:
                data = data[self._file.write(data) :]
            if time.monotonic() > self._synced + _SYNC_SECONDS:
                os.fsync(self._file.fileno())
                self._synced = time.monotonic()
        except OSError as error:
            self._file.truncate(before)
            raise E2EError(
                f"cannot write {self.path}: {error.strerror}; its first "
                f"{before // _PAIR_BYTES} pairs are kept"
            ) from None

    def close(self) -> None:
        """Close the file."""
        self._file.close()

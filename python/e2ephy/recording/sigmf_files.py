"""The names and metadata of the SigMF recordings that are written here."""

import json
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

FORMAT_VERSION = 2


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

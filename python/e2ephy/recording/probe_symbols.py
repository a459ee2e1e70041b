"""The symbols and the stage of a probe file that went through one, which its samples do not give.

They lie in a file whose name ends with the frames' run, so it is found however both are renamed.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from e2ephy.errors import E2EError, check_version
from e2ephy.model.decoder import as_real
from e2ephy.model.file import MAX_BYTES, digest
from e2ephy.model.stage import Stage
from e2ephy.phy.frame import VERSION_1
from e2ephy.recording.opening import reading

FORMAT, FORMAT_VERSION = "gr-e2e probe symbols", 1


def symbols_path(probe: Path, run: int) -> Path:
    """Return where to keep them for the file `probe`."""
    return probe.with_suffix(f".{run:06x}.symbols")


def symbols_file(symbols: np.ndarray, stage: Stage) -> bytes:
    """Return the file for `symbols` (frames, `VERSION_1.payload`)."""
    tensors = {"symbols": as_real(symbols.astype(np.complex64)), **stage.tensors()}
    facts = {"format": FORMAT, "format_version": str(FORMAT_VERSION), "sha256": digest(tensors)}
    return safetensors.numpy.save(tensors, facts)


def read_symbols(files: Sequence[Path], run: int) -> tuple[np.ndarray, Stage]:
    """Undo `symbols_file`, for that of `run` beside any of `files`, the probe file first."""
    found = (path for each in files for path in sorted(each.parent.glob(f"*{run:06x}.symbols")))
    if not (path := next(found, None)):
        raise E2EError(
            f"{files[0]} went through a stage, so its symbols are in a file of their own, which "
            f"'gr-e2e probe' wrote; put {symbols_path(files[0], run).name} beside it"
        )
    with reading(path):
        if path.stat().st_size > MAX_BYTES:
            raise E2EError(f"it is larger than the limit of {MAX_BYTES // 2**20} MiB")
        try:
            with safe_open(path, "numpy") as file:
                facts = file.metadata() or {}
            if facts.get("format") != FORMAT:
                raise E2EError("it is a safetensors file, but not of a probe file's symbols")
            check_version("it", facts.get("format_version"), FORMAT_VERSION)
            tensors = safetensors.numpy.load(path.read_bytes())
            rails, stage = tensors["symbols"], Stage.from_tensors(tensors)
        except (SafetensorError, KeyError) as error:
            raise E2EError(f"it is damaged ({error})") from None
        if facts.get("sha256") != digest(tensors) or rails.shape[1:] != (2 * VERSION_1.payload,):
            raise E2EError("it is damaged: its checksum or its shape is wrong")
    return rails.astype(np.float32).view(np.complex64), stage

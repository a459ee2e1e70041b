"""Writing a link's pairs to disk as they arrive."""

import os
import time
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np

from e2ephy.atomic import write_atomically
from e2ephy.errors import E2EError
from e2ephy.recording.frame_list import Listed, companions
from e2ephy.recording.sigmf_files import metadata, sigmf_paths

_PAIR_BYTES = 16
_SYNC_SECONDS = 0.5
_FIELDS = {
    "core:num_channels": 2,
    "core:extensions": [{"name": "gr_e2e", "version": "1.0.0", "optional": True}],
}


def _describe(path: Path, what: str, version: int, **fields: object) -> None:
    description = f"{what}: channel 0 as sent, channel 1 as received"
    own = {f"gr_e2e:{name}": value for name, value in {"format_version": version, **fields}.items()}
    write_atomically(path, metadata(description, **_FIELDS | own))


def _rows(both: Sequence[np.ndarray] | np.ndarray) -> bytes:
    return np.stack(list(both), 1).astype("<c8").tobytes()


class PairRecorder:
    """Appends frames to two-channel recordings and to their list, all valid at every moment.

    The symbols' recording stays at version 1 until a frame has passed a stage.
    """

    def __init__(self, name: Path) -> None:
        self._meta, self.path = sigmf_paths(name)
        self._list, waveforms = companions(name)
        self._waveform_meta, self._waveforms = sigmf_paths(waveforms)
        for path in (self._meta, self.path, self._list, self._waveform_meta, self._waveforms):
            if path.exists():
                raise E2EError(f"{path} exists already; choose another name")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._files: dict[Path, BinaryIO] = {self.path: self.path.open("xb", buffering=0)}
        self._stages: set[int] = set()
        self._synced = time.monotonic()
        _describe(self._meta, "Probe symbols", 1)

    def add(
        self,
        sent: np.ndarray,
        received: np.ndarray,
        waveforms: np.ndarray | None = None,
        sps: int | None = None,
        stage: bytes = b"",
        noise_db: Sequence[float] = (),
    ) -> None:
        """Append one frame, or raise and leave the recording as it was.

        Args:
            waveforms: (2, N): its samples, as sent and as received.
            stage: `Stage.to_bytes` of the one that it went through.
        """
        crc = zlib.crc32(stage) if stage else None
        frame = Listed(
            symbols=len(sent),
            samples=0 if waveforms is None else waveforms.shape[1],
            sps=sps,
            stage=crc,
            stage_bytes="" if crc in self._stages else stage.hex(),
            noise_db=list(noise_db),
        )
        # The line goes first, so that no kill leaves pairs whose stage is not known.
        parts = {self._list: frame.line(), self.path: _rows([sent, received])}
        if stage and not self._stages:
            _describe(self._meta, "Probe symbols", 2)
        if waveforms is not None and frame.samples:
            parts[self._waveforms] = _rows(waveforms)
            if self._waveforms not in self._files:
                _describe(self._waveform_meta, "Whole probe frames", 2, waveforms=True)
        self._append(parts)
        self._stages |= set() if crc is None else {crc}

    def _append(self, parts: dict[Path, bytes]) -> None:
        before = {path: file.tell() for path, file in self._files.items()}
        try:
            for path, part in parts.items():
                if path not in self._files:
                    self._files[path] = path.open("xb", buffering=0)
                data = memoryview(part)
                while data:
                    data = data[self._files[path].write(data) :]
            if time.monotonic() > self._synced + _SYNC_SECONDS:
                for file in self._files.values():
                    os.fsync(file.fileno())
                self._synced = time.monotonic()
        except OSError as error:
            for path, file in self._files.items():
                file.seek(file.truncate(before.get(path, 0)))
            raise E2EError(
                f"cannot write {self.path}: {error.strerror}; its first "
                f"{before[self.path] // _PAIR_BYTES} pairs are kept"
            ) from None

    def close(self) -> None:
        """Close the files."""
        for file in self._files.values():
            file.close()

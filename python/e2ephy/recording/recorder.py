"""Writing a link's pairs to disk as they arrive."""

import os
import time
from pathlib import Path

import numpy as np

from e2ephy.atomic import write_atomically
from e2ephy.errors import E2EError
from e2ephy.recording.sigmf_files import FORMAT_VERSION, metadata, sigmf_paths

_PAIR_BYTES = 16
_SYNC_SECONDS = 0.5
_DESCRIPTION = "Probe symbols: channel 0 as sent, channel 1 as received"
_FIELDS = {
    "core:num_channels": 2,
    "core:extensions": [{"name": "gr_e2e", "version": "1.0.0", "optional": True}],
    "gr_e2e:format_version": FORMAT_VERSION,
}


class PairRecorder:
    """Appends pairs to a two-channel recording that is valid at every moment."""

    def __init__(self, name: Path) -> None:
        meta, self.path = sigmf_paths(name)
        for path in (meta, self.path):
            if path.exists():
                raise E2EError(f"{path} exists already; choose another name")
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._file = self.path.open("xb", buffering=0)
        self._synced = time.monotonic()
        write_atomically(meta, metadata(_DESCRIPTION, **_FIELDS))

    def add(self, sent: np.ndarray, received: np.ndarray) -> None:
        """Append one frame's pairs, or raise and leave the recording as it was."""
        data = memoryview(np.stack([sent, received], 1).astype("<c8").tobytes())
        before = self._file.tell()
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

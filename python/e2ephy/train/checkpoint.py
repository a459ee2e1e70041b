"""Checkpoints. Learning is a function of its seed and its pairs, so only the pairs are kept."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from e2ephy.atomic import write_atomically
from e2ephy.errors import E2EError
from e2ephy.model.decoder import as_real

FORMAT = "gr-e2e checkpoint"
FORMAT_VERSION = 1

Exchange = tuple[np.ndarray, np.ndarray]


class Checkpoint:
    """The sent and received words of each round so far, saved whole after every round.

    Args:
        run: The settings that must be the same for a resumed run.
    """

    def __init__(self, path: str | os.PathLike[str], run: dict[str, Any]) -> None:
        self._path, self._run = Path(path).expanduser(), run
        self.rounds: list[Exchange] = self._read() if self._path.exists() else []
        self._write()  # find out now, and not after spending air time, if that is impossible

    def _read(self) -> list[Exchange]:
        try:
            with safe_open(self._path, "numpy") as file:
                facts = file.metadata() or {}
                if facts.get("format") != FORMAT:
                    raise E2EError(
                        f"{self._path} exists and is not a checkpoint; choose another name"
                    )
                if facts.get("format_version") != str(FORMAT_VERSION):
                    raise E2EError(
                        f"the checkpoint {self._path} has format version "
                        f"{facts.get('format_version')}, and this release reads version "
                        f"{FORMAT_VERSION}; upgrade gr-e2e"
                    )
                saved = json.loads(facts["run"])
                rounds = [
                    file.get_tensor(f"round{i}").view(np.complex64) for i in range(len(file.keys()))
                ]
        except (SafetensorError, OSError, KeyError, json.JSONDecodeError) as error:
            raise E2EError(f"the checkpoint {self._path} is damaged ({error}); remove it") from None
        for name, value in self._run.items():
            if saved.get(name) != value:
                raise E2EError(
                    f"the checkpoint {self._path} is of a run whose {name} was "
                    f"{saved.get(name)!r}, not {value!r}; repeat its settings, or remove it"
                )
        return [(x, y) for x, y in rounds]

    def add(self, x: np.ndarray, y: np.ndarray) -> None:
        """Save one more round."""
        self.rounds.append((x, y))
        self._write()

    def _write(self) -> None:
        tensors = {f"round{i}": as_real(np.stack(pair)) for i, pair in enumerate(self.rounds)}
        facts = {
            "format": FORMAT,
            "format_version": str(FORMAT_VERSION),
            "run": json.dumps(self._run),
        }
        write_atomically(self._path, safetensors.numpy.save(tensors, facts))

    def remove(self) -> None:
        """Delete the file: once a run is over, its pairs would only mislead the next one."""
        self._path.unlink(missing_ok=True)

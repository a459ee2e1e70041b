"""Checkpoints. Learning is a function of its seed and its pairs, so only the pairs are kept."""

import json
import os
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from e2ephy.atomic import write_atomically
from e2ephy.errors import E2EError, check_version
from e2ephy.model.decoder import as_real

FORMAT = "gr-e2e checkpoint"
FORMAT_VERSION = 1

Exchange = tuple[np.ndarray, np.ndarray]


def read_checkpoint(path: Path) -> tuple[dict[str, Any], list[Exchange]]:
    """Return a checkpoint's settings and rounds. Both are empty if there is no such file."""
    if not path.exists():
        return {}, []
    try:
        with safe_open(path, "numpy") as file:
            facts = file.metadata() or {}
            if facts.get("format") != FORMAT:
                raise E2EError(f"{path} exists and is not a checkpoint; choose another name")
            check_version(f"the checkpoint {path}", facts.get("format_version"), FORMAT_VERSION)
            rounds = (file.get_tensor(f"round{i}") for i in range(len(file.keys())))
            return json.loads(facts["run"]), [tuple(each.view(np.complex64)) for each in rounds]
    except (SafetensorError, OSError, KeyError, json.JSONDecodeError) as error:
        raise E2EError(
            f"{path} is damaged or is not a checkpoint ({error}); choose another name"
        ) from None


class Checkpoint:
    """The sent and received words of each round so far, saved whole after every round.

    Args:
        run: The settings that must be the same for a resumed run.
    """

    def __init__(self, path: str | os.PathLike[str], run: dict[str, Any]) -> None:
        self._path, self._run = Path(path).expanduser(), run
        saved, self.rounds = read_checkpoint(self._path)
        for name, value in run.items():
            if self.rounds and saved.get(name) != value:
                raise E2EError(
                    f"the checkpoint {self._path} is of a run whose {name} was "
                    f"{saved.get(name)!r}, not {value!r}; repeat its settings, or remove it"
                )
        self._write()  # find out now, and not after spending air time, if that is impossible

    def add(self, x: np.ndarray, y: np.ndarray) -> None:
        """Save one more round."""
        self.rounds.append((x, y))
        self._write()

    def _write(self) -> None:
        tensors = {f"round{i}": as_real(np.stack(pair)) for i, pair in enumerate(self.rounds)}
        facts = {"format": FORMAT, "format_version": str(FORMAT_VERSION)}
        facts["run"] = json.dumps(self._run)
        write_atomically(self._path, safetensors.numpy.save(tensors, facts))

    def remove(self) -> None:
        """Delete the file: once a run is over, its pairs would only mislead the next one."""
        self._path.unlink(missing_ok=True)

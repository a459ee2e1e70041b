"""The list of frames beside a collector's recording: what each went through, and what it met."""

from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from e2ephy.errors import E2EError
from e2ephy.model.stage import Stage
from e2ephy.recording.sigmf_files import sigmf_paths
from e2ephy.textfile import open_text
from e2ephy.validation import explain

_MAX_LINE = 2**18

_Size = Annotated[int, Field(ge=0, le=2**24)]


class Listed(BaseModel):
    """One line, as JSON.

    Attributes:
        symbols, samples: How many pairs it added to the recording, and to that of waveforms.
        sps: The modem's samples a symbol, or None for a user's own modem.
        stage: The CRC-32 of the bytes of the stage that it went through, if any.
        stage_bytes: Those bytes in hexadecimal, on the first line with that stage.
    """

    model_config = ConfigDict(frozen=True)

    symbols: _Size
    samples: _Size = 0
    sps: int | None = Field(None, ge=2, le=8)
    stage: int | None = None
    stage_bytes: str = Field("", pattern="^([0-9a-f]{2})*$")
    noise_db: list[float] = []

    def line(self) -> bytes:
        """Return it as it is stored."""
        return self.model_dump_json(exclude_defaults=True).encode() + b"\n"


def companions(name: Path) -> tuple[Path, Path]:
    """Return the paths of a recording's list of frames, and of its waveforms' metadata."""
    meta = sigmf_paths(name)[0]
    return meta.with_suffix(".frames.jsonl"), meta.with_suffix(".waveforms.sigmf-meta")


def read_frames(path: Path) -> tuple[list[Listed], dict[int, Stage]]:
    """Return the frames, less their `noise_db`, and the stages by their CRC."""
    frames, stages = [], {}
    with open_text(path) as file:
        for number, line in enumerate(iter(lambda: file.readline(_MAX_LINE), ""), 1):
            try:
                frame = Listed.model_validate_json(line)
            except ValidationError as error:
                if line.isspace() or not (line.endswith("\n") or len(line) == _MAX_LINE):
                    continue  # a kill may have cut the last one short
                raise E2EError(f"line {number} is damaged: {explain(error)}") from None
            if frame.stage is not None and frame.stage not in stages:
                if not frame.stage_bytes:
                    raise E2EError(f"line {number} names a stage that no line before it holds")
                stages[frame.stage] = Stage.from_bytes(bytes.fromhex(frame.stage_bytes))
            frames.append(frame.model_copy(update={"noise_db": (), "stage_bytes": ""}))
    return frames, stages

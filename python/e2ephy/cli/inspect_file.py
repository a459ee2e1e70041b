"""`gr-e2e inspect` on one file: a recording or a model."""

from pathlib import Path
from typing import Any

from e2ephy.cli.output import save_keeping_old
from e2ephy.errors import E2EError
from e2ephy.evaluate.geometry import describe
from e2ephy.loading import load
from e2ephy.model.model import MAX_MESSAGES
from e2ephy.recording.columns import Contents
from e2ephy.recording.opening import open_contents, reading, split_choice


def _as_recording(file: str) -> Contents | None:
    """Return what is in `file`, unless it is a model, a model's name or a table of points."""
    try:
        path, choice = split_choice(file)
    except E2EError:
        return None
    if path.suffix.lower() in (".safetensors", ".json"):
        return None
    with reading(path):
        contents, _ = open_contents(path, choice)
    is_long = max(column.size for column in contents.columns) > MAX_MESSAGES
    return contents if is_long or contents.facts else None


def inspect_file(file: str, plot: Path | None) -> dict[str, Any]:
    """Return the facts about `file`, and draw a model if there is a file to `plot` into."""
    if contents := _as_recording(file):
        if plot:
            raise E2EError("--plot needs a model, or both --sent and --received")
        series = [
            f"{column.name}: {column.size} {'complex' if column.is_complex else 'real'} values"
            for column in contents.columns
        ]
        signals = [signal.name for signal in contents.signals()]
        return {"series": series, "iq_signals": signals, **contents.facts}
    model = load(file)
    if plot:
        from e2ephy.evaluate.constellations import constellations
        from e2ephy.evaluate.figures import render

        save_keeping_old(plot, render(constellations({model.name: model}), plot.suffix))
    return describe(model)

"""What is in one file: a recording or a model."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from e2ephy.atomic import save_keeping_old
from e2ephy.errors import E2EError
from e2ephy.loading import load
from e2ephy.measure.geometry import describe
from e2ephy.model.labels import has_bits
from e2ephy.model.model import MAX_MESSAGES, Model
from e2ephy.recording.columns import Contents
from e2ephy.recording.opening import open_contents, reading, split_choice
from e2ephy.recording.points import SUFFIXES


def _open(file: str) -> Contents | Model:
    """Return a model, if `file` is one, names one or is a table of points, or else a recording."""
    try:
        path, choice = split_choice(file)
    except E2EError:
        return load(file)
    if path.suffix.lower() in (".safetensors", ".json"):
        return load(file)
    may_be_points = path.suffix.lower() in SUFFIXES
    try:
        with reading(path):
            contents, _ = open_contents(path, choice)
    except E2EError:
        if may_be_points:  # whose labels need not be numbers
            with suppress(E2EError):
                return load(file)
        raise
    size = max(column.size for column in contents.columns)
    if size > MAX_MESSAGES or contents.facts or not may_be_points:
        return contents
    try:
        return load(file)
    except E2EError:
        if has_bits(size):  # as a table of points would, whose fault must then be told
            raise
        return contents


def inspect_file(file: str, plot: Path | None = None) -> dict[str, Any]:
    """Describe a model or a recording.

    Args:
        file: A file, with any choice after a colon, or a classical design's name.
        plot: A .png, .pdf or .svg file to draw a model into.

    Returns:
        JSON values: a model's size, power, distances, origin and codebook, or a recording's
        `series`, `iq_signals` and whatever its header states.

    Raises:
        E2EError: If the file cannot be read, or a plot is asked of a recording.
    """
    opened = _open(file)
    if isinstance(opened, Contents):
        if plot:
            raise E2EError("--plot needs a model, or both --sent and --received")
        series = [
            f"{column.name}: {column.size} {'complex' if column.is_complex else 'real'} values"
            for column in opened.columns
        ]
        signals = [signal.name for signal in opened.signals()]
        return {"series": series, "iq_signals": signals, **opened.facts}
    if plot:
        from e2ephy.report.constellations import constellations
        from e2ephy.report.figures import render

        save_keeping_old(plot, render(constellations({opened.name: opened}), plot.suffix))
    return describe(opened)

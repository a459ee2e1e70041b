"""A user's own table of points, as a model."""

import json
from pathlib import Path

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.model.classical import with_nearest_point_decoder
from e2ephy.model.model import MAX_MESSAGES, Model
from e2ephy.model.power import held_power
from e2ephy.recording.opening import READERS, open_contents

SUFFIXES = {f".{suffix}" for suffix in (*READERS, "json")}
_MAX_BYTES = 2**24
_LABELS = ("message", "label", "index", "symbol")


def read_points(path: Path) -> Model:
    """Return the model whose codewords are the table's rows, in order of any "message" column.

    A table above unit average power is scaled down to it. Any other is kept as it is.
    """
    if path.stat().st_size > _MAX_BYTES:
        raise E2EError(
            f"it is larger than the limit of {_MAX_BYTES // 2**20} MiB for a table of points"
        )
    points = _from_json(path) if path.suffix.lower() == ".json" else _from_columns(path)
    if not 2 <= len(points) <= MAX_MESSAGES:
        raise E2EError(f"it has {len(points)} points; expected 2 to {MAX_MESSAGES}")
    if not (finite := np.isfinite(points).all(1)).all():
        raise E2EError(f"its point {finite.argmin()}, counted from 0, is NaN or infinite")
    if len(np.unique(points, axis=0)) < len(points):
        raise E2EError("two of its points are the same")
    power = held_power(points.astype(complex), "average").item()
    origin = {"method": "table", "name": path.stem}
    return with_nearest_point_decoder(points / power**0.5 if power > 1.0005 else points, origin)


def _from_json(path: Path) -> np.ndarray:
    try:
        value = json.loads(path.read_bytes())
        rails = np.array(value["points"] if isinstance(value, dict) else value, np.float32)
        if rails.ndim not in (2, 3) or rails.shape[-1] != 2:
            raise ValueError(f"their shape is {rails.shape}")
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise E2EError(
            f'expected JSON whose "points" are a list of [I, Q] pairs ({error})'
        ) from None
    return rails.view(np.complex64).reshape(len(rails), -1)


def _from_columns(path: Path) -> np.ndarray:
    contents, _ = open_contents(path, None)
    signals = contents.signals() or [contents.choose(None)]
    if len({signal.size for signal in signals}) > 1:
        raise E2EError(f"it holds tables of different sizes: {', '.join(s.name for s in signals)}")
    points = np.stack([signal.read(0, signal.size) for signal in signals], 1)
    for column in contents.columns:
        if column.name.lower() in _LABELS and column.size == len(points):
            labels = column.read(0, column.size).real
            if sorted(labels - labels.min()) != list(range(len(points))):
                raise E2EError(
                    f"its {column.name} column must count its {len(points)} points, each once"
                )
            return points[np.argsort(labels)]
    return points

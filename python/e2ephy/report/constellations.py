"""Pictures of models: their points, and their decoders' regions."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from e2ephy.model.decoder import as_real
from e2ephy.model.labels import has_bits
from e2ephy.model.model import Model
from e2ephy.report.figures import COLOURS, DUST, literal, panels

_GRID = 700
_LABEL = {"textcoords": "offset points", "ha": "center", "fontsize": 6.5}


def _points(axes: Any, model: Model, reach: float, colour: str) -> None:
    """Draw the first channel use of each codeword, with its label if there is room."""
    points, in_binary = model.codebook[:, 0], model.messages <= 16 and has_bits(model.messages)
    axes.scatter(points.real, points.imag, s=min(24, 2000 / model.messages), color=colour)
    for message, point in enumerate(points if model.messages <= 64 else ()):
        label = format(message, f"0{model.bits}b") if in_binary else str(message)
        axes.annotate(label, (point.real, point.imag), (0, 4), **_LABEL)
    axes.set(xlim=(-reach, reach), ylim=(-reach, reach))


def _regions(axes: Any, model: Model, seen: np.ndarray | None, reach: float, colour: str) -> None:
    """Draw the borders between the decoder's decisions, over what was `seen` or else the points."""
    if seen is None:
        axes.scatter(*as_real(model.received_points).T, s=8, color=colour, linewidths=0)
        reach *= float(abs(model.received_points).max() / abs(model.codebook).max())
    else:
        axes.scatter(*as_real(seen[:12_000]).T, alpha=0.45, color=colour, **DUST)
        reach = 1.1 * float(np.quantile(abs(seen), 0.999))
    line = np.linspace(-reach, reach, _GRID)
    decided = model.decode((line + 1j * line[:, None]).ravel()).reshape(_GRID, _GRID)
    border = (decided != np.roll(decided, 1, 0)) | (decided != np.roll(decided, 1, 1))
    picture = np.zeros((_GRID, _GRID, 4))
    picture[1:, 1:, 3] = 0.75 * border[1:, 1:]
    axes.imshow(picture, extent=(-reach, reach) * 2, origin="lower", zorder=2)
    title = "decision regions" if seen is None else "received, and decision regions"
    axes.set(title=title, xlim=(-reach, reach), ylim=(-reach, reach))


def principal_plane(codebook: np.ndarray) -> np.ndarray:
    """Return (2, M): the codewords on the two axes along which they spread most."""
    words = as_real(codebook)
    return np.linalg.svd(words, full_matrices=False)[2][:2] @ words.T


def constellations(
    models: Mapping[str, Model], received: Mapping[str, np.ndarray] | None = None
) -> Figure:
    """Draw each model's labelled points above, and its decision regions with any `received` below.

    A block code is shown in its first channel use above, and on its two principal axes below.
    A lone model's two panels stand side by side.
    """
    figure, axes = panels(*((2, len(models)) if len(models) > 1 else (1, 2)), 4.6, 4.6)
    reach = 1.15 * max(float(abs(model.codebook).max()) for model in models.values())
    for column, (name, model) in enumerate(models.items()):
        (above, below), colour = axes[column :: len(models)], COLOURS[column % len(COLOURS)]
        _points(above, model, reach, colour)
        above.set(title=f"{literal(name)}: {'sent' if model.length == 1 else 'first use'}")
        if model.length == 1:
            _regions(below, model, (received or {}).get(name), reach, colour)
        else:
            below.scatter(*principal_plane(model.codebook), s=12, color=colour)
            below.set(title="projected on its principal axes")
    for each in axes:
        each.set(aspect="equal", xlabel="I", ylabel="Q")
        each.grid(False)
    return figure

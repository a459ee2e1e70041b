"""The house style of figures, and their bytes."""

import io
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

from e2ephy.errors import E2EError

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#882255")
DUST = {"s": 1.5, "linewidths": 0, "rasterized": True}  # for scatter plots of many samples
# With no date in it, a figure that is drawn again has the same bytes.
_FORMATS: dict[str, dict[str, None]] = {
    ".png": {},
    ".pdf": {"CreationDate": None},
    ".svg": {"Date": None},
}


def panels(
    rows: int, columns: int, width: float = 4.6, height: float = 3.6
) -> tuple[Figure, list[Any]]:
    """Return a figure and its axes, row by row. Sizes are inches for each."""
    figure = Figure(figsize=(columns * width, rows * height), layout="constrained")
    axes = list(figure.subplots(rows, columns, squeeze=False).ravel())
    for each in axes:
        each.set_prop_cycle(color=COLOURS)
        each.spines[["top", "right"]].set_visible(False)
        each.grid(alpha=0.25)
    return figure, axes


def literal(text: str) -> str:
    """Return a user's `text` so that Matplotlib shows it as it is."""
    return ("\N{ZERO WIDTH SPACE}" if text.startswith("_") else "") + text.replace("$", r"\$")


def check_format(path: Path) -> None:
    """Raise unless a figure can be saved under this name."""
    if path.suffix.lower() not in _FORMATS:
        raise E2EError(
            f"cannot draw into {path}; its name must end in one of {', '.join(_FORMATS)}"
        )


def render(figure: Figure, suffix: str = ".png") -> bytes:
    """Return `figure` as the contents of a file that ends in `suffix`."""
    buffer, suffix = io.BytesIO(), suffix.lower()
    with rc_context({"svg.hashsalt": "gr-e2e"}):
        figure.savefig(buffer, format=suffix[1:], dpi=130, metadata=_FORMATS[suffix])
    return buffer.getvalue()

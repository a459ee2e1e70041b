"""Figures that follow from a codebook alone."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from e2ephy.model.decoder import as_real
from e2ephy.model.model import Model


def papr_db(x: np.ndarray) -> float:
    """Return the peak-to-average power ratio of `x`."""
    power = abs(x) ** 2
    return float(10 * np.log10(power.max() / power.mean()))


def describe(model: Model) -> dict[str, Any]:
    """Return a model's size, power, distances, origin and codebook, as JSON values."""
    points = as_real(model.codebook)
    nearest = KDTree(points).query(points, 2)[0][:, 1]
    return {
        "id": f"{model.id:08x}",
        "messages": model.messages,
        "length": model.length,
        "constraint": model.constraint,
        "decoder": "nearest point" if model.is_classical else "trained",
        "average_power": float(np.mean(abs(model.codebook) ** 2)),
        "papr_db": papr_db(model.codebook),
        "min_distance": float(nearest.min()),
        "mean_nearest_distance": float(nearest.mean()),
        "origin": model.origin | ({} if model.dither is None else {"dither": model.dither}),
        "codebook": np.round(points.astype(float), 6).tolist(),
    }

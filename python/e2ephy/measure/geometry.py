"""Figures that follow from a codebook alone."""

from typing import Any

import numpy as np
from scipy.spatial import KDTree

from e2ephy.model.decoder import as_real
from e2ephy.model.model import Model
from e2ephy.model.stage import Stage


def papr_db(x: np.ndarray) -> float:
    """Return the peak-to-average power ratio of `x`."""
    power = abs(x) ** 2
    return float(10 * np.log10(power.max() / power.mean()))


def _stage_facts(stage: Stage) -> dict[str, Any]:
    table, _, weights = stage.predistorter
    return {
        "sps": stage.sps if stage.sps > 1 else None,
        "aclr_limit_db": stage.aclr_db or None,
        "parameters": stage.size,
        "reach_samples": stage.reach,
        "filter_taps": len(stage.filter),
        "peaks": "cancelled" if stage.pulses.shape[1] > 1 else "clipped",
        "predistorts": stage.predistorts,
        "table_knots": len(table),
        "memory_terms": len(weights) - 1,
        "small_signal_gain_db": 20 * float(np.log10(stage.gain + 1e-15)),
    }


def describe(model: Model) -> dict[str, Any]:
    """Return a model's size, power, distances, stage, origin and codebook, as JSON values."""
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
        "stage": _stage_facts(model.stage) if model.stage else None,
        "origin": model.origin | ({} if model.dither is None else {"dither": model.dither}),
        "codebook": np.round(points.astype(float), 6).tolist(),
    }

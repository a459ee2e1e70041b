"""The model that is named "auto", which leaves the choice of modulation to the link."""

from functools import cache

import numpy as np

from e2ephy.loading import ModelSource, load
from e2ephy.model.classical import DESIGNS, classical, qam
from e2ephy.model.decoder import Decoder
from e2ephy.model.model import Model


@cache
def auto() -> Model:
    """Return what an adaptive link gives as its model until one is published.

    It has the points of the most robust mode, and an id of its own.
    """
    points = qam(4)[:, None].astype(np.complex64)
    origin = {"method": "classical", "name": "auto"}
    return Model(points, Decoder.nearest_point(points, 1.0), origin=origin, n0=1.0)


def is_auto(model: Model) -> bool:
    """Return whether `model` is `auto()`."""
    return model.id == auto().id


def load_for_link(source: ModelSource) -> Model:
    """Return what `load` does or, for the name "auto", `auto()`."""
    return auto() if isinstance(source, str) and source.strip().lower() == "auto" else load(source)


@cache
def named_designs() -> dict[int, Model]:
    """Return the classical designs, repetitions and blocks aside, that an "auto" receiver knows."""
    models = (classical(name) for name in DESIGNS if name.isalnum() and "x" not in name)
    return {model.id: model for model in reversed(list(models))}

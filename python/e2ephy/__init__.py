"""Learn a radio link's modulation from pairs of sent and received samples.

The names below load on first use, so that importing the package loads neither Numba nor PyTorch.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "E2EError": "errors",
    "Model": "model.model",
    "Stage": "model.stage",
    "compare": "studies.comparison",
    "estimate_mi": "learner.estimate",
    "learn": "learner.schedule",
    "learn_stage": "learner.waveform",
    "load": "loading",
}
__all__ = ["E2EError", "Model", "Stage", "compare", "estimate_mi", "learn", "learn_stage", "load"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__

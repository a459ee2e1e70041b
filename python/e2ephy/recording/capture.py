"""What any two files of sent and received signals come down to."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from e2ephy.model.stage import Stage
from e2ephy.recording.aligned import Aligned

MOST_WAVEFORMS = 24  # frames of one capture; they show an ACLR of 45 dB at an Es/N0 of 20 dB

Waveforms = list[tuple[np.ndarray, np.ndarray]]  # each frame's, as sent and as received


@dataclass(frozen=True)
class Capture:
    """Pairs from files, which have all passed the same `stage`, or none.

    Attributes:
        kind: "symbols" have been through the modem's receiver and are in a model's own units. A
            "waveform" is any other signal, and has only been aligned.
        sps: The samples a symbol, if the symbols are known to have come through the modem's pulse.
        waveforms: Reads the samples of some whole frames, as sent and as received.
    """

    pairs: Aligned
    kind: Literal["symbols", "waveform"]
    name: str
    sample_rate: float | None = None
    sps: int | None = None
    stage: Stage | None = None
    waveforms: Callable[[], Waveforms] = list


def symbol_pairs(x: np.ndarray, y: np.ndarray, times: np.ndarray, drawn_from: int) -> Aligned:
    """Return the finite pairs of symbols, which need no alignment."""
    good = np.isfinite(x) & np.isfinite(y)
    ones, dropped = np.ones(len(good), np.complex64), int((~good).sum())
    inner = np.ones(len(good), bool)
    return Aligned(x, y, ones, times, inner, dropped=dropped, drawn_from=drawn_from)[good]

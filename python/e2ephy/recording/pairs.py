"""Pairs from two files, by whichever way suits them."""

import os
from dataclasses import dataclass
from typing import Literal

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.recording.aligned import Aligned
from e2ephy.recording.alignment import align
from e2ephy.recording.excerpts import MAX_PAIRS, excerpts
from e2ephy.recording.opening import open_recording
from e2ephy.recording.probes import probe_pairs, probe_sps

Source = str | os.PathLike[str]


@dataclass(frozen=True)
class Capture:
    """Pairs from files.

    Attributes:
        kind: "symbols" have been through the modem's receiver and are in a model's own units. A
            "waveform" is any other signal, and has only been aligned.
    """

    pairs: Aligned
    kind: Literal["symbols", "waveform"]
    name: str
    sample_rate: float | None = None


def read_capture(sent: Source, received: Source, demodulate: bool = True) -> Capture:
    """Return the pairs in a collector's recording, a capture of a probe file, or any two signals.

    Args:
        demodulate: If False, a probe file is aligned like any other waveform.
    """
    x = open_recording(sent, "sent")
    y = open_recording(received, "received", x.band)
    if x.path.samefile(y.path) and x.signal.name == y.signal.name:
        raise E2EError(f"sent and received are the same signal, in {x.path}")
    name, rate = y.path.name, y.facts.get("sample_rate") or x.facts.get("sample_rate")
    if x.facts.get("paired") and x.path.samefile(y.path):
        ranges = excerpts(0, x.signal.size, 2**12)
        sent_symbols, symbols = (
            np.concatenate([each.signal.read(*rows) for rows in ranges]) for each in (x, y)
        )
        times = np.concatenate([np.arange(*rows) for rows in ranges])
        sampled = x.signal.size > MAX_PAIRS
    elif demodulate and (sps := probe_sps(x.signal)):
        sent_symbols, symbols, times, sampled = probe_pairs(x.signal, y.signal, sps)
    else:
        return Capture(align(x.signal, y.signal), "waveform", name, rate)
    good = np.isfinite(sent_symbols) & np.isfinite(symbols)
    pairs = Aligned(
        sent_symbols,
        symbols,
        np.ones(len(good), np.complex64),
        times,
        np.ones(len(good), bool),
        dropped=int((~good).sum()),
        drawn_from=y.signal.size if sampled else 0,
    )
    return Capture(pairs[good], "symbols", name)

"""Pairs from two files, by whichever way suits them."""

import logging
import os
from dataclasses import replace

from e2ephy.errors import E2EError
from e2ephy.recording.alignment import align
from e2ephy.recording.capture import Capture
from e2ephy.recording.collected import collected
from e2ephy.recording.opening import open_recording
from e2ephy.recording.probes import probe_capture, probe_sps

Source = str | os.PathLike[str]

_log = logging.getLogger("e2ephy")


def read_captures(sent: Source, received: Source, demodulate: bool = True) -> list[Capture]:
    """Return the pairs in a collector's recording, a capture of a probe file, or any two signals.

    Only a collector's recording gives more than one capture: one for each stage.

    Args:
        demodulate: If False, a probe file is aligned like any other waveform.
    """
    x = open_recording(sent, "sent")
    y = open_recording(received, "received", x.band)
    if x.path.samefile(y.path) and x.signal.name == y.signal.name:
        raise E2EError(f"sent and received are the same signal, in {x.path}")
    if x.facts.get("paired") and x.path.samefile(y.path):
        return collected(x, y)
    if demodulate and (sps := probe_sps(x.signal)):
        capture = probe_capture(x.signal, y.signal, sps, (x.path, y.path))
        # The audio band's filter takes the neighbouring channels out.
        return [replace(capture, waveforms=list) if x.band else capture]
    rate = y.facts.get("sample_rate") or x.facts.get("sample_rate")
    return [Capture(align(x.signal, y.signal), "waveform", y.path.name, rate)]


def read_capture(sent: Source, received: Source, demodulate: bool = True) -> Capture:
    """Return the largest of `read_captures`, and say so if there are others."""
    captures = read_captures(sent, received, demodulate)
    largest = max(captures, key=lambda each: len(each.pairs.x))
    if others := sum(len(each.pairs.x) for each in captures if each is not largest):
        _log.warning(
            "%s: using the %d pairs behind %s, and not the %d that were sent otherwise.",
            *(largest.name, len(largest.pairs.x), "one stage" if largest.stage else "no stage"),
            others,
        )
    return largest

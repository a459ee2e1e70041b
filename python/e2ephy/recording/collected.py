"""Reading what a collector recorded."""

import logging
from functools import partial
from pathlib import Path

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.model.stage import Stage
from e2ephy.recording.capture import MOST_WAVEFORMS, Capture, Waveforms, symbol_pairs
from e2ephy.recording.excerpts import MAX_PAIRS, excerpts
from e2ephy.recording.frame_list import Listed, companions, read_frames
from e2ephy.recording.opening import Recording, open_recording, reading
from e2ephy.recording.sigmf_files import sigmf_paths

_log = logging.getLogger("e2ephy")


def _waveforms(path: Path, spans: list[tuple[int, int]]) -> Waveforms:
    """Return the latest of `spans` that a kill has not cut short."""
    if not spans:
        return []
    if not ((data := sigmf_paths(path)[1]).is_file() and data.stat().st_size):
        _log.warning("The recording's waveforms, %s, are missing.", data)
        return []
    sent, received = (open_recording(path, role).signal for role in ("sent", "received"))
    whole = [span for span in spans if span[1] <= sent.size][-MOST_WAVEFORMS:]
    both = ((sent.read(*span), received.read(*span)) for span in whole)
    return [(x, y) for x, y in both if np.isfinite([x, y]).all() and x.any() and y.any()]


def collected(sent: Recording, received: Recording) -> list[Capture]:
    """Return the pairs behind each stage, and behind none, in the order of their last frames."""
    size, (listed, waveforms) = sent.signal.size, companions(sent.path)
    frames: list[Listed] = []
    stages: dict[int, Stage] = {}
    if listed.is_file():
        with reading(listed):
            frames, stages = read_frames(listed)
    is_staged = bool(stages or sent.facts.get("staged"))
    if is_staged and not frames:
        raise E2EError(
            f"some pairs of {sent.path} passed a stage, and {listed.name}, which says which, is "
            "missing or empty; put it beside the recording"
        )
    frames = frames or [Listed(symbols=0)]
    ends, sample_ends = np.cumsum([(frame.symbols, frame.samples) for frame in frames], 0).T
    known = min(size, int(ends[-1])) if is_staged else size
    if known < size:
        _log.warning("%s lacks the last %d pairs, which are left out.", listed.name, size - known)
    ranges = excerpts(0, known, 2**12)
    x, y = (np.concatenate([e.signal.read(*rows) for rows in ranges]) for e in (sent, received))
    times = np.concatenate([np.arange(*rows) for rows in ranges])
    members: dict[tuple[int | None, int | None], list[int]] = {}
    for index, frame in enumerate(frames):
        members.setdefault((frame.stage, frame.sps), []).append(index)
    owners, captures = np.searchsorted(ends[:-1], times, "right"), []
    for (crc, sps), indices in sorted(members.items(), key=lambda each: each[1][-1]):
        own = np.isin(owners, indices)
        pairs = symbol_pairs(x[own], y[own], times[own], size * (size > MAX_PAIRS))
        places = ((int(sample_ends[index]), frames[index].samples) for index in indices)
        spans = [(end - samples, end) for end, samples in places if samples]
        stage, read = None if crc is None else stages[crc], partial(_waveforms, waveforms, spans)
        captures.append(Capture(pairs, "symbols", received.path.name, None, sps, stage, read))
    return captures

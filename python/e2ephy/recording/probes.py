"""Probe frames in files, for a radio that cannot be on a live link."""

import secrets
from collections.abc import Iterator

import numpy as np

from e2ephy.dsp import frame
from e2ephy.dsp.demodulator import Demodulator
from e2ephy.dsp.header import PROBE_MODEL, Header, Kind
from e2ephy.dsp.lock import Reception
from e2ephy.dsp.pulse import Shaper
from e2ephy.errors import E2EError
from e2ephy.recording.alignment import MAX_PAIRS
from e2ephy.recording.columns import Column

_CHUNK = 2**18


def probe_waveform(symbols: np.ndarray, sps: int) -> np.ndarray:
    """Return frames that carry `symbols`, whose count `frame.PAYLOAD` must divide."""
    shaper, run = Shaper(sps), secrets.randbits(32)
    payloads = symbols.reshape(-1, frame.PAYLOAD)
    frames = [
        shaper.shape(Header(run, number, PROBE_MODEL, Kind.PROBE), payload)
        for number, payload in enumerate(payloads)
    ]
    # The last frame is a spare, so that a capture which stops with the file still has them all.
    spare = shaper.shape(Header(run, len(frames), PROBE_MODEL, Kind.IDLE), payloads[0])
    return np.concatenate([*frames, spare])


def _probe_frames(column: Column, sps: int, stop: int) -> Iterator[Reception]:
    demodulator = Demodulator(sps)
    for start in range(0, stop, _CHUNK):
        for reception in demodulator.push(column.read(start, min(start + _CHUNK, stop))):
            if reception.intact and reception.header.kind == Kind.PROBE:
                yield reception


def probe_sps(sent: Column) -> int | None:
    """Return the samples a symbol of a file from `probe_waveform`, or None for any other file."""
    for sps in range(2, 9):
        # Such a file is a whole number of frames, which rules out most others at no cost.
        if sent.size % (frame.LENGTH * sps) == 0 and sent.size > frame.LENGTH * sps:
            stop = 2 * frame.LENGTH * sps
            if next(_probe_frames(sent, sps, stop), None):
                return sps
    return None


def probe_pairs(sent: Column, received: Column, sps: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the sent and received symbols of each probe frame in a raw capture."""
    played = {each.header: each.payload for each in _probe_frames(sent, sps, sent.size)}
    pairs: list[tuple[np.ndarray, np.ndarray]] = []
    strangers = 0
    for reception in _probe_frames(received, sps, received.size):
        if reception.header not in played:
            strangers += 1
        elif len(pairs) < MAX_PAIRS // frame.PAYLOAD:
            pairs.append((played[reception.header], reception.payload))
        else:
            break
    if not pairs:
        raise E2EError(
            "the capture holds frames of another probe file"
            if strangers
            else f"no frames are in the capture; it must have the probes' {sps} samples a symbol"
        )
    return np.concatenate([x for x, _ in pairs]), np.concatenate([y for _, y in pairs])

"""Probe frames in files, for a radio that cannot be on a live link."""

import secrets
from collections.abc import Iterator
from itertools import chain, pairwise, zip_longest

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.phy.demodulator import Demodulator
from e2ephy.phy.frame import VERSION_1
from e2ephy.phy.header import PROBE_MODEL, Header, Kind
from e2ephy.phy.lock import Reception
from e2ephy.phy.modulator import frame_samples
from e2ephy.recording.columns import Column
from e2ephy.recording.excerpts import MAX_PAIRS

_MAX_FRAMES = MAX_PAIRS // VERSION_1.payload
_SHARES = 26  # parts of a long capture that are read side by side


def probe_waveform(symbols: np.ndarray, sps: int) -> np.ndarray:
    """Return frames that carry `symbols`, whose count `VERSION_1.payload` must divide."""
    run = secrets.randbits(32)
    payloads = symbols.reshape(-1, VERSION_1.payload)
    frames = [
        frame_samples(Header(run, number, PROBE_MODEL, Kind.PROBE), payload, sps)
        for number, payload in enumerate(payloads)
    ]
    # The last frame is a spare, so that a capture which stops with the file still has them all.
    spare = frame_samples(Header(run, len(frames), PROBE_MODEL, Kind.IDLE), payloads[0], sps)
    return np.concatenate([*frames, spare])


def _probe_frames(
    column: Column, sps: int, start: int, stop: int
) -> Iterator[list[tuple[int, Reception]]]:
    """Yield the probe frames of one chunk after another, each with about where it starts."""
    demodulator, length = Demodulator(sps), VERSION_1.length * sps
    for first in range(start, stop, 2 * length):
        found = demodulator.push(column.read(first, min(first + 2 * length, stop)))
        yield [
            (max(0, first + (place - len(found) + 1) * length), each)
            for place, each in enumerate(found)
            if each.intact and each.header.kind == Kind.PROBE
        ]


def probe_sps(sent: Column) -> int | None:
    """Return the samples a symbol of a file from `probe_waveform`, or None for any other file."""
    for sps in range(2, 9):
        # Such a file is a whole number of frames, which rules out most others at no cost.
        if sent.size % (VERSION_1.length * sps) == 0 and sent.size > VERSION_1.length * sps:
            stop = 2 * VERSION_1.length * sps
            if any(_probe_frames(sent, sps, 0, stop)):
                return sps
    return None


def probe_pairs(
    sent: Column, received: Column, sps: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Return symbols from probe frames all over a raw capture.

    Returns:
        The sent and the received symbols and about where each is in the capture, all (N,), and
        whether there were more.

    Raises:
        E2EError: If the capture holds no frame of `sent`.
    """
    length = VERSION_1.length * sps
    own = chain.from_iterable(_probe_frames(sent, sps, 0, sent.size))
    first = next(own)
    shares = _SHARES if received.size > 2 * _MAX_FRAMES * length else 1
    edges = [received.size * share // shares for share in range(shares + 1)]
    readers = (
        _probe_frames(received, sps, start, min(stop + length, received.size))
        for start, stop in pairwise(edges)
    )
    heard: list[tuple[int, Reception]] = []
    strangers = False
    for chunks in zip_longest(*readers):
        found = [each for chunk in chunks if chunk for each in chunk]
        heard += [each for each in found if each[1].header.run == first[1].header.run]
        strangers |= bool(found)
        if shares > 1 and len(heard) > _MAX_FRAMES:
            break
    heard.sort(key=lambda each: each[0])
    more = len(heard) > _MAX_FRAMES
    if more:
        heard = [heard[each] for each in np.linspace(0, len(heard) - 1, _MAX_FRAMES).astype(int)]
    wanted = {each.header for _, each in heard}
    played = {r.header: r.payload for _, r in chain([first], own) if r.header in wanted}
    heard = [each for each in heard if each[1].header in played]
    if not heard:
        raise E2EError(
            "the capture holds frames of another probe file"
            if strangers
            else f"no frames are in the capture; it must have the probes' {sps} samples a symbol"
        )
    x = np.concatenate([played[each.header] for _, each in heard])
    y = np.concatenate([each.payload for _, each in heard])
    times = np.add.outer([time for time, _ in heard], sps * np.arange(VERSION_1.payload)).ravel()
    return x, y, times, more

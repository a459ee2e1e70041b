"""Probe frames in files, for a radio that cannot be on a live link."""

import secrets
from collections.abc import Iterator
from functools import partial
from itertools import chain, pairwise, zip_longest
from pathlib import Path

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.model.stage import Stage
from e2ephy.phy.demodulator import Demodulator
from e2ephy.phy.frame import VERSION_1, version_2
from e2ephy.phy.header import PROBE_MODEL, RUN_BITS, Header, Kind
from e2ephy.phy.lock import Reception
from e2ephy.phy.modulator import frame_samples
from e2ephy.recording.capture import MOST_WAVEFORMS, Capture, Waveforms, symbol_pairs
from e2ephy.recording.columns import Column
from e2ephy.recording.excerpts import MAX_PAIRS
from e2ephy.recording.probe_symbols import read_symbols

_MAX_FRAMES = MAX_PAIRS // VERSION_1.payload
_STAGED_FORMAT = version_2(6, 2)  # version 1's layout, with a header that has the flag
_SHARES = 26  # parts of a long capture that are read side by side


def new_run(stage: Stage | None) -> int:
    """Return a random identity for a probe file."""
    return secrets.randbits(RUN_BITS if stage else 32)


def probe_waveform(
    symbols: np.ndarray, sps: int, stage: Stage | None = None, run: int | None = None
) -> np.ndarray:
    """Return frames that carry `symbols`, whose count `VERSION_1.payload` must divide."""
    first = Header(new_run(stage) if run is None else run, 0, PROBE_MODEL, Kind.PROBE)
    first = first._replace(format=_STAGED_FORMAT, staged=True) if stage else first
    payloads = symbols.reshape(-1, VERSION_1.payload)
    frames = [(first._replace(number=number), each) for number, each in enumerate(payloads)]
    # The last frame is a spare, so that a capture which stops with the file still has them all.
    frames.append((first._replace(number=len(frames), kind=Kind.IDLE), payloads[0]))
    return np.concatenate([frame_samples(*each, sps, stage) for each in frames])


def _probe_frames(
    column: Column, sps: int, start: int, stop: int, waveforms: bool = False
) -> Iterator[list[tuple[int, Reception]]]:
    """Yield the probe frames of one chunk after another, each with about where it starts."""
    demodulator, length = Demodulator(sps, waveforms), VERSION_1.length * sps
    for first in range(start, stop, 2 * length):
        found = demodulator.push(column.read(first, min(first + 2 * length, stop)))
        yield [
            (max(0, first + (place - len(found) + 1) * length), each)
            for place, each in enumerate(found)
            if each.intact
            and each.header.kind == Kind.PROBE
            and each.header.format.payload == VERSION_1.payload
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


def _heard(received: Column, sps: int, run: int) -> tuple[list[tuple[int, Reception]], bool, bool]:
    """Return frames of `run` from all over a capture; whether it has more; and any of any run."""
    length = VERSION_1.length * sps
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
        heard += [each for each in found if each[1].header.run == run]
        strangers |= bool(found)
        if shares > 1 and len(heard) > _MAX_FRAMES:
            break
    heard.sort(key=lambda each: each[0])
    more = len(heard) > _MAX_FRAMES
    if more:
        heard = [heard[each] for each in np.linspace(0, len(heard) - 1, _MAX_FRAMES).astype(int)]
    return heard, more, strangers


def _waveforms(sent: Column, received: Column, sps: int, run: int, first: int) -> Waveforms:
    """Return the capture's first frames of `run`, beside those of a file that starts at `first`."""
    length, found = VERSION_1.length * sps, []
    for _, each in chain.from_iterable(_probe_frames(received, sps, 0, received.size, True)):
        start = (each.header.number - first) * length
        if each.header.run == run and each.waveform is not None and 0 <= start < sent.size:
            found.append((sent.read(start, start + length), each.waveform))
        if len(found) == MOST_WAVEFORMS:
            break
    return found


def probe_capture(sent: Column, received: Column, sps: int, files: tuple[Path, Path]) -> Capture:
    """Return symbols from probe frames all over a raw capture. `files` are the two's paths.

    Raises:
        E2EError: If the capture holds no frame of `sent`, or that went through a stage and the
            file of its symbols is not to be found.
    """
    own = (each for _, each in chain.from_iterable(_probe_frames(sent, sps, 0, sent.size)))
    head = (first := next(own)).header
    symbols, stage = read_symbols(files, head.run) if head.staged else ((), None)
    heard, more, strangers = _heard(received, sps, head.run)
    if stage:
        played = {head._replace(number=number): each for number, each in enumerate(symbols)}
    else:
        wanted = {each.header for _, each in heard}
        played = {r.header: r.payload for r in chain([first], own) if r.header in wanted}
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
    pairs = symbol_pairs(x, y, times, received.size * more)
    waveforms = partial(_waveforms, sent, received, sps, head.run, head.number)
    return Capture(pairs, "symbols", files[1].name, None, sps, stage, waveforms)

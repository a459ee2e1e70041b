"""Line up a sent and a received recording, sample for sample."""

from dataclasses import replace

import numpy as np

from e2ephy.dsp.phasors import phasors
from e2ephy.dsp.resampling import Resampler
from e2ephy.errors import E2EError
from e2ephy.recording.aligned import Aligned, settle
from e2ephy.recording.columns import Column
from e2ephy.recording.correlation import MIN_OVERLAP, Match, centred, fine_peak, matches, swap

MAX_PAIRS = 2**20  # the rest of a longer capture is not used
_MIN_STRENGTH = 0.025  # an SNR of -16 dB
_BLOCK_SNR = 400.0  # of the correlation over one block


def align(sent: Column, received: Column) -> Aligned:
    """Return the aligned pairs, or raise if the recordings have nothing in common."""
    for role, column in (("sent", sent), ("received", received)):
        if column.size < MIN_OVERLAP:
            raise E2EError(
                f"the {role} recording has {column.size} samples; aligning needs {MIN_OVERLAP}"
            )
    for match in matches(received, sent):
        if match.strength > _MIN_STRENGTH and (aligned := _follow(sent, received, match)):
            return aligned
    raise E2EError(
        "the recordings are unrelated: the sent waveform is nowhere in the received one, down to "
        "an SNR of about -14 dB; check the files, and that their sample rates are the same"
    )


def _cyclic(column: Column, start: int, stop: int) -> np.ndarray:
    """Read `column` as if it were played in a loop."""
    if column.size <= MAX_PAIRS:
        return column.head(MAX_PAIRS).take(np.arange(start, stop), mode="wrap")
    start, stop = start % column.size, start % column.size + stop - start
    if stop <= column.size:
        return column.read(start, stop)
    return np.concatenate([column.read(start, column.size), column.read(0, stop - column.size)])


def _follow(sent: Column, received: Column, match: Match) -> Aligned | None:
    """Grow `match` over all of the stretch for which it holds."""
    anchor = match.anchor + match.lag
    first = max(0, anchor - MAX_PAIRS // 4)
    raw = received.read(first, min(received.size, first + MAX_PAIRS))
    raw = swap(raw) if match.swapped else raw
    x = _cyclic(sent, first - match.lag, first - match.lag + len(raw))
    good = np.isfinite(x) & np.isfinite(raw)
    x, raw = np.where(good, x, 0), np.where(good, raw, 0)
    turn = phasors(match.frequency * np.arange(len(raw)))
    size = int(np.clip(_BLOCK_SNR / match.strength, 4096, 2**15))
    size = min(size, max(MIN_OVERLAP, min(sent.size, len(raw)) // 2))
    steady = centred(raw) * turn.conj()
    blocks, lags = _track(steady, centred(x), size, anchor - first, match.strength)
    if not len(blocks):
        return None
    origin = match.lag - first  # where in `raw` the sent file begins
    start, stop, begins = _extent(blocks, size, origin, sent.size, len(raw))
    # Two transmissions may share a preamble and nothing else.
    overlap = min(len(raw), origin + sent.size) - max(origin, 0)
    if match.strength < 0.25 and stop - start < min(overlap / 2, 8 * size):
        return None
    drift, offset = _line(lags, (blocks + 0.5) * size)
    if drift:
        raw = np.resize(Resampler([-offset], [1], 1 + drift)(np.pad(raw, (0, 4096))), len(raw))
    rows = slice(start, stop)
    delay = first + begins + (offset + drift * begins if drift else 0)
    aligned = settle(x[rows], raw[rows], first + start, match, size)
    aligned = replace(
        aligned,
        delay_samples=float(delay + aligned.delay_samples),
        clock_ppm=drift * 1e6,
        repeats=(stop - start) / sent.size,
        dropped=int((~good[rows]).sum()),
    )[good[rows]]
    return aligned if np.mean(abs(aligned.y - aligned.y.mean()) ** 2) < 1 / _MIN_STRENGTH else None


def _extent(
    blocks: np.ndarray, size: int, origin: int, period: int, total: int
) -> tuple[int, int, int]:
    """Return where the agreeing `blocks` start and stop, and where the sent file's playing begins.

    The file of `period` samples plays from `origin`, perhaps in a loop. An end of the stretch that
    lies near an end of a playing is moved there.
    """
    start, stop = blocks[0] * size, (blocks[-1] + 1) * size
    stop = total if stop + size > total else stop
    playings = np.arange((start - origin) // period - 1, (stop - origin) // period + 3)
    edges, near = origin + period * playings, 1.25 * size
    starts = (e for e in edges if e >= 0 and abs(e - start) < near and (start or e < period / 2))
    start = next(starts, start)
    stop = next((e for e in edges[::-1] if start < e <= total and abs(e - stop) < near), stop)
    begins = max(e for e in edges if e <= start)
    if begins < start and stop - start > 1.05 * period:
        begins += period  # a looped file's delay is to its first whole playing
    return start, stop, begins


def _track(
    y: np.ndarray, x: np.ndarray, size: int, anchor: int, strength: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the unbroken run of blocks around `anchor` that agree, and the lag in each."""
    count, padded = len(y) // size, np.pad(y, 4096)
    found: dict[int, float] = {}

    def look(block: int, guess: float) -> float | None:
        whole, own = int(np.clip(round(guess), -4096, 4096)), x[block * size : (block + 1) * size]
        seen = padded[4096 + block * size + whole :][:size]
        lag, gain = fine_peak(seen, own, 3 + size // 4096)
        power, energy = float(np.vdot(own, own).real), float(np.vdot(seen, seen).real)
        if power < 0.01 * size:  # a pause in the sent file says nothing either way
            return guess
        agrees = abs(gain) ** 2 * power > max(strength / 6, 12 / size) * energy
        return whole + lag if agrees else None

    near = range(min(anchor // size, count - 1), min((anchor + 2**15) // size + 1, count))
    centre = next((block for block in near if look(block, 0.0) is not None), None)
    if centre is not None:
        for onward in (range(centre, count), range(centre, -1, -1)):
            lag: float | None = found.get(centre, 0.0)
            for block in onward:
                if (lag := look(block, lag or 0.0)) is None:
                    break
                found[block] = lag
    return np.array(sorted(found), int), np.array([found[block] for block in sorted(found)])


def _line(values: np.ndarray, times: np.ndarray) -> tuple[float, float]:
    """Return the slope and offset of `values`, or zeros if the slope is small or unsure."""
    if len(values) < 4:
        return 0.0, 0.0
    (slope, offset), covariance = np.polyfit(times, values, 1, cov=True)
    clear = abs(slope) > 5 * covariance[0, 0] ** 0.5 and abs(slope) * np.ptp(times) > 0.05
    return (float(slope), float(offset)) if clear else (0.0, 0.0)

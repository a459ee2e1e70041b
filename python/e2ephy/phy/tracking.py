"""Timing, carrier and gain for one frame, from its known symbols alone.

The payload is never looked at, so any codebook will do, and probes take the same path as data.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from e2ephy.dsp.pulse import ROLLOFF
from e2ephy.kernels.jit import inlined, kernel
from e2ephy.phy import frame
from e2ephy.phy.frontend import TILE, Track, tiles_over, turns_at

HEAD_SPAN = frame.HEAD + frame.HEADER  # with any spare header
HEAD_TILES = tiles_over(0, HEAD_SPAN)
# The raised cosine's slope one and two symbols from its peak.
_SLOPE_1, _SLOPE_2 = (
    (-1) ** k / k * np.cos(np.pi * ROLLOFF * k) / (1 - (2 * ROLLOFF * k) ** 2) for k in (1, 2)
)
_DRIFTS = np.array([0.0, *(1e-6 * 5.0 ** np.arange(8))])  # phase variance a symbol, over a pilot's
_DRIFT_EVIDENCE = 7.0  # twice the log likelihood by which drift must beat no drift
_PREAMBLE, _MIDAMBLE = frame.PREAMBLE_SYMBOLS, frame.MIDAMBLE_SYMBOLS
_HEAD_RUNS = 4


class Runs(NamedTuple):
    """A format's known symbols, in runs that each give one phase: the head's, then the bursts."""

    edges: np.ndarray  # (R + 1,) among the known symbols
    times: np.ndarray  # (R,) the mean position of each
    tiles: np.ndarray  # that hold them all
    in_tiles: np.ndarray  # picks the known symbols out of those tiles


@lru_cache(64)
def runs_of(layout: frame.FrameFormat) -> Runs:
    """Return the runs of a format."""
    known, starts = layout.known_positions, layout.burst_starts
    quarters = np.arange(_HEAD_RUNS) * layout.head // _HEAD_RUNS
    edges = np.concatenate([quarters, np.searchsorted(known, starts), [len(known)]])
    tiles = np.concatenate([tiles_over(0, layout.head), starts])
    tile = np.searchsorted(tiles, known, side="right") - 1
    times = np.add.reduceat(known, edges[:-1]) / np.diff(edges)
    return Runs(edges, times, tiles, tile * TILE + known - tiles[tile])


@kernel
def lock_head(head: np.ndarray, track: Track) -> tuple[np.ndarray, Track]:
    """Return the symbols after the preamble, and `track`, corrected by it and the midamble."""
    early = late = 0j
    for k in range(frame.PREAMBLE):
        early += head[k] * _PREAMBLE[k].conjugate()
    for k in range(frame.MIDAMBLE):
        late += head[frame.HEAD - frame.MIDAMBLE + k] * _MIDAMBLE[k].conjugate()
    apart = frame.HEAD - (frame.MIDAMBLE + frame.PREAMBLE) / 2
    slope = np.angle(late * early.conjugate()) / apart
    phase = np.angle(early) - slope * (frame.PREAMBLE - 1) / 2
    header = np.empty(HEAD_SPAN - frame.PREAMBLE, np.complex64)
    turn, step = np.exp(-1j * (phase + slope * frame.PREAMBLE)), np.exp(-1j * slope)
    for k in range(len(header)):
        header[k], turn = head[frame.PREAMBLE + k] * turn, turn * step
    turns = track.turns + (phase + slope * track.times) / (2 * np.pi)
    gain = track.gain * abs(early) / frame.PREAMBLE
    return header, Track(track.start, track.period, track.times, turns, gain)


@inlined
def _fit_line(times: np.ndarray, values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Return the value at symbol 0 and the slope of the weighted line through `values`."""
    total = time = value = 0.0
    for i in range(len(values)):
        total += weights[i]
        time += weights[i] * times[i]
        value += weights[i] * values[i]
    time, value = time / total, value / total
    square = product = 0.0
    for i in range(len(values)):
        square += weights[i] * (times[i] - time) ** 2
        product += weights[i] * (times[i] - time) * (values[i] - value)
    return value - time * product / square, product / square


@inlined
def _kalman(
    times: np.ndarray,
    counts: np.ndarray,
    phases: np.ndarray,
    drift: float,
    means: np.ndarray,
    variances: np.ndarray,
) -> float:
    """Filter a random walk through `phases`; return -2 log likelihood, at the best noise level."""
    means[0], variances[0] = phases[0], 1 / counts[0]
    surprise, volume = 1e-30, 1.0
    for i in range(1, len(phases)):
        prior = variances[i - 1] + drift * (times[i] - times[i - 1])
        total, error = prior + 1 / counts[i], phases[i] - means[i - 1]
        means[i], variances[i] = means[i - 1] + error * prior / total, prior / (total * counts[i])
        surprise, volume = surprise + error**2 / total, volume * total
    return (len(phases) - 1) * np.log(surprise) + np.log(volume)


@kernel
def _smooth(times: np.ndarray, counts: np.ndarray, phases: np.ndarray) -> np.ndarray:
    """Return `phases` as a line plus a random walk, as lively as the phases themselves suggest."""
    start, slope = _fit_line(times, phases, counts)
    rest, means, variances = np.empty(len(phases)), np.empty(len(phases)), np.empty(len(phases))
    for i in range(len(phases)):
        rest[i] = phases[i] - (start + slope * times[i])
    best, drift = _kalman(times, counts, rest, 0.0, means, variances) - _DRIFT_EVIDENCE, 0.0
    for rival in _DRIFTS[1:]:
        cost = _kalman(times, counts, rest, rival, means, variances)
        if cost < best:
            best, drift = cost, rival
    _kalman(times, counts, rest, drift, means, variances)
    for i in range(len(phases) - 2, -1, -1):
        share = variances[i] / (variances[i] + drift * (times[i + 1] - times[i]))
        means[i] += share * (means[i + 1] - means[i])
    for i in range(len(phases)):
        means[i] += start + slope * times[i]
    return means


@inlined
def _lateness(
    seen: np.ndarray, known: np.ndarray, first: int, stop: int, gain: complex
) -> tuple[float, float]:
    """Return how many symbols late a run was sampled, times its weight, and that weight."""
    total = weight = 0.0
    for k in range(first, stop):
        slope = 0j
        for distance, factor in ((1, _SLOPE_1), (2, _SLOPE_2)):
            if k - distance >= first:
                slope += factor * known[k - distance]
            if k + distance < stop:
                slope -= factor * known[k + distance]
        total += ((seen[k] * gain - known[k]) * slope.conjugate()).real
        weight += slope.real**2 + slope.imag**2
    return total, weight + 1e-9


@kernel
def refine(
    seen: np.ndarray, known: np.ndarray, edges: np.ndarray, times: np.ndarray, track: Track
) -> tuple[Track, float]:
    """Return a better track from the known symbols as `track` read them, and how far it moved.

    The gain comes from the head alone: under compression a pilot's gain depends on its neighbours,
    and only the head's are the same in every frame.
    """
    runs, counts = len(times), np.empty(len(times))
    phases, late, weights = np.empty(runs), np.empty(runs), np.empty(runs)
    before, sums = np.empty(runs), np.zeros(runs, np.complex128)
    for run in range(runs):
        counts[run] = edges[run + 1] - edges[run]
        for k in range(edges[run], edges[run + 1]):
            sums[run] += seen[k] * known[k].conjugate()
    gain = (abs(sums[0]) + abs(sums[1]) + abs(sums[2]) + abs(sums[3])) / edges[_HEAD_RUNS] + 1e-30
    recent, hint = sums[0], 0
    unwrapped = np.angle(recent)
    for run in range(runs):
        phases[run] = unwrapped + np.angle(sums[run] * recent.conjugate())
        blend = 0.6 * recent + sums[run] / counts[run]
        unwrapped, recent = unwrapped + np.angle(blend * recent.conjugate()), blend
        if run == 0:
            recent = blend / counts[0]
        before[run], hint = turns_at(track.times, track.turns, times[run], hint)
        phases[run] = before[run] + phases[run] / (2 * np.pi)
    turns = _smooth(times, counts, phases)
    moved = abs(gain - 1)
    for run in range(runs):
        change = 2 * np.pi * (turns[run] - before[run])
        undo = np.exp(-1j * change) / gain
        total, weights[run] = _lateness(seen, known, edges[run], edges[run + 1], undo)
        late[run] = total / weights[run]
        moved = max(moved, 0.1 * abs(change))
    offset, drift = _fit_line(times, late, weights)
    moved = max(moved, abs(offset), abs(offset + drift * times[-1]))
    start, period = track.start - offset * track.period, track.period * (1 - drift)
    return Track(start, period, times, turns, track.gain * gain), moved


@kernel
def inspect(
    body: np.ndarray, known: np.ndarray, positions: np.ndarray, size: int
) -> tuple[float, float, bool]:
    """Return the noise in a head of `size` and in the pilots, and whether all are as clean."""
    head = pilots = last = 0.0
    for k in range(len(known)):
        error = body[positions[k]] - known[k]
        square = error.real**2 + error.imag**2
        if k < size:
            head += square / size
        elif k < len(known) - frame.LAST_BURST:
            pilots += min(square, 2.0) / (len(known) - size - frame.LAST_BURST)
        else:
            last += min(square, 4.0) / frame.LAST_BURST  # one impulse is not a broken frame
    ends_well = last < min(0.1 + 5 * head, 0.4 + 2.5 * head)
    count = len(known) - size
    mean = (pilots * (count - frame.LAST_BURST) + last * frame.LAST_BURST) / count
    return head, mean if mean < 9 else 9.0, head < 2 and pilots < 0.03 + 3 * head and ends_well

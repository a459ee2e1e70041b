"""Timing, carrier and gain for one frame, from its known symbols alone.

The payload is never looked at, so any codebook will do, and probes take the same path as data.
"""

import numpy as np

from e2ephy.dsp import frame
from e2ephy.dsp.frontend import TILE, Track, tiles_over, turns_at
from e2ephy.dsp.pulse import ROLLOFF
from e2ephy.jit import inlined, kernel

HEAD_TILES = tiles_over(0, frame.HEAD)
KNOWN_TILES = np.concatenate([HEAD_TILES, frame.BURST_STARTS])
"""The tiles that hold all known symbols; `KNOWN_IN_TILES` picks those symbols out of them."""
_burst = np.searchsorted(frame.BURST_STARTS, frame.PILOT_POSITIONS, side="right") - 1
KNOWN_IN_TILES = np.concatenate(
    [
        np.arange(frame.HEAD),
        (len(HEAD_TILES) + _burst) * TILE + frame.PILOT_POSITIONS - frame.BURST_STARTS[_burst],
    ]
)

# Runs of known symbols that each give one phase: quarters of the head, then the bursts.
_EDGES = np.concatenate(
    [
        np.arange(4) * frame.HEAD // 4,
        frame.HEAD + frame.BURST * np.arange(frame.SEGMENTS),
        [len(frame.KNOWN_POSITIONS)],
    ]
)
_COUNTS = np.diff(_EDGES).astype(float)
_TIMES = np.add.reduceat(frame.KNOWN_POSITIONS, _EDGES[:-1]) / _COUNTS
_POSITIONS = frame.KNOWN_POSITIONS
# The raised cosine's slope one and two symbols from its peak.
_SLOPE_1, _SLOPE_2 = (
    (-1) ** k / k * np.cos(np.pi * ROLLOFF * k) / (1 - (2 * ROLLOFF * k) ** 2) for k in (1, 2)
)
_DRIFTS = np.array([0.0, *(1e-6 * 5.0 ** np.arange(8))])  # phase variance a symbol, over a pilot's
_DRIFT_EVIDENCE = 4.0  # twice the log likelihood by which drift must beat no drift
_PREAMBLE, _MIDAMBLE = frame.PREAMBLE_SYMBOLS, frame.MIDAMBLE_SYMBOLS


@kernel
def lock_head(head: np.ndarray, track: Track) -> tuple[np.ndarray, Track]:
    """Return the header's symbols and a corrected `track`, from the preamble and midamble."""
    early = late = 0j
    for k in range(frame.PREAMBLE):
        early += head[k] * _PREAMBLE[k].conjugate()
    for k in range(frame.MIDAMBLE):
        late += head[frame.HEAD - frame.MIDAMBLE + k] * _MIDAMBLE[k].conjugate()
    apart = frame.HEAD - (frame.MIDAMBLE + frame.PREAMBLE) / 2
    slope = np.angle(late * early.conjugate()) / apart
    phase = np.angle(early) - slope * (frame.PREAMBLE - 1) / 2
    header = np.empty(frame.HEADER, np.complex64)
    turn, step = np.exp(-1j * (phase + slope * frame.PREAMBLE)), np.exp(-1j * slope)
    for k in range(frame.HEADER):
        header[k], turn = head[frame.PREAMBLE + k] * turn, turn * step
    turns = track.turns + (phase + slope * track.times) / (2 * np.pi)
    gain = track.gain * abs(early) / frame.PREAMBLE
    return header, Track(track.start, track.period, track.times, turns, gain)


@inlined
def _fit_line(values: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """Return the value at symbol 0 and the slope of the weighted line through `values`."""
    total = time = value = 0.0
    for i in range(len(values)):
        total += weights[i]
        time += weights[i] * _TIMES[i]
        value += weights[i] * values[i]
    time, value = time / total, value / total
    square = product = 0.0
    for i in range(len(values)):
        square += weights[i] * (_TIMES[i] - time) ** 2
        product += weights[i] * (_TIMES[i] - time) * (values[i] - value)
    return value - time * product / square, product / square


@inlined
def _kalman(phases: np.ndarray, drift: float, means: np.ndarray, variances: np.ndarray) -> float:
    """Filter a random walk through `phases`; return -2 log likelihood, at the best noise level."""
    means[0], variances[0] = phases[0], 1 / _COUNTS[0]
    surprise, volume = 1e-30, 1.0
    for i in range(1, len(phases)):
        prior = variances[i - 1] + drift * (_TIMES[i] - _TIMES[i - 1])
        total, error = prior + 1 / _COUNTS[i], phases[i] - means[i - 1]
        means[i], variances[i] = means[i - 1] + error * prior / total, prior / (total * _COUNTS[i])
        surprise, volume = surprise + error**2 / total, volume * total
    return (len(phases) - 1) * np.log(surprise) + np.log(volume)


@kernel
def _smooth(phases: np.ndarray) -> np.ndarray:
    """Return `phases` as a line plus a random walk, as lively as the phases themselves suggest."""
    start, slope = _fit_line(phases, _COUNTS)
    rest, means, variances = np.empty(len(phases)), np.empty(len(phases)), np.empty(len(phases))
    for i in range(len(phases)):
        rest[i] = phases[i] - (start + slope * _TIMES[i])
    best, drift = _kalman(rest, 0.0, means, variances) - _DRIFT_EVIDENCE, 0.0
    for rival in _DRIFTS[1:]:
        cost = _kalman(rest, rival, means, variances)
        if cost < best:
            best, drift = cost, rival
    _kalman(rest, drift, means, variances)
    for i in range(len(phases) - 2, -1, -1):
        share = variances[i] / (variances[i] + drift * (_TIMES[i + 1] - _TIMES[i]))
        means[i] += share * (means[i + 1] - means[i])
    for i in range(len(phases)):
        means[i] += start + slope * _TIMES[i]
    return means


@inlined
def _lateness(seen: np.ndarray, known: np.ndarray, run: int, gain: complex) -> tuple[float, float]:
    """Return how many symbols late a run was sampled, times its weight, and that weight."""
    total = weight = 0.0
    first, stop = _EDGES[run], _EDGES[run + 1]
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
def refine(seen: np.ndarray, known: np.ndarray, track: Track) -> tuple[Track, float]:
    """Return a better track from the known symbols as `track` read them, and how far it moved.

    The gain comes from the head alone: under compression a pilot's gain depends on its neighbours,
    and only the head's are the same in every frame.
    """
    runs = len(_TIMES)
    phases, late, weights = np.empty(runs), np.empty(runs), np.empty(runs)
    before, sums = np.empty(runs), np.zeros(runs, np.complex128)
    for run in range(runs):
        for k in range(_EDGES[run], _EDGES[run + 1]):
            sums[run] += seen[k] * known[k].conjugate()
    gain = (abs(sums[0]) + abs(sums[1]) + abs(sums[2]) + abs(sums[3])) / frame.HEAD + 1e-30
    recent, hint = sums[0], 0
    unwrapped = np.angle(recent)
    for run in range(runs):
        phases[run] = unwrapped + np.angle(sums[run] * recent.conjugate())
        blend = 0.6 * recent + sums[run] / _COUNTS[run]
        unwrapped, recent = unwrapped + np.angle(blend * recent.conjugate()), blend
        if run == 0:
            recent = blend / _COUNTS[0]
        before[run], hint = turns_at(track.times, track.turns, _TIMES[run], hint)
        phases[run] = before[run] + phases[run] / (2 * np.pi)
    turns = _smooth(phases)
    moved = abs(gain - 1)
    for run in range(runs):
        change = 2 * np.pi * (turns[run] - before[run])
        total, weights[run] = _lateness(seen, known, run, np.exp(-1j * change) / gain)
        late[run] = total / weights[run]
        moved = max(moved, 0.1 * abs(change))
    offset, drift = _fit_line(late, weights)
    moved = max(moved, abs(offset), abs(offset + drift * frame.BODY))
    start, period = track.start - offset * track.period, track.period * (1 - drift)
    return Track(start, period, _TIMES.copy(), turns, track.gain * gain), moved


@kernel
def inspect(body: np.ndarray, known: np.ndarray) -> tuple[float, bool]:
    """Return the noise variance in the head, and whether the pilots are as clean to the end."""
    head = pilots = last = 0.0
    for k in range(len(known)):
        error = body[_POSITIONS[k]] - known[k]
        square = error.real**2 + error.imag**2
        if k < frame.HEAD:
            head += square / frame.HEAD
        elif k < len(known) - frame.LAST_BURST:
            pilots += min(square, 2.0) / (len(known) - frame.HEAD - frame.LAST_BURST)
        else:
            last += min(square, 4.0) / frame.LAST_BURST  # one impulse is not a broken frame
    ends_well = last < min(0.1 + 5 * head, 0.4 + 2.5 * head)
    return head, head < 2 and pilots < 0.03 + 3 * head and ends_well

"""Finding the samples at which the gain, timing or frequency between two signals jumps.

Noise, fading and phase wander move these too, but by about as much everywhere. A step is a change
that stands far above both the noise around it and the changes on either side of it.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from e2ephy.dsp.phasors import phasors
from e2ephy.recording.correlation import block_sums, carrier_frequency

_CELL = 4  # samples of mean energy; cells hold equal energy, so that pauses take no room
_OVER_NOISE = 30.0  # in power; white noise passes this once in 1e13 tries
_OVER_USUAL = 5.5  # times the upper quartile of all changes, which is about 6 standard deviations
_OVER_NEIGHBOURS = 2.5
_LEAST_GAIN_STEP = 0.03  # a smaller one leaves an error below -36 dB
_LEAST_SLIP = 0.4  # samples
_LEAST_TURN = 0.15  # radians that a step in frequency must add up to, over the rows compared

# The least step that counts, given the gains before and after, the window's length in samples,
# and the natural logarithm of the change in the reference's level.
Least = Callable[[np.ndarray, np.ndarray, int, np.ndarray], np.ndarray | float]


class Step(NamedTuple):
    """A jump that lies within `doubt` samples of sample `at`."""

    at: int
    doubt: int


def find_steps(x: np.ndarray, y: np.ndarray, frequency: float) -> list[Step]:
    """Return the steps between `x` and `y`, both (N,) with no DC, in order.

    `frequency` is a guess at their offset, in cycles a sample.
    """
    if len(x) < 128 or not x.any():
        return []
    frequency = carrier_frequency(y * x.conj(), frequency)
    still = y * phasors(-frequency * np.arange(len(y)))
    steps = next(filter(None, _searches(x, still)), [])
    if not steps:
        return []
    starts = [0, *(step.at + step.doubt for step in steps)]
    stops = [*(max(0, step.at - step.doubt) for step in steps), len(x)]
    for start, stop in zip(starts, stops, strict=True):
        inner = find_steps(x[start:stop], y[start:stop], frequency)
        steps += [Step(start + at, doubt) for at, doubt in inner]
    return sorted(steps)


def _searches(x: np.ndarray, y: np.ndarray) -> Iterator[list[Step]]:
    """Yield the steps of each kind in turn: gain, the end of agreement, timing and frequency."""

    def gain_step(a: np.ndarray, b: np.ndarray, _: int, louder: np.ndarray) -> np.ndarray:
        # An amplifier's gain follows the sent level, by no more than that level changes.
        return np.maximum(abs(a), abs(b)) * (_LEAST_GAIN_STEP + abs(louder))

    yield _jumps(x, y, gain_step)
    yield _one_sided(x, y)
    gain, slope = np.vdot(x, y) / np.vdot(x, x), np.gradient(x)
    product, energy = y * x.conj(), abs(x) ** 2
    level = abs(block_sums(product, 256)).sum() / energy.sum()
    yield _jumps(slope, y - gain * x, lambda *_: _LEAST_SLIP * level)
    for size in (8, 32, 128, 512):
        if len(x) >= 80 * size:
            sent, sums = block_sums(energy, size).real, block_sums(product, size)
            heard = sent > 0.1 * sent.mean()
            turns = np.exp(1j * np.angle(sums)) * heard
            before, after = turns[:-1] * heard[1:], turns[1:]
            steps = _jumps(before, after, lambda _a, _b, rows, _c: _LEAST_TURN / rows, 1)
            steps = [each for each in steps if not _fades(sent, abs(sums), each)]
            yield [Step((at + 1) * size, doubt * size) for at, doubt in steps]


def _fades(energy: np.ndarray, product: np.ndarray, step: Step) -> bool:
    """Return whether the gain's size moves around `step`. The phase swings fast in a fade."""
    rows = slice(max(0, step.at - 6 * step.doubt), step.at + 6 * step.doubt)
    sent, shared = (block_sums(each[rows], step.doubt).real for each in (energy, product))
    gains = (shared / (sent + 1e-30))[sent > sent.mean() / 4]
    return bool(gains.min() < 0.7 * gains.max())


def _jumps(x: np.ndarray, y: np.ndarray, least: Least, cell: int = _CELL) -> list[Step]:
    """Return the steps in the gain from `x` to `y`, at the shortest window that shows any."""
    energy = abs(x) ** 2
    series = (energy, y * x.conj(), abs(y) ** 2, energy**2)
    sums = [np.append(0, np.cumsum(each, dtype=np.result_type(each, float))) for each in series]
    stride = 2 * cell + 2 * (cell == 1)
    while len(x) >= 20 * stride and sums[0][-1] > 0:
        edges = np.searchsorted(sums[0], np.linspace(0, sums[0][-1], len(x) // stride + 1))
        edges = np.unique(np.minimum(edges, len(x)))
        if len(edges) < 20:
            break
        sent, product, heard, fourth = (each[edges[2:]] - each[edges[:-2]] for each in sums)
        sent += 1e-30
        gain, level = product / sent, np.log(np.maximum(fourth / sent, 1e-30)) / 2
        noise = np.maximum(heard - abs(gain) ** 2 * sent, 0) / (edges[2:] - edges[:-2]) / sent
        jump = abs(gain[2:] - gain[:-2])
        beside = np.pad(jump, 3, constant_values=np.median(jump))
        # Where the signal is weak, windows last longer, and the phase wanders further.
        lasting = np.sqrt(np.clip((edges[4:] - edges[:-4]) / (4 * stride), 1, 4))
        clear = (
            (jump**2 > _OVER_NOISE * (noise[2:] + noise[:-2]))
            & (jump > _OVER_USUAL * lasting * np.quantile(jump, 0.75))
            & (jump > _OVER_NEIGHBOURS * np.maximum(beside[:-6], beside[6:]))
            & (jump > least(gain[:-2], gain[2:], 2 * stride, level[2:] - level[:-2]))
        )
        found: list[int] = []
        for place in sorted(np.flatnonzero(clear), key=lambda each: -jump[each]):
            if all(abs(place - other) > 2 for other in found):
                found.append(place)
        if found:
            spans = (slice(edges[place], edges[place + 4]) for place in sorted(found))
            return [Step(rows.start + _split(x[rows], y[rows]), stride + 8) for rows in spans]
        stride *= 2 if cell == 1 else 3
    return []


def _one_sided(x: np.ndarray, y: np.ndarray) -> list[Step]:
    """Return the place before or after which `y` has nothing of `x`, if there is one."""

    def coherence(rows: slice) -> float:
        # Block by block, since a fading gain may add up to nothing.
        sent, heard = (block_sums(abs(each[rows]) ** 2, 512).real for each in (x, y))
        shared = abs(block_sums(y[rows] * x[rows].conj(), 512)) ** 2
        return float(np.sum(shared / (heard + 1e-30)) / (sent.sum() + 1e-30))

    at = _split(x, y)
    shorter = min(at, len(x) - at)
    if shorter < 128:
        return []
    weak, strong = sorted(coherence(rows) for rows in (slice(at), slice(at, None)))
    clear = weak < min(strong / 8, 0.1) and strong * shorter > 200
    return [Step(at, int(16 + 32 / strong))] if clear else []


def _split(x: np.ndarray, y: np.ndarray) -> int:
    """Return the row at which one gain before and another after explain most of `y`."""
    product, energy = np.cumsum(y * x.conj(), dtype=complex), np.cumsum(abs(x) ** 2, dtype=float)
    floor = 1e-6 * energy[-1]
    before = abs(product) ** 2 / (energy + floor)
    after = abs(product[-1] - product) ** 2 / (energy[-1] - energy + floor)
    return int((before + after).argmax()) + 1

"""Indirect learning of a predistorter: an inverse, fitted from received to sent samples.

The plain fit is biased, since its input holds the noise. So the inverse is expanded about the
wanted output, which holds none. Each error is weighed as it would stand at the amplifier's output,
by the inverse's own slope. No model of the amplifier is kept.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import fft

from e2ephy.dsp.bursts import SPLINES, Burst, joined, splines, table_splines
from e2ephy.dsp.predistortion import RADII, Predistorter, convolve, look_up

PATH_TAPS = 41  # of the linear filter that the receiver's equaliser is trusted to undo
_FREE_LAGS = np.arange(-6, 7)  # those of them that a step may trade against the inverse's own
_STEEPEST = 20  # the table's slope at its end, over that at its start; beyond, errors run away
_REACH = 1.1  # times the largest amplitude that was sent
_KEPT = 0.4  # of what earlier steps knew, since they were taken about another inverse
_LEAST_NOISE = 0.01  # of the power; what the terms miss is no white noise, and would steer the rest
_BEND_SPREAD = 0.05  # of one spline's step from its neighbour's
_TABLE_SPREAD, _FILTER_SPREAD, _MEMORY_SPREAD = 0.3, 0.3, 0.1  # how far each is expected to move


def _mean_response(burst: Burst, top: float) -> tuple[np.ndarray, np.ndarray]:
    """Return sent amplitudes, and the mean of what arrives of each, for as long as that rises.

    It is fitted up to `top`, and goes on in a straight line.
    """
    sizes = abs(burst.sent)
    rows = np.flatnonzero(sizes <= top)
    columns = splines(sizes[rows] / top, 8) * (sizes * burst.strength)[rows, None]
    along = (burst.received * np.exp(-1j * np.angle(burst.sent)))[rows]
    gram, bends = columns.T @ columns, np.diff(np.eye(8), 2, axis=0)
    weights = np.linalg.solve(gram + 1e-3 * gram.trace() * bends.T @ bends, columns.T @ along)
    sent = np.linspace(0, _REACH * sizes.max(), 1024)[1:]
    gains = splines(sent / top, 8) @ weights
    slopes = np.diff(sent * abs(gains), prepend=0)
    slopes[sent > top] = slopes[sent < 0.95 * top][-1]
    steepest = slopes[sent < top / 2].argmax()
    flat = np.flatnonzero(slopes < (least := slopes[steepest] / _STEEPEST))
    end = min(flat[flat > steepest], default=len(sent))
    return sent[:end], (np.cumsum(slopes.clip(least)) * np.exp(1j * np.angle(gains / gains[0])))[
        :end
    ]


def _first_inverse(burst: Burst) -> Predistorter:
    """Return the table that takes the mean received sample at each amplitude back to the sent."""
    top = float(np.sort(abs(burst.sent))[-min(100, len(burst.sent) // 50)])
    saturated = _mean_response(burst, top)[0][-1]
    sent, means = _mean_response(burst, min(top, 1.5 * saturated))  # with its knots closer
    wanted = means / abs(means[-1])
    return Predistorter.memoryless(np.interp(RADII, abs(wanted), sent / wanted))


def level_at(predistorter: Predistorter, expansion: float) -> float:
    """Return the wanted amplitude from which the table's slope is `expansion` times its usual."""
    slopes = np.diff(abs(predistorter.curve))
    steep = (slopes > expansion * np.median(slopes[: len(slopes) // 2])) & (RADII[1:] > 0.3)
    return float(min(RADII[:-1][steep], default=1.0))


def narrowed(predistorter: Predistorter, level: float) -> Predistorter:
    """Return the one that does for amplitudes up to 1 what `predistorter` does up to `level`."""
    table, lags, weights = predistorter
    table = level * np.interp(level * RADII, RADII, table)
    weights = weights * level ** np.arange(weights.shape[1])
    return Predistorter(table.astype(np.complex64), lags, weights.astype(np.complex64))


def fitted_filter(
    x: np.ndarray, y: np.ndarray, taps: int, weights: np.ndarray | float = 1
) -> np.ndarray:
    """Return the short filter that best takes `x` to `y`, and is smooth where `x` has no power."""
    lags = np.arange(taps) - taps // 2
    columns = np.stack([np.roll(x, lag) * weights for lag in lags]).astype(np.complex64)
    gram = (columns.conj() @ columns.T).astype(complex)
    ridge = 1e-4 * gram[0, 0] * np.diag(abs(lags) ** 1.5)
    return np.linalg.solve(gram + ridge, columns.conj() @ y).astype(np.complex64)


class InverseFit:
    """Improves `predistorter` by a Gauss-Newton step for each round of bursts that it is given.

    Args:
        table: (len(`RADII`),) complex64, to start from.
        lags: How many samples apart, either way, a sample and an envelope may act together.
        reach: Of the linear filter after the table, in samples each way.

    Attributes:
        path: The linear filter from the wanted output to what was last received.
    """

    def __init__(self, table: np.ndarray, lags: Sequence[int], reach: int) -> None:
        both = (sign * lag for lag in lags for sign in (-1, 1))
        pairs = (pair for k in both for pair in ((k, k), (0, k), (k, 0)))
        self._terms = [(a, a, 0) for a in range(-reach, reach + 1) if a]  # a, b and p
        self._terms += [(a, b, p) for a, b in pairs for p in (1, 2)]
        self._table, self._weights = table, np.zeros(len(self._terms), complex)
        self.path = np.ones(1, np.complex64)
        spreads = [
            (_MEMORY_SPREAD if p else _FILTER_SPREAD) / abs(a or b) for a, b, p in self._terms
        ]
        prior = np.diag(np.array([_TABLE_SPREAD] * SPLINES + spreads) ** -2.0)
        bends = np.diff(np.eye(SPLINES), axis=0) / _BEND_SPREAD
        prior[:SPLINES, :SPLINES] += bends.T @ bends
        self._prior = np.kron(prior, np.eye(2))  # for real and imaginary parts
        self._known = np.zeros((len(self._prior),) * 2)

    @classmethod
    def of(
        cls, bursts: Callable[[Predistorter], Sequence[Burst]], lags: Sequence[int], reach: int
    ) -> "InverseFit":
        """Return the fit to some waveforms, given their `bursts` for any predistorter."""
        first = _first_inverse(joined(bursts(Predistorter.memoryless(np.ones(2)))))
        fit = cls(first.table, lags, reach)
        for _ in range(2):
            fit._known *= 0  # each step is on the same samples
            fit.improve(bursts(fit.predistorter))
        return fit

    @property
    def predistorter(self) -> Predistorter:
        """The inverse so far."""
        lags = sorted({(0, 0), *((a, b) for a, b, _ in self._terms)})
        weights = np.zeros((len(lags), 1 + max((p for *_, p in self._terms), default=0)), "c8")
        weights[lags.index((0, 0)), 0] = 1
        for (a, b, p), weight in zip(self._terms, self._weights, strict=True):
            weights[lags.index((a, b)), p] = weight
            weights[lags.index((0, 0)), p] -= weight  # so a slow signal meets the table alone
        return Predistorter(self._table, np.array(lags), weights)

    def improve(self, bursts: Sequence[Burst]) -> None:
        """Learn from fresh `bursts`, whose `wanted` is from this predistorter."""
        whole = joined(bursts)
        rows = whole.strength * whole.known
        self.path = fitted_filter(whole.wanted, whole.received * whole.known, PATH_TAPS, rows)
        basis = table_splines(self.predistorter) * abs(self._table)[:, None]
        gram = np.sum([self._moments(burst, basis) for burst in bursts], axis=0)
        noise = gram[-1, -1] + _LEAST_NOISE * np.vdot(whole.wanted, whole.wanted).real
        gram, own = gram * (2 * whole.known.sum() / noise), len(self._prior)
        gram += np.diag(2e-6 * gram.diagonal())  # more than the rounding of its float32 sums
        # The path's taps are free in each round, so what they can explain says nothing.
        free = slice(own, -1)
        gram -= gram[:, free] @ np.linalg.solve(gram[free, free], gram[free])
        self._known = _KEPT * self._known + gram[:own, :own]
        pull = self._prior @ np.concatenate([np.zeros(SPLINES), self._weights]).view(float)
        step = -np.linalg.solve(self._known + self._prior, gram[:own, -1] + pull)
        smooth = np.linalg.lstsq(basis, self._table, rcond=None)[0]
        self._table = (basis @ (smooth + step.view(complex)[:SPLINES])).astype(np.complex64)
        self._weights += step.view(complex)[SPLINES:]

    def _moments(self, burst: Burst, basis: np.ndarray) -> np.ndarray:
        """Return the real Gram matrix of `_columns` and, last, the error at the output."""
        missed = burst.received - burst.strength * convolve(burst.wanted, self.path)
        taps = np.roll(np.pad(self.path, (0, len(missed) - PATH_TAPS)), -(PATH_TAPS // 2))
        columns = self._columns(burst, basis)
        columns *= burst.strength * burst.known
        columns[-1] = fft.ifft(fft.fft(missed) * _undoing(fft.fft(taps))) * burst.known
        return (columns.view(np.float32) @ columns.view(np.float32).T).astype(float)

    def _columns(self, burst: Burst, basis: np.ndarray) -> np.ndarray:
        """Return how the real and then the imaginary part of each weight moves the output."""
        predistorter, c = self.predistorter, burst.wanted
        v, radii = look_up(c, self._table)
        terms = np.stack(
            [np.roll(v, a) * np.roll(radii, b) ** p - v * radii**p for a, b, p in self._terms]
        )
        terms = fft.ifft(fft.fft(terms) * _undoing(predistorter.response(len(c))))
        table = [look_up(c, spline.astype(np.complex64))[0] for spline in basis.T]
        # The table's slope differs along and across the ray, so undoing it takes a conjugate too.
        curve = predistorter.curve
        turns = np.unwrap(np.angle(self._table))
        along = 1 / np.maximum(np.gradient(abs(curve), RADII), abs(self._table) / 2)
        along = along * (1 - 1j * RADII * np.gradient(turns, RADII))
        across, turn = 1 / abs(self._table), np.exp(-1j * turns)
        direct = np.interp(radii, RADII, (along + across) / 2 * turn).astype(np.complex64)
        mirrored = np.interp(radii, RADII, (along - across) / 2 / turn) * np.exp(2j * np.angle(c))
        mirrored, changes = mirrored.astype(np.complex64), [*table, *terms]
        columns = np.zeros((2 * (len(changes) + len(_FREE_LAGS)) + 1, len(c)), np.complex64)
        for row, change in enumerate(changes):
            first, second = direct * change, mirrored * change.conj()
            columns[2 * row], columns[2 * row + 1] = first + second, 1j * (first - second)
        for row, lag in enumerate(_FREE_LAGS, len(changes)):
            columns[2 * row], columns[2 * row + 1] = np.roll(c, lag), np.roll(1j * c, lag)
        return columns


def _undoing(response: np.ndarray) -> np.ndarray:
    power = abs(response) ** 2
    return (response.conj() / (power + 0.01 * np.median(power))).astype(np.complex64)

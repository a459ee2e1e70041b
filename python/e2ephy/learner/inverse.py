"""Indirect learning of a predistorter: an inverse, fitted from received to sent samples.

The plain fit is biased, since its input holds the noise. So the inverse is expanded about the
wanted output, which holds none. Each error is weighed as it would stand at the amplifier's output,
by the inverse's own slope. No model of the amplifier is kept.
"""

import numpy as np
from scipy import fft
from scipy.interpolate import BSpline

from e2ephy.dsp.bursts import Burst
from e2ephy.dsp.predistortion import RADII, Predistorter, convolve, look_up

_SPLINES = 10  # of the table; more follow the noise, and fewer miss a hard knee
_STEEPEST = 20  # the table's slope at its end, over that at its start; beyond, errors run away
_REACH = 1.1  # times the largest amplitude that was sent
_PATH_TAPS = 17  # of the linear filter that the receiver's equaliser is trusted to undo
_KEPT = 0.4  # of what earlier steps knew, since they were taken about another inverse
_TABLE_SPREAD, _FILTER_SPREAD, _MEMORY_SPREAD = 0.3, 0.3, 0.05  # how far each is expected to move

Term = tuple[int, int, int]  # a, b and p, as `Predistorter` has them


def memory_terms(lags: list[int], crossed: list[int], orders: int) -> list[Term]:
    """Return the terms of a generalised memory polynomial.

    It has a linear filter that reaches as far as `lags` do. At each of `lags`, the envelope's
    powers up to `orders` come from the same sample, and from those that are `crossed` away.
    """
    reach = max(map(abs, lags))
    pairs = {(a, a + step) for a in lags for step in (0, *crossed)} - {(0, 0)}
    linear = [(a, a, 0) for a in range(-reach, reach + 1) if a]
    return linear + [(a, b, p) for a, b in sorted(pairs) for p in range(1, orders + 1)]


def _splines(places: np.ndarray, count: int = _SPLINES) -> np.ndarray:
    """Return (len(places), count): cubic B-splines at even steps from 0 to 1."""
    knots = np.pad(np.linspace(0, 1, count - 2), 3, "edge")
    return BSpline.design_matrix(places.clip(0, 1), knots, 3).toarray()


def _mean_response(burst: Burst, top: float) -> tuple[np.ndarray, np.ndarray]:
    """Return sent amplitudes, and the mean of what arrives of each, for as long as that rises.

    It is fitted up to `top`, and goes on in a straight line.
    """
    sizes = abs(burst.sent)
    rows = np.flatnonzero(sizes <= top)
    columns = _splines(sizes[rows] / top, 8) * (sizes * burst.strength)[rows, None]
    along = (burst.received * np.exp(-1j * np.angle(burst.sent)))[rows]
    gram, bends = columns.T @ columns, np.diff(np.eye(8), 2, axis=0)
    weights = np.linalg.solve(gram + 1e-3 * gram.trace() * bends.T @ bends, columns.T @ along)
    sent = np.linspace(0, _REACH * sizes.max(), 1024)[1:]
    gains = _splines(sent / top, 8) @ weights
    slopes = np.diff(sent * abs(gains), prepend=0)
    slopes[sent > top] = slopes[sent < 0.95 * top][-1]
    steepest = slopes[sent < top / 2].argmax()
    flat = np.flatnonzero(slopes < (least := slopes[steepest] / _STEEPEST))
    end = min(flat[flat > steepest], default=len(sent))
    return sent[:end], (np.cumsum(slopes.clip(least)) * np.exp(1j * np.angle(gains / gains[0])))[:end]


def first_inverse(burst: Burst) -> Predistorter:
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


def fitted_filter(x: np.ndarray, y: np.ndarray, taps: int, weights: np.ndarray | float = 1) -> np.ndarray:
    """Return the short filter that best takes `x` to `y`, and is smooth where `x` has no power."""
    lags = np.arange(taps) - taps // 2
    columns = np.stack([np.roll(x, lag) * weights for lag in lags]).astype(complex)
    gram = columns.conj() @ columns.T
    ridge = 3e-4 * gram[0, 0] * np.diag(lags**2)
    return np.linalg.solve(gram + ridge, columns.conj() @ y).astype(np.complex64)


class InverseFit:
    """Improves `predistorter` by a Gauss-Newton step for each burst that it is given.

    Attributes:
        path: The linear filter from the wanted output to the last burst's received samples.
    """

    def __init__(self, table: Predistorter, terms: list[Term]) -> None:
        self._table, self._terms = table.table, terms
        self._weights, self.path = np.zeros(len(terms), complex), np.ones(1, np.complex64)
        spreads = [_MEMORY_SPREAD if p else _FILTER_SPREAD for *_, p in terms]
        self._prior = np.array([_TABLE_SPREAD] * _SPLINES + spreads).repeat(2) ** -2.0
        self._known = np.zeros((len(self._prior),) * 2)

    @property
    def predistorter(self) -> Predistorter:
        """The inverse so far."""
        lags = sorted({(0, 0), *((a, b) for a, b, _ in self._terms)})
        weights = np.zeros((len(lags), 1 + max((p for *_, p in self._terms), default=0)), "c8")
        weights[lags.index((0, 0)), 0] = 1
        for (a, b, p), weight in zip(self._terms, self._weights, strict=True):
            weights[lags.index((a, b)), p] = weight
        return Predistorter(self._table, np.array(lags), weights)

    def improve(self, burst: Burst, is_fresh: bool = True) -> None:
        """Learn from a `burst` whose `wanted` is this predistorter's. If it `is_fresh`, it is new."""
        predistorter, c = self.predistorter, burst.wanted
        rows = burst.strength * burst.known
        self.path = fitted_filter(c, burst.received * burst.known, _PATH_TAPS, rows)
        missed = burst.received - burst.strength * convolve(c, self.path)
        taps = np.roll(np.pad(self.path, (0, len(c) - _PATH_TAPS)), -(_PATH_TAPS // 2))
        error = fft.ifft(fft.fft(missed) * _undoing(fft.fft(taps))) * burst.known
        curve = predistorter.curve
        sizes = np.maximum.accumulate(abs(curve))
        splines = _splines((RADII + sizes / sizes[-1]) / 2) * abs(self._table)[:, None]
        columns = self._columns(burst, splines).view(np.float32)
        columns *= rows.repeat(2)
        gram = np.zeros((len(columns),) * 2)
        for part in np.array_split(columns, 1 + len(c) // 4096, axis=1):  # float32 would not sum
            part = part.astype(float)
            gram += part @ part.T
        errors = error.astype(np.complex64).view(np.float32)
        noise, slope = np.mean(errors**2, dtype=float), -(columns @ errors).astype(float)
        own = len(self._prior)
        # The path's taps are free in each burst, so what they can explain says nothing.
        free = gram[own:, own:] + 1e-6 * gram[own, own] * np.eye(len(gram) - own)
        shares = np.linalg.solve(free, gram[own:, :own]).T
        gram, slope = gram[:own, :own] - shares @ gram[own:, :own], slope[:own] - shares @ slope[own:]
        self._known = _KEPT * is_fresh * self._known + gram / noise
        pull = self._prior * np.concatenate([np.zeros(_SPLINES), self._weights]).view(float)
        step = np.linalg.solve(self._known + np.diag(self._prior), slope / noise - pull).view(complex)
        smooth = np.linalg.lstsq(splines, self._table, rcond=None)[0]
        self._table = (splines @ (smooth + step[:_SPLINES])).astype(np.complex64)
        self._weights += step[_SPLINES:]

    def _columns(self, burst: Burst, splines: np.ndarray) -> np.ndarray:
        """Return how the real and then the imaginary part of each weight moves the output."""
        predistorter, c = self.predistorter, burst.wanted
        v, radii = look_up(c, self._table)
        terms = np.stack([np.roll(v, a) * np.roll(radii, b) ** p for a, b, p in self._terms])
        terms = fft.ifft(fft.fft(terms) * _undoing(predistorter.response(len(c))))
        table = [look_up(c, spline.astype(np.complex64))[0] for spline in splines.T]
        # The table's slope differs along and across the ray, so undoing it takes a conjugate too.
        curve = predistorter.curve
        turns = np.unwrap(np.angle(self._table))
        along = 1 / np.maximum(np.gradient(abs(curve), RADII), abs(self._table) / 2)
        along = along * (1 - 1j * RADII * np.gradient(turns, RADII))
        across, turn = 1 / abs(self._table), np.exp(-1j * turns)
        direct = np.interp(radii, RADII, (along + across) / 2 * turn).astype(np.complex64)
        mirrored = np.interp(radii, RADII, (along - across) / 2 / turn) * np.exp(2j * np.angle(c))
        lags = np.arange(_PATH_TAPS) - _PATH_TAPS // 2
        columns = np.empty((_SPLINES + len(terms) + _PATH_TAPS, 2, len(c)), np.complex64)
        mirrored = mirrored.astype(np.complex64)
        for column, change in zip(columns, [*table, *terms], strict=False):
            first, second = direct * change, mirrored * change.conj()
            column[0], column[1] = first + second, 1j * (first - second)
        for column, lag in zip(columns[-_PATH_TAPS:], lags, strict=True):
            column[0] = np.roll(c, lag)
            column[1] = 1j * column[0]
        return columns.reshape(-1, len(c))


def _undoing(response: np.ndarray) -> np.ndarray:
    power = abs(response) ** 2
    return (response.conj() / (power + 0.01 * np.median(power))).astype(np.complex64)

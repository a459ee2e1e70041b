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
_SOUNDING_LAGS = np.array([[53, -47]])
_SOUNDED_TAPS = np.arange(-5, 6)
_STEEPEST = 20  # the table's slope at its end, over that at its start; beyond, errors run away
_REACH = 1.1  # times the largest amplitude that was sent
_STRIDE = 0.7  # of a whole step, which overshoots on an amplifier that is far from flat
_KEPT = 0.4  # of what earlier steps knew, since they were taken about another inverse
_LEAST_NOISE = 0.01  # of the power; what the terms miss is no white noise, and would steer the rest
_PATH_SPREAD = 1.0  # of its middle taps, outside the channel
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


def sounded(predistorter: Predistorter, leakage: float) -> Predistorter:
    """Return it with one more term, which puts about that share of the power in each neighbour.

    The term joins samples that lie far apart, so no distortion resembles it. It shows how the path
    passes the neighbouring channels, where a step would otherwise be taken blind.
    """
    table, lags, weights = predistorter
    weights = np.vstack([weights, _sounding_weights(leakage)])
    return Predistorter(table, np.vstack([lags, _SOUNDING_LAGS]), weights)


def _sounding_weights(leakage: float) -> np.ndarray:
    """|c|^2 less its usual mean, scaled by what that leaks."""
    return np.array([[-0.3, 0, 1]], np.complex64) * np.float32((leakage / 0.015) ** 0.5)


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
        self._heard = np.zeros((len(_SOUNDED_TAPS) + 1,) * 2, complex)  # of the sounding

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

    def improve(self, bursts: Sequence[Burst], sounding: float = 0.0) -> None:
        """Learn from fresh `bursts`, whose `wanted` is from this predistorter.

        If that was `sounded`, `sounding` is the share that it was given.
        """
        whole = joined(bursts)
        rows = whole.strength * whole.known
        self.path = fitted_filter(whole.wanted, whole.received * whole.known, PATH_TAPS, rows)
        missed = [
            each.received - each.strength * convolve(each.wanted, self.path) for each in bursts
        ]
        response = self._sound(bursts, missed, sounding) if sounding else self.path
        basis = table_splines(self.predistorter) * abs(self._table)[:, None]
        gram = np.zeros((len(self._prior) + 2 * len(_FREE_LAGS) + 1,) * 2)
        for burst, error in zip(bursts, missed, strict=True):
            taps = np.roll(np.pad(response, (0, len(error) - len(response))), -(len(response) // 2))
            columns = self._columns(burst.wanted, basis)
            columns *= burst.strength * burst.known
            columns[-1] = fft.ifft(fft.fft(error) * _undoing(fft.fft(taps), 1.0)) * burst.known
            gram += columns.view(np.float32) @ columns.view(np.float32).T
        noise = gram[-1, -1] + _LEAST_NOISE * np.vdot(whole.wanted, whole.wanted).real
        gram, own = gram * (2 * whole.known.sum() / noise), len(self._prior)
        gram += np.diag(2e-6 * gram.diagonal())  # more than the rounding of its float32 sums
        # The path's taps are free in each round, so what they can explain says nothing.
        free = slice(own, -1)
        gram -= gram[:, free] @ np.linalg.solve(gram[free, free], gram[free])
        self._known = _KEPT * self._known + gram[:own, :own]
        pull = self._prior @ np.concatenate([np.zeros(SPLINES), self._weights]).view(float)
        step = -_STRIDE * np.linalg.solve(self._known + self._prior, gram[:own, -1] + pull)
        smooth = np.linalg.lstsq(basis, self._table, rcond=None)[0]
        self._table = (basis @ (smooth + step.view(complex)[:SPLINES])).astype(np.complex64)
        self._weights += step.view(complex)[SPLINES:]

    def _sound(self, bursts: Sequence[Burst], missed: list[np.ndarray], share: float) -> np.ndarray:
        """Return the path's taps over the whole band, and take the sounding out of `missed`."""
        added = Predistorter(self._table, _SOUNDING_LAGS, _sounding_weights(share))
        changes, gram = [], np.zeros_like(self._heard)
        for burst, error in zip(bursts, missed, strict=True):
            change = self._before_filter(added(burst.wanted))
            direct, mirrored = self._slopes(burst.wanted)
            changes.append((direct * change + mirrored * change.conj()) * burst.strength)
            rows = np.stack([*(np.roll(changes[-1], lag) for lag in _SOUNDED_TAPS), error])
            gram += (rows := rows.astype(complex)).conj() @ rows.T
        self._heard = _KEPT * self._heard + gram * sum(map(len, missed)) / gram[-1, -1].real
        prior = np.diag(np.maximum(abs(_SOUNDED_TAPS), 1) ** 2 / _PATH_SPREAD**2)
        pulled = self._heard[:-1, -1] + prior @ (_SOUNDED_TAPS == 0)
        taps = np.linalg.solve(self._heard[:-1, :-1] + prior, pulled).astype(np.complex64)
        for error, change in zip(missed, changes, strict=True):
            error -= convolve(change.astype(np.complex64), taps)
        return taps

    def _before_filter(self, changes: np.ndarray) -> np.ndarray:
        """Return the changes to the table's output that make these `changes` to the samples."""
        return fft.ifft(
            fft.fft(changes) * _undoing(self.predistorter.response(changes.shape[-1]), 0.6)
        )

    def _slopes(self, c: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return a and b, where a change d to the table's output is worth a d + b conj(d) of `c`.

        The table's slope differs along and across the ray, which is why it takes a conjugate.
        """
        turns, sizes = np.unwrap(np.angle(self._table)), abs(self._table)
        along = 1 / np.maximum(np.gradient(RADII * sizes, RADII), sizes / 2)
        along, turn = along * (1 - 1j * RADII * np.gradient(turns, RADII)), np.exp(-1j * turns)
        direct = np.interp(abs(c), RADII, (along + 1 / sizes) / 2 * turn)
        mirrored = np.interp(abs(c), RADII, (along - 1 / sizes) / 2 / turn) * np.exp(
            2j * np.angle(c)
        )
        return direct.astype(np.complex64), mirrored.astype(np.complex64)

    def _columns(self, c: np.ndarray, basis: np.ndarray) -> np.ndarray:
        """Return how the real and then the imaginary part of each weight moves the output.

        The path's free taps follow, and then a row that is left for the error.
        """
        (v, radii), (direct, mirrored) = look_up(c, self._table), self._slopes(c)
        powers = [radii**p for p in range(3)]
        terms = [np.roll(v, a) * np.roll(powers[p], b) - v * powers[p] for a, b, p in self._terms]
        changes = [look_up(c, spline.astype(np.complex64))[0] for spline in basis.T]
        changes += list(self._before_filter(np.stack(terms)))
        columns = np.zeros((2 * (len(changes) + len(_FREE_LAGS)) + 1, len(c)), np.complex64)
        for row, change in enumerate(changes):
            first, second = direct * change, mirrored * change.conj()
            columns[2 * row], columns[2 * row + 1] = first + second, 1j * (first - second)
        for row, lag in enumerate(_FREE_LAGS, len(changes)):
            columns[2 * row], columns[2 * row + 1] = np.roll(c, lag), np.roll(1j * c, lag)
        return columns


def _undoing(response: np.ndarray, least: float) -> np.ndarray:
    """Return 1 / `response`, but less where that is weaker than `least`, and so hardly known."""
    return (response.conj() / np.maximum(abs(response), least) ** 2).astype(np.complex64)

"""The noise variance of received words whose messages are not known.

The estimate rests on the likelihood summed over all messages. The distance to the nearest point
would not do: at a low SNR that point is often the wrong one, and the noise seems far too small.
"""

import math
from functools import cache

import numpy as np

from e2ephy.model import kernels
from e2ephy.model.decoder import as_real
from e2ephy.model.mixture import Mixture

_MOST_WORDS = 8192  # more would add under 0.003 bit of GMI, up to 4,096 points
_IMPULSE = 30.0  # a word of this much more power than the points and the median is not noise
_TRAINED_WORDS = 32  # fewer say less about the noise than training did
_FINEST = 0.04  # in log N0
_EVIDENCE = 8.0  # the log-likelihood ratio that counts as a change: four standard errors

_SEGMENT = 4096  # words that share one estimate: the delay in following, against calls a word
_SAMPLED = 512  # words of a segment that are looked at: accuracy against speed
_INFORMATION = 64.0  # in a dense design, up to four times as many are, to learn this much
_FADE = 0.7  # of earlier segments' gradients, which together show a change that one cannot
_MEMORY = 8192  # words looked at, over which a steady level is averaged
_STEP = 0.1  # in log N0, for the likelihood's gradient


def _sample(mixture: Mixture, y: np.ndarray, most: int) -> np.ndarray:
    """Return up to `most` words from all over `y`, less NaNs and impulses, as (N, 2n) float32."""
    words = as_real(y[:: max(1, -(-len(y) // most))])
    power = np.einsum("nd,nd->n", words, words)
    finite, peak = power < 1e16, mixture.peak_power
    if not (power < _IMPULSE * peak).all() and finite.any():
        return words[power < _IMPULSE * max(peak, np.median(power[finite]))]
    return words if finite.any() else words[:0]


def _log_likelihoods(mixture: Mixture, words: np.ndarray, log_n0: float) -> np.ndarray:
    return kernels.log_totals(words, mixture.affine, mixture.weights_at(math.exp(log_n0)))


def estimate_n0(mixture: Mixture, y: np.ndarray, trained: bool) -> float:
    """Return the noise variance of a complex symbol in the words `y` (N, n).

    It is the posterior mean, under a prior that is flat in decibels. For many words that is the
    likelihood's peak; for few it gives more noise, since false confidence costs most. With no
    finite word it is the mixture's own, as for a `trained` decoder unless the words show another.
    """
    words = _sample(mixture, y, _MOST_WORDS)
    if len(words) < (_TRAINED_WORDS if trained else 1):
        return mixture.n0

    @cache
    def likelihood(log_n0: float) -> float:
        return float(_log_likelihoods(mixture, words, log_n0).sum(dtype=float))

    # Levels are tried on a lattice, which is made finer wherever the likelihood is high.
    least, step = math.log(mixture.least_n0), 2.0
    most = math.log(max(mixture.peak_power, np.square(words, dtype=float).sum(1).mean()))
    places = set(np.arange(0, most - least + step, step))
    while True:
        best = max(likelihood(least + place) for place in places)
        places = {place for place in places if likelihood(least + place) >= best - _EVIDENCE}
        if step < _FINEST or (step < 1 and len(places) > 4):
            break
        step /= 2
        places = {max(0.0, place + side) for place in places for side in (-step, 0, step)}
    if trained and likelihood(math.log(mixture.n0)) > best - _EVIDENCE:
        return mixture.n0
    levels = least + np.array(sorted(places))
    weights = np.exp([likelihood(level) - best for level in levels])
    return float(np.average(np.exp(levels), weights=weights))


class NoiseTracker:
    """Follows the noise variance of a stream of words, however the stream is cut up.

    A steady level is refined by one step of Fisher scoring for each segment. A segment that does
    not fit the level is a change, and is estimated afresh. `mixture` and `trained` are as for
    `estimate_n0`.
    """

    def __init__(self, mixture: Mixture, trained: bool) -> None:
        self.mixture, self._trained = mixture, trained
        self._n0, self._known = mixture.n0, 0  # and the count of words that it rests on
        self._held: list[np.ndarray] = []
        self._count, self._information = 0, 0.0  # Fisher's, about log N0, in one word
        self._drift = 0.0  # in standard errors

    def follow(self, y: np.ndarray) -> list[tuple[np.ndarray, float]]:
        """Return the next words `y` (N, n) in segments, each with its noise variance."""
        segments = np.array_split(y, -(-len(y) // _SEGMENT)) if len(y) else []
        return [(words, self._take(words)) for words in segments]

    def _take(self, y: np.ndarray) -> float:
        self._held.append(y.copy())  # the scheduler reuses its buffer
        self._count += len(y)
        settled = self._known >= _SEGMENT
        if self._count < (_SEGMENT // 4 if settled else min(2 * self._known, _SEGMENT)):
            return self._n0
        y = np.concatenate(self._held)
        self._held, self._count = [], 0
        if settled and self._refine(y):
            return self._n0
        y = y[np.isfinite(y).all(1)]
        if len(y):
            self._n0 = estimate_n0(self.mixture, y, self._trained)
        # Words that showed a change may span it, so the new level is sought in those that follow,
        # and again each time that they double, up to a segment.
        self._known = _SAMPLED if settled else len(y)
        self._information = self._drift = 0.0
        if not settled and len(y) < _SEGMENT:
            self._held, self._count = [y], len(y)
        return self._n0

    def _refine(self, y: np.ndarray) -> bool:
        """Move the estimate towards what `y` shows, or return False if it shows a change."""
        wanted = _INFORMATION / self._information if self._information else math.inf
        words = _sample(self.mixture, y, int(min(max(wanted, _SAMPLED), 4 * _SAMPLED)))
        if not len(words):
            return True
        level, least = math.log(self._n0), math.log(self.mixture.least_n0)
        low, high = (_log_likelihoods(self.mixture, words, level + s) for s in (-_STEP, _STEP))
        gradients = (high - low) / np.float32(2 * _STEP)
        total = float(gradients.sum())
        if total < 0 and level < least + 1:
            return True
        seen = float(gradients @ gradients) / len(words) - (total / len(words)) ** 2
        seen = max(seen, 1e-6)
        errors = total / math.sqrt(len(words) * max(seen, self._information))
        self._drift = _FADE * self._drift + math.sqrt(1 - _FADE**2) * errors
        if not max(errors**2, self._drift**2) < 2 * _EVIDENCE:
            return False
        self._known = min(self._known + len(words), _MEMORY)
        # One sample's information goes with its gradient, and alone would bias the steps down.
        self._information += (seen - self._information) * (0.1 if self._information else 1)
        step = total / (self._information * self._known)
        self._n0 = math.exp(level + min(max(step, -2 * _STEP), 2 * _STEP))
        return True

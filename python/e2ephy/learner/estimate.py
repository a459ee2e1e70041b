"""Mutual information from pairs, always measured on pairs that the critic did not learn from."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike

from e2ephy.errors import E2EError
from e2ephy.learner.bounds import BoundFit, log_ratios
from e2ephy.learner.critics.base import Critic
from e2ephy.learner.draws import Draws
from e2ephy.learner.optimise import training_mode
from e2ephy.learner.pairs import NOISE_FLOOR_DB, Pairs, Scaling, finite_rows
from e2ephy.learner.parts import check_functions
from e2ephy.learner.selection import polish, select
from e2ephy.learner.settings import Bound, Design
from e2ephy.learner.uncertainty import serial_error, standard_error
from e2ephy.model.model import MAX_LENGTH

_MIN_PAIRS = 64
_ROUGH_NATS = 0.05 * math.log(2)  # a standard error above this earns a caveat
_RIVALS = 32_768  # the most sent words that each received word is compared with
_FEWEST_RIVALS, _RIVALS_PER_RATIO = 2048, 512
_MAX_HELD_OUT = 2**16  # in each half; more would not move the third decimal


@dataclass(frozen=True)
class Estimate:
    """A lower bound on the information in one word.

    Attributes:
        bits: The estimate.
        stderr: Its standard error.
        caveat: Why the sample cannot support the figure, or None if it can.
        dropped: How many pairs were left out for holding a NaN or an infinity.
    """

    bits: float
    stderr: float
    caveat: str | None = None
    dropped: int = 0

    def __str__(self) -> str:
        caveat = f" ({self.caveat})" if self.caveat else ""
        return f"{self.bits:.3f} ± {self.stderr:.3f} bit{caveat}"


def _as_words(values: ArrayLike, name: str) -> np.ndarray:
    words = np.asarray(values)
    words = words[:, None] if words.ndim == 1 else words
    if words.ndim != 2 or not 1 <= words.shape[1] <= MAX_LENGTH or words.dtype.kind not in "cfiub":
        raise E2EError(
            f"{name} is {words.dtype} shaped {words.shape}; expected numbers shaped (N,) or "
            f"(N, n) with n up to {MAX_LENGTH}"
        )
    return words.astype(np.complex128)


def _fitted(pairs: Pairs, bound: Bound, draws: Draws) -> Critic:
    fit = BoundFit(bound, draws)
    critic = select(pairs, fit, draws)
    polish(critic, pairs, fit, 100 if len(pairs) < 10_000 else 400)
    return critic


def held_out_estimate(tests: Sequence[tuple[Critic, Pairs]], dropped: int = 0) -> Estimate:
    """Return the mean of T over the pairs that go with each critic, which it must not have seen."""
    stretches = []
    for critic, pairs in tests:
        held = pairs[:: math.ceil(len(pairs) / _MAX_HELD_OUT)]
        # The more a word says, the more rivals it takes to show that.
        ratio = float(log_ratios(critic, held[:_FEWEST_RIVALS]).exp().mean())
        wanted = min(max(_RIVALS_PER_RATIO * ratio, _FEWEST_RIVALS), _RIVALS)
        for rows in torch.arange(len(held)).tensor_split(math.ceil(len(held) / wanted)):
            stretches.append(log_ratios(critic, held[rows]))
    terms, rivals = torch.cat(stretches).cpu().double().numpy(), len(stretches[-1])
    bits, stderr = max(0.0, float(terms.mean()) / math.log(2)), serial_error(terms) / math.log(2)
    caveat = None
    if np.exp(terms).mean() / rivals > 0.03:
        caveat = (
            f"the true value may be higher: groups of {rivals} pairs show at most "
            f"{math.log2(rivals):.1f} bits, and noise below {NOISE_FLOOR_DB:g} dB is not resolved"
        )
    elif len(terms) < 500 * held.x.shape[1] or standard_error(terms) > _ROUGH_NATS:
        caveat = f"{len(terms)} pairs are too few for more than a rough figure"
    elif serial_error(terms) > _ROUGH_NATS:
        caveat = "it differs between stretches of the pairs, so this is a rough mean"
    return Estimate(bits, stderr, caveat, dropped)


@training_mode()
def estimate_mi(x: ArrayLike, y: ArrayLike, *, bound: Bound = "infonce", seed: int = 0) -> Estimate:
    """Estimate the mutual information between sent words `x` and received words `y`.

    A critic s learns `bound` on each half of the pairs and is scored on the other:

        I >= mean over j of log2 [exp s(x_j, y_j) / mean over i of exp s(x_i, y_j)]

    That sets its term in y to the best value for the held-out words, at which the
    Donsker-Varadhan, NWJ and InfoNCE bounds are equal and never exceed the entropy of `x`.

    Args:
        x: Real or complex, shaped (N,) or (N, n) with n up to 8, at any scale.
        y: Shaped as `x`, at any scale. A pair with a NaN or an infinity is dropped and counted.
        bound: "infonce", "dv", "nwj", "smile" or a function, as for `learn`.
        seed: The same seed and pairs give the same estimate.

    Returns:
        The estimate in bits for each word, its standard error, and any caveat.

    Raises:
        E2EError: The arrays are not numbers, differ in shape, or hold under 64 n finite pairs.

    Example:
        >>> x, noise = np.random.default_rng(0).normal(size=(2, 4000, 2)).view(complex)
        >>> round(estimate_mi(x, x + noise / 3**0.5).bits)  # log2(1 + 3)
        2
    """
    check_functions(Design(bound=bound, seed=seed))
    draws = Draws(seed)
    sent, received = _as_words(x, "x"), _as_words(y, "y")
    if sent.shape != received.shape:
        raise E2EError(f"x is shaped {sent.shape} and y {received.shape}; they must be the same")
    good = finite_rows(sent, received)
    dropped = int((~good).sum())
    sent, received = sent[good], received[good]
    if len(sent) < _MIN_PAIRS * sent.shape[1]:
        raise E2EError(
            f"there are {len(sent)} finite pairs; an estimate needs {_MIN_PAIRS * sent.shape[1]}"
        )
    if (sent == sent[0]).all() or (received == received[0]).all():
        return Estimate(0.0, 0.0, None, dropped)
    sent = sent - sent.mean(0)
    pairs = Scaling.of(received).pairs(sent / sent.std(), received, draws)
    first, second = pairs[: len(pairs) // 2], pairs[len(pairs) // 2 :]
    critics = [_fitted(fit, bound, draws) for fit in (second, first)]
    return held_out_estimate(list(zip(critics, (first, second), strict=True)), dropped)

"""Learning from a channel that can be probed: how the budget is spent, and when to stop."""

import logging
import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.model.loading import ModelSource, load
from e2ephy.model.model import Model
from e2ephy.model.power import Constraint
from e2ephy.train.learner import Learner, Round
from e2ephy.train.optimise import training_mode
from e2ephy.train.pairs import finite_rows
from e2ephy.train.settings import Design, Objective

Channel = Callable[[np.ndarray], np.ndarray]
Progress = Callable[[dict[str, Any]], None]

MAX_PAIRS = 2**20
_FIRST_ROUND = 4096
_DECODER_SHARE = 1 / 16
_NEGLIGIBLE_BITS = 0.003
_log = logging.getLogger("e2ephy")


class _Meter:
    """Calls the user's channel, checks what comes back, and counts the air time."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self.uses = self.dropped = 0

    def exchange(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        try:
            answer = self._channel(x.copy())
        except E2EError:
            raise
        except Exception as error:
            raise E2EError(
                f"the channel function raised {type(error).__name__}: {error}"
            ) from error
        y = np.asarray(answer)
        if y.shape != x.shape or y.dtype.kind not in "cfiu":
            found = "None" if answer is None else f"{y.dtype} shaped {y.shape}"
            raise E2EError(
                f"the channel function returned {found}; expected complex shaped {x.shape}"
            )
        good = finite_rows(x, y)
        if good.mean() <= 0.5:
            raise E2EError(
                f"the channel function returned NaN or infinity for {(~good).sum()} of {len(x)} words"
            )
        self.uses += x.size
        self.dropped += int((~good).sum())
        return x[good], y[good]


def round_sizes(pairs: int, design: Design) -> list[int]:
    """Return the words to send in each round: about as many as in all rounds before it."""
    first = max(_FIRST_ROUND * design.length, 4 * design.messages)
    doublings = max(1, round(math.log2(pairs / first)))
    return np.diff([0, *(pairs >> shift for shift in range(doublings, -1, -1))]).tolist()


def _reason_to_stop(last: Round, design: Design) -> str | None:
    if last.rate_bits > math.log2(design.messages) - 1e-4:
        return "the link already carries every bit"
    if last.gain_bits + 2 * last.gain_stderr < _NEGLIGIBLE_BITS:
        return f"doubling the air time gained less than {_NEGLIGIBLE_BITS} bit"
    return None


@training_mode()
def learn(
    channel: Channel,
    messages: int = 64,
    length: int = 1,
    budget: int = 16_384,
    objective: Objective = "mi",
    constraint: Constraint = "average",
    seed: int = 0,
    *,
    start: ModelSource | None = None,
    progress: Progress | None = None,
    **method: Any,
) -> Model:
    """Learn a codebook and its decoder by probing `channel`.

    Args:
        channel: Takes words (N, n) complex64 and returns what arrived, in the same shape. A word
            with a NaN counts as lost.
        messages: M, from 2 to 4,096.
        length: n, the complex channel uses of one message, from 1 to 8.
        budget: The most complex channel uses to spend, all told.
        objective: "mi" for the information in a codeword, "gmi" for that in its separate bits.
        constraint: The power that is held to 1: "average", "codeword" or "peak".
        seed: The same seed and the same channel outputs give the same model.
        start: A model, model file or classical design to include among the starting points.
        progress: Called after each round with its entry of `model.origin["rounds"]`.
        **method: `bound` ("dv", "nwj", "infonce", "smile"), `critic` ("mixture", "paper"),
            `critic_width` (of the paper's critic), `encoder` ("table", "dense") and `device`.

    Returns:
        The model. Its `origin` tells the air time spent, why learning stopped, and the back-off.
    """
    design = Design(
        messages=messages,
        length=length,
        objective=objective,
        constraint=constraint,
        seed=seed,
        **method,
    )
    if not isinstance(budget, numbers.Real) or not design.min_pairs * length <= budget < math.inf:
        raise E2EError(
            f"budget is {budget!r}; {messages} messages of length {length} need at least "
            f"{design.min_pairs * length} channel uses"
        )
    first = None if start is None else load(start).codebook
    if first is not None and first.shape != (messages, length):
        raise E2EError(
            f"the start has shape {first.shape}, but (messages, length) is {(messages, length)}"
        )
    learner, meter = Learner(design, first), _Meter(channel)
    pairs = min(int(budget) // length, MAX_PAIRS)
    sizes = round_sizes(int(pairs * (1 - _DECODER_SHARE)), design)
    rounds: list[dict[str, Any]] = []
    stopped = (
        "the budget was spent" if pairs < MAX_PAIRS else f"it holds its limit of {MAX_PAIRS} pairs"
    )
    for size in sizes:
        learner.observe(*meter.exchange(learner.probes(size)))
        last = learner.improve()
        rounds.append({"channel_uses": meter.uses, "rate_bits": last.rate_bits})
        if progress:
            progress(rounds[-1])
        if 1 < len(rounds) < len(sizes) and (reason := _reason_to_stop(last, design)):
            stopped = reason
            _log.warning("Learning stops early, after %d channel uses: %s.", meter.uses, reason)
            break
    final = int(meter.uses // length * _DECODER_SHARE)
    learner.observe(*meter.exchange(learner.probes(final, dithered=False)))
    facts = {"channel_uses": meter.uses, "dropped_words": meter.dropped, "stopped": stopped}
    return learner.model({"source": "function", **facts, "rounds": rounds})

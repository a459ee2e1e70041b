"""Learning from a channel that can be probed: how the budget is spent, and when to stop."""

import logging
import math
import numbers
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.learner.checkpoint import Checkpoint
from e2ephy.learner.learner import Learner, Round
from e2ephy.learner.optimise import training_mode
from e2ephy.learner.pairs import finite_rows
from e2ephy.learner.settings import Design, Objective
from e2ephy.loading import ModelSource, load
from e2ephy.model.model import Model
from e2ephy.model.power import Constraint

Channel = Callable[[np.ndarray], np.ndarray]
Progress = Callable[[dict[str, Any]], None]

_MAX_PAIRS = 2**20
_FIRST_ROUND = 4096
_DECODER_SHARE = 1 / 16
_NEGLIGIBLE_BITS = 0.003
_NEGLIGIBLE_SHARE = 0.02  # of the bits that are still lost: at low error rates, little is much
# The pairs in a checkpoint serve any method, critic, encoder, bound and penalty.
_FIXED_ON_RESUMING = {"messages", "length", "objective", "constraint", "seed"}
_log = logging.getLogger("e2ephy")


def _call(channel: Channel, x: np.ndarray) -> np.ndarray:
    """Return what the user's channel makes of `x`, or say what is wrong with it."""
    try:
        answer = channel(x.copy())
    except E2EError:
        raise
    except Exception as error:
        raise E2EError(f"the channel function raised {type(error).__name__}: {error}") from error
    y = np.asarray(answer)
    if y.shape != x.shape or y.dtype.kind not in "cfiu":
        found = "None" if answer is None else f"{y.dtype} shaped {y.shape}"
        raise E2EError(f"the channel function returned {found}; expected complex shaped {x.shape}")
    lost = int((~finite_rows(x, y)).sum())
    if 2 * lost >= len(x):
        raise E2EError(
            f"the channel function returned NaN or infinity for {lost} of {len(x)} words"
        )
    return y.astype(np.complex64)


class _Meter:
    """Sends probes, or replays those of a checkpoint, and counts the air time."""

    def __init__(self, channel: Channel, checkpoint: Checkpoint | None) -> None:
        self._channel, self._checkpoint = channel, checkpoint
        self._replay = list(checkpoint.rounds) if checkpoint else []
        self.uses = self.dropped = 0

    def exchange(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self._replay:
            x, y = self._replay.pop(0)
        else:
            y = _call(self._channel, x)
            if self._checkpoint:
                self._checkpoint.add(x, y)
        good = finite_rows(x, y)
        self.uses += x.size
        self.dropped += int((~good).sum())
        return x[good], y[good]


def round_sizes(pairs: int, design: Design) -> list[int]:
    """Return the words to send in each round: about as many as in all rounds before it."""
    first = max(_FIRST_ROUND * design.length, 4 * design.messages)
    doublings = max(1, round(math.log2(pairs / first)))
    return np.diff([0, *(pairs >> shift for shift in range(doublings, -1, -1))]).tolist()


def _reason_to_stop(last: Round, design: Design) -> str | None:
    missing = math.log2(design.messages) - last.rate_bits
    if missing < 1e-4:
        return "the words that it probed with lost no information"
    negligible = min(_NEGLIGIBLE_BITS, _NEGLIGIBLE_SHARE * missing)
    if last.gain_bits + 2 * last.gain_stderr < negligible:
        return f"doubling the air time gained less than {negligible:.1g} bit"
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
    checkpoint: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    **choices: Any,
) -> Model:
    """Learn a codebook and its decoder by probing `channel`.

    The codewords c_m maximise an estimate of the mutual information (MI),

        I = log2 M + E[log2 P(m | y)],

    or of the generalised MI (GMI), in which the bits' summed log posteriors replace the message's.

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
        checkpoint: A file that holds the pairs while the run lasts. If the run is cut short, the
            same call resumes it and spends no air time twice.
        progress: Called after each round with its entry of `model.origin["rounds"]`.
        **choices: `method` ("mine", or "density" to fit p(y|x) by likelihood), `bound` ("infonce",
            "dv", "nwj", "smile"), `critic` ("mixture", "paper"), `critic_width` (of the paper's
            critic), `encoder` ("table", "dense") and `device`. Or parts of your own:
            `critic=make`, where `make(2n)` is a module from x and y (..., 2n) to scores (...);
            `encoder=make`, where `make(M, 2n)` is a module from messages (M,) to words (M, 2n);
            `bound`, a function from scores (B, B) to nats; and `penalty`, a function from the
            complex codebook (M, n) to the bits that are taken off its rate.

    Returns:
        The model. Its `origin` tells the air time spent, why learning stopped, and the back-off.

    Raises:
        E2EError: A setting is out of range, the budget is too small, the checkpoint is of another
            run, a part of your own has the wrong shape, no gradient or a NaN, or `channel` raises,
            returns another shape, or loses half of its words.

    Example:
        >>> rng = np.random.default_rng(0)
        >>> def channel(x):
        ...     return 1j * x + rng.normal(0, 0.1, (*x.shape, 2)).view(complex)[..., 0]
        >>> model = learn(channel, messages=4, budget=512)
        >>> model.codebook.shape
        (4, 1)
        >>> model.decode(channel(model.encode([3, 0, 2]))).tolist()
        [3, 0, 2]
    """
    size = {"messages": messages, "length": length}
    design = Design(objective=objective, constraint=constraint, seed=seed, **size, **choices)
    if not isinstance(budget, numbers.Real) or not design.min_pairs * length <= budget < math.inf:
        raise E2EError(
            f"budget is {budget!r}; {messages} messages of length {length} need at least "
            f"{design.min_pairs * length} channel uses"
        )
    learner = Learner(design, None if start is None else load(start).codebook)
    run = design.model_dump(include=_FIXED_ON_RESUMING) | {"budget": int(budget)}
    saved = Checkpoint(checkpoint, run) if checkpoint else None
    meter = _Meter(channel, saved)
    pairs = min(int(budget) // length, _MAX_PAIRS)
    sizes = round_sizes(int(pairs * (1 - _DECODER_SHARE)), design)
    rounds: list[dict[str, Any]] = []
    stopped = "the budget was spent" if pairs < _MAX_PAIRS else f"it holds {pairs} pairs, its limit"
    for size in sizes:
        learner.observe(*meter.exchange(learner.probes(size)))
        last = learner.improve(quick=not rounds)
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
    model = learner.model({"source": "function", **facts, "rounds": rounds})
    if saved:
        saved.remove()
    return model

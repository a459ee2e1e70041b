"""Learning from files. PyTorch loads only once they have proved readable."""

import logging
from collections.abc import Sequence
from typing import Any

from e2ephy.learner.settings import Design
from e2ephy.loading import ModelSource, load
from e2ephy.model.model import Model
from e2ephy.recording.pairs import read_capture

_log = logging.getLogger("e2ephy")


def train_from_files(
    files: Sequence[tuple[str, str]],
    start: ModelSource | None = None,
    holdout: float = 0.4,
    design_snr_db: float | None = None,
    **choices: Any,
) -> Model:
    """Learn a model from recordings, which need not be aligned.

    Args:
        files: The sent and the received file of each round. A collector's recording is both.
        start: The model of the round before, whose size is the default.
        holdout: The share of the pairs that is only for testing, from 0.05 to 0.9.
        design_snr_db: Add noise this far below the received power.
        **choices: Fields of `Design`, such as `messages`.

    Returns:
        The model. Its `origin` has the `held_out` figures and, if the points moved, the
        `predicted` ones.

    Raises:
        E2EError: If a file cannot be read or aligned, or holds too few pairs.
    """
    model = load(start) if start else None
    size = {"messages": model.messages, "length": model.length} if model else {}
    design = Design(**size | choices)
    captures = [read_capture(sent, received) for sent, received in files]
    for capture in captures:
        pairs = capture.pairs
        drawn = f", drawn from all over {pairs.drawn_from} samples" if pairs.drawn_from else ""
        counts = len(pairs.x), drawn, pairs.dropped
        _log.info("%s: %d pairs%s; %d dropped as not finite.", capture.name, *counts)

    from e2ephy.trainer.offline import learn_offline, prepare

    data = prepare(captures, holdout, design_snr_db, design.seed)
    origin = {"recordings": [capture.name for capture in captures], "design_snr_db": design_snr_db}
    return learn_offline(data, design, origin, model)

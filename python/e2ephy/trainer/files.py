"""Learning from files. PyTorch loads only once they have proved readable."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Any

from e2ephy.errors import E2EError
from e2ephy.learner.settings import Design
from e2ephy.loading import ModelSource, load
from e2ephy.model.model import Model
from e2ephy.model.stage import Stage
from e2ephy.recording.capture import Capture
from e2ephy.recording.pairs import read_captures

_log = logging.getLogger("e2ephy")


def train_from_files(
    files: Sequence[tuple[str, str]],
    start: ModelSource | None = None,
    holdout: float = 0.4,
    design_snr_db: float | None = None,
    aclr_db: float | None = None,
    **choices: Any,
) -> Model:
    """Learn a model from recordings, which need not be aligned.

    Args:
        files: The sent and the received file of each round. A collector's recording is both.
        start: The model of the round before, whose size is the default.
        holdout: The share of the pairs that is only for testing, from 0.05 to 0.9.
        design_snr_db: Add noise this far below the received power.
        aclr_db: A hard limit on leakage, which a stage is learned to keep. By default, that of any
            stage of `start`. With neither, the points leak no more than QAM unless they keep 30 dB.
        **choices: Fields of `Design`, such as `messages`.

    Returns:
        The model. Its `origin` has the `held_out` figures and, if the points moved, the
        `predicted` ones; and the `leakage`, if the pairs came through the modem's pulse.

    Raises:
        E2EError: If a file cannot be read or aligned, or holds too few pairs, or the limit
            cannot be met or checked.
    """
    model = load(start) if start else None
    size = {"messages": model.messages, "length": model.length} if model else {}
    design = Design(**size | choices)
    staged = model.stage if model else None
    if aclr_db is not None and not 10 <= aclr_db <= 100:
        raise E2EError(f"aclr_db is {aclr_db}; expected 10 to 100")
    hard_db = aclr_db or (staged.aclr_db if staged else 0.0)
    captures = [each for sent, received in files for each in read_captures(sent, received)]
    wants_stage = bool(hard_db or staged)
    chosen = _behind_one_stage(captures, wants_stage, staged)
    for capture in chosen:
        pairs = capture.pairs
        drawn = f", drawn from all over {pairs.drawn_from} samples" if pairs.drawn_from else ""
        counts = len(pairs.x), drawn, pairs.dropped
        _log.info("%s: %d pairs%s; %d dropped as not finite.", capture.name, *counts)
    if wants_stage:
        _check_for_a_stage(captures)

    from e2ephy.trainer.offline import learn_offline, prepare
    from e2ephy.trainer.offline_leakage import guarded
    from e2ephy.trainer.offline_stage import staged_model

    data = prepare(chosen, holdout, design_snr_db, design.seed)
    origin = {"recordings": [capture.name for capture in chosen], "design_snr_db": design_snr_db}
    learn = partial(learn_offline, data, design, origin, model)
    if wants_stage:
        return staged_model(learn, captures, chosen[-1], hard_db, design_snr_db)
    return guarded(learn, chosen)


def _behind_one_stage(
    captures: Sequence[Capture], wants_stage: bool, start: Stage | None
) -> list[Capture]:
    """Return those to learn the points from. Another stage makes another channel.

    They are behind the starting model's stage, or else the last that has many pairs; or behind
    none, if no stage is wanted or there is none.
    """
    groups: dict[bytes, list[Capture]] = {}
    for capture in captures:
        if len(capture.pairs.x) or len(captures) == 1:
            groups.setdefault(capture.stage.to_bytes() if capture.stage else b"", []).append(
                capture
            )
    sizes = {key: sum(len(each.pairs.x) for each in group) for key, group in groups.items()}
    key, stages = b"", [each for each in groups if each]
    if wants_stage and stages:
        most = max(sizes[each] for each in stages)
        key = [each for each in stages if 2 * sizes[each] >= most][-1]
        key = start.to_bytes() if start and start.to_bytes() in groups else key
    if key not in groups:
        raise E2EError(
            "all of the pairs came through a stage; give its model as --start, or give --aclr-db"
            if stages
            else "the files hold no finite pairs"
        )
    if others := sum(sizes.values()) - sizes[key]:
        _log.info(
            "The points are learned from the %d pairs behind %s, and not from %d others.%s",
            *(sizes[key], "one stage" if key else "no stage", others),
            "" if wants_stage else " For a model with a stage, give --start or --aclr-db.",
        )
    return groups[key]


def _check_for_a_stage(captures: Sequence[Capture]) -> None:
    if foreign := [each.name for each in captures if not each.sps]:
        raise E2EError(
            f"a stage cannot be learned from {foreign[0]}: that needs a capture of 'gr-e2e probe', "
            "or a recording of the modem with its .frames.jsonl"
        )
    if len(rates := {each.sps for each in captures}) > 1:
        raise E2EError(
            f"the files have {' and '.join(sorted(map(str, rates)))} samples a symbol, and a stage "
            "is for only one of them"
        )

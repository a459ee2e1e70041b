"""Learns a stage from recordings. Nothing can be tried, so each round takes one cautious step."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from e2ephy.dsp.bursts import joined
from e2ephy.dsp.predistortion import RADII, Predistorter, convolve
from e2ephy.dsp.pulse import TX_RMS
from e2ephy.errors import E2EError
from e2ephy.learner.inverse import InverseFit, level_at, narrowed
from e2ephy.measure.emissions import LEAST_SPS, SAFE_ACLR_DB, emissions_of, frames_of
from e2ephy.measure.gauge import GAUSSIAN, small_gain
from e2ephy.measure.leakage import Leakage
from e2ephy.model.classical import with_nearest_point_decoder
from e2ephy.model.model import Model
from e2ephy.model.stage import Stage
from e2ephy.phy.frame import VERSION_1
from e2ephy.recording.capture import Capture
from e2ephy.trainer.guard import (
    MOST_BACKOFF_DB,
    STRAIGHT_DB,
    check_reachable,
    lack_db,
    least_backoff_db,
)
from e2ephy.trainer.offline_leakage import Round, is_enough, with_leakage
from e2ephy.trainer.stage_design import StageDesigner, disc, memory_lags

_LATER_ROUNDS = 3  # beside the first, which shows the amplifier's whole curve
# The table's slope where the peaks are cut, over its usual slope: in a first stage, and at most.
_FIRST_EXPANSION, _LAST_EXPANSION = 1.8, 8
_CLIMB = 1.12  # the most that the level rises in a round, which no measurement covers
_CLIMB_POWER = 0.05  # so it rises by 1 dB for each 10 dB of leakage to spare
_SPARE_DB = 1.0  # over the limit, since the stage has not been on the air
_LEFT_SHARE = 0.5  # of the leakage that is allowed: the most that the predistorter may leave
_LEAKAGE_SLOPE = 3.0  # dB of that for each dB of level, or more
_PAPRS_DB = np.arange(2, 10, 0.5)
_SAME_DRIVE_DB = 1.0  # within which a decoder still suits an amplifier
_SYMBOLS = 20_000
_log = logging.getLogger("e2ephy")

Forecast = Callable[[np.ndarray], Leakage]  # from words (K, n) to their leakage behind a stage


def _share(aclr_db: float) -> float:
    return 10 ** (-aclr_db / 10)


def staged_model(
    learn: Callable[[], Model],
    captures: Sequence[Capture],
    chosen: Capture,
    hard_db: float,
    design_snr_db: float | None,
) -> Model:
    """Return the model that `learn` gives, behind a stage that keeps `hard_db`, or 30 dB if 0.

    Args:
        captures: All rounds in their order, through the modem's pulse at one sps.
        chosen: The last of them that `learn` uses.

    Raises:
        E2EError: If the limit cannot be met, or cannot be checked.
    """
    check_reachable(least_db := hard_db or SAFE_ACLR_DB)
    if not is_enough(chosen):
        raise E2EError(f"{chosen.name} has {len(chosen.pairs.x)} pairs, too few to learn a stage")
    rounds = [Round(each) for each in captures if is_enough(each)]
    (last,) = (each for each in rounds if each.capture is chosen)
    stage, forecast = _stage(rounds, last, least_db, design_snr_db)
    model, moved_db = learn(), 20 * math.log10(small_gain(stage) / small_gain(last.stage))
    if stage.predistorts == last.is_plain or (last.is_plain and abs(moved_db) > _SAME_DRIVE_DB):
        origin = {key: value for key, value in model.origin.items() if key != "predicted"}
        origin["note"] = (
            "No pairs have come through such a stage yet, so the points are only a start, and the "
            "decoder takes the nearest. Probe with this model, and train on that round too."
        )
        untrained = with_nearest_point_decoder(model.codebook, origin, model.constraint)
        model = replace(untrained, dither=model.dither)
    model = replace(model, stage=replace(stage, aclr_db=hard_db))
    return with_leakage(model, last.leakage, forecast(model.codebook))


def _stage(
    rounds: Sequence[Round], last: Round, least_db: float, design_snr_db: float | None
) -> tuple[Stage, Forecast]:
    """Return a stage that improves on `last`'s, and should keep `least_db` for any symbols."""
    first = next((each for each in rounds if each.measured), None)
    is_straight = first and first.measured and first.measured.aclr_db > STRAIGHT_DB
    if first is None or (is_straight and first.stage is None and last.is_plain):
        if first is None:
            _log.info(
                "The stage only backs off: a predistorter needs waveforms of %d samples a symbol "
                "or more, through a flat path.",
                LEAST_SPS,
            )
        return _backing_off(rounds, least_db)
    later = [each for each in rounds[rounds.index(first) + 1 :][-_LATER_ROUNDS:] if each.measured]
    return _predistorting([first, *later], last, least_db, design_snr_db)


def _backing_off(rounds: Sequence[Round], least_db: float) -> tuple[Stage, Forecast]:
    if not (plain := [each for each in rounds if each.is_plain]):
        raise E2EError(
            f"an ACLR of {least_db:g} dB cannot be checked: all pairs came through a predistorter, "
            "and no waveforms show its leakage; add the first round's files"
        )
    prediction = max(plain, key=lambda each: small_gain(each.stage)).prediction
    db = least_backoff_db(lambda db: lack_db(prediction(GAUSSIAN, _share(db / 2)), least_db, True))
    if db is None:
        raise E2EError(
            f"an ACLR of {least_db:g} dB cannot be met, with up to {MOST_BACKOFF_DB:g} dB of "
            "back-off"
        )
    stage = Stage.backoff(db, plain[0].analyser.sps)
    return stage, lambda words: prediction(words, small_gain(stage))


def _fitted(rounds: Sequence[Round], design_snr_db: float | None) -> tuple[InverseFit, float]:
    """Return the inverse, and the noise on a symbol in the units of its table."""
    analyser = rounds[0].analyser
    lags = memory_lags(analyser.sps)
    fit = InverseFit.of(lambda each: analyser.bursts(rounds[0].waveforms, each), lags, lags[-1])
    for each in rounds[1:]:
        fit.improve(analyser.bursts(each.waveforms, fit.predistorter))
    whole = joined(analyser.bursts(rounds[-1].waveforms[:4], fit.predistorter))
    missed = whole.received - whole.strength * convolve(whole.wanted, fit.path)
    added = 0 if design_snr_db is None else whole.wanted.var() * _share(design_snr_db)
    return fit, float(missed[whole.known].var() / analyser.sps + added)


def _predistorting(
    rounds: Sequence[Round], last: Round, least_db: float, design_snr_db: float | None
) -> tuple[Stage, Forecast]:
    (fit, noise), designer = _fitted(rounds, design_snr_db), StageDesigner(last.analyser.sps)
    allowed, old = _share(least_db + _SPARE_DB), None if last.is_plain else last.stage
    level, left = level_at(fit.predistorter, _FIRST_EXPANSION), _LEFT_SHARE * allowed
    if old and (found := last.measured):
        # It starts from the peaks that have been measured, and climbs only with leakage to spare.
        sizes = np.maximum.accumulate(abs(fit.predistorter.curve))
        level = float(np.interp(abs(old.predistorter.curve[-1]), sizes, RADII))
        own = designer.own_leakage(old, last.capture.pairs.x[:_SYMBOLS])
        measured = max(_share(found.aclr_db - found.stderr_db) - own, 0)
        if measured > left:
            level *= (left / measured) ** (0.5 / _LEAKAGE_SLOPE)
        elif measured < left / 2:
            climb = min((left / (measured + 1e-12)) ** _CLIMB_POWER, _CLIMB)
            level = max(level, min(climb * level, level_at(fit.predistorter, _LAST_EXPANSION)))
    inverse = narrowed(fit.predistorter, level)

    def stage_at(papr_db: float) -> Stage:
        return designer.stage(inverse, papr_db, allowed - left)

    # The points and their decoder suit the peaks that they were learned under.
    papr_db = designer.papr_db(old) if old else _best_db(stage_at, noise / level**2)
    while designer.own_leakage(stage := stage_at(papr_db)) > allowed - left:
        if (papr_db := papr_db + 0.5) > MOST_BACKOFF_DB:
            raise E2EError(f"an ACLR of {least_db:g} dB cannot be met by any stage")

    def forecast(words: np.ndarray) -> Leakage:
        symbols = np.random.default_rng(0).choice(words, _SYMBOLS // words.shape[1]).ravel()
        share = designer.own_leakage(stage, symbols) + left
        return Leakage(-10 * math.log10(share), is_measured=False)

    return stage, forecast


def _best_db(stage_at: Callable[[float], Stage], noise: float) -> float:
    """Return the PAPR at which cutting the peaks and the noise leave the least error together."""
    payload, gain = disc(VERSION_1.payload).T, 0.1  # at which no frame is turned down

    def error(papr_db: float) -> float:
        straight = replace(
            stage_at(papr_db), predistorter=Predistorter.memoryless(np.full(2, gain))
        )
        sent = emissions_of(frames_of(payload, straight.sps, straight), np.asarray, straight.sps)
        power = 10 ** (sent.power_db / 10) * (TX_RMS / gain) ** 2
        return (sent.evm_percent / 100) ** 2 + noise / power

    best, least = 0.0, math.inf
    for papr_db in _PAPRS_DB.tolist():
        if (now := error(papr_db)) > 1.1 * least:
            break
        best, least = (papr_db, now) if now < least else (best, least)
    return best

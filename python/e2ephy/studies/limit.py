"""The leakage limit of a comparison, and the back-off that holds a design to it."""

import math
from bisect import bisect_left
from dataclasses import dataclass, replace

import numpy as np

from e2ephy.channels.settings import ChannelSettings
from e2ephy.errors import E2EError
from e2ephy.measure.emissions import (
    LEAST_SPS,
    SAFE_ACLR_DB,
    aclr_db,
    drawn_payloads,
    frames_of,
    radiated,
)
from e2ephy.measure.leakage import Leakage
from e2ephy.model.classical import qam, with_nearest_point_decoder
from e2ephy.model.model import Model
from e2ephy.model.power import Constraint, at_full_drive
from e2ephy.model.stage import Stage

_MOST_BACKOFF_DB, _STEPS = 30, 20  # in each decibel


def plain_qam(messages: int, length: int, constraint: Constraint) -> Model:
    """Return QAM at full drive, of 4 points or more, that carries `messages` in `length` uses."""
    size = 2 ** max(2, math.ceil(math.log2(messages) / length))
    points = at_full_drive(qam(size)[:, None], constraint)
    return with_nearest_point_decoder(points, {"name": f"qam{size}"}, constraint)


@dataclass(frozen=True)
class Limit:
    """The least ACLR that any design may have. This base has none, and its `aclr_db` is 0.

    Attributes:
        reason: Where it comes from, in words.
    """

    aclr_db: float
    reason: str
    sps: int

    def _lowered(self, model: Model, db: float) -> Stage | None:
        return (model.stage or Stage.backoff(0, self.sps)).backed_off(db) if db else model.stage

    def backoff_db(self, model: Model, *others: np.ndarray) -> float:
        """Return how far the whole frame must be lowered, ahead of any stage, to keep the limit.

        Args:
            others: More payloads that go through the model's stage, and must keep it too.

        Raises:
            E2EError: If no back-off does.
        """
        return 0.0

    def held(self, model: Model, *others: np.ndarray) -> tuple[Model, float]:
        """Return `model` with its `backoff_db` in its stage, and that back-off."""
        if not (db := self.backoff_db(model, *others)):
            return model, 0.0
        origin = model.origin | {"name": model.name}
        return replace(model, stage=self._lowered(model, db), origin=origin), db

    def leakage(self, model: Model) -> Leakage | None:
        """Return what a live link shows of `model`, if it is one that can."""
        return None


@dataclass(frozen=True)
class SimulatedLimit(Limit):
    """It is kept by the modem's frames through the amplifier of `channel`."""

    channel: ChannelSettings

    def backoff_db(self, model: Model, *others: np.ndarray) -> float:
        if not self.aclr_db:
            return 0.0
        payloads = drawn_payloads(model.codebook), *others

        def worst(db: float) -> float:
            stage = self._lowered(model, db)
            return min(_aclr_db(each, stage, self.channel, self.sps) for each in payloads)

        # Far below the drive that it was fitted at, a predistorter may leak more again.
        best = -math.inf
        for coarse in range(_MOST_BACKOFF_DB + 1):
            if (best := max(best, worst(coarse))) >= self.aclr_db:
                fine = [step / _STEPS for step in range(_STEPS * coarse + 1)][-_STEPS:]
                keeps = bisect_left(fine[:-1], True, key=lambda db: worst(db) >= self.aclr_db)
                return fine[keeps]
        raise E2EError(
            f"a leakage limit of {self.aclr_db:g} dB cannot be met: no back-off gives {model.name} "
            f"an ACLR over {best:.1f} dB; give a lower limit (--aclr-db)"
        )


def _aclr_db(x: np.ndarray, stage: Stage | None, channel: ChannelSettings, sps: int) -> float:
    return aclr_db(radiated(frames_of(x, sps, stage), channel, sps), sps)


def asked_for(given_db: float | None, stage: Stage | None) -> tuple[float | None, str]:
    """Return any limit that was given or that `stage` was made for, and which, in words."""
    if given_db is None and stage and stage.aclr_db:
        return round(stage.aclr_db, 3), "which the model was made to keep"
    return given_db, "as was asked"


def usual_reason(least_db: float, plain: Model) -> str:
    """Return where a default limit comes from, in words."""
    return f"that of plain {plain.name} at full drive" if least_db < SAFE_ACLR_DB else "the default"


def hard_limit(
    given_db: float | None, stage: Stage | None, channel: ChannelSettings, sps: int
) -> Limit | None:
    """Return the limit that was given or, on an amplifier, that `stage` was made for; or None.

    Raises:
        E2EError: If one is given, and `sps` is too low to show the neighbouring channels.
    """
    if given_db and sps < LEAST_SPS:
        raise E2EError(
            f"a leakage limit cannot be checked at sps={sps}, which samples only part of each "
            f"neighbouring channel; use {LEAST_SPS} or more (--sps)"
        )
    least_db, reason = asked_for(given_db, stage if channel.saturation else None)
    return None if least_db is None else SimulatedLimit(least_db, reason, sps, channel)


def usual_limit(plain: Model, channel: ChannelSettings, sps: int) -> Limit:
    """Return 30 dB, or the ACLR of `plain` QAM if that is less. With no amplifier there is none."""
    if not channel.saturation:
        return Limit(0.0, "", sps)
    own_db = math.floor(100 * _aclr_db(drawn_payloads(plain.codebook), None, channel, sps)) / 100
    least_db = min(own_db, SAFE_ACLR_DB)
    return SimulatedLimit(least_db, usual_reason(least_db, plain), sps, channel)

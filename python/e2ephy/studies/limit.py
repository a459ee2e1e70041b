"""The leakage limit of a comparison, and the back-off that holds a design to it."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from e2ephy.channels.settings import ChannelSettings
from e2ephy.errors import E2EError
from e2ephy.measure.emissions import LEAST_SPS, aclr_db, frames_of, radiated, random_payloads
from e2ephy.model.classical import qam, with_nearest_point_decoder
from e2ephy.model.model import Model
from e2ephy.model.power import Constraint, at_full_drive
from e2ephy.model.stage import Stage

ENOUGH_DB = 30.0  # unless a limit is given, no design is asked for a higher ACLR
_MOST_BACKOFF_DB, _STEPS = 30, 20  # in each decibel

Gauge = Callable[[np.ndarray, Stage | None], float]  # from payloads and a stage to their ACLR


def simulated_gauge(channel: ChannelSettings, sps: int) -> Gauge:
    """Return the gauge of the modem's frames through the amplifier of `channel`."""
    return lambda x, stage: aclr_db(radiated(frames_of(x, sps, stage), channel, sps), sps)


def plain_qam(messages: int, length: int, constraint: Constraint) -> Model:
    """Return QAM at full drive, of 4 points or more, that carries `messages` in `length` uses."""
    size = 2 ** max(2, math.ceil(math.log2(messages) / length))
    points = at_full_drive(qam(size)[:, None], constraint)
    return with_nearest_point_decoder(points, {"name": f"qam{size}"}, constraint)


@dataclass(frozen=True)
class Limit:
    """The least ACLR that any design may have, or 0 for no limit.

    Attributes:
        reason: Where it comes from, in words.
    """

    aclr_db: float
    reason: str
    gauge: Gauge
    sps: int

    def _lowered(self, stage: Stage | None, db: float) -> Stage | None:
        if not db:
            return stage
        stage = stage or Stage.backoff(0, self.sps)
        return replace(stage, filter=stage.filter * 10 ** (-db / 20))

    def backoff_db(self, model: Model, *others: np.ndarray) -> float:
        """Return how far the whole frame must be lowered, ahead of any stage, to keep the limit.

        Args:
            others: More payloads that go through the model's stage, and must keep it too.

        Raises:
            E2EError: If no back-off up to 30 dB does.
        """
        if not self.aclr_db:
            return 0.0
        payloads = random_payloads(model), *others

        def worst(db: float) -> float:
            return min(self.gauge(each, self._lowered(model.stage, db)) for each in payloads)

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

    def held(self, model: Model, *others: np.ndarray) -> tuple[Model, float]:
        """Return `model` with its `backoff_db` in its stage, and that back-off."""
        if not (db := self.backoff_db(model, *others)):
            return model, 0.0
        origin = model.origin | {"name": model.name}
        return replace(model, stage=self._lowered(model.stage, db), origin=origin), db


def hard_limit(
    given_db: float | None, stage: Stage | None, channel: ChannelSettings, sps: int
) -> Limit | None:
    """Return the limit that was given or, on an amplifier, that `stage` was made for; or None.

    Raises:
        E2EError: If one is given, and `sps` is too low to show the neighbouring channels.
    """
    gauge = simulated_gauge(channel, sps)
    if given_db and sps < LEAST_SPS:
        raise E2EError(
            f"a leakage limit cannot be checked at sps={sps}, which samples only part of each "
            f"neighbouring channel; use {LEAST_SPS} or more (--sps)"
        )
    if given_db is not None:
        return Limit(given_db, "as was asked", gauge, sps)
    if stage and stage.aclr_db and channel.saturation:
        return Limit(round(stage.aclr_db, 3), "which the model was made to keep", gauge, sps)
    return None


def usual_limit(plain: Model, channel: ChannelSettings, sps: int) -> Limit:
    """Return 30 dB, or the ACLR of `plain` QAM if that is less. With no amplifier there is none."""
    gauge = simulated_gauge(channel, sps)
    if not channel.saturation:
        return Limit(0.0, "", gauge, sps)
    own_db = math.floor(100 * gauge(random_payloads(plain), None)) / 100
    if own_db < ENOUGH_DB:
        return Limit(own_db, f"that of plain {plain.name} at full drive", gauge, sps)
    return Limit(ENOUGH_DB, "the default", gauge, sps)

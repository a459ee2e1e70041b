"""Keeps what the trainer publishes out of the neighbouring channels."""

import logging
import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import numpy as np

from e2ephy.dsp.pulse import transmit_filter
from e2ephy.errors import E2EError
from e2ephy.measure.channel import Channel
from e2ephy.measure.emissions import LEAST_SPS, SAFE_ACLR_DB, aclr_db
from e2ephy.measure.gauge import GAUSSIAN, Gauge, Signal, on_air
from e2ephy.measure.leakage import PROBE_BIAS_DB, Leakage
from e2ephy.model.model import Model
from e2ephy.model.stage import Stage
from e2ephy.trainer.staging import Stager
from e2ephy.transport.client import LinkClient

STRAIGHT_DB = 42.0  # an amplifier that leaks less than this gains nothing from a predistorter
MOST_BACKOFF_DB = 20.0
_PRECISE_UP_TO_DB = 47.0
_TAME = 1.8  # a mean |x|^4; Gaussian symbols, which a stage is checked with, have 2
_SLOPE = 1.5  # dB of ACLR for each of back-off; amplifiers give 1 in saturation, and 2 below
_log = logging.getLogger("e2ephy")


def check_reachable(limit_db: float) -> None:
    """Raise if no amplifier is straight enough for an ACLR of `limit_db`."""
    if limit_db > (most_db := aclr_db(transmit_filter(GAUSSIAN[:, 0], 4), 4) - 1):
        raise E2EError(
            f"an ACLR of {limit_db:g} dB cannot be met: the modem's pulse allows {most_db:.0f} dB"
        )


def lack_db(found: Leakage, least_db: float, is_hard: bool) -> float:
    """Return how far `found` is from `least_db`. A starting model's figure shares its bias."""
    is_relative = not is_hard and least_db < SAFE_ACLR_DB
    return least_db - (found.aclr_db - found.stderr_db if is_relative else found.assured_db)


def least_backoff_db(lack: Callable[[float], float]) -> float | None:
    """Return the back-off at which the `lack` of ACLR is gone, if any."""
    db = 0.0
    while not (missing_db := lack(db)) <= 0:
        if db == MOST_BACKOFF_DB or math.isnan(missing_db):
            return None
        db = min(db + max(missing_db / _SLOPE, 0.2 + db / 10), MOST_BACKOFF_DB)
    return db


class Guard:
    """For one attempt to improve a link.

    Args:
        channel: The link's probes, with any design noise.
        start: Gives the starting model's signal, which sets the limit if there is no hard one.
        limit_db: A hard limit on the ACLR. By default, any that the model in use was made for.
    """

    def __init__(
        self,
        link: LinkClient,
        channel: Channel,
        start: Callable[[], Signal],
        limit_db: float | None = None,
    ) -> None:
        own = link.current_model().stage
        self._own = own = own if own and own.aclr_db else None
        self._link, self._channel, self._start = link, channel, start
        self.limit_db = limit_db or (own.aclr_db if own else 0.0)
        self._made: Stage | None = None
        self.gauge = Gauge(link, channel.seed + 1, own)
        if self.limit_db and not self.gauge.sps:
            raise E2EError(
                "--aclr-db cannot be checked: the link's samples are made by a modem of your own, "
                "or by an older release"
            )
        check_reachable(self.limit_db)

    @cached_property
    def least_db(self) -> float:
        """The ACLR to keep: a hard limit, or else the starting model's, up to 30 dB."""
        if self.limit_db:
            return self.limit_db
        found = self.gauge.leakage(*self._start(), lambda found: found.assured_db > SAFE_ACLR_DB)
        _log.info("The starting model: %s.", found)
        return min(found.aclr_db, SAFE_ACLR_DB)

    def _lack_db(self, found: Leakage) -> float:
        """Return how far `found` is from the limit."""
        return lack_db(found, self.least_db, bool(self.limit_db))

    def _backoff_db(self, signal: Callable[[float], Signal]) -> float | None:
        """Return the back-off at which `signal` keeps the limit, if any."""

        def suffices(found: Leakage) -> bool:
            return self._lack_db(found) <= 0 or found.decides(self.least_db)

        return least_backoff_db(lambda db: self._lack_db(self.gauge.leakage(*signal(db), suffices)))

    def backoff_db(self, model: Model) -> float | None:
        """Return by how much `model`'s points must back off, or None if that cannot be enough."""
        is_made_here = (
            model.stage and self._made and model.stage.to_bytes() == self._made.to_bytes()
        )
        if is_made_here and np.mean(abs(model.codebook) ** 4) < _TAME:
            return 0.0
        return self._backoff_db(lambda db: (model.codebook * 10 ** (-db / 20), model.stage))

    def frame_backoff_db(self, model: Model) -> float | None:
        """Return the same for its whole frames, ahead of any stage."""
        stage = model.stage or Stage.backoff(0, self.gauge.sps or 1)
        return self._backoff_db(
            lambda db: (model.codebook, stage.backed_off(db) if db else model.stage)
        )

    def stage(self) -> Stage | None:
        """Return one that keeps the limit in all modes, or None where none would help.

        Raises:
            E2EError: If a hard limit cannot be met, or cannot be checked.
        """
        gauge, stage, is_kept = self.gauge, Stage.backoff(0, self.gauge.sps or 1), False
        if gauge.first and (
            self._own or gauge.correlated(gauge.first, None).leakage().aclr_db < STRAIGHT_DB
        ):
            _log.info("Learning the amplifier, to keep an ACLR of %.1f dB.", self.least_db)
            stage, is_kept = Stager(gauge, self._channel).best(self.least_db)
        elif not self.limit_db:
            return None
        elif not gauge.first:
            why = "its path is not flat" if gauge.sps >= LEAST_SPS else f"sps is under {LEAST_SPS}"
            _log.info("The link's leakage can only be predicted, since %s.", why)
        db = 0 if is_kept else self._backoff_db(lambda db: (GAUSSIAN, stage.backed_off(db)))
        if db is None and self.limit_db:
            raise E2EError(
                f"an ACLR of {self.limit_db:g} dB cannot be met, or not checked under this link's "
                "noise, at any back-off that leaves a link; the link is as it was"
            )
        if db is not None:
            self._made = replace(stage.backed_off(db), aclr_db=self.limit_db)
        return self._made

    def leakage(self, is_precise: bool = True) -> Leakage:
        """Return that of what is on the air. Unless it `is_precise`, to keep the limit will do."""
        enough_db = _PRECISE_UP_TO_DB if is_precise else self.limit_db or SAFE_ACLR_DB
        found = self.gauge.leakage(*on_air(self._link), lambda found: found.assured_db > enough_db)
        has_long_frames = self._link.transmitter().code == "ldpc"
        return replace(found, aclr_db=found.aclr_db - PROBE_BIAS_DB * has_long_frames)

    def has_slipped(self) -> bool:
        """Return whether a few frames show that a stage on the air no longer keeps the limit."""
        words, stage = on_air(self._link)
        if not (stage and self._link.current_model().stage):
            return False
        gauge = Gauge(self._link, self._channel.rng.integers(2**31), stage)
        if stage.predistorts and not gauge.first:
            return False  # the path hides it for now
        found = gauge.leakage(words, stage, lambda _: True)
        return found.aclr_db + 3 * found.stderr_db < self.least_db

"""The leakage limit on a live link, which is measured and kept as the trainer does it."""

import logging
from dataclasses import astuple, dataclass, replace

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.measure.leakage import Leakage
from e2ephy.model.model import Model
from e2ephy.model.stage import Stage
from e2ephy.studies.limit import Limit, asked_for, usual_reason
from e2ephy.studies.store import Store
from e2ephy.studies.sweep import Sweep
from e2ephy.trainer.guard import Guard

_ENOUGH_DB = 45.0  # past this, more frames would mostly measure the receiver's noise
_log = logging.getLogger("e2ephy")


@dataclass(frozen=True)
class LiveLimit(Limit):
    """Each measurement goes into `store`, so that a resumed run has the same designs.

    Attributes:
        imposed: The stage that a link with a hard limit puts on any probe that has none.
        exempt: The points whose own leakage is the limit.
    """

    guard: Guard
    store: Store
    imposed: Stage | None
    exempt: np.ndarray | None

    def backoff_db(self, model: Model, *others: np.ndarray) -> float:
        plain, points = self.exempt, model.codebook
        is_plain = plain is not None and plain.shape == points.shape and np.allclose(plain, points)
        if not self.aclr_db or (is_plain and not model.stage):
            return 0.0

        def search() -> float:
            if (db := self.guard.frame_backoff_db(model)) is None:
                raise E2EError(
                    f"a leakage limit of {self.aclr_db:g} dB cannot be met by {model.name}, or not "
                    "checked under this link's noise; give a lower limit (--aclr-db)"
                )
            return round(db, 2)

        return self.store.get(["back-off", model.id, self.aclr_db], search)

    def held(self, model: Model, *others: np.ndarray) -> tuple[Model, float]:
        is_bare = self.imposed and not model.stage
        return super().held(replace(model, stage=self.imposed) if is_bare else model)

    def leakage(self, model: Model) -> Leakage | None:
        def measure() -> tuple[float, ...]:
            signal = model.codebook, model.stage
            return astuple(self.guard.gauge.leakage(*signal, lambda x: x.assured_db > _ENOUGH_DB))

        return Leakage(*self.store.get(["leakage", model.id], measure))


def live_limit(sweep: Sweep, first: Model, plain: Model, levels: list[float]) -> Limit:
    """Return the limit for `first` and its rivals. It is never below the link's own hard limit.

    Args:
        plain: QAM at full drive, which sets the default.
        levels: Of Es/N0. Any attenuator is set to the highest, where leakage shows best.

    Raises:
        E2EError: If a hard limit cannot be checked, or is past what the pulse allows.
    """
    assert sweep.link
    link, given_db, store = sweep.link, sweep.method.aclr_db, sweep.store
    imposed, sps = link.current_model().stage, link.transmitter().sps or 0
    imposed = imposed if imposed and imposed.aclr_db else None
    asked_db, reason = asked_for(given_db, first.stage)
    hard_db = asked_db or 0.0
    if imposed:
        hard_db = max(hard_db, round(imposed.aclr_db, 3))
        reason = "on a link with a hard limit, whose stage serves any design that has none"
    if not (sps or hard_db):
        return Limit(0.0, "", sweep.method.sps)
    channel = sweep.channel(max(levels) if sweep.attenuator and levels else None, "leakage")
    least_db = store.find("limit") if not hard_db and given_db is None else hard_db
    guard = Guard(link, channel, lambda: (plain.codebook, None), hard_db)
    if least_db is None:
        _log.info("Measuring the leakage of plain %s.", plain.name)
        try:
            least_db = store.keep("limit", round(guard.least_db, 2))
        except E2EError as error:
            _log.warning("There is no leakage limit, since it cannot be measured: %s.", error)
            return Limit(0.0, "", sps)
    guard.least_db = least_db
    exempt = None if hard_db else plain.codebook
    reason = reason if hard_db else usual_reason(least_db, plain)
    return LiveLimit(least_db, reason, sps, guard, store, imposed, exempt)

"""The leakage of what was recorded, and the back-off that keeps a design from files safe."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from functools import cached_property

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.measure.emissions import LEAST_SPS, SAFE_ACLR_DB
from e2ephy.measure.gauge import Analyser, small_gain
from e2ephy.measure.leakage import Leakage, Prediction
from e2ephy.model.classical import qam
from e2ephy.model.model import Model
from e2ephy.model.power import limit
from e2ephy.phy.frame import VERSION_1
from e2ephy.recording.capture import Capture, Waveforms
from e2ephy.recording.excerpts import spread
from e2ephy.trainer.guard import MOST_BACKOFF_DB, lack_db, least_backoff_db

_FEWEST_FRAMES, _FEWEST_PAIRS = 2, 1000
_PREDICTED_FROM, _RUN = 2**16, 2**12  # symbols, and in runs of how many
_log = logging.getLogger("e2ephy")


class Round:
    """A capture of symbols that came through the modem's pulse."""

    def __init__(self, capture: Capture) -> None:
        assert capture.sps
        self.capture, self.stage, self.analyser = capture, capture.stage, Analyser(capture.sps)

    @cached_property
    def _seen(self) -> tuple[Waveforms, Leakage | None]:
        waveforms = self.capture.waveforms() if self.analyser.sps >= LEAST_SPS else []
        waveforms = [e for e in waveforms if len(e[0]) >= VERSION_1.payload * self.analyser.sps]
        if len(waveforms) < _FEWEST_FRAMES:
            return [], None
        correlator = self.analyser.correlated(waveforms, self.stage)
        return (waveforms, correlator.leakage()) if correlator.is_flat else ([], None)

    @property
    def waveforms(self) -> Waveforms:
        """Its frames' samples, if they show the neighbouring channels."""
        return self._seen[0]

    @property
    def measured(self) -> Leakage | None:
        """The leakage in `waveforms`."""
        return self._seen[1]

    @property
    def is_plain(self) -> bool:
        """Whether its pairs show the amplifier itself, and not through a predistorter."""
        return not (self.stage and self.stage.predistorts)

    @cached_property
    def prediction(self) -> Prediction:
        """Of any words' leakage, if it `is_plain`."""
        pairs = self.capture.pairs
        rows = spread(len(pairs.x), _PREDICTED_FROM, _RUN)
        return Prediction(pairs.x[rows] * small_gain(self.stage), pairs.y[rows])

    @property
    def leakage(self) -> Leakage | None:
        """That of its own probes: measured, or else predicted if it can be."""
        if self.measured or not self.is_plain:
            return self.measured
        return self.prediction(self.capture.pairs.x[:, None], small_gain(self.stage))


def is_enough(capture: Capture) -> bool:
    """Return whether `capture` has the pairs to tell its leakage from."""
    return len(capture.pairs.x) >= _FEWEST_PAIRS


def guarded(learn: Callable[..., Model], captures: Sequence[Capture]) -> Model:
    """Return the model that `learn_offline` gives, backed off as far as leakage requires.

    Of `captures`, which passed no stage, only those through the modem's pulse can tell.
    """
    if not (rounds := [Round(each) for each in captures if each.sps and is_enough(each)]):
        return learn()
    prediction = rounds[0].prediction  # a first round's probes go everywhere
    model = learn(lambda codebook: safe_backoff_db(prediction, codebook))
    return with_leakage(model, rounds[-1].leakage, prediction(model.codebook, 1))


def with_leakage(model: Model, probes: Leakage | None, own: Leakage) -> Model:
    """Return `model` with the ACLR of the last `probes`, and its `own`, in its origin."""
    found = {name: asdict(each) for name, each in (("probes", probes), ("model", own)) if each}
    return replace(model, origin=model.origin | {"leakage": found})


def safe_backoff_db(prediction: Prediction, codebook: np.ndarray) -> float:
    """Return the back-off at which `codebook` keeps 30 dB, or leaks as QAM does at full drive.

    Raises:
        E2EError: If none is enough.
    """
    points = 2 ** max(math.ceil(math.log2(len(codebook)) / codebook.shape[1]), 2)
    rival = prediction(limit(qam(points)[:, None], "average"), 1)
    least_db = min(rival.aclr_db, SAFE_ACLR_DB)
    db = least_backoff_db(
        lambda db: lack_db(prediction(codebook * 10 ** (-db / 20), 1), least_db, is_hard=False)
    )
    if db is None:
        raise E2EError(
            f"the points are predicted to leak more than qam{points} does, even "
            f"{MOST_BACKOFF_DB:g} dB lower; lower the transmitter's gain, and record again"
        )
    if db:
        _log.info("The points back off by %.1f dB, since qam%d has %s.", db, points, rival)
    return db

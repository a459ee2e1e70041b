"""The trainer on an adaptive link, where a learned model is one more mode for the link to choose.

The link measures each mode on its own data, and uses whichever delivers most. So publishing can do
no harm, and a model stays ready for the SNR that it was learned at.
"""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from e2ephy.learner.estimate import estimate_mi
from e2ephy.learner.settings import Design
from e2ephy.learner.uncertainty import standard_error
from e2ephy.link.modes import Mode
from e2ephy.measure.channel import LiveChannel
from e2ephy.measure.trial import Trial
from e2ephy.model.decoder import Decoder
from e2ephy.model.labels import label_bits
from e2ephy.model.model import Model
from e2ephy.model.power import limit
from e2ephy.phy.modulation import ModelModulation
from e2ephy.trainer.events import Outcome
from e2ephy.transport.client import LinkClient

_SETTLE_FRAMES, _MOST_FRAMES = 20, 200  # with no better mode found; and in all
_SURVEY_SYMBOLS, _CONTEST_SYMBOLS = 15_000, 60_000
_STRUCTURE_BITS = 0.06  # of MI beyond white noise's; the estimate is good to about half of that
_SPARE_BITS = 1.2  # in a label, over the GMI, which puts the code rate near 0.8
_MOST_BITS = 10  # more points take minutes to learn
_MOVED_BITS = 0.3
_log = logging.getLogger("e2ephy")


def by_reliability(trial: Trial) -> Model:
    """Return the trial's model with its surest bits first, where the code's information is."""
    model, (messages, y) = trial.model, trial.pooled()
    bits = label_bits(model.messages)
    doubt = np.logaddexp(0, model.llr(y) * (1 - 2.0 * bits[messages])).mean(0)
    rows = np.argsort(bits[:, np.argsort(doubt)] @ 2 ** np.arange(model.bits)[::-1])
    decoder = Decoder(model.decoder.weights[rows], model.decoder.affine)
    return replace(model, codebook=model.codebook[rows], decoder=decoder)


class Coach:
    """Decides what to learn for an adaptive link, and offers the link the result.

    Args:
        channel: The link's probes, with any design noise.
        learn: Returns the best model of a design.
    """

    def __init__(
        self, link: LinkClient, channel: LiveChannel, learn: Callable[[Design], Model]
    ) -> None:
        self._link, self._channel, self._learn = link, channel, learn
        self._goodput = 0.0  # that the link's mode promised when the last attempt ended

    def _figure(self, name: str) -> float:
        return self._link.transmitter().figures.get(name) or 0

    def _wait(self, frames: int, until: Callable[[], bool] = lambda: False) -> bool:
        """Wait for so many frames to be sent, or a second with none. Return `until()`, at once."""
        first = last = self._figure("frames")
        stirred = time.monotonic()
        while not until() and 0 <= last - first < frames and time.monotonic() < stirred + 1:
            time.sleep(0.05)
            if (now := self._figure("frames")) != last:
                last, stirred = now, time.monotonic()
        return until()

    def _settled_goodput(self) -> float:
        """Return what the link's own mode promises, once it has stopped finding better ones."""
        best = 0.0
        for _ in range(_MOST_FRAMES // _SETTLE_FRAMES):
            self._wait(_SETTLE_FRAMES)
            before, best = best, self._figure("mode_goodput")
            if 0 < best < before + 0.03:
                break
        return best

    def _survey(self) -> tuple[float, float]:
        """Return the MI of Gaussian probes, and what it would be if their error were white."""
        x = self._channel.rng.normal(0, 0.5**0.5, (_SURVEY_SYMBOLS, 2)).view(complex)
        y = self._channel.exchange(x := limit(x, "average"))
        explained = abs(np.vdot(x, y)) ** 2 / (np.vdot(x, x) * np.vdot(y, y)).real
        return estimate_mi(x, y).bits, -math.log2(max(1 - explained, 1e-9))

    def attempt(self, choices: dict[str, Any]) -> Outcome:
        """Learn a model for the link as it is now, and publish it if it would deliver more."""
        incumbent, for_elsewhere = self._link.current_model(), self._channel.esn0_db is not None
        mi_bits, white_bits = self._survey()
        _log.info("Probes carry %.2f bit, where white noise would give %.2f.", mi_bits, white_bits)
        if mi_bits < white_bits + _STRUCTURE_BITS and not choices.keys() & {"messages", "length"}:
            self._goodput = self._settled_goodput()
            reason = (
                "nothing to learn: the channel is white noise, which the link's shaped QAM suits"
            )
            return Outcome(incumbent, False, reason, None)
        bits = min(max(math.ceil(mi_bits + _SPARE_BITS), 3), _MOST_BITS)
        design = Design(**{"messages": 2**bits, "objective": "gmi"} | choices)
        (trial,) = self._channel.trials([self._learn(design)], _CONTEST_SYMBOLS, 12)
        model, rates = by_reliability(trial), trial.rates("gmi")
        promised = Mode(ModelModulation(model), 0, 0).goodput(float(rates.mean()))
        self._goodput, stderr = self._settled_goodput(), standard_error(rates)
        figures = f"{promised:.2f} bit a symbol, against {self._goodput:.2f}"
        against = self._link.transmitter().mode
        gain = {"against": against, "gain_bits": promised - self._goodput, "stderr": stderr}
        model = replace(model, origin=model.origin | {"measured": gain})
        if not (for_elsewhere or promised > self._goodput + 2 * stderr):
            return Outcome(incumbent, False, f"the candidate would deliver {figures}", None, model)
        self._link.publish(model)
        if for_elsewhere:
            return Outcome(model, True, "the link will use it wherever it delivers most", None)
        if not self._wait(_MOST_FRAMES, lambda: self._figure("mode_model") == model.id):
            reason = f"it promised {figures}, but the link delivers more without it for now"
            return Outcome(model, False, reason, None)
        self._goodput = promised
        return Outcome(model, True, f"its GMI is good for {figures}, and the link chose it", None)

    def watch(self, seconds: float) -> None:
        """Return once the link has settled at another goodput. That takes no probes."""
        while True:
            time.sleep(seconds)
            moved = abs(self._figure("mode_goodput") - self._goodput) > _MOVED_BITS
            if moved and abs(self._settled_goodput() - self._goodput) > _MOVED_BITS:
                return

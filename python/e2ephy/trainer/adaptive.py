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
from e2ephy.learner.pairs import with_noise
from e2ephy.learner.settings import Design
from e2ephy.learner.uncertainty import standard_error
from e2ephy.link.modes import Mode
from e2ephy.measure.channel import LiveChannel
from e2ephy.measure.trial import Trial
from e2ephy.model.model import Model
from e2ephy.model.stage import Stage
from e2ephy.phy.modulation import ModelModulation
from e2ephy.trainer.events import TOO_LEAKY, Outcome
from e2ephy.trainer.guard import Guard
from e2ephy.trainer.planes import fitted_to_code
from e2ephy.transport.client import LinkClient

_SETTLE_FRAMES, _MOST_FRAMES = 20, 200  # with no better mode found; and in all
_STALL_SECONDS = 3.0  # with no frame sent, as in burst mode with no data
_CONTEST_SYMBOLS = 60_000
_STRUCTURE_BITS = 0.06  # of MI beyond white noise's; the estimate is good to about half of that
_SPARE_BITS = 1.1  # in a label, over the MI; on the demo's channel, one more gains nothing
_MOST_BITS = 10  # more points take minutes to learn
_DOUBT_BITS = 0.1  # probe frames are short, so they fare a little worse than data does
_MOVED_BITS = 0.3
_AIR_SHARE = 0.01  # that probes may take in the long run; learning gains a few times that
_MOST_DOUBLINGS = 6  # of the time between looks, while attempts bring nothing
_log = logging.getLogger("e2ephy")


class Coach:
    """Decides what to learn for an adaptive link, and offers the link the result.

    Args:
        channel: The link's probes, with any design noise.
        learn: Returns the best model of a design behind a stage, or None if it leaks too much.
    """

    def __init__(
        self,
        link: LinkClient,
        channel: LiveChannel,
        learn: Callable[[Design, Stage | None], Model | None],
    ) -> None:
        self._link, self._channel, self._learn = link, channel, learn
        self._goodput: float | None = None  # of the link's mode, when the last attempt ended
        self._adopted: dict[float, float] = {}  # the same, by the id of the model that it chose
        self._fruitless = 0  # attempts in a row
        self._since: tuple[int | None, float] = None, 0  # a model, and its first frame
        self._start: tuple[float, int] | None = None

    def _elapsed(self) -> tuple[float, int]:
        """Return the symbol periods that the receiver has heard, and the probes' symbols."""
        receiver = self._link.state.receiver
        return (receiver and receiver.figures.get("symbols")) or 0, self._link.channel_uses

    def note_start(self) -> None:
        """Count the air time from here, so that `watch` lets the link earn it back."""
        self._start = self._elapsed()

    def _is_rested(self) -> bool:
        heard, probed = np.subtract(self._elapsed(), self._start or self._elapsed())
        return heard < 0 or probed <= _AIR_SHARE * heard  # a new receiver counts from 0

    def _figure(self, name: str) -> float:
        return self._link.transmitter().figures.get(name) or 0

    def _wait(self, frames: int, until: Callable[[], bool] = lambda: False) -> bool:
        """Wait for so many frames to be sent, or for a stall. Return `until()`, at once."""
        first = last = self._figure("frames")
        stirred = time.monotonic()
        while not until() and 0 <= last - first < frames:
            time.sleep(0.05)
            if (now := self._figure("frames")) != last:
                last, stirred = now, time.monotonic()
            elif time.monotonic() > stirred + _STALL_SECONDS:
                break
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

    def _note_model(self) -> None:
        if (model := self._link.transmitter().model) != self._since[0]:
            self._since = model, self._figure("frames") * (self._since[0] is not None)

    def goodput(self) -> float:
        """Return `_settled_goodput`, at once if the link has had its model for long enough."""
        self._note_model()
        if not 0 <= self._figure("frames") - self._since[1] < _MOST_FRAMES // 2:
            return self._figure("mode_goodput") or self._settled_goodput()
        return self._settled_goodput()

    def _survey(self, guard: Guard, stage: Stage | None) -> tuple[float, float]:
        """Return the MI of Gaussian probes, and what it would be if their error were white."""
        x, y = guard.gauge.survey(stage)
        y = with_noise(y, self._channel.esn0_db, self._channel.rng)
        explained = abs(np.vdot(x, y)) ** 2 / (np.vdot(x, x) * np.vdot(y, y)).real
        return estimate_mi(x, y).bits, -math.log2(max(1 - explained, 1e-9))

    def attempt(self, choices: dict[str, Any], guard: Guard) -> Outcome:
        """Learn a model for the link as it is now, and offer it to the link.

        `choices` are fields of `Design`. With a size among them, it learns even on white noise.
        """
        self._goodput, self._fruitless = None, self._fruitless + 1
        stage = self._link.current_model().stage if guard.limit_db else None
        self._note_model()
        mi_bits, white_bits = self._survey(guard, stage)
        _log.info("Probes carry %.2f bit; if their error were white, %.2f.", mi_bits, white_bits)
        is_white = mi_bits < white_bits + _STRUCTURE_BITS and not (stage and stage.predistorts)
        if is_white and not choices.keys() & {"messages", "length"}:
            reason = (
                "nothing to learn: the channel is white noise, which the link's shaped QAM suits"
            )
            return Outcome(self._link.current_model(), False, reason, None)
        if not guard.limit_db:
            self.goodput()  # lets its mode settle, which is the starting model
            stage = guard.stage()
        bits = math.ceil(mi_bits * choices.get("length", 1) + _SPARE_BITS)
        size = {"messages": 2 ** min(max(bits, 3), _MOST_BITS), "objective": "gmi"}
        if not (model := self._learn(design := Design(**size | choices), stage)):
            return Outcome(self._link.current_model(), False, TOO_LEAKY, None)
        _log.info("Measuring the %d learned points.", design.messages)
        return self._offer(self._channel.trials([model], _CONTEST_SYMBOLS, 12)[0])

    def _offer(self, trial: Trial) -> Outcome:
        """Publish the trial's model unless it would plainly deliver less. The link judges it."""
        model, rates = fitted_to_code(trial), trial.rates("gmi")
        promised = Mode(ModelModulation(model), 0, 0).goodput(float(rates.mean()))
        self._goodput = before = self.goodput()
        against, stderr = self._link.transmitter().mode, standard_error(rates)
        gain = {"against": against, "gain_bits": promised - before, "stderr": stderr}
        model = replace(model, origin=model.origin | {"measured": gain})
        if self._channel.esn0_db is not None:
            self._link.publish(model)
            return Outcome(model, True, "the link will use it wherever it delivers most", None)
        rival = f"against {before:.2f} for {against}"
        # A new stage may help the link's own modes, whatever its points do.
        is_new = bool(model.stage and not model.stage.aclr_db)
        if promised + 2 * stderr + _DOUBT_BITS < before and not is_new:
            reason = f"the candidate's GMI is good for only {promised:.2f} bit a symbol, {rival}"
            return Outcome(self._link.current_model(), False, reason, None, model)
        self._link.publish(model)
        if self._wait(_MOST_FRAMES // 2, lambda: self._figure("mode_model") == model.id) or is_new:
            self._goodput = self._settled_goodput()
        self._since = model.id, -_MOST_FRAMES
        is_chosen = self._figure("mode_model") == model.id
        if not (is_chosen or is_new) or (is_new and self._goodput <= before):
            reason = "the link holds it as one more mode, but has not found it to deliver more"
            return Outcome(model, False, reason, None)
        self._adopted[self._figure("mode_model")], self._fruitless = self._goodput, 0
        chosen = "it" if is_chosen else "its stage, for QAM"
        reason = f"the link chose {chosen}, as good for {self._goodput:.2f} bit a symbol {rival}"
        return Outcome(model, True, reason, None)

    def watch(self, seconds: float, alarm: Callable[[], bool] = lambda: False) -> None:
        """Return once the link has settled at a goodput that is new, or on `alarm`.

        That takes no probes. It looks every so many `seconds`, and ever less often while attempts
        bring nothing, as under fading. It also waits until probes have had only 1% of the air time
        since `note_start`.
        """
        reference = self._settled_goodput() if self._goodput is None else self._goodput

        def is_new(goodput: float) -> bool:
            known = reference, self._adopted.get(self._figure("mode_model"), math.inf)
            return goodput > 0 and all(abs(goodput - each) > _MOVED_BITS for each in known)

        while True:
            time.sleep(seconds * 2 ** min(max(self._fruitless - 1, 0), _MOST_DOUBLINGS))
            if not self._link.transmitter().is_adaptive or alarm():
                return
            if (
                self._is_rested()
                and is_new(self._figure("mode_goodput"))
                and is_new(self._settled_goodput())
            ):
                return

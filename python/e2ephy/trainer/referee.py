"""Sends as many frames as each question about a live link needs: clean, better, or changed?"""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, get_args

from e2ephy.learner.pairs import with_noise
from e2ephy.learner.settings import Objective
from e2ephy.measure.channel import LiveChannel
from e2ephy.measure.goodput import Goodput
from e2ephy.measure.trial import Trial
from e2ephy.model.model import Model
from e2ephy.phy.payload import Code
from e2ephy.trainer import adoption
from e2ephy.trainer.adoption import Verdict
from e2ephy.transport.client import LinkClient

_SURVEY_SYMBOLS = 20_000
_CONTEST_SYMBOLS, _CONTEST_FRAMES = 60_000, 12
_BATCH_FRAMES = 12  # between looks at the delivered bytes
_CLEAN_BLER, _CLEAN_FRAMES = 1e-4, 100  # so many good frames rule out losing 3% of them
_SURPRISE, _SECOND_LOOK_FRAMES = 0.02, 36


@dataclass(frozen=True)
class Standing:
    """How one model is doing.

    Attributes:
        trial: Its words, with any design noise.
        goodput: Its frames, with the real noise alone. None behind a user's own modem.
    """

    trial: Trial
    goodput: Goodput | None

    @property
    def model(self) -> Model:
        """The model."""
        return self.trial.model

    def differs_from(self, other: "Standing") -> bool:
        """Return whether the channel has changed between two measurements of one model."""
        ours, theirs = self.goodput, other.goodput
        if ours and theirs and adoption.goodput_has_changed(ours, theirs):
            return True
        return adoption.has_changed(self.trial, other.trial)


class Referee:
    """Judges by the bytes that the link would deliver, and where those tie, by information.

    Frames meet only the link's real noise, and lost ones are sent again.

    Args:
        design_snr_db: Noise to add afterwards, for the information rates and not for the bytes.
        soft_decisions: Behind a user's own modem, let the error rate rise if the GMI does.
    """

    def __init__(
        self, link: LinkClient, seed: int, design_snr_db: float | None, soft_decisions: bool = False
    ) -> None:
        self._link, self._channel = link, LiveChannel(link, seed=seed)
        self._design_snr_db, self._soft_decisions = design_snr_db, soft_decisions

    def _goodput(self, trial: Trial) -> Goodput | None:
        sender = self._link.transmitter()
        code: Any = sender.code
        return Goodput.of(trial, code, sender.code_rate) if code in get_args(Code) else None

    def _standing(self, trial: Trial) -> Standing:
        noisy = [with_noise(y, self._design_snr_db, self._channel.rng) for y in trial.received]
        return Standing(replace(trial, received=noisy), self._goodput(trial))

    def _extended(self, *standings: Standing) -> list[Standing]:
        """Return each with the fate of some more frames, which take turns."""
        trials = self._channel.trials([each.model for each in standings], 0, _BATCH_FRAMES)
        more = map(self._goodput, trials)
        return [
            replace(each, goodput=each.goodput + extra if each.goodput and extra else None)
            for each, extra in zip(standings, more, strict=True)
        ]

    def _failures(self) -> list[float | None]:
        figures = receiver.figures if (receiver := self._link.state.receiver) else {}
        return [figures.get(name) for name in ("frames_bad", "frames_lost")]

    def survey(self, model: Model, frames: int = 4) -> Standing:
        """Measure `model` briefly."""
        return self._standing(self._channel.trials([model], _SURVEY_SYMBOLS, frames)[0])

    def confirm_clean(self, standing: Standing) -> Standing | None:
        """Return a longer measurement if next to no word is wrong and frames go on arriving."""
        if standing.trial.tally.blocks.mean >= _CLEAN_BLER:
            return None
        failures = self._failures()
        while standing.goodput and standing.goodput.frames < _CLEAN_FRAMES:
            (standing,) = self._extended(standing)
            flawless = standing.goodput and standing.goodput.is_flawless
            if not flawless or self._failures() != failures:
                return None
        return standing

    def contest(
        self, candidate: Model, incumbent: Model, objective: Objective
    ) -> tuple[Verdict, Standing, Standing]:
        """Return the verdict on `candidate`, and how it and `incumbent` did."""
        run = self._link.transmitter().run
        real = self._channel.trials([candidate, incumbent], _CONTEST_SYMBOLS, _CONTEST_FRAMES)
        new, old = map(self._standing, real)
        verdict, final = adoption.judge(new.trial, old.trial, objective), None
        while new.goodput and old.goodput:
            if final := adoption.judge_bytes(verdict, new.goodput, old.goodput):
                break
            if new.goodput.is_flawless and old.goodput.is_flawless:
                (new,) = self._extended(new)
            else:
                new, old = self._extended(new, old)
        if self._link.transmitter().run != run:  # it may be another link by now
            return self.contest(candidate, incumbent, objective)
        if not (final or self._soft_decisions):
            final = adoption.judge_errors(verdict, *real)
        return final or verdict, new, old

    def watch(
        self, reference: Standing, seconds: float, alarm: Callable[[], bool] = lambda: False
    ) -> None:
        """Return once the channel has changed, or on `alarm`. A user's model is left in place."""
        streak: Goodput | None = None  # the latest glances, which all met the same fate
        while not alarm():
            time.sleep(seconds)
            model = self._link.current_model()
            if model.id != reference.model.id:
                reference, streak = self.survey(model), None
                continue
            glance = self._standing(self._channel.trials([model], _SURVEY_SYMBOLS // 4)[0])
            surprising = adoption.has_changed(reference.trial, glance.trial)
            if (before := reference.goodput) and (now := glance.goodput):
                streak = streak + now if streak and streak.is_flawless == now.is_flawless else now
                if adoption.goodput_has_changed(before, streak, _SURPRISE):
                    surprising, streak = True, None
            if surprising and reference.differs_from(self.survey(model, _SECOND_LOOK_FRAMES)):
                return

"""The trainer on a live link: learn, contest, publish, and watch for the channel to change."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from e2ephy.learner.checkpoint import read_checkpoint
from e2ephy.learner.schedule import learn
from e2ephy.learner.settings import Design, Objective
from e2ephy.model.classical import DESIGNS, classical
from e2ephy.model.labels import has_bits
from e2ephy.model.model import Model
from e2ephy.model.sizes import check_size
from e2ephy.trainer.bench import Bench
from e2ephy.trainer.referee import Referee, Standing
from e2ephy.transport.client import LinkClient
from e2ephy.validation import Settings

_SURVIVABLE_BLER = 1e-2  # above this, only a coded link carries anything
_DRIVE_STEP_DB, _MOST_BACKOFF_DB = 1.0, 12.0
_log = logging.getLogger("e2ephy")


class LiveSettings(Settings):
    """How the trainer treats a live link. `gr-e2e train --help` describes the fields."""

    budget: int = Field(43_008, ge=1)  # rounds of one, one, two and four frames
    design_snr_db: float | None = Field(None, ge=-30, le=100)
    watch_seconds: float = Field(2.0, gt=0, le=3600)
    checkpoint: Path | None = None


@dataclass(frozen=True)
class Outcome:
    """The end of one attempt to improve the link: the model on the air, and why it is that one.

    Attributes:
        reference: To watch the channel against; None if it has changed already.
        withheld: A model that does what the user asked for, but would harm the link as it is.
    """

    model: Model
    adopted: bool
    reason: str
    reference: Standing | None
    withheld: Model | None = None


def _show(standing: Standing) -> None:
    score = standing.trial.whole
    figures = {"model": standing.model.name, "bler": score.bler, "rate_bits": score.mi_bits}
    delivers = f"; it delivers {standing.goodput}" if standing.goodput else ""
    _log.info(
        f"Model %(model)s, measured: %(rate_bits).3f bit, symbol error rate %(bler).3g{delivers}.",
        figures,
    )


class LiveTrainer:
    """Improves one link.

    Args:
        choices: Fields of `Design`. By default the size is that of the model in use, and the
            objective is "mi" where uncoded frames can survive and "gmi" elsewhere.
    """

    def __init__(self, link: LinkClient, choices: dict[str, Any], settings: LiveSettings) -> None:
        self._link, self._choices, self._settings = link, choices, settings
        self._bench = Bench(link, Design(**choices).seed, settings.design_snr_db)
        self._referee = Referee(link, self._bench, choices.get("objective") == "gmi")
        self._users_model: Model | None = (
            None  # the last one on the air that was not put there here
        )
        self._published: int | None = None

    def run(self, report: Callable[[Outcome], None]) -> None:
        """Improve the link whenever its channel changes, for ever."""
        while True:
            outcome = self.improve()
            report(outcome)
            if outcome.reference:
                self._referee.watch(outcome.reference, self._settings.watch_seconds)
            _log.info("The channel has changed: forgetting its old pairs and learning again.")

    def improve(self) -> Outcome:
        """Learn from fresh pairs and adopt the result if it wins."""
        current = self._link.current_model()
        size = self._size(current)
        if current.id != self._published:
            self._users_model = current
        survey = self._fall_back(self._referee.survey(current))
        incumbent, score = survey.model, survey.trial.whole
        _show(survey)
        design = self._design(size, score.bler)
        faster = design.messages**incumbent.length > incumbent.messages**design.length
        if not faster and (clean := self._referee.confirm_clean(survey)):
            frames = f" and all of {clean.goodput.frames} frames good" if clean.goodput else ""
            reason = (
                f"nothing to learn: the link is clean, with {score.errors} errors in {score.words} "
                f"words{frames}; --design-snr-db can stand in for the noise of its real range"
            )
            return Outcome(incumbent, False, reason, clean)
        candidate = self._candidate(design, incumbent)
        verdict, new, old = self._referee.contest(candidate, incumbent, design.objective)
        steady = not old.differs_from(survey)
        gain = {"against": incumbent.name, "gain_bits": verdict.gain_bits, "stderr": verdict.stderr}
        model = replace(candidate, origin=candidate.origin | {"measured": gain})
        if (current := self._link.current_model()).id != incumbent.id:
            return Outcome(current, False, "another model was published meanwhile", old)
        if not verdict.adopt:
            asked = verdict.withheld or model.codebook.shape != incumbent.codebook.shape
            reference = old if steady else None
            return Outcome(incumbent, False, verdict.reason, reference, model if asked else None)
        self._publish(model)
        _show(new)
        return Outcome(model, True, verdict.reason, new if steady else None)

    def _publish(self, model: Model) -> None:
        self._link.publish(model)
        self._published = model.id

    def _size(self, current: Model) -> dict[str, Any]:
        """Return the M and n to learn, or raise if the link could not use such a model."""
        names = "messages", "length"
        size = {name: self._choices.get(name, getattr(current, name)) for name in names}
        check_size(self._link.transmitter().takes, tuple(size.values()), current.codebook.shape)
        return size

    def _design(self, size: dict[str, Any], bler: float) -> Design:
        coded, checkpoint = self._link.transmitter().coded, self._settings.checkpoint
        soft = (coded or bler > _SURVIVABLE_BLER) and has_bits(size["messages"])
        # A run that is under way keeps its objective, though the link may now measure otherwise.
        saved, rounds = read_checkpoint(checkpoint.expanduser()) if checkpoint else ({}, [])
        objective = saved.get("objective") if rounds else "gmi" if soft else "mi"
        return Design(**{"objective": objective} | size | self._choices)

    def _fall_back(self, survey: Standing) -> Standing:
        """Go back to QAM or to the user's model, if that beats one learned for another channel."""
        learned, name = survey.model, f"qam{survey.model.messages}"
        rivals = [self._users_model or learned]
        comparable = name in DESIGNS and learned.length == 1 and learned.constraint == "average"
        if comparable and learned.n0 is None:
            rivals.append(classical(name))
        for rival in {each.id: each for each in rivals if each.id != learned.id}.values():
            objective: Objective = "gmi" if has_bits(rival.messages) else "mi"
            verdict, new, survey = self._referee.contest(rival, survey.model, objective)
            if verdict.adopt:
                _log.info("Going back to %s: %s.", rival.name, verdict.reason)
                self._publish(rival)
                survey = new
        return survey

    def _candidate(self, design: Design, incumbent: Model) -> Model:
        def show(step: dict[str, Any]) -> None:
            _log.info("After %(channel_uses)d channel uses: about %(rate_bits).3f bit.", step)

        fits = incumbent.codebook.shape == (design.messages, design.length)
        model = learn(
            self._bench.channel,
            budget=self._settings.budget,
            start=incumbent if fits else None,
            checkpoint=self._settings.checkpoint,
            progress=show,
            **design.model_dump(),
        )
        facts = {"source": "live link", "design_snr_db": self._settings.design_snr_db}
        return self._best_drive(replace(model, origin=model.origin | facts), design.objective)

    def _best_drive(self, model: Model, objective: Objective) -> Model:
        """Try lower drive levels while they help, each with a decoder trained on real frames.

        On a pulse-shaped link, a word's distortion comes partly from its neighbours. No pair shows
        that backing off all of them at once would lessen it.
        """
        best = self._bench.with_trained_decoder(model)
        for drive_db in -np.arange(_DRIVE_STEP_DB, _MOST_BACKOFF_DB, _DRIVE_STEP_DB):
            rival = self._bench.with_trained_decoder(model, drive_db)
            if rival.rates(objective).mean() <= best.rates(objective).mean():
                break
            best = rival
        if (backoff_db := best.model.origin["backoff_db"]) >= 0.05:
            _log.info("The candidate backs off by %.1f dB.", backoff_db)
        return best.model

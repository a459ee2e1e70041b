"""The trainer on a live link: learn, contest, publish, and watch for the channel to change."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from e2ephy.model.classical import DESIGNS, classical
from e2ephy.model.labels import has_bits
from e2ephy.model.model import Model
from e2ephy.model.sizes import check_size
from e2ephy.train.adoption import has_changed, judge
from e2ephy.train.bench import Bench, Trial
from e2ephy.train.checkpoint import read_checkpoint
from e2ephy.train.schedule import learn
from e2ephy.train.settings import Design, Objective
from e2ephy.transport.client import LinkClient
from e2ephy.validation import Settings

_SURVEY_SYMBOLS = 20_000
_CONTEST_SYMBOLS, _CONTEST_FRAMES = 60_000, 12
_CLEAN_BLER = 1e-4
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
    """The end of one attempt to improve the link: the model on the air, and why it is that one."""

    model: Model
    adopted: bool
    reason: str
    reference: Trial | None  # to watch the channel against; None if it has changed already


def _show(trial: Trial) -> None:
    score = trial.whole
    figures = {"model": trial.model.name, "bler": score.bler, "rate_bits": score.mi_bits}
    _log.info(
        "Model %(model)s, measured: %(rate_bits).3f bit, with %(bler).3g of words wrong.", figures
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

    def run(self, report: Callable[[Outcome], None]) -> None:
        """Improve the link whenever its channel changes, for ever."""
        while True:
            outcome = self.improve()
            report(outcome)
            if outcome.reference:
                self._watch(outcome.reference)
            _log.info("The channel has changed: forgetting its old pairs and learning again.")

    def improve(self) -> Outcome:
        """Learn from fresh pairs and adopt the result if it wins."""
        current = self._link.current_model()
        size = self._size(current)
        survey = self._fall_back(self._survey(current))
        incumbent, score = survey.model, survey.whole
        _show(survey)
        design = self._design(size, score.bler)
        faster = design.messages**incumbent.length > incumbent.messages**design.length
        if score.bler < _CLEAN_BLER and not faster:
            reason = (
                f"nothing to learn: the link is clean, with {score.errors} errors in {score.words} "
                "words; --design-snr-db can stand in for the noise of its real range"
            )
            return Outcome(incumbent, False, reason, survey)
        new, old = self._contest(self._candidate(design, incumbent), incumbent)
        verdict, steady = judge(new, old, design.objective), not has_changed(old, survey)
        if (current := self._link.current_model()).id != incumbent.id:
            return Outcome(current, False, "another model was published meanwhile", old)
        if not verdict.adopt:
            return Outcome(incumbent, False, verdict.reason, old if steady else None)
        gain = {"gain_bits": verdict.gain_bits, "stderr": verdict.stderr}
        measured = {"against": incumbent.name, **gain}
        model = replace(new.model, origin=new.model.origin | {"measured": measured})
        self._link.publish(model)
        _show(new)
        return Outcome(model, True, verdict.reason, new if steady else None)

    def _survey(self, model: Model) -> Trial:
        return self._bench.trials([model], _SURVEY_SYMBOLS, min_frames=4)[0]

    def _contest(self, candidate: Model, incumbent: Model) -> list[Trial]:
        return self._bench.trials([candidate, incumbent], _CONTEST_SYMBOLS, _CONTEST_FRAMES)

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

    def _fall_back(self, survey: Trial) -> Trial:
        """Go back to QAM if it beats a model that was learned for another channel."""
        incumbent, name = survey.model, f"qam{survey.model.messages}"
        comparable = name in DESIGNS and incumbent.length == 1 and incumbent.constraint == "average"
        if incumbent.n0 is not None or not comparable:
            return survey
        qam, old = self._contest(classical(name), incumbent)
        verdict = judge(qam, old, "gmi")
        if not verdict.adopt:
            return old
        _log.info("Going back to %s: %s.", name, verdict.reason)
        self._link.publish(qam.model)
        return qam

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

    def _watch(self, reference: Trial) -> None:
        """Return once the channel has changed. A model that a user publishes is left in place."""
        while True:
            time.sleep(self._settings.watch_seconds)
            model = self._link.current_model()
            if model.id != reference.model.id:
                reference = self._survey(model)
                continue
            (glance,) = self._bench.trials([model], _SURVEY_SYMBOLS // 4)
            if has_changed(reference, glance) and has_changed(reference, self._survey(model)):
                return

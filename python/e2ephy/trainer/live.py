"""The trainer on a live link: learn, contest, publish, and watch for the channel to change."""

import logging
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import Field

from e2ephy.learner.checkpoint import read_checkpoint
from e2ephy.learner.parts import check_parts
from e2ephy.learner.schedule import learn
from e2ephy.learner.settings import Design, Objective
from e2ephy.measure.channel import LiveChannel
from e2ephy.measure.gauge import Signal, on_air
from e2ephy.model.classical import DESIGNS, classical
from e2ephy.model.labels import has_bits
from e2ephy.model.model import Model
from e2ephy.model.sizes import check_size
from e2ephy.model.stage import Stage
from e2ephy.trainer.adaptive import Coach
from e2ephy.trainer.drive import best_backoff, with_trained_decoder
from e2ephy.trainer.events import TOO_LEAKY, Estimated, Event, Measured, Outcome
from e2ephy.trainer.guard import Guard
from e2ephy.trainer.referee import Referee, Standing
from e2ephy.transport.client import LinkClient
from e2ephy.validation import Settings

_SURVIVABLE_BLER = 1e-2  # above this, only a coded link carries anything
_BUDGET = 43_008  # rounds of one, one, two and four frames
_USES_A_MESSAGE = 336  # for more than 128
# Looks of the watch for each check of a stage's leakage, which takes 12 frames.
_HARD_LOOKS, _SOFT_LOOKS = 10, 40
_log = logging.getLogger("e2ephy")


class LiveSettings(Settings):
    """How the trainer treats a live link. `gr-e2e train --help` describes the fields."""

    aclr_db: float | None = Field(None, ge=10, le=100)
    budget: int | None = Field(None, ge=1)
    design_snr_db: float | None = Field(None, ge=-30, le=100)
    watch_seconds: float = Field(2.0, gt=0, le=3600)
    checkpoint: Path | None = None


class LiveTrainer:
    """Improves one link.

    Args:
        choices: Fields of `Design`. By default the size is that of the model in use, and the
            objective is "mi" where uncoded frames can survive and "gmi" elsewhere. On an adaptive
            link the size follows the channel.
        listener: Is given each event as it happens. By default, they are logged.
    """

    def __init__(
        self,
        link: LinkClient,
        choices: dict[str, Any],
        settings: LiveSettings,
        listener: Callable[[Event], None] = _log.info,
    ) -> None:
        self._link, self._choices, self._settings, self._emit = link, choices, settings, listener
        check_parts(design := Design(**choices))
        seed, snr_db = design.seed, settings.design_snr_db
        self._channel = LiveChannel(link, snr_db, seed + 1, sift=True)
        self._referee = Referee(link, seed, snr_db, choices.get("objective") == "gmi")
        self._coach = Coach(link, self._channel, self._candidate)
        self._users_model: Model | None = None  # the last on the air that was not put there here
        self._published: int | None = None
        self._start: Signal | None = None
        self._guard: Guard
        self._is_watching = False  # then it spends no air time on a precise report

    def run(self) -> None:
        """Improve the link whenever its channel changes, for ever."""
        seconds, self._is_watching = self._settings.watch_seconds, True
        while True:
            self._coach.note_start()
            reference, leaks = self.improve().reference, self._alarm()
            if reference:
                self._referee.watch(reference, seconds, leaks)
            elif self._link.transmitter().is_adaptive:
                self._coach.watch(seconds, leaks)
            _log.info("The channel has changed: forgetting its old pairs and learning again.")

    def _alarm(self) -> Callable[[], bool]:
        """Return what a watch asks at each look: now and then, whether the stage leaks too much."""
        looks, period = count(1), _HARD_LOOKS if self._guard.limit_db else _SOFT_LOOKS
        return lambda: not next(looks) % period and self._guard.has_slipped()

    def improve(self) -> Outcome:
        """Learn from fresh pairs, adopt the result if it wins, and return the last event.

        Raises `E2EError` if the link cannot take the size or keep the limit on its leakage, or
        stays away past its patience.
        """
        link, current = self._link, self._link.current_model()
        if is_adaptive := link.transmitter().is_adaptive:
            check_size("bits", (self._choices.get("messages", 2),), ())
        else:
            self._size(current)
        if current.id != self._published:
            self._users_model, self._start = current, None
        self._guard = guard = Guard(link, self._channel, self._starting, self._settings.aclr_db)
        if guard.limit_db:
            before = self._goodput()
            self._publish(replace(current, stage=guard.stage()))
        if is_adaptive:
            outcome = self._coach.attempt(self._unfinished("messages") | self._choices, guard)
            self._published = outcome.model.id
        else:
            outcome = self._attempt()
        if guard.limit_db:
            cost = (
                f"with an ACLR of {guard.limit_db:g} dB, the link is good for "
                f"{self._goodput():.2f} bit a symbol, and it was for {before:.2f}"
            )
            outcome = replace(outcome, adopted=True, reason=f"{cost} ({outcome.reason})")
        self._emit(outcome := replace(outcome, leakage=guard.leakage(not self._is_watching)))
        return outcome

    def _starting(self) -> Signal:
        """Return what was on the air before anything was published here."""
        self._start = self._start or on_air(self._link)
        return self._start

    def _goodput(self) -> float:
        if self._link.transmitter().is_adaptive:
            return self._coach.goodput()
        goodput = self._referee.survey(self._link.current_model(), 24).goodput
        return goodput.bits if goodput else math.nan

    def _attempt(self) -> Outcome:
        current = self._link.current_model()
        size = self._size(current)
        self._starting()  # noted now, since falling back may replace it
        survey = self._fall_back(self._referee.survey(current))
        incumbent, errors = survey.model, survey.trial.tally.blocks
        self._emit(Measured(survey))
        design = self._design(size, errors.mean)
        faster = design.messages**incumbent.length > incumbent.messages**design.length
        if not faster and (clean := self._referee.confirm_clean(survey)):
            frames = f" and all of {clean.goodput.frames} frames good" if clean.goodput else ""
            reason = (
                f"nothing to learn: the link is clean, with {errors.total:.0f} symbol errors in "
                f"{errors.size}{frames}; --design-snr-db can stand in for its real range's noise"
            )
            return Outcome(incumbent, False, reason, clean)
        if not (candidate := self._candidate(design, incumbent.stage)):
            return Outcome(incumbent, False, TOO_LEAKY, survey)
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
        self._emit(Measured(new))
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
        soft = self._link.transmitter().coded or bler > _SURVIVABLE_BLER
        objective = {"objective": "gmi" if soft and has_bits(size["messages"]) else "mi"}
        return Design(**objective | self._unfinished("objective") | size | self._choices)

    def _unfinished(self, name: str) -> dict[str, Any]:
        """Return what a run that is under way chose, though the link may now measure otherwise."""
        checkpoint = self._settings.checkpoint
        saved, rounds = read_checkpoint(checkpoint.expanduser()) if checkpoint else ({}, [])
        return {name: saved[name]} if rounds and name in saved else {}

    def _fall_back(self, survey: Standing) -> Standing:
        """Go back to QAM or to the user's model, if that beats one learned for another channel."""
        learned, name = survey.model, f"qam{survey.model.messages}"
        rivals = [self._users_model or learned]
        comparable = name in DESIGNS and learned.length == 1 and learned.constraint == "average"
        if comparable and not learned.is_classical:
            rivals.append(classical(name))
        if self._guard.limit_db:
            rivals = [replace(each, stage=learned.stage) for each in rivals]
        for rival in {each.id: each for each in rivals if each.id != learned.id}.values():
            objective: Objective = "gmi" if has_bits(rival.messages) else "mi"
            verdict, new, survey = self._referee.contest(rival, survey.model, objective)
            if verdict.adopt and (rival is self._users_model or self._guard.backoff_db(rival) == 0):
                _log.info("Going back to %s: %s.", rival.name, verdict.reason)
                self._publish(rival)
                survey = new
        return survey

    def _candidate(self, design: Design, stage: Stage | None) -> Model | None:
        """Return the best model of `design` behind `stage`, unless it must leak too much."""
        incumbent = self._link.current_model()
        fits = incumbent.codebook.shape == (design.messages, design.length)
        model = learn(
            partial(self._channel.exchange, stage=stage),
            budget=self._settings.budget or max(_BUDGET, _USES_A_MESSAGE * design.messages),
            start=incumbent if fits else None,
            checkpoint=self._settings.checkpoint,
            progress=lambda step: self._emit(Estimated(step["channel_uses"], step["rate_bits"])),
            **design.model_dump(),
        )
        facts = {"source": "live link", "design_snr_db": self._settings.design_snr_db}
        model = replace(model, origin=model.origin | facts, stage=stage)
        if (least_db := self._guard.backoff_db(model)) is None:
            return None
        # On a pulse-shaped link, a word's distortion comes partly from its neighbours. No pair
        # shows that backing off all of them at once would lessen it.
        best, _ = best_backoff(
            lambda db: with_trained_decoder(self._channel, model, least_db + db, design.seed),
            lambda trial: trial.rates(design.objective).mean(),
            step_db=1,
        )
        if (backoff_db := best.origin["backoff_db"]) >= 0.05:
            _log.info("The candidate backs off by %.1f dB.", backoff_db)
        return best

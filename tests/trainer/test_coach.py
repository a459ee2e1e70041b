"""The trainer on an adaptive link."""

import time
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import channel
from lab import AdaptiveLink

import e2ephy
from e2ephy.link.auto import is_auto
from e2ephy.measure.trial import Trial
from e2ephy.model.classical import with_nearest_point_decoder
from e2ephy.model.labels import label_bits
from e2ephy.trainer import adaptive
from e2ephy.trainer.live import LiveSettings, LiveTrainer
from e2ephy.trainer.planes import fitted_to_code

DISTORTED = {"esn0_db": 18, "saturation": 1.4, "am_pm_rad": 0.5, "phase_noise_rad": 0.15}


class TimeIsUp(Exception):
    pass


def train(monkeypatch, link, choices=None, **settings):
    monkeypatch.setattr(adaptive, "time", SimpleNamespace(sleep=link.sleep, monotonic=time.time))
    link.goodput(500_000)
    return LiveTrainer(link, choices or {}, LiveSettings(**{"budget": 21_504} | settings))


def notices(trainer, link):
    """Return whether the trainer's watch ends within a million symbols."""
    first = link.heard().figures["symbols"]

    def sleep(seconds):
        if link.heard().figures["symbols"] > first + 10**6:
            raise TimeIsUp
        link.sleep(seconds)

    adaptive.time.sleep = sleep
    with suppress(TimeIsUp):
        trainer._coach.watch(0.2)
        return True
    return False


@pytest.mark.parametrize("esn0_db", [1, 25])
def test_white_noise_takes_three_probe_frames_and_nothing_is_published(monkeypatch, esn0_db):
    link = AdaptiveLink(esn0_db=esn0_db)
    outcome = train(monkeypatch, link).improve()
    assert not outcome.adopted and "nothing to learn" in outcome.reason
    assert is_auto(link.current_model()) and link.channel_uses <= 4 * 5040


def test_learned_points_deliver_more_and_are_kept_for_the_snrs_return(monkeypatch):
    link = AdaptiveLink(4, **DISTORTED)
    trainer = train(monkeypatch, link)
    untrained = link.goodput(1_500_000)
    outcome = trainer.improve()
    assert outcome.adopted and outcome.model.messages in (64, 128)
    link.goodput(300_000)
    assert link.goodput(1_500_000) > 1.01 * untrained
    assert not notices(trainer, link)
    link.channel.change(esn0_db=6)
    assert notices(trainer, link) and link.sender.end.mode.startswith("qam")
    link.channel.change(esn0_db=18)
    trainer._coach._goodput = link.goodput(1)  # as after an attempt at the lower level
    link.goodput(600_000)
    assert link.sender.end.mode.startswith(outcome.model.name) and not notices(trainer, link)
    assert link.is_whole()


def test_a_size_that_would_deliver_less_is_withheld_unless_it_is_for_elsewhere(monkeypatch):
    link = AdaptiveLink(esn0_db=15)
    outcome = train(monkeypatch, link, {"messages": 4}, budget=5040).improve()
    assert not outcome.adopted and outcome.withheld.messages == 4 and is_auto(link.current_model())
    outcome = train(monkeypatch, link, {"messages": 4}, budget=5040, design_snr_db=3).improve()
    assert link.current_model().id == outcome.model.id and link.goodput(500_000) > 4


def test_a_size_with_no_whole_bits_is_refused_before_any_probe():
    link = AdaptiveLink(esn0_db=15)
    with pytest.raises(e2ephy.E2EError, match="power of two"):
        LiveTrainer(link, {"messages": 48}, LiveSettings()).improve()
    assert not link.channel_uses


def test_the_surest_bits_come_first_and_each_point_keeps_its_decisions():
    model = with_nearest_point_decoder(e2ephy.load("qam64").codebook[::-1].copy(), {})
    sent, air = np.arange(20_000) % 64, channel(esn0_db=14)
    ordered = fitted_to_code(Trial(model, [sent], [air(model.encode(sent))]))
    assert np.array_equal(ordered.decode(ordered.codebook), np.arange(64))
    bits = label_bits(64)
    errors = (bits[ordered.decode(air(ordered.encode(sent)))] != bits[sent]).mean(0)
    assert (np.diff(errors.reshape(3, 2).mean(1)) > 0.03).all()
    assert 0.005 < ordered.origin["code_gap"] < 0.04

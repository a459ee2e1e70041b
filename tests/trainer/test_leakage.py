"""The trainer measures what a link leaks, and keeps it to a limit."""

import time
from types import SimpleNamespace

import numpy as np
import pytest
from helpers import channel
from lab import AdaptiveLink, SeededLink
from stages import typical_stage

import e2ephy
from e2ephy.link.auto import is_auto
from e2ephy.measure.emissions import aclr_db, frames_of
from e2ephy.measure.gauge import GAUSSIAN, Gauge
from e2ephy.trainer import adaptive
from e2ephy.trainer.live import LiveSettings, LiveTrainer

HARD = {"saturation": 1.2, "am_pm_rad": 0.5}
MEMORY = {"taps_before": (1, 0.2 + 0.2j), "taps_after": (1, -0.15j)}
RADIO = {"frequency_offset": 0.1, "clock_ppm": 80, "swap_iq": True, "dc": 0.1, "iq_gain_db": 0.4}


def leaked(frames, sps=4, **amplifier):
    return aclr_db(channel(sps, **amplifier)(np.concatenate(frames)), sps)


def radiated(link, frames=8, **amplifier):
    """Return the true ACLR of the link's next frames of data."""
    air, sent = link.channel, []
    link.channel = lambda samples: air(sent.append(samples.copy()) or samples)
    link.goodput(frames * 15_000) if isinstance(link, AdaptiveLink) else link.delivered(frames)
    link.channel = air
    return leaked(sent, **amplifier)


def trainer(monkeypatch, link, choices=None, **settings):
    monkeypatch.setattr(
        adaptive, "time", SimpleNamespace(sleep=getattr(link, "sleep", 0), monotonic=time.time)
    )
    return LiveTrainer(link, choices or {}, LiveSettings(budget=10_752, **settings))


@pytest.mark.parametrize(
    ("amplifier", "path", "stage"),
    [
        (HARD | MEMORY, RADIO, None),
        ({"saturation": 3.5, "am_pm_rad": 0.2}, {}, None),
        ({"saturation": 1.2, "am_pm_rad": 0.2}, {}, 44),
        (HARD, {"doppler": 2e-5, "phase_noise_rad": 0.05}, None),
    ],
)
def test_leakage_under_the_noise_is_measured_to_within_1_db(amplifier, path, stage):
    link, stage = (
        SeededLink("qam4", sps=4, esn0_db=20, **amplifier, **path),
        stage and typical_stage(4, stage),
    )
    found = Gauge(link, 0).leakage(GAUSSIAN, stage)
    sent = [frame.samples for frame in frames_of(GAUSSIAN[:30_240].reshape(6, -1), 4, stage)]
    assert found.is_measured and found.aclr_db == pytest.approx(leaked(sent, **amplifier), abs=1)


def test_leakage_that_no_product_explains_is_found_too():
    def odd(x):  # its gain follows a sample from long before
        return x * (1 + 0.8 * (abs(np.roll(x, 150)) - 0.13))

    link = SeededLink("qam4", sps=4, esn0_db=24)
    air, link.channel = link.channel, lambda x: air(odd(x))
    sent = [frame.samples for frame in frames_of(GAUSSIAN[:30_240].reshape(6, -1), 4, None)]
    truth = aclr_db(odd(np.concatenate(sent)), 4)
    assert truth < 36 and Gauge(link, 0).leakage(GAUSSIAN, None).aclr_db == pytest.approx(
        truth, abs=1
    )


@pytest.mark.parametrize(("sps", "path"), [(2, {}), (4, {"echoes": [(2.5, 0.4j)]})])
def test_where_the_neighbours_cannot_be_seen_it_is_predicted_with_a_margin(monkeypatch, sps, path):
    link = SeededLink("qam4", "convolutional", sps, esn0_db=26, **HARD, **path)
    outcome = trainer(monkeypatch, link, aclr_db=33).improve()
    assert "predicted" in str(outcome) and not outcome.model.stage.predistorts
    gain = outcome.model.stage.gain
    sent = [gain * frame.samples for frame in frames_of(GAUSSIAN[:30_240].reshape(6, -1), 8, None)]
    assert 33.5 < leaked(sent, 8, **HARD) < 39


def test_a_hard_limit_is_kept_in_every_mode_at_little_cost_and_again_after_drift(monkeypatch):
    link = AdaptiveLink(4, esn0_db=24, **HARD, **MEMORY, **RADIO)
    untrained, coach = (
        link.goodput(500_000),
        trainer(monkeypatch, link, {"messages": 128}, aclr_db=34),
    )
    outcome = coach.improve()
    assert "good for" in outcome.reason and "it was for" in outcome.reason
    assert link.goodput(1_000_000) > max(untrained, 5.4)
    truth = radiated(link, 32, **HARD, **MEMORY)
    assert truth > 34 and outcome.leakage.aclr_db == pytest.approx(truth, abs=1)
    assert not coach._guard.has_slipped()
    link.channel.change(saturation=0.9)
    assert coach._guard.has_slipped()
    link.channel.change(saturation=1.2, esn0_db=8)
    link.goodput(2_000_000)
    assert link.sender.end.mode.startswith("qam") and radiated(link, **HARD, **MEMORY) > 34
    assert link.is_whole()


def test_by_default_learned_points_leak_no_more_than_the_qam_that_they_replace(monkeypatch):
    amplifier = {"saturation": 1.4, "am_pm_rad": 0.5}
    link = SeededLink("qam64", "convolutional", 4, esn0_db=20, phase_noise_rad=0.08, **amplifier)
    before, outcome = radiated(link, 20, **amplifier), trainer(monkeypatch, link).improve()
    assert outcome.adopted and outcome.model.stage is None
    assert before - 0.25 < radiated(link, 20, **amplifier) < 30


@pytest.mark.parametrize(
    ("settings", "limit", "words"),
    [({"esn0_db": 20}, 55, "pulse allows"), ({"esn0_db": 4}, 47, "as it was")],
)
def test_a_limit_that_cannot_be_met_or_checked_leaves_the_link_alone(
    monkeypatch, settings, limit, words
):
    link = AdaptiveLink(2, **settings, **HARD)
    link.goodput(100_000)
    with pytest.raises(e2ephy.E2EError, match=words):
        trainer(monkeypatch, link, aclr_db=limit).improve()
    assert is_auto(link.current_model())


def test_a_limit_behind_the_taps_is_refused_before_any_probe(monkeypatch):
    link = SeededLink("qam16", esn0_db=20)
    link.sender.end._sps = link.sender.end.code = None
    with pytest.raises(e2ephy.E2EError, match="cannot be checked"):
        trainer(monkeypatch, link, aclr_db=35).improve()
    assert not link.channel_uses

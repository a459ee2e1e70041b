"""The trainer follows the bytes that the link delivers, with its own code and its real noise."""

import json

import numpy as np
import pytest
from helpers import PlainLink, channel, gr_e2e_json
from lab import SeededLink

import e2ephy
from e2ephy.measure.channel import LiveChannel
from e2ephy.measure.goodput import Goodput
from e2ephy.trainer.adoption import Verdict, judge_bytes
from e2ephy.trainer.drive import with_trained_decoder
from e2ephy.trainer.events import Outcome
from e2ephy.trainer.live import LiveSettings, LiveTrainer
from e2ephy.trainer.referee import Referee


def improve(link, choices=None, **settings):
    return LiveTrainer(link, choices or {}, LiveSettings(budget=10_752, **settings)).improve()


@pytest.mark.parametrize(
    ("model", "code", "esn0_db"), [("qam16", "none", 18.3), ("qam64", "convolutional", 13.6)]
)
def test_probes_foretell_the_share_of_frames_that_arrive(model, code, esn0_db):
    link = SeededLink(model, code, esn0_db=esn0_db)
    standing = Referee(link, 0, design_snr_db=5).survey(link.current_model(), 300)
    foretold = standing.goodput
    assert standing.trial.tally.blocks.mean > 0.4  # the design noise hits the words, not the bytes
    arrived = link.delivered(300) / foretold.frame_bytes
    assert 30 < arrived < 270
    assert abs(foretold.good - arrived) < 3.5 * (2 * 300 / 4) ** 0.5


@pytest.mark.parametrize(
    ("model", "code", "impairments", "choices", "settings"),
    [
        ("qam16", "none", {"esn0_db": 21}, {"messages": 64}, {}),
        ("qam64", "none", {"esn0_db": 28}, {}, {"design_snr_db": 14}),
        (
            "qam64",
            "convolutional",
            {"esn0_db": 15.5, "phase_noise_rad": 0.08},
            {"messages": 128},
            {},
        ),
    ],
)
def test_a_model_that_would_deliver_less_is_withheld(model, code, impairments, choices, settings):
    link = SeededLink(model, code, **impairments)
    outcome = improve(link, choices, **settings)
    assert (outcome.adopted, link.current_model().name) == (False, model)
    assert "but it delivers" in outcome.reason
    before = link.delivered(100)
    link.publish(outcome.withheld)
    assert link.delivered(100) < before


def test_the_command_saves_what_it_withholds_and_logs_its_figures(address, tmp_path):
    with PlainLink(address, esn0_db=21) as plain:
        words = f"train --once --messages 64 --budget 10752 --endpoint {address} --out"
        facts = gr_e2e_json(words, tmp_path / "m.safetensors", "--log", tmp_path / "log")
        assert (facts["adopted"], plain.sender.end.model.name) == (False, "qam16")
    saved = e2ephy.load(tmp_path / "m.safetensors")
    assert (saved.messages, saved.name) == (64, facts["withheld"])
    events = map(json.loads, (tmp_path / "log").read_text().splitlines())
    said = {event["event"].split()[0]: event for event in events}
    assert (said["Model"]["model"], said["Model"]["bler"] < 0.001) == ("qam16", True)
    assert said["Model"]["rate_bits"] < 4.01 < said["After"]["rate_bits"]
    assert said["Kept"]["channel_uses"] == facts["channel_uses"]
    assert {"time", "swaps", "dropped"} <= set(said["Kept"])


def test_a_link_that_loses_frames_is_not_clean_and_is_mended_again_when_it_dies():
    class Done(Exception):
        pass

    link, delivered = SeededLink("qam64", esn0_db=32, saturation=2.7, am_pm_rad=0.5), []
    assert link.delivered(100) < 85 * 3776

    def report(outcome):
        if not isinstance(outcome, Outcome):
            return
        delivered.append((outcome.adopted, link.delivered(100) >= 95 * 3776))
        if len(delivered) == 2:
            raise Done
        for saturation in np.arange(2.2, 1.5, -0.1):  # until the link dies, and no further
            link.channel.change(saturation=saturation)
            if link.delivered(20) < 5 * 3776:
                break

    with pytest.raises(Done):
        LiveTrainer(link, {}, LiveSettings(budget=10_752, watch_seconds=1e-3), report).run()
    assert delivered == [(True, True)] * 2


def test_a_link_that_fades_is_not_called_clean(caplog):
    link = SeededLink("qam16", esn0_db=27, doppler=8e-6, rice_k_db=4)
    caplog.set_level("INFO", "e2ephy")
    outcome = LiveTrainer(link, {}, LiveSettings()).improve()
    assert link.delivered(200) < 190 * 2516
    assert "clean" not in outcome.reason and "channel uses" in caplog.text


def test_the_link_goes_back_to_the_users_model_when_a_larger_one_stops_delivering():
    link = SeededLink("qam4", esn0_db=26)
    trainer = LiveTrainer(link, {"messages": 16}, LiveSettings(budget=10_752))
    assert trainer.improve().adopted
    link.channel = channel(2, esn0_db=14.5)
    assert not trainer.improve().adopted
    assert link.current_model().name == "qam4"


@pytest.mark.parametrize("asked", [False, True])
def test_a_users_own_modem_never_gets_more_errors_unasked(asked):
    link = SeededLink("qam16", esn0_db=17)
    link.sender.end.code = None
    noisy, qam = LiveChannel(link, esn0_db=3), link.current_model()
    # In heavy noise it pays to crowd the inner points, which a quiet link then confuses.
    rails = qam.codebook.view(np.float32)
    crowded = np.where(abs(rails) < 0.5, 0.6 * rails, rails).view(np.complex64)
    candidate = e2ephy.Model(crowded / np.mean(abs(crowded) ** 2) ** 0.5, qam.decoder)
    weaker = with_trained_decoder(noisy, qam, 0.7).model
    candidate = with_trained_decoder(noisy, candidate).model
    verdict, _, _ = Referee(link, 0, 3, asked).contest(candidate, weaker, "gmi")
    assert (verdict.adopt, "error rate would rise" in verdict.reason) == (asked, not asked)


@pytest.mark.parametrize(
    ("better", "new", "old", "adopt"),
    [
        (True, (100, 24, 24, 0), (100, 12, 12, 0), None),  # too few to rule out a loss of 3%
        (True, (100, 120, 120, 0), (100, 12, 12, 0), True),
        (True, (100, 300, 299, 5), (100, 300, 300, 0), False),
        (True, (90, 12, 12, 0), (100, 12, 12, 0), False),
        (False, (100, 12, 12, 0), (100, 12, 12, 0), False),
        (False, (60, 24, 24, 0), (100, 24, 2, 99), True),
        (True, (100, 48, 0, 500), (100, 48, 0, 900), True),
        (True, (200, 48, 0, 900), (100, 48, 0, 500), False),
    ],
)
def test_bytes_overrule_information(better, new, old, adopt):
    verdict = judge_bytes(Verdict(better, "", 0, 0), Goodput(*new), Goodput(*old))
    assert (verdict and verdict.adopt) is adopt

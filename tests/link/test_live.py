"""The trainer and its link: a real collector and sockets, with the modem on a thread.

What a trainer learns or decides depends on the noise that its probes meet, and so on when they are
sent. Those tests use a link that has no clock.
"""

import itertools
import logging
from contextlib import ExitStack

import numpy as np
import pytest
import zmq
from helpers import PlainLink, channel, collector_thread, noise, turned, wait_for
from lab import SeededLink

import e2ephy
from e2ephy.learner.checkpoint import read_checkpoint
from e2ephy.measure.channel import LiveChannel
from e2ephy.model.classical import with_nearest_point_decoder
from e2ephy.trainer.adoption import judge
from e2ephy.trainer.events import Outcome
from e2ephy.trainer.live import LiveSettings, LiveTrainer
from e2ephy.transport.address import Address
from e2ephy.transport.client import LinkClient
from e2ephy.transport.keys import create_keys

HARSH = {"esn0_db": 20, "phase_noise_rad": 0.14}
QUICK = LiveSettings(budget=10_752, watch_seconds=0.05)


def test_probes_come_back_paired(address):
    frames = [noise(5040, seed, 0.8) for seed in range(20)]
    with (
        PlainLink(address, esn0_db=30, delay_samples=9.5),
        LinkClient(address, "trainer", 60) as link,
    ):
        errors = np.mean(abs(np.array(link.exchange(frames)) - frames) ** 2, axis=1)
    assert np.all(errors < 0.0013)


@pytest.mark.parametrize("order", list(itertools.permutations(["collector", "sender", "receiver"])))
def test_the_model_reaches_both_ends_whatever_starts_or_restarts_when(order):
    with collector_thread() as address:
        pass
    model, stacks = turned("qam16", 0.3), {name: ExitStack() for name in order}
    with (
        PlainLink(None) as plain,
        ExitStack() as everything,
        LinkClient(address, "observer", 60) as link,
    ):

        def start(name):
            if name == "collector":
                stacks[name].enter_context(collector_thread(str(address)))
            else:
                setattr(plain, name, part := getattr(PlainLink(address), name))
                part.end.start()
                stacks[name].callback(part.end.stop)

        for name in order:
            start(name)
            everything.push(stacks[name])
        link.publish(model)
        for name in order:
            stacks[name].close()
            start(name)
            wait_for(lambda: plain.sender.end.model.id == model.id)
            good = plain.receiver.end.figures["frames_good"]
            wait_for(lambda good=good: plain.receiver.end.figures["frames_good"] > good + 5)
            # The collector holds the model again once it has passed it on to a new client.
            with LinkClient(address, "observer", 60) as fresh:
                wait_for(lambda: (end := fresh.state.transmitter) and end.model == model.id)
                assert fresh.current_model().id == model.id
            assert link.current_model().id == model.id


def test_a_model_that_an_end_cannot_use_is_refused_with_the_reason(address):
    with PlainLink(address), LinkClient(address, "observer", 60) as link:
        with pytest.raises(e2ephy.E2EError, match="power of two"):
            link.publish(with_nearest_point_decoder(np.exp(1j * np.arange(5))[:, None], {}))
        assert link.current_model().name == "qam16"


def test_a_stock_sink_is_told_what_was_expected(address, caplog):
    with (
        zmq.Context() as context,
        context.socket(zmq.PUSH) as sink,
        context.socket(zmq.DEALER) as raw,
    ):
        for socket in (sink, raw):
            socket.linger = 0
            socket.connect(str(address))
        raw.send(noise(10).tobytes())
        wait_for(lambda: "stock ZMQ sink" in caplog.text and "expected 3 parts" in caplog.text)
    with PlainLink(address), LinkClient(address, "observer", 60) as link:
        assert link.current_model().name == "qam16"


def test_a_peer_with_the_wrong_keys_can_neither_read_nor_publish(tmp_path, caplog):
    right, wrong = tmp_path / "right", tmp_path / "wrong"
    create_keys(right)
    create_keys(wrong)
    (wrong / "collector.key").write_bytes((right / "collector.key").read_bytes())
    assert (right / "peer.key_secret").stat().st_mode & 0o077 == 0
    with (
        collector_thread(keys=right) as address,
        PlainLink(address),
        LinkClient(address, "observer", 60) as link,
    ):
        link.publish(e2ephy.load("qam4"))
        for keys in (wrong, None):
            with LinkClient(Address.parse(str(address), keys), "trainer", 1) as stranger:
                with pytest.raises(e2ephy.E2EError, match="check any keys"):
                    stranger.publish(e2ephy.load("qam64"))
                with pytest.raises(e2ephy.E2EError, match="check any keys"):
                    stranger.exchange([noise(5040)])
        assert link.current_model().name == "qam4"
    assert "refused a connection" in caplog.text


def test_only_noise_is_reported_as_no_frames(address):
    with PlainLink(address, esn0_db=-40), LinkClient(address, "trainer", 3) as link:
        wait_for(lambda: link.state.receiver and link.state.transmitter)
        with pytest.raises(e2ephy.E2EError, match="no frames"):
            link.current_model()


def test_a_clean_link_has_nothing_to_learn_until_design_noise_is_added():
    link = SeededLink("qam64", esn0_db=40)
    outcome = LiveTrainer(link, {}, QUICK).improve()
    assert not outcome.adopted
    assert "nothing to learn" in outcome.reason
    outcome = LiveTrainer(link, {}, LiveSettings(budget=10_752, design_snr_db=15)).improve()
    # It wins in the design's noise, and is published if it also costs this link no bytes.
    learned = outcome.model if outcome.adopted else outcome.withheld
    assert learned.origin["measured"]["gain_bits"] > 0.03


def test_a_size_that_the_link_cannot_take_is_refused_before_any_air_time(address):
    with PlainLink(address, **HARSH), LinkClient(address, "trainer", 60) as link:
        with pytest.raises(e2ephy.E2EError, match="power of two"):
            LiveTrainer(link, {"messages": 24}, QUICK).improve()
        assert link.channel_uses == 0


def test_a_restarted_trainer_finishes_its_run_though_the_link_now_measures_otherwise(
    tmp_path, monkeypatch
):
    def killed(*_, **__):
        raise KeyboardInterrupt

    settings = LiveSettings(budget=10_752, checkpoint=tmp_path / "run")
    link = SeededLink("qam16", **HARSH)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("e2ephy.learner.learner.Learner.improve", killed)
        LiveTrainer(link, {}, settings).improve()
    assert read_checkpoint(tmp_path / "run")[0]["objective"] == "gmi"
    link.channel = channel(2, esn0_db=22, phase_noise_rad=0.09)  # under 1% errors: "mi"
    assert "GMI" in LiveTrainer(link, {}, settings).improve().reason
    assert not (tmp_path / "run").exists()


def test_a_candidate_that_is_no_better_is_not_adopted():
    qam = e2ephy.load("qam16")
    rng = np.random.default_rng(0)
    live = LiveChannel(SeededLink("qam16", esn0_db=12))
    weaker = with_nearest_point_decoder(0.9 * qam.codebook, {})
    assert not judge(*live.trials([weaker, qam], 0, 12), "mi").adopt
    # This one wins on MI by its power alone, but its labels are bad.
    shuffled = with_nearest_point_decoder(rng.permutation(qam.codebook), {})
    verdict = judge(*live.trials([shuffled, weaker], 0, 12), "mi")
    assert (verdict.adopt, "its bits carry less" in verdict.reason) == (False, True)
    assert judge(*live.trials([qam, weaker], 0, 12), "mi").adopt


def test_the_link_learns_goes_back_to_qam_when_the_channel_changes_and_learns_again(caplog):
    class Done(Exception):
        pass

    link, outcomes = SeededLink("qam16", **HARSH), []

    def report(event):
        logging.getLogger("e2ephy").info(event)
        if not isinstance(event, Outcome):
            return
        outcomes.append(event)
        if len(outcomes) == 2:
            raise Done
        link.channel = channel(2, esn0_db=11)

    caplog.set_level("INFO", "e2ephy")
    with pytest.raises(Done):
        LiveTrainer(link, {}, QUICK, report).run()
    assert outcomes[0].adopted
    assert (
        caplog.text.index("has changed")
        < caplog.text.index("Going back to qam16")
        < caplog.text.rindex("channel uses")
    )


def test_a_live_comparison_takes_turns_adds_labelled_noise_and_resumes(address, tmp_path):
    options = {
        "esn0_db": [14, 16, 18],
        "endpoint": str(address),
        "store": tmp_path,
        "errors": 1000,
        "max_words": 200_000,
    }
    models = [
        "qam16",
        with_nearest_point_decoder(e2ephy.load("qam16").codebook * 10 ** (-1 / 20), {}),
    ]
    with PlainLink(address):
        result = e2ephy.compare(models, **options)
        assert result.verdict["gain_db"] == pytest.approx(1, abs=0.3)
        assert "noise added" in result.where
        assert e2ephy.compare(models, resume=True, **options).to_json() == result.to_json()


def test_a_live_sweep_can_use_the_users_attenuator(address):
    with PlainLink(address) as plain:
        points = e2ephy.compare(
            "qam16",
            esn0_db=[10, 14],
            endpoint=str(address),
            errors=3000,  # a standard error of 2%
            attenuator=lambda db: plain.channel.change(esn0_db=db),
        ).to_json()["points"]
    assert [point["bler"] for point in points] == pytest.approx([0.222, 0.0372], rel=0.15)

"""The stage at the sample rate, alone and in the modem."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import NO_BYTES, channel, noise, random_bytes
from stages import AMPLIFIER, typical_stage

import e2ephy
from e2ephy.dsp.crest import cancel_peaks, cancelling_pulses
from e2ephy.dsp.predistortion import Predistorter
from e2ephy.dsp.pulse import TX_RMS, transmit_filter
from e2ephy.link.ends import SendingEnd
from e2ephy.link.modem import Receiver, Transmitter
from e2ephy.link.stage_switch import StageSwitch
from e2ephy.measure.emissions import aclr_db
from e2ephy.transport.messages import Probe


def staged(name="qam16", **changes):
    return replace(e2ephy.load(name), stage=replace(typical_stage(), **changes))


def test_the_predistorter_follows_its_equation():
    table, weights, c = noise(9, 1), noise((3, 4), 2), noise(300, 3)
    lags = np.array([[0, 0], [5, -2], [-64, 64]])
    clipped = np.pad(c / np.maximum(abs(c), 1), 64)
    v = clipped * np.interp(abs(clipped), np.linspace(0, 1, 9), table)
    terms = (
        np.roll(v, a) * np.polyval(row[::-1], np.roll(abs(clipped), b))
        for (a, b), row in zip(lags, weights, strict=True)
    )
    assert np.allclose(Predistorter(table, lags, weights)(c), sum(terms)[64:-64], atol=0.01)


@pytest.mark.parametrize("sps", [4, 5, 8])
def test_peaks_are_cancelled_within_the_channel(sps):
    x = transmit_filter(noise(8000), sps) * np.float32(0.6 / TX_RMS)
    cancelled = cancel_peaks(x, cancelling_pulses(sps, 1000.0))
    assert abs(x).max() > 1.6 and abs(cancelled).max() < 1.02
    assert aclr_db(cancelled, sps) > 47 > 35 > aclr_db(x / np.maximum(abs(x), 1), sps)


def test_no_input_takes_it_to_full_scale():
    wild = np.concatenate([noise(500) * 1e30, [np.nan, np.inf], noise(500) * 9])
    loud = Predistorter.memoryless([1e4, 1e4])
    for stage in typical_stage(), replace(typical_stage(), predistorter=loud):
        assert 0 < abs(stage(wild)).max() < 1


def test_no_stage_takes_a_frame_past_full_drive():
    sender = Transmitter(staged(predistorter=Predistorter.memoryless([5, 5])), 4)
    assert np.std(sender.next_frame(NO_BYTES)[0]) == pytest.approx(TX_RMS, rel=0.03)


def test_it_is_part_of_the_model_file_and_of_the_id():
    model, x = staged(aclr_db=41.5), noise(2000, power=TX_RMS**2)
    again = e2ephy.Model.from_bytes(model.to_bytes())
    assert np.array_equal(again.stage(x), model.stage(x)) and again.stage.aclr_db == 41.5
    assert again.id == model.id not in (staged().id, e2ephy.load("qam16").id)
    assert b'"format_version":"1"' in replace(model, stage=None).to_bytes()


@pytest.mark.parametrize(
    ("changes", "sps", "words"),
    [
        ({"filter": np.array([np.nan])}, 4, "not finite"),
        ({"filter": np.ones(2)}, 4, "wrong shape"),
        ({"predistorter": Predistorter(np.ones(2), [[65, 0]], [[1]])}, 4, "wrong shape"),
        ({"pulses": -cancelling_pulses(4, 1.0)}, 4, "unstable"),
        ({}, 2, "learned at sps=4"),
    ],
)
def test_a_transmitter_refuses_a_stage_that_cannot_serve(changes, sps, words):
    with pytest.raises(e2ephy.E2EError, match=words):
        Transmitter(staged(**changes), sps)


def test_the_taps_refuse_a_model_or_a_probe_with_a_stage():
    end = SendingEnd(e2ephy.load("qam16"), None, "same", 64, 0.25)
    with pytest.raises(e2ephy.E2EError, match="taps"):
        end.take(staged())
    with pytest.raises(e2ephy.E2EError, match="taps"):
        end.handle(Probe.of(np.ones(64), typical_stage()))


@pytest.mark.parametrize("code", ["convolutional", "ldpc"])
def test_it_swaps_in_and_out_with_no_lost_frame(code):
    models, data = [e2ephy.load("qam16"), staged()], random_bytes(60_000)
    sender, receiver = Transmitter(models[0], 4, code), Receiver(models[0], 4)
    receiver.end.take(models[1])
    air, received, taken = channel(4, esn0_db=26, **AMPLIFIER), b"", 0
    for frame in range(60 if code == "convolutional" else 16):
        sender.end.take(models[frame // 2 % 2])
        samples, more = sender.next_frame(np.frombuffer(data[taken:], np.uint8))
        taken += more
        received += b"".join(each.stream for each in receiver.push(air(samples)))
    assert received == data and receiver.end.figures["swaps"] >= 4


def test_under_a_hard_limit_every_probe_goes_through_the_stage():
    amplifier, leakage = channel(4, **AMPLIFIER), {}
    for limit in (0, 30):
        sender = Transmitter(staged(aclr_db=limit), 4)
        sender.end.handle(Probe.of(noise(5040)))
        leakage[limit] = aclr_db(amplifier(sender.next_frame(NO_BYTES)[0]), 4)
    assert leakage[0] < 27 and leakage[30] > 33


def test_the_switch_keeps_whichever_way_delivers_more_and_tries_again_when_that_moves():
    def share_on(switch, on, off, frames):
        states = []
        for _ in range(frames):
            states.append(switch.is_on)
            switch.hear(1, on if switch.is_on else off)
        return np.mean(states)

    assert share_on(StageSwitch(without=6.0), 5.5, 6.0, 500) == 0.2
    switch = StageSwitch(without=6.0)
    assert share_on(switch, 6.2, 6.0, 4000) == 1
    assert 0.95 < share_on(switch, 3.2, 3.0, 1000) < 1
    assert share_on(switch, 2.0, 2.5, 500) < 0.01
    assert share_on(switch, 2.8, 2.5, 2000) > 0.75 and switch.is_on
    switch = StageSwitch(without=3.0)
    assert share_on(switch, 2.0, 3.0, 125) == 0.8 and share_on(switch, 6.2, 6.0, 50) > 0.95

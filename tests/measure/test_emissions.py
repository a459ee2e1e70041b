from dataclasses import replace

import numpy as np
import pytest

import e2ephy
from e2ephy.channels.settings import ChannelSettings, channel_settings
from e2ephy.measure.channel import ModemChannel
from e2ephy.measure.emissions import aclr_db, emissions
from e2ephy.model.stage import Stage

QAM, AMPLIFIER = e2ephy.load("qam64"), ChannelSettings(saturation=1.2, am_pm_rad=0.5)


@pytest.mark.parametrize("side", [-1, 1])
def test_aclr_is_against_the_worse_neighbour_and_nothing_beyond(side):
    tones = np.exp(2j * np.pi * side * np.outer([0.6, 0.75, -1.9, 2.1], np.arange(2**14)) / 8)
    assert aclr_db([1, 0.1, 0.05, 1] @ tones, 8) == pytest.approx(20, abs=0.01)


def test_evm_is_the_error_that_a_noiseless_receiver_is_left_with():
    (trial,) = ModemChannel(AMPLIFIER, 4).trials([QAM], 30_000)
    messages, y = trial.pooled()
    x = QAM.encode(messages)
    error = y * np.vdot(x, x) / np.vdot(x, y) - x
    measured = emissions(QAM, AMPLIFIER, 4).evm_percent
    assert measured == pytest.approx(100 * np.sqrt(np.mean(abs(error) ** 2)), rel=0.05)


def test_filters_alone_are_no_distortion_and_change_what_an_amplifier_leaks():
    filters = {"taps_before": [1, 0.25j, -0.1], "taps_after": [0, 1, -0.5]}
    assert emissions(QAM, ChannelSettings(**filters), 4).evm_percent < 0.5
    plain, filtered = (emissions(QAM, channel_settings(AMPLIFIER, **f), 4) for f in ({}, filters))
    assert filtered.aclr_db < plain.aclr_db - 1


def test_a_stage_is_on_the_air_at_its_own_sample_rate():
    quiet = emissions(replace(QAM, stage=Stage.backoff(20, sps=4)), AMPLIFIER)
    assert quiet.power_db == pytest.approx(-20, abs=0.1) and quiet.frequencies[0] == -2
    assert quiet.aclr_db > 48 and emissions(QAM, AMPLIFIER).aclr_db < 27

"""The link on channels that move, echo, or come through cheap radios."""

import numpy as np
import pytest
from helpers import channel, demodulate, modulate, noise, random_bytes
from lab import AdaptiveLink
from wired import WiredLink

from e2ephy.measure.channel import LiveChannel

RAYLEIGH = {"rice_k_db": -100}


# Rayleigh fading's capacity at 25 dB is 7.5 bit a symbol.
@pytest.mark.parametrize(
    ("fading", "least_bits"),
    [
        ({"doppler": 2.2e-5}, 6.0),
        ({"doppler": 2.2e-5, **RAYLEIGH}, 5.0),
        ({"doppler": 2e-4, **RAYLEIGH}, 4.6),
        ({"profile": "EVA", "doppler": 7e-6}, 4.4),
        ({"profile": "EPA", "doppler": 4.4e-5}, 3.8),
        ({"profile": "TDL-C", "delay_spread_ns": 100, "doppler": 1e-5}, 4.4),
        ({"profile": "ETU", "symbol_rate_hz": 6.4e6, "doppler": 5e-6}, 4.0),  # up to 32 symbols
        ({"echoes": [(11.5, 0.5), (32, -1.8)], "doppler": 1e-5}, 5.0),
    ],
)
def test_most_of_a_fading_channels_capacity_is_delivered(fading, least_bits):
    link = WiredLink(lag=3, esn0_db=25, frequency_offset=0.02, clock_ppm=20, **fading)
    link.goodput(10**6)
    assert link.goodput(2 * 10**6) > least_bits
    assert link.is_whole()
    figures = link.sender.end.figures | link.receiver.end.figures
    assert all(isinstance(value, int | float) for value in figures.values())  # as PMT needs


def test_faster_fading_gets_denser_pilots():
    patterns = []
    for doppler in (0, 3e-4):
        link = WiredLink(esn0_db=25, doppler=doppler, **RAYLEIGH)
        link.goodput(5 * 10**5)
        patterns.append(link.heard().feedback.reports[-1].pilots)
    assert patterns[0] == 0 < patterns[1]


@pytest.mark.parametrize(
    ("sps", "impairments"),
    [
        (2, {"echoes": [(32, 1.5j)]}),
        (2, {"clock_ppm": 500}),
        (2, {"clock_ppm": -500}),
        (4, {"frequency_offset": 0.25, "clock_ppm": 500}),
        (4, {"frequency_offset": -0.25, "dc": 0.1, "iq_gain_db": 0.5}),
    ],
)
def test_long_echoes_and_wide_offsets_lose_no_byte_of_an_uncoded_link(sps, impairments):
    data, air = random_bytes(30_000), channel(sps, esn0_db=35, **impairments)
    assert demodulate(air(modulate(data, "qam16", sps)), "qam16", sps)[0] == data


def test_further_parity_saves_a_frame_that_just_failed():
    link = WiredLink(lag=0, esn0_db=15)
    link.goodput(10**6)
    link.channel.change(esn0_db=13.5)
    full = link.frame()
    link.channel.change(esn0_db=15)
    sizes = [link.frame() for _ in range(5)]
    assert link.sender.end.figures["retransmissions"] and min(sizes) < full / 3
    assert link.heard().feedback.held[0][0][1] == len(link.received) and link.is_whole()
    assert len(link.heard().feedback.held[0]) == 1


@pytest.mark.parametrize(("doppler", "most_cost"), [(0, 1), (3e-5, 6)])
def test_a_learners_pairs_all_meet_one_noise_level(doppler, most_cost):
    link = AdaptiveLink(esn0_db=20, doppler=doppler, rice_k_db=3)
    link.goodput(3 * 10**5)
    x = np.exp(1j * np.angle(noise((12 * 5040, 1))))

    def spread_db(sift):
        error = LiveChannel(link, sift=sift).exchange(x) - x
        return np.std(10 * np.log10((abs(error) ** 2).reshape(-1, 120).mean(1)))

    assert spread_db(sift=True) < 1.2 and link.channel_uses <= most_cost * x.size
    assert (spread_db(sift=False) > 2.5) == bool(doppler)

import numpy as np
import pytest
from helpers import channel, noise
from scipy.signal import welch
from scipy.special import j0

from e2ephy import E2EError
from e2ephy.channels.profiles import PROFILES
from e2ephy.channels.settings import PRESETS, ChannelSettings, channel_settings
from e2ephy.measure.channel import SymbolChannel

ONES = np.ones(400_000, np.complex64)


@pytest.mark.parametrize(
    ("name", "spread_ns", "tolerance"),
    [("EPA", 45, 0.05), ("EVA", 357, 0.002), ("ETU", 991, 0.002)]  # TS 36.104, table B.2-1
    + [(f"TDL-{each}", 100, 0.01) for each in "ABCDE"],
)
def test_a_profile_has_the_delay_spread_that_its_standard_states(name, spread_ns, tolerance):
    shares = PROFILES[name].shares()[0]
    for asked in (None, 30):
        delays = PROFILES[name].delays_ns(asked)
        spread = (shares @ delays**2 - (shares @ delays) ** 2) ** 0.5
        assert spread == pytest.approx(asked or spread_ns, rel=tolerance)


def test_the_paths_arrive_when_and_as_strong_as_the_table_says():
    period, profile = 256, PROFILES["EVA"]
    impulses = np.resize(np.eye(1, period), 4000 * period)
    y = channel(2, profile="eva", symbol_rate_hz=5e7, doppler=1e-4)(impulses)
    powers = np.mean(abs(y[: 3999 * period].reshape(-1, period)) ** 2, 0)
    expected = np.zeros(period)
    expected[np.array(profile.delays) // 10] = profile.shares()[0]
    np.testing.assert_allclose(powers, expected, rtol=0.15, atol=1e-9)


@pytest.mark.parametrize("name", PROFILES)
def test_a_profile_keeps_the_mean_power(name):
    tones = np.exp(2j * np.pi * np.outer([-0.3, 0.05, 0.2], np.arange(100_000))).sum(0) / 3**0.5
    y = channel(2, profile=name, doppler=0.004)(tones)
    assert np.mean(abs(y) ** 2) == pytest.approx(1, abs=0.1)


def test_a_tone_fades_as_rayleighs_with_clarkes_autocorrelation():
    y = channel(2, profile="TDL-A", doppler=0.004)(ONES)
    assert np.mean(abs(y) ** 2 < 0.1) == pytest.approx(1 - np.exp(-0.1), rel=0.15)
    for lag in (50, 190, 300, 560):
        correlation = np.vdot(y[:-lag], y[lag:]) / np.vdot(y, y)
        assert abs(correlation - j0(2 * np.pi * 0.002 * lag)) < 0.06


def test_a_direct_ray_has_its_power_and_its_doppler_shift():
    y = channel(profile="TDL-D", doppler=0.002)(ONES)
    direct = np.mean(y * np.exp(-2j * np.pi * 0.0014 * np.arange(len(y))))
    assert abs(direct) ** 2 == pytest.approx(0.888, abs=0.03)


def test_the_seed_alone_decides_the_fading():
    x = noise(500)
    first, again, other = (channel(2, profile="EPA", seed=seed)(x) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.allclose(first, other, atol=0.1)


def test_an_oscillator_has_its_spectrum_over_four_decades():
    spectrum = {1e5: -110, 200: -60, 1e4: -80}
    y = channel(2, phase_noise_dbc_hz=spectrum, symbol_rate_hz=5e5)(np.ones(2**21))
    f, density = welch(np.unwrap(np.angle(y)), 1e6, nperseg=2**15, return_onesided=False)
    expected = 10 ** (np.interp(np.log(abs(f) + 1), np.log([200, 1e4, 1e5]), [-60, -80, -110]) / 10)
    for low in 60 * 2.0 ** np.arange(13):
        octave = (low <= f) & (f < 2 * low)
        assert np.mean(density[octave] / expected[octave]) == pytest.approx(1, abs=0.2), low


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"profile": "TDL-F"}, "one of EPA, EVA"),
        ({"delay_spread_ns": 30}, "needs a profile"),
        ({"profile": "ETU", "symbol_rate_hz": 1e9}, "5000 symbols late"),
        ({"phase_noise_dbc_hz": [(1e3, 80)]}, "phase_noise_dbc_hz.* 80"),
        ({"phase_noise_dbc_hz": [(1e3, -80), (1e3, -90)]}, "each offset once"),
    ],
)
def test_a_bad_setting_names_its_fault(values, cause):
    with pytest.raises(E2EError, match=cause):
        ChannelSettings(**values)


def test_every_preset_runs_and_fading_asks_for_the_modem():
    for name in PRESETS:
        assert np.isfinite(channel(2, **channel_settings(name).model_dump())(noise(99))).all()
    with pytest.raises(E2EError, match=r"profile.*--modem"):
        SymbolChannel(channel_settings("TDL-A"))

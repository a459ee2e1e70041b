import numpy as np
import pytest
from helpers import channel, noise
from scipy.stats import norm

from e2ephy import E2EError
from e2ephy.channels.settings import ChannelSettings, channel_settings

ONES = np.ones(200_000, np.complex64)


def test_the_defaults_change_nothing():
    assert np.array_equal(channel()(noise(100)), noise(100))


def test_the_noise_has_its_power_and_its_far_tail():
    rails = channel(esn0_db=-10 * np.log10(2))(np.zeros(10**7)).view(np.float32)
    assert rails.std() == pytest.approx(1, abs=1e-3)
    expected = 2 * norm.sf(4.5) * len(rails)
    assert abs(np.sum(abs(rails) > 4.5) - expected) < 4 * expected**0.5


@pytest.mark.parametrize("smoothness", [2.0, 3.0])
def test_the_amplifier_is_rapps(smoothness):
    x = np.linspace(0.1, 4, 50)
    drive = (x / 1.6) ** 2
    expected = (
        x / (1 + drive**smoothness) ** (0.5 / smoothness) * np.exp(0.5j * drive / (1 + drive))
    )
    np.testing.assert_allclose(
        channel(saturation=1.6, am_pm_rad=0.5, smoothness=smoothness)(x), expected, atol=1e-4
    )


def test_the_amplifiers_filters_surround_its_curve_with_unit_gain_at_the_carrier():
    x, before, after = noise(500), np.array([2, 0.5j, -0.2]), np.array([1, -0.2j])
    curved = channel(saturation=1.2)(np.convolve(x, before / before.sum())[:500])
    np.testing.assert_allclose(
        channel(saturation=1.2, taps_before="[2, 0.5i, -0.2]", taps_after=list(after))(x),
        np.convolve(curved, after / after.sum())[:500],
        atol=1e-4,
    )


def test_phase_noise_is_held_through_each_symbol():
    phases = np.angle(channel(4, phase_noise_rad=0.08)(ONES))[2:-2].reshape(-1, 4)
    assert np.ptp(phases, axis=1).max() < 1e-6
    assert phases.std() == pytest.approx(0.08, rel=0.02)
    assert abs(np.corrcoef(phases[1:, 0], phases[:-1, 0])[0, 1]) < 0.02


def test_delay_clock_and_frequency_are_as_asked():
    time = np.arange(20_000)
    y = channel(2, delay_samples=10.25, clock_ppm=100, frequency_offset=0.02)(np.exp(0.5j * time))
    expected = np.exp(0.5j * (time / 1.0001 - 10.25) + 2j * np.pi * 0.01 * time)
    np.testing.assert_allclose(y[30:19_990], expected[30:19_990], atol=1e-3)


def test_fading_keeps_the_mean_power_and_the_interferer_has_its_own():
    assert np.mean(abs(channel(doppler=0.01, rice_k_db=-30)(ONES)) ** 2) == pytest.approx(
        1, abs=0.1
    )
    assert np.mean(abs(channel(interferer_db=-10)(0 * ONES)) ** 2) == pytest.approx(0.1, rel=1e-3)


def test_the_converter_quantises_and_clips():
    assert set(channel(adc_bits=2)(3 * noise(999)).real) == {-0.75, -0.25, 0.25, 0.75}


@pytest.mark.parametrize(
    "more", [{}, {"profile": "ETU", "doppler": 1e-4, "phase_noise_dbc_hz": {1e3: -60, 1e6: -100}}]
)
def test_the_output_does_not_depend_on_how_the_input_is_split(more):
    everything = {
        name: 0.01
        for name, field in ChannelSettings.model_fields.items()
        if field.default == 0 and name not in ("seed", "swap_iq")
    }
    everything |= {
        "saturation": 1,
        "taps_before": [1, 0.25j, -0.1],
        "taps_after": [1, -0.2],
        "esn0_db": 20,
        "echoes": [(2.2, 0.1)],
        "interferer_db": -9,
        "delay_samples": 33.3,
    } | more
    x, split = noise(9000), channel(3, 1.0, **everything)
    pieces = np.concatenate([split(piece) for piece in np.split(x, [0, 1, 2, 50, 4097])])
    np.testing.assert_allclose(pieces, channel(3, 1.0, **everything)(x), atol=1e-4)


def test_a_yaml_file_is_read_as_people_save_it(tmp_path):
    text = (
        "\ufeff# bench\r\nSaturation: 1.5\r\n\r\nclock-ppm: 5e1\r\nDC: 0.1 + 0.2i\r\nswap_iq: "
        "yes\r\nadc_bits:\r\nechoes: [[1.5, 0.2j]]\r\n"
    )
    (path := tmp_path / "channel.yaml").write_bytes(text.encode())
    assert channel_settings(path) == ChannelSettings(
        saturation=1.5, clock_ppm=50, dc=0.1 + 0.2j, swap_iq=True, echoes=[(1.5, 0.2j)]
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("saturaton: 1", "no setting named 'saturaton'"),
        ("gain_db: 1\ngain_db: 2", "line 2.*twice"),
        ("gain_db: 1,5", "'1,5'"),
        ("a: [", "not valid YAML"),
        ("- 1", "name: value"),
        ("taps_after: [1, -1]", "gain at the carrier"),
        ("esn0_db: .nan", "esn0_db"),
    ],
)
def test_a_bad_yaml_file_names_its_fault(tmp_path, text, cause):
    (path := tmp_path / "channel.yaml").write_text(text)
    with pytest.raises(E2EError, match=cause):
        channel_settings(path)

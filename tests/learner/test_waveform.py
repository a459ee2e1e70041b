"""A stage for a user's own waveform."""

import numpy as np
import pytest
from helpers import channel, noise

import e2ephy
from e2ephy.measure.emissions import aclr_db


def ofdm(seed):
    """In the modem's channel at 4 samples a symbol, with an rms of 0.15."""
    samples = np.fft.ifft(noise(20_000, seed) * (abs(np.fft.fftfreq(20_000)) < 0.15))
    return 0.15 * samples / samples.std()


def amplifier(**more):
    memory = {"taps_before": (1, 0.3j, -0.1), "taps_after": (1, 0.2)}
    return channel(4, saturation=2.2, am_pm_rad=0.6, **memory, **more)


def test_it_straightens_a_noisy_delayed_amplifier_for_fresh_samples_at_the_same_power():
    noisy = amplifier(esn0_db=30, gain_db=-30, phase_rad=2)
    stage = e2ephy.learn_stage(lambda x: np.roll(noisy(x), 37), ofdm(0), memory=4)
    bare, straightened = amplifier()(ofdm(1)), amplifier()(stage(ofdm(1)))
    assert aclr_db(straightened, 4) > aclr_db(bare, 4) + 12
    assert np.std(straightened) == pytest.approx(np.std(bare), rel=0.03)


@pytest.mark.parametrize(
    ("black_box", "signal", "settings", "words"),
    [
        (None, ofdm(0).real, {}, "complex samples"),
        (None, ofdm(0) * 10, {}, "peaks at"),
        (None, ofdm(0), {"memory": 65}, "memory is 65"),
        (lambda x: x[1:], ofdm(0), {}, "the amplifier gave"),
        (lambda x: noise(len(x), 5), ofdm(0), {"memory": 1}, "does not follow"),
    ],
)
def test_bad_input_is_named(black_box, signal, settings, words):
    with pytest.raises(e2ephy.E2EError, match=words):
        e2ephy.learn_stage(black_box, signal, **settings)

"""Captures with lost or inserted samples or steps, and unbroken ones that look much like them."""

import re

import numpy as np
import pytest
from captures import fill, link, lose, place, repeat, study, waveform


@pytest.mark.parametrize("oversampling", [1, 4])
@pytest.mark.parametrize("count", [1, 137, 9000])
@pytest.mark.parametrize(
    ("edit", "verb"), [(lose, "lost"), (fill, "inserted"), (repeat, "inserted")]
)
def test_a_slip_is_named_and_costs_no_snr(edit, verb, count, oversampling):
    x = waveform(30_000, oversampling)
    pairs, figures, others = study(x, edit(link(x), 12_000, count))
    (text,) = pairs.breaks
    assert re.match(rf"Break: {count:,} samples? w\w+ {verb} near", text)
    assert 11_950 < place(text) < 12_050 + count * (edit is not lose)
    assert (figures["snr_db"], others) == (pytest.approx(30, abs=0.2), set())
    assert len(pairs.x) > 28_500 - count * (edit is lose) and abs(pairs.y - pairs.x).max() < 0.15


@pytest.mark.parametrize(
    ("step", "words"),
    [
        (lambda n: 1j, "the phase steps by +90° near"),
        (lambda n: np.exp(-0.1j), "the phase steps by -6° near"),
        (lambda n: 0.5, "the gain steps by -6.0 dB near"),
        (lambda n: np.exp(2j * np.pi * 2e-5 * n), "the frequency steps by +2e-05"),
        (lambda n: np.exp(2j * np.pi * 1e-3 * n), "the frequency steps by +0.001"),
        (lambda n: np.exp(2j * np.pi * 0.05 * n), "the frequency steps by +0.05"),
    ],
)
@pytest.mark.parametrize("oversampling", [1, 4])
def test_a_step_in_the_carrier_is_named_and_costs_no_snr(step, words, oversampling):
    x = waveform(30_000, oversampling)
    y = link(x)
    y[18_000:] *= step(np.arange(len(y) - 18_000))
    pairs, figures, others = study(x, y)
    (text,) = pairs.breaks
    assert words in text
    assert (figures["snr_db"], others) == (pytest.approx(30, abs=0.2), set())


@pytest.mark.parametrize("at", [20, 150, 600, 19_300, 19_750, 19_880])
def test_a_break_near_an_end_is_named(at):
    x = waveform(20_000)
    pairs, figures, others = study(x, lose(link(x), at, 100))
    assert len(pairs.breaks) == 1
    assert (figures["snr_db"], others) == (pytest.approx(30, abs=0.2), set())
    assert abs(pairs.y - pairs.x).max() < 0.15


@pytest.mark.parametrize("count", [1, 12, 300, 5000])
def test_samples_that_were_replaced_by_zeros_are_left_out(count):
    x = waveform(20_000)
    y = link(x)
    y[7001 : 7001 + count] = 0
    pairs, figures, others = study(x, y)
    (text,) = pairs.breaks
    assert place(text) == pytest.approx(7001, abs=20)
    assert (figures["snr_db"], others) == (pytest.approx(30, abs=0.2), set())


@pytest.mark.parametrize("oversampling", [2, 8])
def test_several_breaks_in_a_loop_between_free_running_radios_are_each_named(oversampling):
    x = waveform(50_000, oversampling)
    y = link(np.tile(x, 4), frequency_offset=0.003, clock_ppm=30, delay_samples=700.3)
    y = lose(fill(lose(lose(y, 170_000, 1), 101_000, 4096), 100_000, 512), 9000, 3)
    pairs, figures, others = study(x, y)
    counts = [text.split()[1] + text.split()[4] for text in pairs.breaks]
    assert counts == ["3lost", "512inserted", "4,096lost", "1lost"]
    assert others == {"Frequency offset", "Clock offset", "Looped"}
    assert (figures["snr_db"], pairs.clock_ppm) == pytest.approx((30, 30), abs=0.3)


def test_frequent_overflows_are_all_found():
    x = waveform(60_000, 2)
    y = link(x)
    pairs, figures, others = study(x, y[np.arange(len(y)) % 3000 < 2800])
    assert len(pairs.breaks) == 19 and all("200 samples were lost" in each for each in pairs.breaks)
    assert (figures["snr_db"], others) == (pytest.approx(30, abs=0.2), set())


def test_both_sides_of_a_break_are_aligned_to_the_same_of_two_equal_paths():
    x = waveform(60_000)
    pairs, figures, others = study(x, lose(link(x, echoes=[(3, 1j)]), 25_000, 137))
    assert [text.split()[1] for text in pairs.breaks] == ["137"]
    assert figures["snr_db"] > 29.5 and others == {"Memory"}


@pytest.mark.parametrize("oversampling", [2, 8])
@pytest.mark.parametrize(
    "impairments",
    [
        {"esn0_db": -8},
        {"doppler": 1e-5, "rice_k_db": -100},
        {"doppler": 3e-4, "rice_k_db": -100, "seed": 1},
        {"doppler": 1e-4, "rice_k_db": 4},
        {"phase_walk_rad": 3e-3},
        {"saturation": 0.8, "am_pm_rad": 0.5},
        {"adc_bits": 4, "gain_db": -14},
        {"clock_ppm": 100, "frequency_offset": 0.01, "dc": 0.2},
    ],
    ids=str,
)
def test_an_unbroken_capture_has_no_break(impairments, oversampling):
    x = waveform(100_000, oversampling)
    pairs, _, others = study(x, link(x, **impairments))
    assert pairs.breaks == () and "Noise change" not in others and len(pairs.x) > 99_000


def test_pauses_and_level_changes_in_the_sent_file_are_no_breaks():
    x = waveform(60_000, 2) * np.repeat(np.float32([1, 0, 0.3, 1.5, 0, 1]), 10_000)
    pairs, _, others = study(x, link(x, saturation=1.5))
    assert pairs.breaks == () and "Noise change" not in others and len(pairs.x) > 59_900

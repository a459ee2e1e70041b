import numpy as np
import pytest
from helpers import channel, modulate, noise, random_bytes

from e2ephy import E2EError
from e2ephy.recording.alignment import align
from e2ephy.recording.columns import Column
from e2ephy.recording.diagnosis import diagnose
from e2ephy.recording.equalising import Equaliser

WAVEFORM = modulate(random_bytes(12_000))[:40_000] / np.float32(0.15)


def aligned(sent, received):
    return align(Column.of("sent", sent), Column.of("received", received))


def findings(sent=WAVEFORM, **impairments):
    pairs = aligned(sent, channel(1, **{"esn0_db": 30} | impairments)(sent))
    result = diagnose(pairs, Equaliser.fit(pairs)(pairs))
    return {finding.partition(":")[0] for finding in result.findings}, result.figures


@pytest.mark.parametrize("snr_db", [30, -12])
@pytest.mark.parametrize(
    ("delay", "frequency", "swap"), [(0, 0, False), (1234.4, 0.013, False), (77.75, -0.04, True)]
)
def test_delay_gain_phase_frequency_and_swap_are_found(snr_db, delay, frequency, swap):
    link = channel(
        1,
        esn0_db=snr_db,
        delay_samples=delay,
        frequency_offset=frequency,
        swap_iq=swap,
        gain_db=-23,
        phase_rad=1.0,
    )
    pairs, rough = aligned(WAVEFORM, link(np.pad(WAVEFORM, (0, 9000)))), 1 if snr_db > 0 else 5
    assert (pairs.delay_samples, pairs.swapped) == (pytest.approx(delay, abs=0.03 * rough), swap)
    assert pairs.frequency_offset == pytest.approx(frequency, abs=1e-7 * rough**2)
    assert pairs.gain == pytest.approx(10 ** (-23 / 20) * np.exp(1j), rel=0.02 * rough)
    assert len(pairs.x) == len(WAVEFORM)
    assert np.mean(abs(pairs.y - pairs.x) ** 2) == pytest.approx(10 ** (-snr_db / 10), rel=0.25)


def test_a_short_waveform_is_found_in_deep_noise():
    sent = noise(3000)
    assert aligned(
        sent, channel(1, esn0_db=-12, frequency_offset=0.02)(np.pad(sent, (500, 500)))
    ).delay_samples == pytest.approx(500, abs=0.3)


@pytest.mark.parametrize(("first", "stop"), [(5000, 40_000), (0, 9000), (20_000, 30_000)])
def test_a_capture_may_start_late_or_stop_early(first, stop):
    pairs = aligned(WAVEFORM, channel(1, esn0_db=20)(WAVEFORM[first:stop]))
    assert (pairs.delay_samples, len(pairs.x)) == (-first, stop - first)


def test_a_waveform_is_found_far_into_a_long_capture():
    assert (
        aligned(
            WAVEFORM, channel(1, esn0_db=10)(np.pad(WAVEFORM, (1_000_003, 50_000)))
        ).delay_samples
        == 1_000_003
    )


@pytest.mark.parametrize(
    ("size", "skipped", "silence", "delay"),
    [(40_000, 0, 300, 300), (40_000, 1000, 0, 39_000), (2000, 0, 300, 300)],
)
def test_a_looped_file_is_used_in_every_playing(size, skipped, silence, delay):
    sent = WAVEFORM[100 : size + 100] if size < 40_000 else WAVEFORM
    pairs = aligned(
        sent,
        channel(1, esn0_db=20, frequency_offset=0.001)(
            np.pad(np.tile(sent, 5)[skipped:], (silence, 0))
        ),
    )
    assert (pairs.delay_samples, pairs.repeats) == (delay, pytest.approx(5, abs=0.05))


def test_two_free_running_radios_are_followed():
    sent = modulate(random_bytes(100_000)) / np.float32(0.15)
    pairs = aligned(
        sent,
        channel(1, esn0_db=30, clock_ppm=20, frequency_offset=0.002, phase_walk_rad=3e-4)(sent),
    )
    assert pairs.clock_ppm == pytest.approx(20, abs=0.2)
    assert np.mean(abs(pairs.y - pairs.x) ** 2) < 0.0015


@pytest.mark.parametrize(
    "other",
    [
        noise(40_000),
        modulate(random_bytes(12_000, 1)),
        np.zeros(5000, complex),
        np.full(5000, np.nan + 0j),
    ],
    ids=range(4),
)
def test_unrelated_recordings_are_refused(other):
    with pytest.raises(E2EError, match="unrelated"):
        aligned(WAVEFORM + 1, other + 1)


@pytest.mark.parametrize(
    ("impairments", "expected"),
    [
        ({}, set()),
        ({"esn0_db": 0}, set()),
        ({"delay_samples": 5.5}, set()),
        ({"dc": 0.1}, {"DC offset"}),
        ({"dc": 0.1, "frequency_offset": 0.01}, {"DC offset", "Frequency offset"}),
        ({"echoes": [(3, 0.2j)]}, {"Memory"}),
        ({"echoes": [(60, 0.2)]}, {"Echo"}),
        ({"iq_gain_db": 1, "iq_phase_deg": 4}, {"I/Q imbalance"}),
        ({"saturation": 1.8}, {"Compression (AM/AM)"}),
        ({"saturation": 1.8, "am_pm_rad": 0.3}, {"Compression (AM/AM)", "AM/PM"}),
        ({"adc_bits": 12, "gain_db": -1}, {"Compression (AM/AM)", "Clipping"}),
    ],
)
def test_each_fault_gives_its_finding_and_no_other(impairments, expected):
    assert findings(**impairments)[0] == expected


def test_iq_faults_and_noise_are_measured():
    names, figures = findings(
        iq_gain_db=1, iq_phase_deg=4, iq_skew_samples=0.4, frequency_offset=0.01
    )
    assert "I/Q skew" in names
    assert figures["iq_skew_samples"] == pytest.approx(0.4, abs=0.03)
    assert (figures["iq_gain_db"], abs(figures["iq_phase_deg"])) == pytest.approx((1, 4), rel=0.2)
    assert figures["snr_db"] == pytest.approx(30, abs=0.5)

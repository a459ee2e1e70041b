import numpy as np
import pytest
from helpers import NO_BYTES, channel, demodulate, modulate, noise, random_bytes
from hypothesis import given, settings
from hypothesis import strategies as st

import e2ephy
from e2ephy.channels.settings import ChannelSettings
from e2ephy.dsp import pulse
from e2ephy.link.modem import Receiver, Transmitter
from e2ephy.link.pdus import PduAssembler, PduQueue
from e2ephy.measure.channel import ModemChannel
from e2ephy.measure.theory import qam_error_rates
from e2ephy.model.power import PEAK_CAP
from e2ephy.phy import frame
from e2ephy.phy.demodulator import Demodulator
from e2ephy.phy.header import Header, Kind, read_header
from e2ephy.phy.modulator import frame_samples
from e2ephy.phy.payload import Layout

OFFSETS = {"frequency_offset": 0.05, "clock_ppm": 100, "delay_samples": 211.3, "phase_rad": 2.0}
IQ_FAULTS = {"iq_gain_db": 1, "iq_phase_deg": 5, "iq_skew_samples": 0.3, "dc": 0.2 - 0.1j}
EVERYTHING = (
    OFFSETS
    | IQ_FAULTS
    | {"swap_iq": True, "echoes": [(1.3, 0.3j), (3.1, -0.2)], "phase_walk_rad": 5e-4}
)
CAPACITY = 3776  # bytes in a frame of 64-QAM
seeded = settings(derandomize=True, deadline=None)
ids = st.integers(0, 2**32 - 1)
headers = st.builds(
    Header,
    ids,
    ids,
    ids,
    st.sampled_from(Kind),
    st.booleans(),
    st.integers(0, 8191),
    st.just(frame.VERSION_1),
    rate=st.just(0),
    drive=st.just(0),
    adaptive=st.just(False),
    staged=st.just(False),
)


@seeded
@given(headers, st.integers(0, 99))
def test_a_header_survives_noise_at_6_db(header, seed):
    assert read_header(header.symbols() + noise(frame.HEADER, seed, 0.25)) == header


def test_noise_is_never_a_header():
    assert not any(read_header(noise(frame.HEADER, seed)) for seed in range(2000))


@seeded
@given(st.integers(1, 12), st.integers(1, 8), st.binary(max_size=70), headers, st.integers(0, 31))
def test_a_payload_round_trips_and_one_wrong_bit_is_caught(bits, length, data, header, wrong):
    layout, header = (
        Layout(frame.VERSION_1.payload // length, bits, False),
        header._replace(size=len(data)),
    )
    messages = layout.pack(header, data)
    assert layout.unpack_hard(header, messages) == data
    assert layout.unpack_hard(header._replace(run=header.run ^ 1), messages) is None
    messages[wrong // bits] ^= 1 << (bits - 1 - wrong % bits)
    assert layout.unpack_hard(header, messages) is None


def test_framing_costs_at_most_a_tenth():
    assert (
        frame.VERSION_1.payload - 32
    ) / frame.VERSION_1.length > 0.9  # 32 is the checksum, on BPSK


@pytest.mark.parametrize("sps", range(2, 9))
def test_no_symbols_within_the_peak_cap_reach_full_scale(sps):
    header = Header(1, 2, 3, Kind.PROBE)
    one = np.eye(1, frame.VERSION_1.payload, 60)
    response = abs(frame_samples(header, one, sps) - frame_samples(header, 0 * one, sps))
    assert response.max() > pulse.TX_RMS
    assert response.reshape(-1, sps).sum(0).max() * (1.001 * PEAK_CAP) ** 0.5 < 1


@pytest.mark.parametrize("size", [0, 1, CAPACITY, CAPACITY + 1, 37_075])
def test_bytes_arrive_whole(size):
    assert demodulate(modulate(random_bytes(size)))[0] == random_bytes(size)


@pytest.mark.parametrize(
    ("sps", "impairments"),
    [
        *((sps, OFFSETS) for sps in range(2, 9)),
        (2, {"frequency_offset": -0.05, "clock_ppm": -100, "gain_db": -80}),
        (2, {"gain_db": 90, "dc": 2 + 1j, "frequency_offset": 0.01}),
        (2, {"swap_iq": True, "phase_rad": 1.0}),
        (2, IQ_FAULTS),
        (2, IQ_FAULTS | {"frequency_offset": 1e-4}),
        (2, {"echoes": [(2.5, 0.5)]}),
        (2, {"echoes": [(1.5, -0.5)], "swap_iq": True}),
        (2, {"adc_bits": 10, "doppler": 2e-6}),
        (4, EVERYTHING),
    ],
)
def test_the_very_first_frame_survives(sps, impairments):
    data = random_bytes(4 * CAPACITY)
    assert (
        demodulate(channel(sps, esn0_db=38, **impairments)(modulate(data, sps=sps)), sps=sps)[0]
        == data
    )


def test_the_transmitters_iq_faults_are_undone_too():
    data = random_bytes(4 * CAPACITY)
    assert (
        demodulate(channel(2, esn0_db=35, **OFFSETS)(channel(2, **IQ_FAULTS)(modulate(data))))[0]
        == data
    )


def test_ten_megabytes_cross_every_impairment_at_once():
    data = random_bytes(10**7)
    received, figures = demodulate(channel(2, esn0_db=38, **EVERYTHING)(modulate(data)))
    assert received == data
    assert figures["frequency_offset"] == pytest.approx(0.05, abs=1e-4)
    assert figures["clock_ppm"] == pytest.approx(100, abs=2)


@pytest.mark.parametrize(
    ("name", "esn0_db", "loss_db"), [("qam16", 17.6, 0.3), ("qam64", 24.0, 0.5)]
)
def test_the_modem_is_close_to_ideal(name, esn0_db, loss_db):
    model, modem = e2ephy.load(name), ModemChannel(ChannelSettings(esn0_db=esn0_db, **OFFSETS), 2)
    sent = np.random.default_rng(0).integers(model.messages, size=(400, frame.VERSION_1.payload))
    received = np.concatenate(modem.send([model.encode(row)[:, 0] for row in sent]))
    assert (
        np.mean(model.decode(received) != sent.ravel())
        < qam_error_rates(model.messages, esn0_db - loss_db)[0]
    )


def test_frames_are_found_at_3_db():
    receptions = Demodulator(2).push(
        channel(2, esn0_db=3, **OFFSETS)(modulate(random_bytes(300 * CAPACITY)))
    )
    assert len(receptions) >= 298


@pytest.mark.parametrize("seed", range(6))
def test_a_cut_costs_at_most_two_frames_and_all_are_counted(seed):
    rng, frames, size = np.random.default_rng(seed), 60, 2 * frame.VERSION_1.length
    data = random_bytes(frames * CAPACITY, seed)
    samples = channel(2, esn0_db=35, **OFFSETS)(modulate(data))
    keep = np.ones(len(samples), bool)
    for index, length in enumerate([1, 2, 137, size - 1, *rng.integers(3, size, 8)]):
        start = (5 * index + 2 * bool(index)) * size + rng.integers(size)
        keep[start : start + length] = False
    received, figures = demodulate(samples[keep])
    pieces = [data[i : i + CAPACITY] for i in range(0, len(data), CAPACITY)]
    arrived = [piece in received for piece in pieces]
    assert received == b"".join(piece for piece, came in zip(pieces, arrived, strict=True) if came)
    assert all(sum(arrived[i : i + 5]) >= 3 for i in range(0, frames, 5))
    assert figures["frames_bad"] + figures["frames_lost"] == frames - sum(arrived)


@pytest.mark.parametrize("cut", [1, 2, 137, 2 * frame.VERSION_1.length])
def test_a_frame_with_a_cut_is_not_intact_so_it_gives_no_pairs(cut):
    samples, start = (
        channel(2, esn0_db=25)(modulate(random_bytes(6 * CAPACITY))),
        5 * frame.VERSION_1.length,
    )
    receptions = Demodulator(2).push(np.delete(samples, np.s_[start : start + cut]))
    assert [r.header.number for r in receptions if not r.intact] == [2]


def test_noise_silence_and_nan_give_no_frames_and_no_harm():
    rubbish = np.concatenate(
        [noise(300_000), np.zeros(30_000), np.full(999, np.nan), np.full(999, np.inf)]
    ).astype(np.complex64)
    _, figures = demodulate(rubbish)
    assert (figures["snr_db"], figures["frames_good"], figures["frames_bad"]) == (None, 0, 0)
    assert demodulate(np.concatenate([rubbish, modulate(b"after")]))[0] == b"after"


def test_the_receiver_follows_a_channel_that_changes():
    data = random_bytes(20 * CAPACITY)
    first, second = np.split(modulate(data), [20 * frame.VERSION_1.length])
    changed = channel(2, esn0_db=35, gain_db=-20, echoes=[(1, 0.4j)])(second)
    assert demodulate(np.concatenate([channel(2, esn0_db=35)(first), changed]))[0] == data


@settings(seeded, max_examples=25)
@given(st.lists(st.integers(0, 60_000), max_size=12))
def test_the_result_does_not_depend_on_how_the_input_is_split(places):
    samples = channel(2, esn0_db=20, **OFFSETS)(modulate(random_bytes(4 * CAPACITY)))
    whole, demodulator = Demodulator(2).push(samples), Demodulator(2)
    pieces = [r for piece in np.split(samples, sorted(places)) for r in demodulator.push(piece)]
    assert len(whole) == 5
    assert np.array_equal([r.payload for r in pieces], [r.payload for r in whole])


def test_frame_numbers_wrap_with_no_loss():
    sender, data = Transmitter(e2ephy.load("qam64"), 2), random_bytes(6 * CAPACITY)
    sender.number = 2**32 - 3
    received, figures = demodulate(modulate(data, transmitter=sender))
    assert (received, figures["frames_lost"], sender.number) == (data, 0, 5)


def test_a_bad_payload_still_gives_its_soft_bits():
    data = random_bytes(CAPACITY)
    (delivery,) = Receiver(e2ephy.load("qam64"), 2).push(
        channel(2, esn0_db=16)(modulate(data)), soft=True
    )
    margins = delivery.soft_bits * (2.0 * np.unpackbits(np.frombuffer(data, np.uint8)) - 1)
    assert (delivery.good, delivery.stream) == (False, b"")
    # Calibrated soft bits foretell their own error rate.
    assert np.mean(margins < 0) == pytest.approx(np.mean(1 / (1 + np.exp(abs(margins)))), rel=0.15)


def test_a_frame_for_an_unknown_model_is_never_decoded(caplog):
    received, figures = demodulate(modulate(b"secret", "qam16"), "qam64")
    assert (received, figures["frames_bad"]) == (b"", 1)
    assert "does not hold" in caplog.text


def test_block_codes_and_trained_models_carry_bytes(learned):
    for model in ("hamming74", "qam4096", learned):
        assert demodulate(modulate(random_bytes(9000), model), model)[0] == random_bytes(9000)


@seeded
@given(st.lists(st.binary(max_size=300), max_size=20), st.integers(3, 200), st.integers(0, 40))
def test_packets_arrive_whole_or_not_at_all(packets, capacity, lost):
    queue, frames = PduQueue(), []
    for packet in packets:
        queue.add(packet)
    while queue:
        frames.append(queue.fill(capacity))
    whole, lossy, arrived = PduAssembler(), PduAssembler(), []
    assert [packet for data in frames for packet in whole.read(data)] == packets
    for index, data in enumerate(frames):
        arrived += (lossy.interrupt() or []) if index == lost else lossy.read(data)
    remaining = iter(packets)
    assert all(packet in remaining for packet in arrived)


def test_an_idle_frame_is_as_long_as_any_other():
    assert (
        len(Transmitter(e2ephy.load("qam4"), 3).next_frame(NO_BYTES)[0])
        == 3 * frame.VERSION_1.length
    )


@settings(seeded, max_examples=150)
@given(st.integers(0, 22_000), st.integers(1, 9000), st.complex_numbers(width=64))
def test_a_stretch_of_any_value_neither_hangs_the_receiver_nor_passes_for_data(place, size, value):
    data = random_bytes(5 * CAPACITY)
    samples = modulate(data)
    samples[place : place + size] = value
    received, figures = demodulate(samples)
    assert received.endswith(data[3 * CAPACITY :]) and all(
        received[i : i + CAPACITY] in data for i in range(0, len(received), CAPACITY)
    )
    assert np.isfinite([value for value in figures.values() if value is not None]).all()

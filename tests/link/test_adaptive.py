"""The adaptive link, with its feedback passed by hand."""

import functools

import numpy as np
import pytest
from helpers import NO_BYTES, channel, random_bytes
from wired import DATA, WiredLink

import e2ephy
from e2ephy.link import arq, modes
from e2ephy.link.auto import auto
from e2ephy.link.modem import Receiver, Transmitter
from e2ephy.phy.modulation import qam_family
from e2ephy.transport.messages import FrameReport, LinkState

HALF_A_SECOND = 250_000  # symbols, at 1 MS/s


# Es/N0 and bits a symbol of modes from ETSI EN 302 307-1, table 13, and EN 302 307-2, table 20a.
@pytest.mark.parametrize(
    ("esn0_db", "dvb_s2x"), [(0, 0.79), (4.73, 1.65), (9.71, 2.86), (14.81, 4.34), (19.57, 5.90)]
)
def test_it_carries_more_than_dvb_s2x(esn0_db, dvb_s2x):
    link = WiredLink(esn0_db=esn0_db, frequency_offset=0.03, clock_ppm=40, delay_samples=7.3)
    link.goodput(10**6)
    assert link.goodput(2 * 10**6) > dvb_s2x
    assert link.is_whole()


@pytest.mark.parametrize("levels", [(24, 9), (9, 24), (16, 1), (1, 16)])
def test_a_step_of_15_db_is_followed_within_half_a_second(levels):
    link = WiredLink(lag=3, esn0_db=levels[0])
    link.goodput(10**6)
    link.channel.change(esn0_db=levels[1])
    link.goodput(HALF_A_SECOND)
    soon = link.goodput(HALF_A_SECOND)
    assert soon == pytest.approx(link.goodput(15 * 10**5), rel=0.1)
    assert link.is_whole()


@pytest.mark.parametrize("lag", [2, 8])
def test_an_amplifier_costs_it_little_with_no_trainer(lag):
    link = WiredLink(4, lag, esn0_db=24, saturation=1.6, am_pm_rad=0.5, phase_noise_rad=0.08)
    link.goodput(1.5e6)
    assert link.goodput(10**6) > 5.6
    assert link.is_whole()


@pytest.mark.parametrize("fault", ["lost", "late", "repeated"])
def test_feedback_may_be_lost_late_or_repeated(fault):
    link, rng, past = WiredLink(esn0_db=20), np.random.default_rng(0), []

    def deliver(state):
        past.append(state)
        stale = past[max(0, len(past) - 1 - rng.integers(12))]
        return {"lost": [state] * (rng.random() < 0.3), "late": [stale], "repeated": [state, stale]}

    link.deliver = lambda state: deliver(state)[fault]
    for esn0_db in (20, 6, 14, 4, 20):
        link.channel.change(esn0_db=esn0_db)
        link.goodput(5 * 10**5)
    assert link.goodput(5 * 10**5) > 5.3
    assert link.is_whole() and link.sender.end.figures["retransmissions"] > 3


def test_packets_and_bytes_come_out_whole_once_and_in_order():
    link, rng = WiredLink(esn0_db=18), np.random.default_rng(0)
    packets = [random_bytes(size, size) for size in (0, 1, 70_000, *rng.integers(2000, size=300))]
    for index, packet in enumerate(packets):
        link.sender.pdus.add(packet)
        if index % 5 == 0:
            link.channel.change(esn0_db=rng.choice([18, 18, 8, -20]))
            link.frame(DATA[:300_000])
    link.channel.change(esn0_db=18)
    while link.sender.has_data or link.taken < 300_000:
        link.frame(DATA[:300_000])
    assert (link.packets, len(link.received), link.is_whole()) == (packets, 300_000, True)


def test_an_outage_holds_the_input_back_and_loses_nothing(monkeypatch):
    monkeypatch.setattr(arq, "WINDOW_BYTES", 100_000)
    link = WiredLink(esn0_db=15)
    link.goodput(3 * 10**5)
    link.channel.change(esn0_db=-30)
    link.goodput(2 * 10**6)
    assert link.taken - len(link.received) == 100_000
    link.channel.change(esn0_db=2)
    assert link.goodput(10**6) > 0.8
    assert link.is_whole()


def test_with_the_collector_gone_it_goes_on_safely_and_tags_each_gap():
    link = WiredLink(esn0_db=20)
    link.goodput(5 * 10**5)
    while link.sender.has_data:  # or a frame that has just failed would leave a gap of its own
        link.frame(NO_BYTES)
    link.deliver = lambda state: []
    for _ in range(10):
        link.sender.end.status()
    sent_again = link.sender.end.figures["retransmissions"]
    link.channel.change(esn0_db=16)
    assert 3.3 < link.goodput(5 * 10**5) < 4.5
    for esn0_db in (0, 16):
        link.channel.change(esn0_db=esn0_db)
        link.goodput(10**5)
    assert link.sender.end.figures["retransmissions"] == sent_again
    link.deliver = lambda state: [state]
    link.goodput(5 * 10**5)
    ((place, size),) = link.gaps
    expected = np.delete(DATA, np.s_[place : place + size])[: len(link.received)]
    assert bytes(link.received) == expected.tobytes()
    assert link.receiver.end.figures["gaps"] == 1


def test_a_receiver_that_restarts_gets_all_that_the_old_one_did_not_acknowledge():
    link = WiredLink(esn0_db=20)
    link.goodput(5 * 10**5)
    link.channel.change(esn0_db=5)
    link.frame()
    link.channel.change(esn0_db=20)
    link.frame()
    delivered = len(link.received)
    link.restart_receiver()
    assert link.goodput(10**6) > 4
    ((place, skipped),) = link.gaps
    assert place == 0 < skipped <= delivered
    assert bytes(link.received) == DATA[skipped:][: len(link.received)].tobytes()


def test_a_transmitter_that_restarts_begins_after_a_tagged_gap():
    link = WiredLink(esn0_db=20)
    link.goodput(5 * 10**5)
    link.restart_sender(run=8)
    assert link.goodput(10**6) > 5
    ((place, size),) = link.gaps
    assert size == -1
    for part in (link.received[:place], link.received[place:]):
        assert bytes(part) == DATA[: len(part)].tobytes()


def test_offsets_and_frame_numbers_wrap():
    link = WiredLink(esn0_db=20)
    link.sender.number = 2**32 - 20
    window = link.sender._sender._bytes
    window._floor = window._sent = 2**32 - 100_000
    for esn0_db in (20, 10, 20):
        link.channel.change(esn0_db=esn0_db)
        link.goodput(3 * 10**5)
    assert len(link.received) > 300_000 and [place for place, _ in link.gaps] == [0]
    assert bytes(link.received) == DATA[: len(link.received)].tobytes()


def test_a_published_model_is_used_only_where_it_wins_and_is_kept_for_the_return(monkeypatch):
    # With nothing but QPSK and 16-QAM to beat, 32 points win at 20 dB, and lose at 3 dB.
    small = {size: qam for size, qam in qam_family().items() if size[0] <= 2}
    monkeypatch.setattr(modes, "qam_family", lambda: small | {(3, 0): small[2, 0]})
    monkeypatch.setattr(modes, "_ladder", functools.cache(modes._ladder.__wrapped__))
    link, used = WiredLink(esn0_db=20), []
    for end in (link.receiver.end, link.sender.end):
        end.take(e2ephy.load("apsk32"))
    for esn0_db in (20, 3, 20):
        link.channel.change(esn0_db=esn0_db)
        link.goodput(HALF_A_SECOND)
        used.append((link.sender.end.mode.startswith("apsk32"), link.goodput(HALF_A_SECOND)))
    assert [chosen for chosen, _ in used] == [True, False, True]
    assert used[1][1] > 1.2 and used[2][1] > 4.2 and link.is_whole()


def test_a_short_packet_on_an_idle_link_waits_for_two_short_frames():
    link = WiredLink(esn0_db=10)
    for _ in range(30):
        link.frame(NO_BYTES)
    link.sender.pdus.add(b"ping")
    waited = 0
    while not link.packets:
        waited += link.frame(NO_BYTES)
    assert waited < 6500  # 13 ms at 1 MS/s, on top of the flowgraph's buffers


@pytest.mark.parametrize(
    ("name", "rate", "esn0_db"),
    [
        ("qam4", 0.2, -1),
        ("qam64", "3/4", 16.5),
        ("apsk32", 0.5, 9.5),
        ("qam1024", 0.9, 31),
        ("hamming74", 0.2, 0),
    ],
)
def test_a_fixed_ldpc_link_needs_no_setting_at_the_receiver(name, rate, esn0_db):
    sender, data = Transmitter(e2ephy.load(name), 2, "ldpc", code_rate=rate), DATA[:3000]
    receiver, air = Receiver(e2ephy.load(name), 2), channel(2, esn0_db=esn0_db + 3, clock_ppm=30)
    received, taken, idle = b"", 0, 0
    while idle < 3:
        samples, more = sender.next_frame(data[taken:])
        taken, idle = taken + more, idle + (not more)
        received += b"".join(each.stream for each in receiver.push(air(samples)))
        air.change(esn0_db=esn0_db)
    assert received == data.tobytes()
    assert receiver.end.mode.startswith(name)


def test_a_steady_links_frames_have_three_per_cent_of_overhead():
    link = WiredLink(esn0_db=15)
    link.goodput(10**6)
    assert 1 - 15_120 / np.median([link.frame() for _ in range(60)]) < 0.036


def test_frames_are_found_at_0_db():
    sender, found = Transmitter(auto(), 2), 0
    burst = np.concatenate([sender.next_frame(NO_BYTES)[0] for _ in range(5)])
    for seed in range(100):
        receiver = Receiver(auto(), 2)
        air = channel(2, esn0_db=0, frequency_offset=0.04, delay_samples=37.1 * seed, seed=seed)
        found += any(r.header.number <= 1 for r in receiver._demodulator.push(air(burst)))
    assert found >= 95


@pytest.mark.parametrize(("sends", "takes"), [("auto", "qam64"), ("psk8", "auto")])
def test_auto_at_one_end_alone_carries_the_bytes(sends, takes):
    models = [auto() if name == "auto" else e2ephy.load(name) for name in (sends, takes)]
    sender, receiver = Transmitter(models[0], 2), Receiver(models[1], 2)
    frames = [sender.next_frame(data)[0] for data in (DATA[:500], NO_BYTES, NO_BYTES)]
    assert receiver.push(np.concatenate(frames))[0].stream == DATA[:500].tobytes()


def test_a_transmitter_with_no_collector_says_so_once(caplog):
    sender = Transmitter(auto(), 2)
    for _ in range(30):
        sender.next_frame(NO_BYTES)
    assert caplog.text.count("Run 'gr-e2e collect'") == 1


def test_a_transmitter_that_no_receiver_answers_says_so(caplog):
    link = WiredLink()
    link.sender.end.handle(LinkState())
    for _ in range(1001):
        link.sender.next_frame(NO_BYTES)
    assert caplog.text.count("Give the receiver the same endpoint") == 1


@pytest.mark.parametrize(
    ("model", "code", "rate", "cause"),
    [
        *(
            ("qam64", "ldpc", bad, "expected 0.2 to 0.93")
            for bad in (0.1, 75, np.nan, "half", "1/0")
        ),
        ("qam64", "none", 0.5, 'code_rate is for code="ldpc"'),
        ("auto", "none", 0.5, "chooses its own"),
        ("auto", "convolutional", None, "chooses its own"),
    ],
)
def test_a_bad_code_gives_one_clear_line(model, code, rate, cause):
    with pytest.raises(e2ephy.E2EError, match=cause):
        Transmitter(auto() if model == "auto" else e2ephy.load(model), 2, code, code_rate=rate)


def test_no_report_makes_a_frame_that_cannot_be_sent_or_is_too_loud():
    sender, rng = WiredLink().sender, np.random.default_rng(0)
    control = sender._sender._control
    for number in range(600):
        samples = sender.next_frame(DATA[: rng.choice([0, 50, 30_000])])[0]
        assert np.mean(abs(samples) ** 2) < 1.05 * 0.15**2 and abs(samples).max() < 1
        if number % 20 == 0:
            snr_db = rng.uniform(-30, 60)
        gmi_bits = rng.choice([rng.uniform(-5, 12), min(np.log2(1 + 10 ** (snr_db / 10)), 12)])
        facts = {"snr_db": snr_db, "gmi_bits": gmi_bits, "good": bool(rng.random() < 0.8)}
        control.hear(number, FrameReport(frame=number, **facts))
        sender._sender._bytes.give_up()

"""Messages, pairing and the hub, with no sockets."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import e2ephy
from e2ephy.collector.hub import Hub
from e2ephy.collector.pairing import Pairer
from e2ephy.link.ends import ReceivingEnd, SendingEnd
from e2ephy.model import file
from e2ephy.transport import messages
from e2ephy.transport.address import Address
from e2ephy.transport.messages import ModelFile, Probe, ReceiverStatus, Samples, TransmitterStatus
from e2ephy.transport.sockets import HEARTBEAT_SECONDS

seeded = settings(derandomize=True, deadline=None, max_examples=300)
ids = st.integers(0, 2**32 - 1)
OLD, NEW = e2ephy.load("qam16"), e2ephy.load("qam64")


@seeded
@given(
    st.builds(
        Samples,
        kind=st.sampled_from(["sent", "received"]),
        run=ids,
        frame=ids,
        ticket=ids,
        body=st.binary(min_size=16, max_size=16),
    ),
    st.data(),
)
def test_a_message_round_trips_and_a_damaged_one_is_only_ever_refused(message, data):
    parts = messages.encode(message)
    assert messages.decode(parts) == message
    which = data.draw(st.integers(0, 2))
    place = data.draw(st.integers(0, len(parts[which])))
    parts[which] = (
        parts[which][:place] + data.draw(st.binary(max_size=4)) + parts[which][place + 1 :]
    )
    try:
        assert len(messages.decode(parts).symbols) > 0
    except e2ephy.E2EError as error:
        assert str(error)


@seeded
@given(
    st.lists(st.tuples(st.booleans(), st.booleans()), max_size=60),
    st.randoms(use_true_random=False),
)
def test_frames_pair_by_identity_whatever_is_lost_or_late(arrivals, random):
    queues = [
        [
            Samples(kind=kind, run=1, frame=n, ticket=n, body=bytes([n] * 8))
            for n, came in enumerate(arrivals)
            if came[end]
        ]
        for end, kind in enumerate(("sent", "received"))
    ]
    pairer, pairs = Pairer(), []
    while any(queues):
        pairs += filter(None, [pairer.add(random.choice([q for q in queues if q]).pop(0))])
    assert [(p.ticket, p.body) for p in pairs] == [
        (n, bytes([n] * 16)) for n, came in enumerate(arrivals) if all(came)
    ]


def test_a_silent_end_costs_bounded_memory_and_another_run_never_pairs():
    pairer = Pairer()
    assert not any(
        pairer.add(Samples(kind="sent", run=1, frame=n, body=bytes(8))) for n in range(1000)
    )
    assert pairer.add(Samples(kind="received", run=2, frame=999, body=bytes(8))) is None
    assert pairer.unpaired == 1000 - 256


class Bench:
    def __init__(self):
        self.sent, self.complaints, self.now = [], [], 0.0
        self.hub = Hub(lambda *message: not self.sent.append(message), self.complaints.append)

    def tell(self, peer, message):
        self.sent, self.now = [], self.now + 0.01
        self.hub.handle(peer, message, self.now)
        return [(peer, message.kind) for peer, message in self.sent]

    def transmitter(self, model=OLD, first=OLD, peer=b"tx"):
        return self.tell(
            peer, TransmitterStatus(model=model.id, first_model=first.id, probe_symbols=8)
        )

    def receiver(self, *models):
        return self.tell(b"rx", ReceiverStatus(holds=[model.id for model in models], hearing=True))


@pytest.fixture
def bench():
    bench = Bench()
    assert bench.transmitter() == [(b"tx", "fetch")]
    bench.tell(b"tx", ModelFile(kind="current", body=OLD.to_bytes()))
    assert bench.receiver(OLD) == []
    return bench


def test_the_transmitter_switches_only_after_the_receiver_holds_the_model(bench):
    assert bench.tell(b"user", ModelFile(kind="publish", body=NEW.to_bytes())) == [(b"rx", "take")]
    assert bench.transmitter() == []
    assert bench.receiver(OLD, NEW) == [(b"tx", "take")]


def test_a_damaged_model_goes_nowhere(bench):
    assert bench.tell(b"user", ModelFile(kind="publish", body=NEW.to_bytes()[:-1])) == []
    assert "damaged" in bench.complaints[0]


def test_a_transmitter_restarted_on_another_model_keeps_it(bench):
    bench.now += 5
    bench.transmitter(NEW, NEW, b"again")
    bench.tell(b"again", ModelFile(kind="current", body=NEW.to_bytes()))
    assert bench.receiver(OLD) == [(b"rx", "take")]
    assert bench.hub.state(bench.now).wanted == NEW.id


def test_a_second_transmitter_is_named_and_ignored(bench):
    bench.transmitter(NEW, NEW, b"other")
    assert "second transmitter" in bench.complaints[0]
    assert bench.hub.state(bench.now).transmitter.model == OLD.id


def test_probes_keep_to_their_share_and_their_power():
    end = SendingEnd(OLD, None, "bits", 64, 0.25)
    for ticket in range(64):
        end.handle(Probe(kind="probe", ticket=ticket, body=messages.symbol_bytes(np.ones(64))))
    assert sum(end.next_probe(has_data=True) is not None for _ in range(100)) == 25
    for symbols, cause in (([4.2] + [0] * 63, "cap"), ([2] * 64, "power"), ([np.nan] * 64, "NaN")):
        with pytest.raises(e2ephy.E2EError, match=cause):
            end.handle(Probe(kind="probe", ticket=0, body=messages.symbol_bytes(np.array(symbols))))


@pytest.mark.parametrize(
    ("is_connected", "taken", "seconds"), [(False, False, 2), (True, True, 2), (True, False, 15)]
)
def test_a_collector_that_stalls_is_waited_for_longer_than_one_that_is_gone(
    is_connected, taken, seconds
):
    end, beats = SendingEnd(OLD, Address.parse("127.0.0.1:9"), "bits", 64, 0.25), 0  # never started
    end.handle(messages.LinkState(taken=taken))
    end.handle(messages.LinkState())
    end._peer.is_connected = is_connected
    while end.has_collector:
        beats += bool(end.status())
    assert beats * HEARTBEAT_SECONDS == pytest.approx(seconds)


@pytest.mark.parametrize("endpoint", ["tcp://*:5750", "tcp://0.0.0.0:5750", "radio.example:5750"])
def test_an_endpoint_off_loopback_needs_keys(endpoint):
    with pytest.raises(e2ephy.E2EError, match="gr-e2e keys"):
        Address.parse(endpoint)


def test_an_endpoint_may_be_typed_loosely_but_not_wrongly():
    assert {
        str(Address.parse(e)) for e in ("localhost:9", " TCP://127.0.0.1:9/", "127.0.0.1:9")
    } == {"tcp://127.0.0.1:9"}
    for endpoint in ("5750", "udp://127.0.0.1:9", "127.0.0.1:99999", "tcp://127.0.0.1"):
        with pytest.raises(e2ephy.E2EError, match="expected the form"):
            Address.parse(endpoint)


@pytest.mark.parametrize(("scale", "cause"), [(np.nan, "NaN"), (2, "power 4")])
def test_an_end_itself_refuses_a_model_that_is_unsafe(scale, cause):
    tensors = OLD._tensors() | {"codebook": np.float32(scale) * OLD._tensors()["codebook"]}
    forged = file.pack(tensors, {"constraint": "average", "origin": {}, "n0": None})
    end = SendingEnd(OLD, None, "bits", 64, 0.25)
    with pytest.raises(e2ephy.E2EError, match=cause):
        end.handle(ModelFile(kind="take", body=forged))
    assert end.model is OLD


def test_pairs_that_no_trainer_takes_are_dropped_and_counted(bench):
    for number in range(50):
        for peer, kind in ((b"tx", "sent"), (b"rx", "received")):
            bench.tell(peer, Samples(kind=kind, run=1, frame=number, body=bytes(8)))
    assert bench.hub.state(bench.now).figures["dropped"] == 50


def test_what_an_end_could_not_send_is_counted_too(bench):
    end = ReceivingEnd(OLD, Address.parse("127.0.0.1:9"), "bits", lambda _: None)  # never started
    for number in range(300):
        end.report_probe(1, number, np.ones(8))
    bench.tell(b"rx", end.status())
    assert bench.hub.state(bench.now).figures["dropped"] == 300 - 256


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        ([b"gr-e2e/2", b"{}", b""], "gr-e2e/1"),
        ([b"gr-e2e/1", b" " * 70_000, b""], "limit"),
        ([b"gr-e2e/1", b"[" * 60_000, b""], "not valid"),
        ([b"gr-e2e/1", b'{"kind": "probe", "ticket": 1}', bytes(8 * 2**17)], "65536 symbols"),
    ],
    ids=range(4),
)
def test_a_message_past_the_limits_is_refused(parts, cause):
    with pytest.raises(e2ephy.E2EError, match=cause):
        messages.decode(parts)

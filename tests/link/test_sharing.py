"""A collector that more than its one link reaches, or that stalls."""

from contextlib import ExitStack

import numpy as np
import pytest
from helpers import PlainLink, noise, python, turned, wait_for

import e2ephy
from e2ephy.collector.hub import Hub
from e2ephy.transport.client import LinkClient
from e2ephy.transport.messages import (
    Hello,
    ModelFile,
    ReceiverStatus,
    Samples,
    TransmitterStatus,
)

OLD, NEW = e2ephy.load("qam16"), turned("qam16", 0.3)


def test_ends_are_matched_by_the_run_that_the_receiver_hears(address, caplog):
    a, b = PlainLink(address), PlainLink(address)
    with ExitStack() as stack, LinkClient(address, "trainer", 60) as link:
        for plain in (a, b):
            stack.push(plain)
            plain._thread.start()
        wait_for(lambda: a.receiver.end.run is not None and b.receiver.end.run is not None)
        a.sender.end.start()
        b.receiver.end.start()
        wait_for(lambda: link.state.transmitter and link.state.receiver)
        b.sender.end.start()
        a.receiver.end.start()
        link.publish(NEW)
        assert np.allclose(link.exchange([noise(5040) / 2])[0], noise(5040) / 2, atol=0.03)
        wait_for(lambda: a.receiver.end.figures["swaps"] and caplog.text.count("is taken") == 2)
        assert (a.sender.end.model.id, b.sender.end.model.id) == (NEW.id, OLD.id)
        # The other link moves up when this one leaves, and does not inherit its model.
        a.sender.end.stop()
        wait_for(lambda: (end := link.state.transmitter) and end.run == b.sender.end.run)
        wait_for(lambda: link.state.wanted == OLD.id and link.state.receiver.hearing)
    assert [plain.receiver.end.figures["frames_bad"] for plain in (a, b)] == [0, 0]
    assert b.sender.end.model.id == OLD.id


@pytest.mark.parametrize("run", [0, None])
def test_receivers_that_cannot_be_told_apart_all_get_the_model_first(run):
    sent = []
    hub = Hub(lambda peer, message: not sent.append((peer, message.kind)), lambda _: None)

    def hear(peer, *models):
        holds = [model.id for model in models]
        hub.handle(peer, ReceiverStatus(holds=holds, hearing=True, run=run), 0)

    hub.handle(b"tx", TransmitterStatus(model=OLD.id, first_model=0, probe_symbols=1, run=run), 0)
    hub.handle(b"tx", ModelFile(kind="current", body=OLD.to_bytes()), 0)
    hub.handle(b"user", Hello(kind="trainer"), 0)
    hear(b"theirs", OLD)
    hear(b"ours", OLD)
    hub.handle(b"user", ModelFile(kind="publish", body=NEW.to_bytes()), 0)
    hear(b"theirs", OLD, NEW)
    assert (b"ours", "take") in sent and (b"tx", "take") not in sent
    hear(b"ours", OLD, NEW)
    assert (b"tx", "take") in sent
    for peer, kind in ((b"tx", "sent"), (b"ours", "received")):
        hub.handle(peer, Samples(kind=kind, run=0, frame=1, body=bytes(8)), 0)
    assert sent[-1] == (b"user", "pair")


STALLED = """
import time
from e2ephy.transport.address import Address
from e2ephy.transport.messages import Hello, Probe
from e2ephy.transport.sockets import Listener, Peer

def visit(listener):
    peer = Peer(Address.parse(listener.endpoint), lambda: Hello(kind="trainer"), print)
    peer.start()
    while not list(listener.receive(100)):
        pass
    return peer

listener = Listener(Address.parse("127.0.0.1:0"), print)
peer = visit(listener)
for ticket in range(600):
    peer.send(Probe(kind="probe", ticket=ticket, body=bytes(800)))
    time.sleep(0.001)
peer.stop()
time.sleep(6)
while list(listener.receive(100)):
    pass
visit(listener).stop()
listener.close()
"""


def test_a_collector_that_stalls_while_a_peer_floods_it_and_leaves_carries_on():
    result = python(STALLED, timeout=120)
    assert result.returncode == 0, result.stderr

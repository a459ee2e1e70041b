"""An adaptive link between the real blocks, with a real collector."""

import numpy as np
import pmt
import pytest
from gnuradio import blocks, e2e, gr
from graphs import Feed, running
from helpers import collector_thread, random_bytes, wait_for


class Dropouts(gr.sync_block):
    """Silences the last `length` samples of every `period`."""

    def __init__(self, period, length):
        super().__init__("dropouts", [np.complex64], [np.complex64])
        self.period, self.length = period, length

    def work(self, inputs, outputs):
        places = (self.nitems_read(0) + np.arange(len(inputs[0]))) % self.period
        outputs[0][:] = inputs[0] * (places < self.period - self.length)
        return len(places)


class Link(gr.top_block):
    def __init__(self, endpoint, source=None, dropouts=(150_000, 30_000), **options):
        super().__init__()
        self.sender = e2e.transmitter("auto", endpoint=str(endpoint), **options)
        self.receiver = e2e.receiver("auto", endpoint=str(endpoint))
        self.source, self.dropouts, self.sink = source, Dropouts(*dropouts), blocks.vector_sink_b()
        air = blocks.throttle(8, 1e6), self.dropouts, e2e.channel(esn0_db=20, clock_ppm=20)
        self.connect(*filter(None, [source]), self.sender, *air, self.receiver, self.sink)

    def figure(self, name):
        return self.receiver.status()[name]

    def gaps(self):
        return [(t.offset, pmt.to_long(t.value)) for t in self.sink.tags()]


def test_a_file_arrives_whole_through_dropouts_and_then_the_flowgraph_ends(address):
    data = random_bytes(200_001)
    link = Link(address, blocks.vector_source_b(list(data)))
    link.run()
    assert bytes(link.sink.data()) == data and not link.gaps()
    assert link.sender.status()["retransmissions"] >= link.figure("retransmissions") > 0


def test_a_link_with_a_collector_of_its_own_leaves_its_most_robust_mode():
    link = Link(e2e.collector(), blocks.vector_source_b(list(range(256)), True), (1, 0))
    first = {}

    def settled():
        """Bytes that waited for a retransmission come at once, and lift the recent goodput."""
        status = link.receiver.status()
        trouble = status["frames_bad"] + status["frames_lost"] + status["retransmissions"]
        calm = status["symbols"] - first.setdefault(trouble, status["symbols"])
        return calm > 600_000 and status["goodput"] > 5 and status

    with running(link):
        assert 0.75 < wait_for(settled)["gmi_share"] < 1


def test_pdus_arrive_once_and_in_order_through_dropouts(address):
    packets = [b"", random_bytes(100_000), *(random_bytes(500, seed) for seed in range(100))]
    link, arrived = Link(address), blocks.message_debug()
    link.msg_connect(link.receiver, "pdus", arrived, "store")
    with running(link):
        for packet in packets:
            vector = pmt.init_u8vector(len(packet), list(packet))
            link.sender.to_basic_block()._post(pmt.intern("pdus"), pmt.cons(pmt.PMT_NIL, vector))
        wait_for(lambda: arrived.num_messages() >= len(packets))
    vectors = [pmt.cdr(arrived.get_message(i)) for i in range(arrived.num_messages())]
    assert [bytes(pmt.u8vector_elements(vector)) for vector in vectors] == packets
    assert link.figure("retransmissions") > 0


def test_a_burst_lasts_until_its_bytes_are_acknowledged(address):
    link, air = Link(address, Feed(), (1, 1), burst=True), blocks.vector_sink_c()
    link.connect(link.sender, air)

    def edges():
        return [str(tag.key) for tag in air.tags()]

    with running(link):
        link.source.chunks.put(b"hello")
        wait_for(lambda: link.sender.status()["frames"] > 20)
        assert edges() == ["tx_sob"]
        link.dropouts.length = 0
        wait_for(lambda: len(edges()) == 2)
        link.source.chunks.put(b" again")
        link.source.chunks.put(None)
        link.wait()
    assert edges() == ["tx_sob", "tx_eob"] * 2
    assert air.tags()[2].offset == air.tags()[1].offset + 1
    assert bytes(link.sink.data()) == b"hello again"


def test_gaps_are_tagged_while_the_collector_is_away_and_end_when_it_returns():
    data = random_bytes(100_003)
    with collector_thread() as address:
        link = Link(address, blocks.vector_source_b(list(data), True))
        link.start()
        wait_for(lambda: link.figure("retransmissions"))
        gaps_before = link.gaps()
    try:
        assert not gaps_before
        wait_for(lambda: link.figure("gaps") > 1)
        with collector_thread(str(address)):
            resent = link.figure("retransmissions")
            wait_for(lambda: link.figure("retransmissions") > resent)
            gaps, size = link.figure("gaps"), link.figure("bytes")
            wait_for(lambda: link.figure("bytes") > size + 150_000)
            assert link.figure("gaps") == gaps
    finally:
        link.stop()
        link.wait()
    places = np.arange(len(received := link.sink.data()))
    for at, size in link.gaps():
        places[at:] += size
    assert np.array_equal(received, np.frombuffer(data, np.uint8)[places % len(data)])


@pytest.mark.parametrize("model", ["auto", "qam64"])
def test_a_link_with_no_collector_delivers_a_file_and_ends(model):
    graph, sink, data = gr.top_block(), blocks.vector_sink_b(), random_bytes(9001)
    ends = e2e.transmitter(model, code="ldpc"), e2e.channel(esn0_db=18), e2e.receiver("auto")
    graph.connect(blocks.vector_source_b(list(data)), *ends, sink)
    graph.run()
    assert bytes(sink.data()) == data

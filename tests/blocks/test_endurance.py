"""One bad message, one long run or one bad stretch of air must not take the rest down."""

import gc
import weakref
from pathlib import Path

import numpy as np
import pmt
from gnuradio import blocks, e2e, gr
from graphs import run, running
from helpers import channel, modulate, random_bytes, wait_for

from e2ephy.phy import frame


def pdu(data):
    return pmt.cons(pmt.PMT_NIL, pmt.init_u8vector(len(data), list(data)))


def test_messages_that_cannot_be_used_are_dropped_and_counted(monkeypatch, capfd):
    monkeypatch.setattr("e2ephy.link.pdus.MAX_QUEUED_BYTES", 10_000)
    graph, sender, receiver = gr.top_block(), e2e.transmitter(), e2e.receiver()
    encoder, arrived = e2e.encoder("qam16"), blocks.message_debug()
    graph.connect(sender, blocks.throttle(8, 2e6), receiver)
    graph.connect(blocks.null_source(1), blocks.throttle(1, 1e4), encoder, blocks.null_sink(8))
    graph.msg_connect(receiver, "pdus", arrived, "store")
    floats = pmt.cons(pmt.PMT_NIL, pmt.init_f32vector(1, [1.0]))
    with running(graph):
        for message in (pmt.intern("hello"), floats, pdu(bytes(10_001)), pdu(b"last")):
            sender.to_basic_block()._post(pmt.intern("pdus"), message)
        encoder.to_basic_block()._post(pmt.intern("model"), pmt.cdr(pdu(b"no model")))
        wait_for(lambda: arrived.num_messages() and encoder.messages_dropped)
    assert bytes(pmt.u8vector_elements(pmt.cdr(arrived.get_message(0)))) == b"last"
    assert (sender.status()["pdus_dropped"], sender.failure, encoder.failure) == (3, None, None)
    assert "dropped a message" in capfd.readouterr().err


def test_six_hundred_flowgraphs_leave_memory_and_segments_flat():
    receivers, segments = weakref.WeakSet(), []
    for _ in range(600):
        receivers.add(receiver := e2e.receiver("qam64"))
        link = e2e.transmitter("qam64"), e2e.channel(esn0_db=30), receiver
        assert (
            bytes(run(blocks.vector_source_b(list(b"hi")), *link, blocks.vector_sink_b())) == b"hi"
        )
        segments.append(Path("/proc/self/maps").read_text().count("rw-s"))
    assert len(receivers) < 20
    assert max(segments[300:]) < 1.5 * max(segments[:50])


def test_a_block_outlives_the_hierarchical_block_that_made_it():
    def build(graph, sink):
        inner = gr.hier_block2("modem", *[gr.io_signature(1, 1, 1)] * 2)
        inner.connect(inner, e2e.transmitter(), e2e.receiver(), inner)
        graph.connect(blocks.vector_source_b([1, 2, 3]), inner, sink)

    build(graph := gr.top_block(), sink := blocks.vector_sink_b())
    e2e.channel()  # making a block lets go of those that no flowgraph has
    gc.collect()
    graph.run()
    assert sink.data() == [1, 2, 3]


def test_the_byte_stream_tags_every_gap():
    size, data = 3776, random_bytes(12 * 3776)
    frames = modulate(data).reshape(-1, 2 * frame.VERSION_1.length)
    frames[[0, 3, 4]] = 0
    frames[8] = channel(2, esn0_db=15)(frames[8])
    sink, receiver = blocks.vector_sink_b(), e2e.receiver()
    received = bytes(run(blocks.vector_source_c(frames.ravel()), receiver, sink))
    gaps = [(tag.offset, str(tag.key), pmt.to_long(tag.value)) for tag in sink.tags()]
    assert gaps == [(0, "e2e_gap", -1), (2 * size, "e2e_gap", -1), (5 * size, "e2e_gap", size)]
    kept = np.delete(np.frombuffer(data, np.uint8).reshape(-1, size), [0, 3, 4, 8], 0)
    assert (received, receiver.status()["gaps"]) == (kept.tobytes(), 3)

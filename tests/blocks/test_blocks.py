import gc
import inspect
import runpy
import time

import numpy as np
import pmt
import pytest
import yaml
from gnuradio import blocks, digital, dtv, e2e, fec, gr
from graphs import Feed, run, running
from helpers import ROOT, channel, noise, python, random_bytes, turned, wait_for

import e2ephy
from e2ephy.channels.settings import ChannelSettings
from e2ephy.phy import frame
from e2ephy.recording.export import exported
from e2ephy.transport.client import LinkClient


def source(data):
    return blocks.vector_source_b(list(data))


def tags(sink, key):
    return [(tag.offset, pmt.to_python(tag.value)) for tag in sink.tags() if str(tag.key) == key]


@pytest.mark.parametrize("size", [0, 1, 37_075])
@pytest.mark.parametrize(("code", "esn0_db"), [("none", 33), ("convolutional", 19)])
def test_bytes_arrive_first_and_last_included(size, code, esn0_db):
    air = e2e.channel(esn0_db=esn0_db, delay_samples=99.5, clock_ppm=50, frequency_offset=0.03)
    data, link = random_bytes(size), (e2e.transmitter(code=code), air, e2e.receiver())
    assert bytes(run(source(data), *link, blocks.vector_sink_b())) == data


def test_bytes_are_identical_across_twelve_published_swaps(address, learned):
    feed, sink, graph = Feed(), blocks.vector_sink_b(), gr.top_block()
    receiver = e2e.receiver(endpoint=str(address))
    graph.connect(
        feed, e2e.transmitter(endpoint=str(address)), blocks.throttle(8, 4e6), receiver, sink
    )
    models = [
        learned,
        *map(e2ephy.load, ("qam4", "qam256", "hamming84")),
        *(turned("qam64", k) for k in range(1, 9)),
    ]
    sent = b""
    with running(graph), LinkClient(address, "observer", 60) as link:
        for swaps, model in enumerate(models, 1):
            feed.chunks.put(chunk := random_bytes(40_001, swaps))
            sent += chunk
            link.publish(model)
            wait_for(lambda swaps=swaps: receiver.status()["swaps"] == swaps)
        feed.chunks.put(None)
        graph.wait()
    assert bytes(sink.data()) == sent
    assert receiver.status()["frames_lost"] == receiver.status()["frames_bad"] == 0


def test_a_silent_source_stops_neither_frames_nor_probes(address):
    feed, graph = Feed(), gr.top_block()
    graph.connect(
        feed,
        e2e.transmitter(endpoint=str(address)),
        blocks.throttle(8, 2e6),
        e2e.receiver(endpoint=str(address)),
    )
    with running(graph), LinkClient(address, "trainer", 60) as link:
        assert np.allclose(
            link.exchange([noise(5040, power=0.5)])[0], noise(5040, power=0.5), atol=0.03
        )


def test_pdus_of_any_size_arrive_and_the_status_port_counts():
    packets = [b"", b"x", random_bytes(20_000), *(random_bytes(50, seed) for seed in range(100))]
    graph, sender, receiver = gr.top_block(), e2e.transmitter(), e2e.receiver()
    arrived, statuses = blocks.message_debug(), blocks.message_debug()
    graph.connect(
        sender, blocks.throttle(8, 2e6), e2e.channel(esn0_db=30, frequency_offset=0.01), receiver
    )
    graph.msg_connect(receiver, "pdus", arrived, "store")
    graph.msg_connect(receiver, "status", statuses, "store")
    with running(graph):
        for packet in packets:
            sender.to_basic_block()._post(
                pmt.intern("pdus"),
                pmt.cons(pmt.PMT_NIL, pmt.init_u8vector(len(packet), list(packet))),
            )
        wait_for(lambda: arrived.num_messages() == len(packets))
        seen = statuses.num_messages()
        wait_for(lambda: statuses.num_messages() > seen)
    assert [
        bytes(pmt.u8vector_elements(pmt.cdr(arrived.get_message(i)))) for i in range(len(packets))
    ] == packets
    status = pmt.to_python(statuses.get_message(seen))
    assert (status["snr_db"], status["frequency_offset"]) == pytest.approx((30, 0.01), rel=0.05)
    assert status["frames_good"] > 5


def test_a_burst_is_tagged_for_uhd_and_then_the_transmitter_falls_silent():
    feed, sink, graph = Feed(), blocks.vector_sink_c(), gr.top_block()
    graph.connect(feed, e2e.transmitter(burst=True), sink)
    with running(graph):
        for count in (1, 2):
            feed.chunks.put(b"hello")
            wait_for(lambda count=count: len(tags(sink, "tx_eob")) == count)
    size = 3 * 2 * frame.VERSION_1.length
    assert (tags(sink, "tx_sob"), tags(sink, "tx_eob")) == (
        [(0, True), (size, True)],
        [(size - 1, True), (2 * size - 1, True)],
    )
    assert (
        bytes(run(blocks.vector_source_c(sink.data()), e2e.receiver(), blocks.vector_sink_b()))
        == b"hellohello"
    )


def test_the_soft_bits_of_bad_frames_feed_gr_fec():
    bits, graph = np.random.default_rng(0).integers(2, size=40 * 1024), gr.top_block()
    coding = (1024, 7, 2, [109, 79], 0)
    encoder = fec.extended_encoder(
        fec.cc_encoder_make(*coding, fec.CC_TAILBITING, False), None, "11"
    )
    decoder = fec.extended_decoder(
        fec.cc_decoder.make(*coding, -1, fec.CC_TAILBITING, False), None, puncpat="11"
    )
    receiver, soft = e2e.receiver("qam16"), blocks.vector_sink_f()
    good, decoded = blocks.vector_sink_b(), blocks.vector_sink_b()
    graph.connect(
        source(bits),
        encoder,
        blocks.pack_k_bits_bb(8),
        e2e.transmitter("qam16"),
        e2e.channel(esn0_db=14),
        receiver,
        good,
    )
    graph.connect((receiver, 1), soft)
    graph.connect((receiver, 1), blocks.multiply_const_ff(0.2), decoder, decoded)
    graph.run()
    assert np.array_equal(decoded.data(), bits)
    assert sum(size for _, size in tags(soft, "packet_len")) == 2 * len(bits)
    assert False in [ok for _, ok in tags(soft, "payload_ok")]


@pytest.mark.parametrize("name", ["qam64", "hamming74", "qam1024"])
def test_the_symbol_blocks_agree_with_the_model(name):
    model = e2ephy.load(name)
    sent = np.random.default_rng(0).integers(model.messages, size=70_001)
    feed, sink = (
        (blocks.vector_source_b, blocks.vector_sink_b)
        if model.messages <= 256
        else (blocks.vector_source_s, blocks.vector_sink_s)
    )
    assert np.array_equal(
        run(feed(sent.tolist()), e2e.encoder(name), blocks.vector_sink_c()),
        model.encode(sent).ravel(),
    )
    y = channel(esn0_db=10)(model.encode(sent))
    assert np.array_equal(
        run(blocks.vector_source_c(y.ravel()), e2e.decoder(name), sink()), model.decode(y)
    )
    assert np.allclose(
        run(blocks.vector_source_c(y.ravel()), e2e.soft_decoder(name, 0.1), blocks.vector_sink_f()),
        model.llr(y, 0.1).ravel(),
    )


@pytest.mark.parametrize("inline", [False, True])
def test_the_taps_probe_and_swap_models_without_touching_the_data(address, inline):
    feed, sink, graph = Feed(), blocks.vector_sink_b(), gr.top_block()
    link_options = {"endpoint": str(address), "inline": inline}
    encoder, decoder = e2e.encoder("qam16"), e2e.decoder("qam16")
    sent_tap = e2e.sent_tap("qam16", probe_symbols=100, **link_options)
    received_tap = e2e.received_tap("qam16", **link_options)
    graph.connect(
        feed,
        blocks.stream_to_tagged_stream(1, 1, 50, "packet_len"),
        encoder,
        sent_tap,
        e2e.channel(1, esn0_db=35),
        received_tap,
        decoder,
        sink,
    )
    graph.msg_connect(sent_tap, "model", encoder, "model")
    graph.msg_connect(received_tap, "model", decoder, "model")
    chunk, fed = bytes(np.random.default_rng(0).integers(16, size=500, dtype=np.uint8)), []
    feed.chunks.get = lambda timeout: (
        (time.sleep(timeout) or fed.append(chunk) or chunk) if not done else None
    )
    done = False
    with running(graph), LinkClient(address, "trainer", 60) as link:
        for angle in (0.4, 0.8):
            assert np.allclose(
                link.exchange([noise(100, power=0.5)])[0], noise(100, power=0.5), atol=0.1
            )
            link.publish(turned("qam16", angle))
            wait_for(
                lambda angle=angle: (
                    turned("qam16", angle).id in [value for _, value in tags(sink, "e2e_model")]
                )
            )
        with pytest.raises(e2ephy.E2EError, match="built for 16"):
            link.publish(e2ephy.load("qam64"))
        done = True
        graph.wait()
    assert bytes(sink.data()) == b"".join(fed)


def test_set_model_changes_each_blocks_model():
    other, chain = turned("qam16", 0.8), [e2e.encoder("qam16"), e2e.decoder("qam16")]
    modem, points = [e2e.transmitter(), e2e.receiver()], blocks.vector_sink_c()
    for block in chain + modem:
        block.set_model(other)
    graph, sinks = gr.top_block(), [blocks.vector_sink_b() for _ in range(2)]
    for each, sink in zip((chain, modem), sinks, strict=True):
        graph.connect(source(range(16)), *each, sink)
    graph.connect(chain[0], points)
    graph.run()
    assert [sink.data() for sink in sinks] == [list(range(16))] * 2
    assert np.array_equal(points.data(), other.codebook.ravel())
    with pytest.raises(e2ephy.E2EError, match="built for 16"):
        chain[0].set_model("qam4")


def test_blocks_made_inside_a_function_outlive_it():
    def build(graph, sink):
        graph.connect(source(b"abc"), e2e.transmitter(), e2e.channel(), e2e.receiver(), sink)

    build(graph := gr.top_block(), sink := blocks.vector_sink_b())
    gc.collect()
    graph.run()
    assert bytes(sink.data()) == b"abc"


def test_a_bad_message_ends_the_program_with_a_clear_error_and_no_torch_or_socket():
    result = python(
        "import os, sys\nfrom gnuradio import blocks, e2e, gr\ngraph = gr.top_block()\n"
        "graph.connect(blocks.vector_source_b([3, 16], True), e2e.encoder('qam16'), "
        "blocks.null_sink(8))\n"
        "graph.connect(blocks.vector_source_b([3]), e2e.transmitter(), "
        "e2e.receiver())\ngraph.run()\n"
        "print('torch' in sys.modules, any('socket' in "
        "os.path.realpath(f'/proc/self/fd/{n}') for n in range(3, 99)))",
        timeout=120,
    )
    assert (result.returncode, result.stdout) == (1, "False False\n")
    assert result.stderr == "e2e.encoder: message 16 is outside this model's 0 to 15\n"


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: e2e.transmitter("missing.safetensors"), "no model"),
        (lambda: e2e.transmitter(sps=1), "sps is 1"),
        (lambda: e2e.transmitter(code="turbo"), "turbo"),
        (lambda: e2e.receiver(endpoint="tcp://0.0.0.0:1"), "keys"),
        (lambda: e2e.channel(snr=3), "'snr'"),
    ],
)
def test_bad_settings_are_refused_when_the_block_is_made(make, cause):
    with pytest.raises(e2ephy.E2EError, match=cause):
        make()


@pytest.mark.parametrize("name", e2e.__all__)
def test_companions_defaults_are_the_constructors(name):
    described = yaml.safe_load((ROOT / f"gr-e2e/grc/e2e_{name}.block.yml").read_text())
    shown = {
        p["id"]: p["default"] if p["dtype"] == "string" else eval(p["default"])
        for p in described["parameters"]
        if p["id"] != "type" and "default" in p
    }
    defaults = {
        p.name: p.default
        for p in inspect.signature(getattr(e2e, name)).parameters.values()
        if p.default is not p.empty
    }
    assert shown == defaults | (ChannelSettings().model_dump() if name == "channel" else {})
    for port in described.get("inputs", []) + described.get("outputs", []):
        assert f"{port.get('label', port.get('id'))}:" in described["documentation"]


def test_an_export_passes_through_the_stock_blocks_unchanged(learned, tmp_path):
    for model in (learned, e2ephy.load("hamming84")):
        (tmp_path / "book.py").write_bytes(exported(model, ".py"))
        constellation = runpy.run_path(tmp_path / "book.py")["constellation"]
        points = run(
            source(range(16)),
            digital.constellation_encoder_bc(constellation),
            blocks.vector_sink_c(),
        )
        assert np.array_equal(points, model.codebook.ravel())
        assert run(
            blocks.vector_source_c(points),
            digital.constellation_decoder_cb(constellation),
            blocks.vector_sink_b(),
        ) == list(range(16))


@pytest.mark.parametrize(("name", "kind"), [("apsk16", dtv.MOD_16APSK), ("apsk32", dtv.MOD_32APSK)])
def test_apsk_is_dvb_s2s(name, kind):
    ours = e2ephy.load(name).codebook[:, 0]
    modulator = dtv.dvbs2_modulator_bc(dtv.FECFRAME_NORMAL, dtv.C3_4, kind, dtv.INTERPOLATION_OFF)
    theirs = np.array(run(source(range(len(ours))), modulator, blocks.vector_sink_c()))
    np.testing.assert_allclose(ours, theirs / np.mean(abs(theirs) ** 2) ** 0.5, atol=1e-5)


@pytest.mark.parametrize("most", [7, 1000])
def test_the_data_is_the_same_however_the_scheduler_splits_it(most):
    graph, sink, messages = gr.top_block(), blocks.vector_sink_b(), blocks.vector_sink_b()
    data = random_bytes(5000)
    graph.connect(
        source(data), e2e.transmitter(), e2e.channel(delay_samples=3.5), e2e.receiver(), sink
    )
    graph.connect(
        source(np.arange(999) % 16),
        e2e.encoder("hamming74"),
        blocks.copy(8),
        e2e.decoder("hamming74"),
        messages,
    )
    graph.run(most)
    assert (bytes(sink.data()), messages.data()) == (data, list(np.arange(999) % 16))


def test_the_taps_pass_on_packets_of_any_length_with_the_users_own_tags():
    lengths, graph, sink = [3, 200_000, 3, 64, 64, 70_000], gr.top_block(), blocks.vector_sink_c()
    starts, symbols = np.cumsum([0, *lengths[:-1]]).tolist(), noise(sum(lengths))
    given = [
        gr.python_to_tag((start, pmt.intern(key), pmt.from_long(value), pmt.PMT_F))
        for start, length in zip(starts, lengths, strict=True)
        for key, value in (("packet_len", length), ("mine", -start))
    ]
    feed = blocks.vector_source_c(symbols, False, 1, given)
    graph.connect(feed, e2e.sent_tap("bpsk"), e2e.received_tap("bpsk"), sink)
    graph.run()
    assert np.allclose(sink.data(), symbols)
    assert tags(sink, "packet_len") == list(zip(starts, lengths, strict=True))
    assert tags(sink, "packet_num") == [(start, number) for number, start in enumerate(starts)]
    assert tags(sink, "e2e_model") == [(start, e2ephy.load("bpsk").id) for start in starts]
    assert tags(sink, "mine") == [(start, -start) for start in starts]

import gc
from dataclasses import replace

import numpy as np
import pmt
import pytest
from gnuradio import blocks, e2e, gr
from graphs import run, running
from helpers import noise, python, wait_for
from stages import typical_stage

import e2ephy
from e2ephy.dsp.pulse import transmit_filter

X = transmit_filter(noise(10_000), 4)


def staged(stage):
    return replace(e2ephy.load("qam4"), stage=stage)


def tagged(samples, key, offsets):
    tags = [gr.python_to_tag((at, pmt.intern(key), pmt.from_long(at), pmt.PMT_F)) for at in offsets]
    return blocks.vector_source_c(samples.tolist(), tags=tags)


@pytest.mark.parametrize("size", [0, 1, 100, len(X)])
def test_a_finite_stream_comes_out_whole_with_its_tags_in_place(size):
    places, sink = sorted({0, size // 2, size - 1}) if size else [], blocks.vector_sink_c()
    output = run(tagged(X[:size], "mark", places), e2e.predistorter(typical_stage()), sink)
    np.testing.assert_allclose(output, typical_stage()(X[:size]), atol=1e-5)
    assert [(t.offset, pmt.to_long(t.value)) for t in sink.tags()] == [(at, at) for at in places]


def test_each_burst_goes_out_whole_and_on_its_own():
    source, ends = tagged(X, "tx_eob", [9000, 9002, 20_000]), [9001, 9003, 20_001]
    output = run(source, e2e.predistorter(typical_stage()), blocks.vector_sink_c())
    expected = np.concatenate([typical_stage()(burst) for burst in np.split(X, ends)])
    np.testing.assert_allclose(output, expected, atol=1e-5)


def test_the_flowgraph_ends_when_what_follows_does_though_nothing_names_the_block():
    graph, sink = gr.top_block(), blocks.vector_sink_c()
    source, head = blocks.vector_source_c(X.tolist(), True), blocks.head(8, 30_000)
    graph.connect(source, e2e.predistorter(typical_stage()), head, sink)
    gc.collect()
    graph.run()
    np.testing.assert_allclose(sink.data(), typical_stage()(X)[:30_000], atol=1e-5)


def test_models_swap_with_no_lost_sample_and_bad_ones_are_dropped():
    first, second = e2ephy.Stage.backoff(20, 4), e2ephy.Stage.backoff(0, 4)
    graph, sink, block = gr.top_block(), blocks.vector_sink_c(), e2e.predistorter(first)
    graph.connect(blocks.vector_source_c(X.tolist(), True), blocks.throttle(8, 2e5), block, sink)
    graph.msg_connect(strobe := blocks.message_strobe(pmt.PMT_T, 20), "strobe", block, "model")

    def now_gives(stage):
        start = max(sink.nitems_read(0) - 100, 0)
        recent = np.array(sink.data()[start : start + 100])
        expected = stage(X).take(range(start, start + 100), mode="wrap")
        return len(recent) == 100 and np.allclose(recent, expected, atol=1e-6)

    with running(graph):
        wait_for(lambda: block.messages_dropped and now_gives(first))
        block.set_model(second)
        wait_for(lambda: now_gives(second))
        data = staged(first).to_bytes()
        strobe.set_msg(pmt.init_u8vector(len(data), list(data)))
        wait_for(lambda: now_gives(first))
    output = np.array(sink.data())
    matches = [abs(output - np.resize(stage(X), len(output))) < 1e-6 for stage in (first, second)]
    assert (matches[0] | matches[1]).all()


def test_it_runs_a_model_file_with_no_torch(tmp_path):
    staged(typical_stage()).save(path := tmp_path / "m.safetensors")
    code = f"import sys; from gnuradio import e2e; e2e.predistorter({str(path)!r})"
    result = python(f"{code}; print('torch' in sys.modules)")
    assert result.stdout == "False\n", result.stderr


def test_the_encoder_says_once_that_it_runs_no_stage(caplog):
    encoder = e2e.encoder(model := staged(typical_stage()))
    encoder.set_model(model)
    output = run(blocks.vector_source_b([3, 0]), encoder, blocks.vector_sink_c())
    assert np.array_equal(output, model.codebook[[3, 0], 0])
    assert caplog.text.count("e2e.predistorter") == 1

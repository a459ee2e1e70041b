import runpy

import numpy as np
import pytest
from gnuradio import blocks, digital, e2e
from graphs import run
from helpers import channel

import e2ephy
from e2ephy.model.labels import label_bits
from e2ephy.recording.export import expected_error_rates, exported


@pytest.mark.parametrize("most_items", [600, 10**6])
def test_with_no_n0_the_block_follows_the_noise(most_items):
    model, size = e2ephy.load("qam64"), 50_000
    sent = np.random.default_rng(0).integers(64, size=size)
    y = np.concatenate([channel(esn0_db=db)(model.encode(sent)) for db in (14, 30, 14)])
    block = e2e.soft_decoder("qam64")
    block.set_max_noutput_items(most_items)
    llr = np.reshape(run(blocks.vector_source_c(y.ravel()), block, blocks.vector_sink_f()), (3, -1))
    lost = np.logaddexp(0, llr * (1 - 2.0 * label_bits(64)[sent].ravel())).reshape(3, size, 6)
    gmi = 6 - lost[:, 5000:-5000].sum(2).mean(1) / np.log(2)
    assert gmi == pytest.approx([4.38, 6, 4.38], abs=0.04)


def test_a_trained_decoder_is_told_the_noise_too(learned):
    y = channel(esn0_db=8)(learned.codebook)
    block = e2e.soft_decoder(learned, 0.2)
    llr = run(blocks.vector_source_c(y.ravel()), block, blocks.vector_sink_f())
    np.testing.assert_allclose(llr, learned.llr(y, 0.2).ravel(), atol=1e-4)
    assert not np.allclose(llr, learned.decoder.llr(y).ravel(), atol=1)


def test_the_stock_decoder_does_as_the_export_says_with_the_points_as_they_arrive(tmp_path):
    link = channel(esn0_db=22, saturation=1.6, am_pm_rad=0.5, phase_noise_rad=0.1)
    model = e2ephy.learn(link, 32, budget=4096)
    (tmp_path / "book.py").write_bytes(exported(model, ".py"))
    book, sent = runpy.run_path(tmp_path / "book.py"), np.arange(50_000) % 32
    y = link(model.encode(sent)).ravel()
    rates = [np.mean(model.decode(y) != sent)]
    for name in ("received", "constellation"):
        stock = digital.constellation_decoder_cb(book[name])
        rates.append(np.mean(run(blocks.vector_source_c(y), stock, blocks.vector_sink_b()) != sent))
    assert rates[0] < rates[1] < rates[2] / 3
    assert expected_error_rates(model) == pytest.approx(rates, rel=0.4)

import itertools

import numpy as np
import pytest

from e2ephy.fec.convolutional import ConvolutionalCode


def test_the_encoder_is_gr_fecs():
    fec, blocks = (pytest.importorskip(f"gnuradio.{name}") for name in ("fec", "blocks"))
    from graphs import run

    bits = np.random.default_rng(0).integers(2, size=512, dtype=np.uint8)
    theirs = fec.cc_encoder_make(512, 7, 2, [109, 79], 0, fec.CC_TERMINATED, False)
    chain = blocks.vector_source_b(bits.tolist()), fec.encoder(theirs, 1, 1), blocks.vector_sink_b()
    assert run(*chain) == ConvolutionalCode().encode(bits).tolist()


@pytest.mark.parametrize("generators", [(109, 79), (0o133, 0o171, 0o165)])
def test_the_decoder_finds_the_likeliest_codeword(generators):
    code, rng = ConvolutionalCode(generators), np.random.default_rng(0)
    words = np.array(list(itertools.product([0, 1], repeat=10)), np.uint8)
    signs = np.array([2.0 * code.encode(word) - 1 for word in words])
    for llr in rng.normal(0, 2, (200, signs.shape[1])):
        assert np.array_equal(code.decode(llr, 10), words[(signs @ llr).argmax()])


def test_a_long_block_survives_noise_nan_and_wrong_certainties():
    code, rng = ConvolutionalCode(), np.random.default_rng(0)
    bits = rng.integers(2, size=30_000, dtype=np.uint8)
    llr = 12 * (2.0 * code.encode(bits) - 1 + rng.normal(0, 0.4, 60_012))
    llr[::1000], llr[500::1000] = np.nan, -np.inf * llr[500::1000]
    assert np.array_equal(code.decode(llr, len(bits)), bits)

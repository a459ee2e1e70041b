import numpy as np
import pytest
from helpers import awgn_rate, channel, noise

import e2ephy


@pytest.mark.parametrize(("name", "esn0_db"), [("qam16", 0), ("qam16", 25), ("qam64", 15)])
def test_qam_is_estimated_within_0_03_bit(name, esn0_db):
    model = e2ephy.load(name)
    x = model.encode(np.random.default_rng(0).integers(model.messages, size=50_000))
    estimate = e2ephy.estimate_mi(x, channel(esn0_db=esn0_db, gain_db=-80)(x))
    assert estimate.bits == pytest.approx(awgn_rate(model.codebook, esn0_db), abs=0.03)
    assert (estimate.caveat, estimate.stderr < 0.015) == (None, True)


def test_six_bits_of_gaussian_input_are_estimated_and_a_nan_is_counted():
    x = noise(50_000)
    y = x + noise(50_000, 1, 1 / 63)
    y[7] = np.nan
    estimate = e2ephy.estimate_mi(x, y)
    assert (estimate.bits, estimate.dropped) == (pytest.approx(6, abs=0.03), 1)


def test_a_small_sample_is_neither_overrated_nor_trusted():
    x = e2ephy.load("qam16").encode(np.random.default_rng(0).integers(16, size=200))
    perfect, unrelated = e2ephy.estimate_mi(x, x), e2ephy.estimate_mi(x, noise((200, 1)))
    assert 3.5 < perfect.bits <= 4
    assert unrelated.bits < 0.05
    assert perfect.caveat and unrelated.caveat


def test_a_link_that_changes_is_flagged_as_such_and_not_as_too_few_pairs():
    x = noise(8000)
    y = x + noise(8000, 1) * np.tile(np.repeat([0.1, 0.5], 2000), 2)
    assert "differs between stretches" in e2ephy.estimate_mi(x, y).caveat


def test_more_information_than_the_sample_can_show_is_flagged():
    assert "may be higher" in e2ephy.estimate_mi(noise(3000), noise(3000)).caveat


@pytest.mark.parametrize(
    ("x", "y", "cause"),
    [(noise(99), noise(98), "same"), (noise(9), noise(9), "needs 64"), (["a"], ["b"], "numbers")],
)
def test_bad_pairs_name_their_cause(x, y, cause):
    with pytest.raises(e2ephy.E2EError, match=cause):
        e2ephy.estimate_mi(x, y)

import numpy as np
import pytest

from e2ephy.errors import E2EError
from e2ephy.fec.ldpc import ITERATIONS, Ldpc
from e2ephy.fec.matrix import MatrixCode


def qpsk(sent, esn0_db, rng):
    snr = 10 ** (esn0_db / 10)
    return 2 * snr * (2.0 * sent - 1) + 2 * snr**0.5 * rng.standard_normal(len(sent))


def trial(code, esn0_db, rng):
    bits = rng.integers(0, 2, code.k, np.uint8)
    return bits, qpsk(code.encode(bits), esn0_db, rng)


def delivers(code, bits, llr):
    decoded = code.decode(llr)
    return decoded.valid and np.array_equal(decoded.bits, bits)


def test_every_size_decodes_in_noise():
    rng = np.random.default_rng(0)
    for k in np.geomspace(300, 2**17, 150).astype(int):
        rate = rng.uniform(0.2, 0.93)
        code = Ldpc(k, int(k / rate), tuned=k % 2 == 1)
        assert delivers(code, *trial(code, 16 * rate - 4.5, rng)), (code.k, code.n)


# At these levels floating-point belief propagation loses 10% of blocks (benchmarks/ldpc.py).
@pytest.mark.parametrize(
    ("k", "n", "esn0_db"), [(3000, 15000, -4.39), (6150, 15000, -0.51), (13500, 15000, 6.19)]
)
def test_the_waterfall_is_that_of_belief_propagation(k, n, esn0_db):
    code, rng = Ldpc(k, n), np.random.default_rng(1)
    assert sum(delivers(code, *trial(code, esn0_db, rng)) for _ in range(100)) >= 80


def test_tuned_codes_decode_where_the_standard_repeats_bits_and_fails():
    rng = np.random.default_rng(2)
    standard, tuned = Ldpc(16000, 60000), Ldpc(16000, 60000, tuned=True)
    assert sum(delivers(tuned, *trial(tuned, -2.97, rng)) for _ in range(10)) >= 8
    assert sum(delivers(standard, *trial(standard, -2.97, rng)) for _ in range(10)) <= 2


@pytest.mark.parametrize("seed", [135675, 136285, 153812, 156448])
def test_blocks_escape_trapping_sets_that_hold_them_when_all_checks_speak_alike(seed):
    code = Ldpc(1000, 2000)
    assert delivers(code, *trial(code, 1.7, np.random.default_rng(seed)))


def test_easy_and_hopeless_blocks_both_end_early():
    code, rng = Ldpc(11250, 15000), np.random.default_rng(3)
    easy, hopeless = (code.decode(trial(code, level, rng)[1]) for level in (6, 1))
    assert easy.valid and easy.iterations <= 4
    assert not hopeless.valid and hopeless.iterations < ITERATIONS / 3
    assert code.decode(trial(code, 3.9, rng)[1], iterations=2)[1:] == (False, 2)


@pytest.mark.parametrize("value", [0, np.nan])
def test_silence_is_not_taken_for_the_zero_codeword(value):
    assert not Ldpc(1000, 2000).decode(np.full(2000, value)).valid


@pytest.mark.parametrize("n", [10000, 13000, 45000])
def test_llrs_may_be_missing_huge_infinite_and_even_wrong(n):
    code, rng = Ldpc(9000, n), np.random.default_rng(4)
    bits, llr = trial(code, 10, rng)
    llr[::3] *= np.inf
    llr[1::7] *= 1e30
    llr[::201], llr[5::201] = np.nan, 0
    llr[3::1500] *= -1
    assert delivers(code, bits, llr)


@pytest.mark.parametrize(("longer", "esn0_db"), [(12000, 0), (100_000, -9)])
def test_further_bits_rescue_a_block_even_past_the_end_of_the_mother_code(longer, esn0_db):
    code = Ldpc(4000, 5000, longer)
    bits, llr = trial(code, esn0_db, np.random.default_rng(5))
    assert not Ldpc(4000, 5000, longer // 2).decode(llr[: longer // 2]).valid
    assert delivers(code, bits, llr)


@pytest.mark.parametrize("shape", [199, 201, (1, 200)])
def test_llrs_of_another_shape_are_refused(shape):
    with pytest.raises(E2EError, match="expected 200 LLRs"):
        Ldpc(100, 200).decode(np.zeros(shape))


@pytest.fixture(scope="module")
def regular():
    """A random (3, 6) code, whose threshold is an Eb/N0 of 1.1 dB."""
    rng = np.random.default_rng(6)
    return MatrixCode(1998, [row for _ in range(3) for row in rng.permutation(1998).reshape(-1, 6)])


def test_any_matrix_has_its_waterfall(regular):
    rng = np.random.default_rng(7)
    low, high = (regular.failures(qpsk(np.ones(400_000), level, rng)) for level in (0.7, 2))
    assert len(low) == 200 and regular.rate == 0.5
    assert low.mean() > 0.9 and high.mean() < 0.03


def test_blocks_fare_the_same_together_as_alone(regular):
    margins = qpsk(np.ones(150 * 1998), 1.3, np.random.default_rng(8))
    together = regular.failures(margins)
    assert 0.1 < together.mean() < 0.9
    assert together.tolist() == [regular.failures(each)[0] for each in margins.reshape(150, -1)]


def test_a_wrong_codeword_and_an_erased_block_are_failures(regular):
    assert regular.failures(np.repeat([9, -9, 0, np.nan], 1998)).tolist() == [0, 1, 1, 1]


@pytest.mark.parametrize("checks", [[], [[]], [[0, 4]], [[-1, 2]]])
def test_checks_outside_the_code_are_refused(checks):
    with pytest.raises(E2EError, match="a code needs checks"):
        MatrixCode(4, checks)

import hashlib

import numpy as np
import pytest

from e2ephy.errors import E2EError
from e2ephy.fec.ldpc import Ldpc
from e2ephy.fec.lifting import MESSAGE_COLUMNS, lift

# What Sionna 2.2's LDPC5GEncoder(k, n) makes of message(k). The sizes reach every set of lifting
# sizes in both base graphs, and both sides of the standard's thresholds.
SIONNA = {
    (40, 120): "3a06f9d1683c7a4e",
    (192, 400): "8e692e270233cd0e",
    (193, 250): "c41db6a807954132",
    (292, 320): "303ab3ad5d408ee2",
    (293, 320): "09a431a38a728a86",
    (560, 2800): "b4d40f10e2952954",
    (561, 1000): "a2fc3bc1dfc3c32c",
    (640, 1280): "74bf7c737505c215",
    (641, 3205): "188997e3ad05c295",
    (1000, 1500): "bb95808bc46b699f",
    (1144, 1300): "c200bdea70499f85",
    (1400, 2800): "72e521321d0d0812",
    (2080, 4000): "94c1c3845a936b31",
    (2400, 5000): "a752f1f08e7040c1",
    (3520, 9000): "60c89e9fcfc8d92d",
    (3824, 5708): "8da855e7b9dd427c",
    (3840, 15360): "96bc5714cbec3464",
    (3825, 6000): "58572ab7d87c60fa",
    (4576, 4920): "0194b1b3a2253c66",
    (4928, 9000): "9343662faa9b446c",
    (5280, 15840): "8a7b4534d17f52d2",
    (6150, 15000): "01efe1112a37cd0c",
    (7000, 9000): "39b3c2e113573ef5",
    (7744, 8300): "ba4e938e47ff63dc",
    (8448, 25344): "4a35227121b21a8c",
    (8448, 8900): "e420c9b653c1f24a",
}


def message(k):
    return np.unpackbits(np.frombuffer(hashlib.shake_128(b"%d" % k).digest(k), np.uint8))[:k]


def digest(bits):
    return hashlib.sha256(bits.tobytes()).hexdigest()[:16]


@pytest.mark.parametrize(("k", "n"), SIONNA)
def test_codewords_are_those_of_an_independent_5g_encoder(k, n):
    assert digest(Ldpc(k, n).encode(message(k))) == SIONNA[k, n]


@pytest.mark.parametrize("tuned", [False, True])
@pytest.mark.parametrize(("k", "n"), [(3000, 15000), (8449, 15000), (45001, 60000), (2**17, 2**18)])
def test_long_codewords_are_systematic_and_satisfy_every_check(k, n, tuned):
    code, bits = Ldpc(k, n, 8 * k, tuned=tuned), message(k)
    size, starts, columns, shifts = code.lifting
    sent, systematic = code.encode(bits), k - code.punctured
    assert np.array_equal(sent[:systematic], bits[code.punctured :])
    filler = np.zeros(MESSAGE_COLUMNS[code.graph] * size - k, np.uint8)
    parity = sent[systematic : systematic + (len(starts) - 1) * size]
    word = np.concatenate([bits, filler, parity]).reshape(-1, size)
    terms = [np.roll(word[column], -shift) for column, shift in zip(columns, shifts, strict=True)]
    assert not np.bitwise_xor.reduceat(terms, starts[:-1]).any()


def test_a_longer_codeword_starts_with_the_shorter_and_then_wraps_round():
    bits = message(900)
    short, code = Ldpc(900, 1000).encode(bits), Ldpc(900, 1000, 7000)
    long, period = code.encode(bits), 900 + 44 * code.lifting.size
    assert np.array_equal(long[:1000], short)
    assert np.array_equal(long[period:], long[:-period])


@pytest.mark.parametrize(
    "sizes", [(39, 100), (2**17 + 1, 2**18), (951, 1000), (500, 0), (500, 900, 899), (500, 2**23)]
)
def test_sizes_out_of_range_are_refused(sizes):
    with pytest.raises(E2EError, match="an LDPC code"):
        Ldpc(*sizes)


@pytest.mark.parametrize("bits", [np.zeros(99), np.zeros((1, 100)), np.zeros(0), np.full(100, 2)])
def test_anything_but_k_bits_is_refused(bits):
    with pytest.raises(E2EError, match="expected 100 bits"):
        Ldpc(100, 200).encode(bits)


@pytest.mark.parametrize(
    ("graph", "needed", "size", "copies"), [(1, 2046, 256, 8), (2, 615, 208, 3)]
)
def test_the_second_lifting_is_the_documented_one(graph, needed, size, copies):
    standard, lifted, first = lift(graph, size), lift(graph, needed), MESSAGE_COLUMNS[graph]
    assert lifted.size == size * copies
    for row, start in enumerate(standard.starts[:-1]):
        for edge in range(start, standard.starts[row + 1]):
            column = standard.columns[edge]
            fixed = column >= first + 4 or (column >= first and row < 4)
            turn = 0 if fixed else (68 * (row + 1) + column) ** 3 % 65521 % copies
            assert lifted.shifts[edge] == standard.shifts[edge] + size * turn

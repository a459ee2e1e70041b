import numpy as np
import pytest
from helpers import noise, random_bytes
from hypothesis import given, settings
from hypothesis import strategies as st

import e2ephy
from e2ephy.fec.matcher import Matcher
from e2ephy.link.chunks import Chunk, Stream, read_chunks
from e2ephy.link.modes import HIGHEST_RATE, Mode, rate_index
from e2ephy.model.power import PEAK_CAP
from e2ephy.phy import frame
from e2ephy.phy.header import CODE_RATES, RUN_BITS, Header, Kind, read_header
from e2ephy.phy.mcs import Mcs
from e2ephy.phy.modulation import ModelModulation, join_planes, qam_family

seeded = settings(derandomize=True, deadline=None)
HEADER = Header(1, 2, 3, Kind.BYTES, format=frame.version_2(6, 0))


@seeded
@given(st.lists(st.integers(1, 1000), min_size=2, max_size=8), st.integers(500, 40_000), st.data())
def test_the_matcher_keeps_its_composition_and_loses_next_to_nothing(weights, length, data):
    matcher = Matcher(tuple(weights), length)
    fill = data.draw(st.sampled_from([0, 255, None]))
    block = np.frombuffer(random_bytes(max(matcher.size, 0), length), np.uint8)
    block = block if fill is None else np.full_like(block, fill)
    if matcher.size > 0:
        symbols = matcher.match(block)
        assert np.array_equal(matcher.unmatch(symbols), block)
        counts = np.bincount(symbols, minlength=len(weights))
        assert abs(counts - length * np.array(weights) / sum(weights)).max() <= 1
        entropy = -(counts[counts > 0] @ np.log2(counts[counts > 0] / length))
        assert entropy - 8 * matcher.size < 12 + len(weights) * np.log2(length) / 2 + len(weights)


def test_symbols_of_another_composition_do_no_harm():
    matcher = Matcher((5, 2, 1), 3000)
    for value in (0, 2, 7, 255):
        assert not matcher.unmatch(np.full(3000, value, np.uint8)).any()


@pytest.mark.parametrize("qam", qam_family().values(), ids=lambda qam: qam.name)
def test_every_qam_carries_its_bytes_at_unit_power_at_any_rate_that_the_link_may_choose(qam):
    rates = CODE_RATES[rate_index(Mode(qam), 0) : rate_index(Mode(qam), HIGHEST_RATE) + 1]
    for units in (3, 9):
        for rate in rates:
            Mcs(qam, units * frame.UNIT, rate, True)
    for rate in rates[[0, -1]]:
        mcs = Mcs(qam, 5040, rate, True)
        x = mcs.pack(HEADER, data := random_bytes(mcs.capacity))
        assert np.mean(abs(x) ** 2) == pytest.approx(1, abs=0.04) and abs(x).max() ** 2 < PEAK_CAP
        assert mcs.unpack(HEADER, qam.llr(x, 1e-5))[0] == data
        assert mcs.unpack(HEADER._replace(run=5), qam.llr(x, 1e-5))[0] is None


@pytest.mark.parametrize("size", [(1, 0), (3, 0), (4, 3)])
def test_qams_llrs_and_gmi_are_exact(size):
    qam, n0 = qam_family()[size], 0.05
    points, log_shares = qam.plane()
    sent = np.random.default_rng(0).choice(
        len(points),
        20_000,
        p=np.exp(log_shares, dtype=float) / np.exp(log_shares, dtype=float).sum(),
    )
    y = points[sent] + noise(len(sent), 1, n0)
    weights = np.exp(log_shares - abs(y[:, None] - points) ** 2 / n0, dtype=float)
    labels = np.arange(len(points))[:, None] >> np.arange(2 * qam.bits)[::-1] & 1
    exact = np.log((weights @ labels + 1e-300) / (weights @ (1 - labels) + 1e-300))
    llr, planes = qam.llr(y, n0), labels[sent].reshape(-1, qam.bits).T.astype(np.uint8, "C")
    np.testing.assert_allclose(
        llr.T.reshape(exact.shape).clip(-20, 20), exact.clip(-20, 20), atol=0.01
    )
    for gmi_bits in (qam.gmi_bits(llr, planes), qam.blind_gmi_bits(llr)):
        assert gmi_bits == pytest.approx(qam.awgn_gmi_bits(n0), abs=0.04)


def test_square_qam_is_the_classical_design():
    model, qam = e2ephy.load("qam64"), qam_family()[3, 0]
    assert qam.id == model.id and np.allclose(qam.plane()[0], model.codebook[:, 0])
    planes = np.random.default_rng(0).integers(2, size=(6, 99), dtype=np.uint8)
    assert np.array_equal(
        ModelModulation(model).symbols(planes), model.encode(join_planes(planes))[:, 0]
    )


@seeded
@given(
    st.integers(1, 32), st.integers(0, 3), st.booleans(), st.integers(0, 1023), st.integers(0, 7)
)
def test_a_version_2_header_tells_its_frames_format(units, pilots, spare, rate, drive):
    layout = frame.version_2(units, pilots, spare)
    header = Header(2**RUN_BITS - 1, 2**32 - 1, 9, Kind.IDLE, False, 0, layout, rate, drive)
    header = header._replace(adaptive=not spare, staged=bool(units % 2))
    assert read_header(header.symbols() + noise(frame.HEADER, rate, 0.25)) == header


@seeded
@given(st.binary(max_size=60))
def test_any_bytes_give_only_chunks_that_they_hold(block):
    assert block.startswith(b"".join(chunk.to_bytes() for chunk in read_chunks(block)))
    chunks = [Chunk(Stream.PDUS, 7, 5, block, True, 3), Chunk(Stream.BYTES, 2**32 - 1, 0)]
    assert list(read_chunks(b"".join(each.to_bytes() for each in chunks) + bytes(3))) == chunks

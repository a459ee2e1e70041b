"""Targets on the air: what any transmitter within range could send, with right checksums."""

from contextlib import suppress

import numpy as np
from hostile import draws

from e2ephy import E2EError
from e2ephy.fec.ldpc import Ldpc
from e2ephy.fec.matcher import Matcher
from e2ephy.link.arq import ReceiveWindow, SendWindow
from e2ephy.link.auto import auto
from e2ephy.link.chunks import Chunk, Stream, read_chunks
from e2ephy.link.harq import Parity
from e2ephy.link.modem import Receiver
from e2ephy.phy import frame
from e2ephy.phy.header import CODE_RATES, RUN_BITS, Header, Kind, read_header
from e2ephy.phy.mcs import Mcs
from e2ephy.phy.modulation import modulation_of, qam_family
from e2ephy.phy.modulator import frame_samples
from e2ephy.transport.messages import decode, encode


def any_header(rng, run, number, model):
    """Return a header of either version, with any value in each of its other fields."""
    kind, flag = Kind(rng.choice([0, 1, 1, 2, 2, 3])), rng.random() < 0.8
    if rng.random() < 0.15:
        return Header(run, number, model, kind, flag, rng.choice([0, 1, 8191, rng.randrange(8192)]))
    layout = frame.version_2(rng.choice([1, 2, 3, 3, 32]), rng.randrange(4), rng.random() < 0.2)
    rate = rng.choice([0, 1, 1023, rng.randrange(1024), rng.randrange(700, 1000)])
    drive, staged = rng.randrange(8), rng.random() < 0.5
    return Header(run, number, model, kind, False, 0, layout, rate, drive, flag, staged)


def header(rng):
    """Every header comes back as it was, and damage gives its fields or nothing."""
    sent = any_header(rng, rng.getrandbits(RUN_BITS), rng.getrandbits(32), rng.getrandbits(32))
    symbols = sent.symbols()
    assert read_header(symbols) == sent
    start = rng.randrange(len(symbols))
    symbols[start : start + rng.randrange(99)] *= rng.choice([0, -1, 1j, 1e30, np.nan])
    # The versions differ by the checksum's mask, so a turn of 180 degrees there swaps them.
    assert (heard := read_header(symbols)) is None or heard.fields() == sent.fields()


def any_chunk(rng, offset, size):
    data = rng.choice([bytes, rng.randbytes, lambda n: b"\xff" * n])(
        rng.randint(0, min(size, 9000))
    )
    back, ahead = rng.choice([0, 9, 2**24 - 1]), rng.choice([0, 0, 3, 2**32 - 1])
    return Chunk(Stream(rng.randrange(2)), draws.near(rng, offset, 500), back, data, False, ahead)


def receiver(rng):
    """No frame makes a receiver raise, or stops its heartbeat."""
    receiver, model, number = Receiver(auto(), 2), draws.model(rng), rng.choice([0, 2**32 - 3])
    modulations = rng.sample(list(qam_family().values()), 2)
    with suppress(E2EError):
        receiver.end.take(model)
        modulations += [modulation_of(model)] * 2
    receiver.end._send = lambda message: decode(encode(message))
    for _ in range(8):
        modulation, number = rng.choice(modulations), draws.near(rng, number + 1, 1)
        sent = any_header(rng, draws.near(rng, 7, 0, 2**RUN_BITS), number, modulation.id)
        payload = draws.symbols(rng, (sent.format.payload, 1))
        if sent.format.version == 2 and sent.kind == Kind.PARITY:
            start, bits = rng.choice([0, 1, 1152, 4000, 65_535]), rng.randrange(8)
            sent = sent._replace(model=Parity(start, rng.randint(0, 3), bits).packed())
        elif sent.format.version == 2 and rng.random() < 0.6:
            with suppress(E2EError):
                mcs = Mcs(modulation, sent.format.payload, CODE_RATES[sent.rate], sent.adaptive)
                chunks = (any_chunk(rng, 0, mcs.capacity // 3).to_bytes() for _ in range(4))
                payload = mcs.pack(sent, b"".join(chunks)[: mcs.capacity])
        samples = frame_samples(sent, payload, 2)
        if rng.random() < 0.2:
            start = rng.randrange(len(samples))
            samples[start : start + rng.randrange(3000)] = rng.choice([0, 9, 3e38, np.nan, np.inf])
        receiver.push(samples, soft=True)
        decode(encode(receiver.end.status()))


def chunks(rng):
    """Whatever chunks come, what is delivered or skipped adds up to what is acknowledged."""
    windows, counts, offset = (ReceiveWindow(), ReceiveWindow()), [0, 0], 0
    for _ in range(60):
        block = any_chunk(rng, offset := offset + rng.randrange(200), 300).to_bytes()
        for chunk in read_chunks(draws.damaged(rng, block) if rng.random() < 0.2 else block):
            for data, gap in windows[chunk.stream].add(chunk):
                assert gap >= 0 and not (data and gap)
                counts[chunk.stream] += len(data) + gap
    assert all(end % 2**31 == counts[0] % 2**31 for _, end in windows[0].ranges()[:1])


def arq(rng):
    """Frames and reports that are lost, late or repeated cost no byte and no packet."""
    stream, loss = Stream(rng.randrange(2)), rng.choice([0, 0.3, 0.7])
    sender, receiver, pieces = SendWindow(stream), ReceiveWindow(), []
    written = [rng.randbytes(rng.choice([0, 1, 70, 900])) for _ in range(12)]
    for data in written:
        sender.write(data)
    frames, reports = [], []
    for number in range(400):
        is_calm = number > 80
        space = 300 if is_calm else rng.randint(0, 300)
        frames.append(b"".join(chunk.to_bytes() for chunk in sender.fill(number, space)))
        assert len(frames[-1]) <= space
        if is_calm or rng.random() > loss:
            for block in (frames[-1], rng.choice(frames))[: 2 - is_calm]:
                pieces += [piece for chunk in read_chunks(block) for piece in receiver.add(chunk)]
            reports.append((receiver.ranges(), number))
            sender.acknowledge(*(reports[-1] if is_calm else rng.choice(reports[-5:])))
        if not sender:
            break
    arrived, join = [piece.data for piece in pieces], list if stream else b"".join
    assert not sender and not any(piece.gap for piece in pieces)
    assert join(arrived) == join(written)


def ldpc(rng):
    """A code of any size is refused or carries its bits, and any LLRs give bits."""
    k = rng.choice([39, 40, 41, 292, 3824, 8448, 8449, rng.randrange(40, 20_000)])
    n = round(k / rng.choice([0.05, 0.2, 0.95, 0.96, rng.uniform(0.2, 0.93)]))
    try:
        code = Ldpc(k, n, n + rng.choice([0, 0, 1, 30_000]), tuned=rng.random() < 0.5)
    except E2EError:
        assert k < 40 or k > 0.95 * n
        return
    numbers = draws.generator(rng)
    bits = numbers.integers(2, size=k, dtype=np.uint8)
    llr = code.encode(bits) * 24.0 - 12
    decoded = code.decode(llr)
    assert not decoded.valid or np.array_equal(decoded.bits, bits)
    assert decoded.valid or k > 0.9 * n
    odd = numbers.random(len(llr)) < rng.choice([0.01, 0.5, 1])
    llr[odd] = numbers.choice([0, np.nan, np.inf, -np.inf, 3e38, 1e-40], odd.sum())
    assert code.decode(llr).bits.max() <= 1


def shaping(rng):
    """Any bytes come back from their symbols, and any symbols give bytes."""
    weights = tuple(rng.choice([1, 1000, rng.randint(1, 1000)]) for _ in range(rng.randint(2, 8)))
    matcher = Matcher(weights, rng.choice([840, 1680, rng.randint(500, 54_000)]))
    size = max(matcher.size, 0)
    data = np.frombuffer(rng.choice([bytes(size), b"\xff" * size, rng.randbytes(size)]), np.uint8)
    if size:
        symbols = matcher.match(data)
        assert np.array_equal(matcher.unmatch(symbols), data)
        for wrong in (
            np.sort(symbols),
            np.sort(symbols)[::-1].copy(),
            symbols ^ rng.randrange(256),
        ):
            assert matcher.unmatch(wrong).shape == (size,)

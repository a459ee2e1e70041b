"""Targets on the collector's side of the link: what a peer that holds the keys could send."""

from contextlib import suppress

import numpy as np
import safetensors.numpy
from hostile import draws

from e2ephy import E2EError, load
from e2ephy.collector.hub import Hub
from e2ephy.collector.service import describe
from e2ephy.dsp.pulse import TX_RMS
from e2ephy.link.auto import auto
from e2ephy.link.modem import Transmitter
from e2ephy.phy.frame import VERSION_1
from e2ephy.transport import messages
from e2ephy.transport.messages import decode, encode

MODEL, DATA = load("qam16"), np.zeros(30_000, np.uint8)
REPORT = messages.FrameReport(frame=1, snr_db=9, gmi_bits=2, good=True)
HEARD = messages.Feedback(run=1, frame=1, silent_symbols=0, held=([(0, 9)], []), reports=[REPORT])
FIGURES = {"snr_db": 1.5, "goodput": 2.0, "frames_good": 3}
VALID = [
    encode(message)
    for message in (
        messages.TransmitterStatus(model=MODEL.id, first_model=1, probe_symbols=2, code="ldpc"),
        messages.ReceiverStatus(holds=[MODEL.id], hearing=True, figures=FIGURES, feedback=HEARD),
        messages.Hello(kind="trainer"),
        messages.Bare(kind="fetch"),
        messages.Bare(kind="goodbye"),
        messages.ModelFile(kind="publish", body=MODEL.to_bytes()),
        messages.ModelFile(kind="current", body=MODEL.to_bytes()),
        messages.Probe(kind="probe", ticket=1, body=bytes(16)),
        messages.Samples(kind="sent", run=1, frame=1, samples=1, body=bytes(16)),
        messages.Samples(kind="received", run=1, frame=1, noise_db=[1], samples=1, body=bytes(16)),
    )
]


def hub(rng):
    """Whatever a hub is sent, it raises nothing, and all that it sends can be read."""
    hub, now = Hub(lambda _, message: bool(decode(encode(message))), lambda _: None), 0.0
    for _ in range(40):
        index, kind = rng.randrange(len(VALID)), rng.randrange(6)
        protocol, head, body = VALID[index]
        if kind < 3:
            head = draws.spoiled_json(rng, head) if kind else draws.damaged(rng, head)
        body, now = draws.damaged(rng, body) if kind == 3 else body, now + rng.random() ** 8
        try:
            message = decode([protocol, head, body])
        except E2EError:
            continue
        hub.handle(bytes([rng.choice([index, index % 2, 2])]), message, now)
        describe(decode(encode(hub.state(now))))


def feedback(rng, sender, taken, snr_db):
    """Return a state that is valid, plausible enough to be heeded, and false."""
    last = draws.near(rng, sender.number - 1, 3)
    capacity = min(float(np.log2(1 + 10 ** (snr_db / 10))), 12)
    reports = [
        messages.FrameReport(
            frame=draws.near(rng, last - back, 2),
            snr_db=snr_db if rng.random() < 0.9 else draws.between(rng, -100, 100),
            gmi_bits=capacity * rng.uniform(0.6, 1)
            if rng.random() < 0.7
            else draws.between(rng, -250, 12.01),
            good=rng.random() < 0.7,
            pilots=rng.randint(0, 3),
            units=rng.choice([3, 3, 4, 32]),
        )
        for back in reversed(range(rng.choice([0, 1, 3, messages.MAX_REPORTS])))
    ]
    ranges = [
        [(draws.near(rng, end, 40_000), draws.near(rng, end, 40_000)) for _ in range(count)]
        for end, count in zip(
            (taken, 0), rng.choices([0, 1, 1, messages.MAX_RANGES], k=2), strict=True
        )
    ]
    heard = messages.Feedback(
        run=draws.near(rng, sender.end.run, 0),
        frame=last,
        silent_symbols=rng.choice([0] * 20 + [2**40]),
        held=ranges,
        reports=reports,
        kept=[draws.near(rng, last, 8) for _ in range(rng.choice([0, 4, 64]))],
    )
    receiver = messages.ReceiverStatus(holds=[sender.end.model.id], hearing=True, feedback=heard)
    return messages.LinkState(receiver=receiver)


def probe(rng, sps):
    tail = safetensors.numpy.save(draws.stage_tensors(rng, sps)) if rng.random() < 0.7 else b""
    tail = draws.damaged(rng, tail) if rng.random() < 0.1 else tail
    tail = tail[: messages.MAX_STAGE_BYTES]
    body = messages.symbol_bytes(draws.symbols(rng, (VERSION_1.payload, 1), power=2)) + tail
    wants = rng.random() < 0.5
    return messages.Probe(
        kind="probe", ticket=0, wants_waveform=wants, stage_size=len(tail), body=body
    )


def transmitter(rng):
    """No message makes a frame fail, reach full scale or pass its power, or stops the heartbeat."""
    sps, code = (
        rng.choice([2, 2, 3, 8]),
        rng.choice(["auto"] * 5 + ["ldpc", "convolutional", "none"]),
    )
    sender = Transmitter(auto(), sps) if code == "auto" else Transmitter(MODEL, sps, code)
    sender.end.run, sender.number = 7, rng.choice([0, 2**32 - 9])
    sender.end._send = lambda message: decode(encode(message))
    sender.end.handle(messages.LinkState())
    taken, snr_db, meddling = 0, 10.0, rng.choice([0, 0.1, 0.4])
    is_meddled_with = meddling > 0  # with feedback alone, it sends only its own points
    for _ in range(40):
        snr_db = draws.between(rng, -100, 100) if rng.random() < 0.15 else snr_db
        sender.end.handle(decode(encode(feedback(rng, sender, taken, snr_db))))
        if rng.random() < meddling:
            take = messages.ModelFile(kind="take", body=draws.model_file(rng, sps))
            with suppress(E2EError):
                sender.end.handle(decode(encode(rng.choice([take, probe(rng, sps)]))))
        if rng.random() < 0.1:
            sender.pdus.add(bytes(rng.choice([0, 9, 9000])))
        samples, more = sender.next_frame(DATA[: rng.choice([0, 50, len(DATA)])])
        most = 2.01 if is_meddled_with else 1.1
        assert abs(samples).max() < 1 and np.mean(abs(samples) ** 2) < most * TX_RMS**2
        decode(encode(sender.end.status()))
        taken += more

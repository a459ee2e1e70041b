"""The blocks beside GNU Radio's own, in flowgraphs, in million items for each CPU-second.

Every figure is a whole flowgraph's, with default buffers, its source and sink included.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import harness
import numpy as np
import pmt
import stock
from gnuradio import blocks, channels, digital, e2e, filter, gr

import e2ephy
from e2ephy.channels.settings import ChannelSettings
from e2ephy.channels.simulator import Simulator
from e2ephy.link.modem import Transmitter
from e2ephy.model.labels import label_bits
from e2ephy.phy.payload import Code

sys.path.insert(0, str(harness.ROOT / "tests"))
from stages import typical_stage

SNR_DB = {16: 22, 64: 28, 256: 34}
RNG = np.random.default_rng(0)
DATA = RNG.integers(256, size=2**18, dtype=np.uint8)


def speed(source: np.ndarray, make: stock.Chain, seconds: float = 0.5) -> float:
    """Return the best rate of a chain that is fed `source` in a loop for about `seconds`."""
    feed = blocks.vector_source_c if source.dtype.kind == "c" else blocks.vector_source_b
    count, best = len(source), 0.0
    for _ in range(4):
        graph, chain = gr.top_block(), make()
        sink = blocks.null_sink(chain[-1].output_signature().sizeof_stream_item(0))
        head = blocks.head(source.itemsize, count)
        graph.connect(feed(source.tolist(), True), head, *chain, sink)
        started = time.process_time()
        graph.run()
        rate = count / (time.process_time() - started)
        status = chain[0].status() if isinstance(chain[0], e2e.receiver) else {}
        if status.get("snr_db") is not None:
            assert status["frames_good"] > 9 * (status["frames_bad"] + 1), status
        best, count = max(best, rate), max(count, int(rate * seconds))
    return best / 1e6


def waveform(
    model: e2ephy.Model, code: Code = "none", rate: float | None = None, **impairments: object
) -> np.ndarray:
    """Return whole frames, of 2 million samples in all, that can be looped without a seam."""
    sender = Transmitter(model, 2, code, code_rate=rate)
    frames = [sender.next_frame(DATA)[0] for _ in range(201)]
    size = 2_200_000 // len(frames[0]) * len(frames[0])
    settings = ChannelSettings(frequency_offset=20_000 / size, **impairments)
    return Simulator(settings, 2)(np.concatenate(frames))[:size]


def compare(what: str, ours: float, theirs: float) -> None:
    """Print one row."""
    harness.row(what, f"{ours:.1f}", f"{theirs:.2f}", f"{ours / theirs:.2f}")


def learned(name: str, messages: int, length: int = 1, **impairments: float) -> e2ephy.Model:
    """Return a model that is learned once and then kept."""
    path, channel = harness.RESULTS / f"speed-{name}.safetensors", ChannelSettings(**impairments)
    if not path.exists():
        harness.RESULTS.mkdir(exist_ok=True)
        e2ephy.learn(Simulator(channel), messages, length, 16_384 * length).save(path)
    return e2ephy.load(path)


def receivers(model: e2ephy.Model) -> None:
    """Time whole receivers, in samples."""
    faults = {"echoes": [(1.5, 0.2j)], "iq_gain_db": 0.5, "iq_skew_samples": 0.2, "dc": 0.1}
    samples = waveform(model, esn0_db=SNR_DB[model.messages])
    fastest = max(speed(samples, chain, 0.3) for chain in stock.receivers(model))
    cases = {f"Receiver, {model.messages} points": samples}
    if model.messages == 64:
        cases["The same, with echoes and I/Q faults"] = waveform(model, esn0_db=32, **faults)
        cases["The same, searching in noise"] = waveform(model, esn0_db=-40)
        cases["The same, convolutional code"] = waveform(model, "convolutional", esn0_db=19)
        cases["The same, LDPC at rate 3/4"] = waveform(model, "ldpc", 0.75, esn0_db=19)
        qam, eva = e2ephy.load("qam64"), {"profile": "EVA", "doppler": 7e-6}
        cases["64-QAM, LDPC at rate 3/4, 1 dB to spare"] = waveform(qam, "ldpc", 0.75, esn0_db=16.3)
        cases["The same, on EVA at 25 dB"] = waveform(qam, "ldpc", 0.75, esn0_db=25, **eva)
    for label, case in cases.items():
        compare(label, speed(case, lambda: [e2e.receiver(model)], 1), fastest)


def senders(model: e2ephy.Model) -> None:
    """Time the transmitter, in samples, and the encoder."""
    points = stock.constellation(model)
    theirs = speed(DATA, lambda: [digital.generic_mod(points, False, 2), blocks.copy(8)])
    for label, code in (
        ("Transmitter, 64 points", "none"),
        ("The same, convolutional code", "convolutional"),
        ("The same, LDPC at rate 3/4", "ldpc"),
    ):
        ours = speed(DATA, lambda code=code: [e2e.transmitter(model, code=code)])
        samples, taken = Transmitter(model, 2, code).next_frame(DATA)
        compare(label, ours * len(samples) / taken, theirs * 2 * 8 / model.bits)
    ours = speed(DATA % 64, lambda: [e2e.encoder(model)])
    theirs = speed(DATA % 64, lambda: [digital.chunks_to_symbols_bc(model.codebook.ravel())])
    compare("Encoder, 64 points", ours, theirs)


def staged(model: e2ephy.Model) -> None:
    """Time the transmitter with a stage, and the stage beside a filter of as many parameters."""
    stage, points = typical_stage(4), stock.constellation(model)
    with_stage = replace(model, stage=stage)
    ours = speed(DATA, lambda: [e2e.transmitter(with_stage, 4, "ldpc", sample_rate=20e6)])
    theirs = speed(DATA, lambda: [digital.generic_mod(points, False, 4), blocks.copy(8)])
    samples, taken = Transmitter(model, 4, "ldpc").next_frame(DATA)
    label = "Transmitter with a stage, LDPC, 4 samples a symbol"
    compare(label, ours * len(samples) / taken, theirs * 4 * 8 / model.bits)
    ours = speed(samples, lambda: [e2e.predistorter(stage)])
    theirs = speed(samples, lambda: [filter.fir_filter_ccc(1, [1j] * (stage.size // 2))])
    compare("Predistorter, beside an FIR filter of its size", ours, theirs)


def decoders(name: str, model: e2ephy.Model, esn0_db: float) -> None:
    """Time the decoders, in words."""
    sent, points = RNG.integers(model.messages, size=2**18), stock.constellation(model)
    y = Simulator(ChannelSettings(esn0_db=esn0_db))(model.encode(sent)).ravel()
    ours = speed(y, lambda: [e2e.decoder(model)])
    theirs = speed(y, lambda: [digital.constellation_decoder_cb(points)])
    compare(f"Decoder, {name}", ours / model.length, theirs / model.length)
    if name == "256 points":
        square = digital.qam_constellation(256, False).base()
        theirs = speed(y, lambda: [digital.constellation_decoder_cb(square)])
        compare("The same, beside stock's slicer for square QAM", ours, theirs)
    if model.length == 1:
        ours = speed(y, lambda: [e2e.soft_decoder(model)])
        theirs = speed(y, lambda: [digital.constellation_soft_decoder_cf(points)])
        compare(f"Soft decoder, {name}", ours, theirs)
        if name.endswith("points"):
            compare("The same, beside stock's table", ours, speed(y, stock.soft_table(model)))


def around_a_modem(size: int, before: Callable, after: Callable) -> list:
    """Return two blocks that get packets of `size`, with a copy between them for a modem."""
    packets = blocks.stream_to_tagged_stream(8, 1, size, "packet_len")
    return [packets, before(), blocks.copy(8), after()]


def channel_and_taps(samples: np.ndarray) -> None:
    """Time the simulated channel, and the two taps beside two blocks that only copy packets."""
    settings = {"esn0_db": 20, "frequency_offset": 0.01, "clock_ppm": 30, "echoes": [(1, 0.2)]}
    ours = speed(samples, lambda: [e2e.channel(**settings)])
    theirs = speed(samples, lambda: [channels.channel_model(0.1, 0.005, 1.00003, [1, 0, 0.2])])
    compare("Channel: noise, offsets and an echo", ours, theirs)
    for size in (64, 4096):
        ours = speed(samples, partial(around_a_modem, size, e2e.sent_tap, e2e.received_tap))
        copy = partial(blocks.tagged_stream_mux, 8, "packet_len")
        theirs = speed(samples, partial(around_a_modem, size, copy, copy))
        compare(f"Both taps, packets of {size:,}", ours, theirs)


def soft_loss(model: e2ephy.Model, esn0_db: float) -> float:
    """Return the GMI that the trained decoder's soft bits lose to exact ones, on white noise."""
    sent, bits = RNG.integers(model.messages, size=2**17), label_bits(model.messages)
    y = Simulator(ChannelSettings(esn0_db=esn0_db))(model.encode(sent))
    odds = np.exp(-(abs(y.astype(complex) - model.codebook.T) ** 2) * 10 ** (esn0_db / 10)) + 1e-300
    exact, signs = np.log(odds @ bits) - np.log(odds @ (1 - bits)), 1 - 2.0 * bits[sent]
    lost = np.logaddexp(0, signs * model.llr(y)) - np.logaddexp(0, signs * exact)
    return float(lost.sum(1).mean() / np.log(2))


def latency_ms(**link: str) -> float:
    """Return the longest time, at 1 MS/s, from a PDU entering the transmitter to its arrival."""
    graph, sink = gr.top_block(), blocks.message_debug()
    sender, receiver = e2e.transmitter(**link), e2e.receiver(**link)
    graph.connect(sender, blocks.throttle(8, 1e6), receiver)
    graph.msg_connect(receiver, "pdus", sink, "store")
    graph.start()
    delays = []
    for count in range(40):
        time.sleep(0.1 + 0.01 * RNG.random())
        started = time.monotonic()
        pdu = pmt.cons(pmt.PMT_NIL, pmt.make_u8vector(9, 0))
        sender.to_basic_block()._post(pmt.intern("pdus"), pdu)
        while sink.num_messages() == count:
            time.sleep(0.0005)
        delays.append(time.monotonic() - started)
    graph.stop()
    graph.wait()
    return 1e3 * max(delays)


if __name__ == "__main__":
    models = {m: learned(str(m), m, esn0_db=snr_db - 9) for m, snr_db in SNR_DB.items()}
    harness.header(["Block", "gr-e2e", "Stock", "Ratio"])
    for model in models.values():
        receivers(model)
    senders(models[64])
    staged(models[64])
    decoders("64 points", models[64], 19)
    decoders("256 points", models[256], 25)
    modes = learned("modes", 64, esn0_db=26, interferer_db=-20, interferer_frequency=0.5)
    decoders("64 points, two noise modes", modes, 19)
    decoders("256 words of 4 uses", learned("block", 256, 4, esn0_db=8), 8)
    channel_and_taps(waveform(models[64])[: 2**18])
    print(f"\nThe soft decoder's GMI is {soft_loss(models[64], 19):.4f} bit below the exact one's.")
    print(f"The longest latency at 1 MS/s was {latency_ms():.0f} ms.")
    with harness.collector() as endpoint:
        print(f'On "auto" it was {latency_ms(model="auto", endpoint=endpoint):.0f} ms.')

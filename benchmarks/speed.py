"""The blocks beside GNU Radio's own, in flowgraphs, in million items for each CPU-second.

Every figure is a whole flowgraph's, with default buffers, its source and sink included.
"""

import time
from collections.abc import Callable
from functools import partial

import harness
import numpy as np
import pmt
from gnuradio import blocks, digital, e2e, gr
from gnuradio.filter import fir_filter_ccf, firdes

import e2ephy
from e2ephy.channels.settings import ChannelSettings
from e2ephy.channels.simulator import Simulator
from e2ephy.dsp import frame
from e2ephy.link.modem import Transmitter
from e2ephy.model.labels import label_bits

SNR_DB = {16: 22, 64: 28, 256: 34}
RNG = np.random.default_rng(0)


def speed(
    source: np.ndarray, make: Callable[[], list], seconds: float = 1.0, per_item: float = 1.0
) -> float:
    """Return the best rate of a chain that is fed `source` in a loop for about `seconds`."""
    count, best = len(source), 0.0
    for _ in range(3):
        feed = (blocks.vector_source_c if source.dtype.kind == "c" else blocks.vector_source_b)(
            source.tolist(), True
        )
        graph, chain = gr.top_block(), make()
        sink = blocks.null_sink(chain[-1].output_signature().sizeof_stream_item(0))
        graph.connect(feed, blocks.head(source.itemsize, count), *chain, sink)
        started = time.process_time()
        graph.run()
        rate = count / (time.process_time() - started)
        if (
            isinstance(chain[0], e2e.receiver)
            and (status := chain[0].status())["snr_db"] is not None
        ):
            assert status["frames_good"] > 0.5 * count / (2 * frame.LENGTH), status
        best, count = max(best, rate), max(count, int(rate * seconds))
    return best * per_item / 1e6


def stock(model: e2ephy.Model) -> digital.constellation:
    """Return the model's points as a stock constellation."""
    return digital.constellation_calcdist(
        model.codebook.ravel().tolist(), [], 1, model.length, digital.constellation.NO_NORMALIZATION
    ).base()


def stock_chain(model: e2ephy.Model, kind: str) -> list:
    """Return matched filter, clock recovery, carrier recovery and decoder."""
    taps, bank = (
        firdes.root_raised_cosine(1, 2, 1, 0.35, 23),
        firdes.root_raised_cosine(32, 64, 1, 0.35, 11 * 64),
    )
    sync = partial(
        digital.symbol_sync_cc,
        digital.TED_GARDNER,
        2,
        0.01,
        1.0,
        1.0,
        0.1,
        1,
        digital.constellation_qpsk().base(),
    )
    timing = {
        "filter and symbol_sync": lambda: [fir_filter_ccf(1, taps), sync()],
        "symbol_sync": lambda: [sync(digital.IR_PFB_MF, 32, bank)],
        "pfb_clock_sync": lambda: [digital.pfb_clock_sync_ccf(2, 0.01, bank, 32, 16, 0.1, 1)],
    }[kind]()
    return [
        *timing,
        digital.costas_loop_cc(0.01, 4),
        digital.constellation_decoder_cb(stock(model)),
    ]


def waveform(model: e2ephy.Model, **impairments: object) -> np.ndarray:
    """Return 200 frames that can be looped without a seam."""
    sender, data = Transmitter(model, 2), RNG.integers(256, size=8000, dtype=np.uint8)
    samples = np.concatenate([sender.next_frame(data)[0] for _ in range(201)])
    settings = ChannelSettings(frequency_offset=50 / frame.LENGTH, **impairments)
    return Simulator(settings, 2)(samples)[: 200 * 2 * frame.LENGTH]


def compare(what: str, ours: float, theirs: float) -> None:
    """Print one row."""
    harness.row(what, f"{ours:.1f}", f"{theirs:.2f}", f"{ours / theirs:.1f}")


def learned(name: str, messages: int, length: int = 1, **impairments: float) -> e2ephy.Model:
    """Return a model that is learned once and then kept."""
    path = harness.RESULTS / f"speed-{name}.safetensors"
    if not path.exists():
        harness.RESULTS.mkdir(exist_ok=True)
        e2ephy.learn(
            Simulator(ChannelSettings(**impairments)), messages, length, 16_384 * length
        ).save(path)
    return e2ephy.load(path)


def receivers(models: dict[int, e2ephy.Model]) -> None:
    """Time whole receivers, in samples."""
    faults = {"echoes": [(1.5, 0.2j)], "iq_gain_db": 0.5, "iq_skew_samples": 0.2, "dc": 0.1}
    for messages, model in models.items():
        samples = waveform(model, esn0_db=SNR_DB[messages])
        fastest = max(
            speed(samples, partial(stock_chain, model, kind), 0.3)
            for kind in ("filter and symbol_sync", "symbol_sync", "pfb_clock_sync")
        )
        compare(
            f"Receiver, {messages} points",
            speed(samples, lambda m=model: [e2e.receiver(m)]),
            fastest,
        )
        if messages == 64:
            compare(
                "The same, with echoes and I/Q faults",
                speed(waveform(model, esn0_db=32, **faults), lambda m=model: [e2e.receiver(m)]),
                fastest,
            )
            compare(
                "The same, searching in noise",
                speed(waveform(model, esn0_db=-40), lambda m=model: [e2e.receiver(m)]),
                fastest,
            )


def symbol_blocks(name: str, model: e2ephy.Model, esn0_db: float) -> None:
    """Time the decoders, in words."""
    sent = RNG.integers(model.messages, size=2**18)
    y = Simulator(ChannelSettings(esn0_db=esn0_db))(model.encode(sent)).ravel()
    pace = partial(speed, y, per_item=1 / model.length, seconds=0.5)
    compare(
        f"Decoder, {name}",
        pace(lambda: [e2e.decoder(model)]),
        pace(lambda: [digital.constellation_decoder_cb(stock(model))]),
    )
    if model.length == 1:
        compare(
            f"Soft decoder, {name}",
            pace(lambda: [e2e.soft_decoder(model)]),
            pace(lambda: [digital.constellation_soft_decoder_cf(stock(model))]),
        )


def soft_loss(model: e2ephy.Model, esn0_db: float) -> float:
    """Return the GMI that the trained decoder's soft bits lose to exact ones, on white noise."""
    sent, bits = RNG.integers(model.messages, size=2**17), label_bits(model.messages)
    y = Simulator(ChannelSettings(esn0_db=esn0_db))(model.encode(sent))
    odds = np.exp(-(abs(y.astype(complex) - model.codebook.T) ** 2) * 10 ** (esn0_db / 10)) + 1e-300
    exact, signs = np.log(odds @ bits) - np.log(odds @ (1 - bits)), 1 - 2.0 * bits[sent]
    return float(
        np.mean(
            np.logaddexp(0, signs * model.llr(y)).sum(1) - np.logaddexp(0, signs * exact).sum(1)
        )
        / np.log(2)
    )


def latency_ms() -> float:
    """Return the longest time, at 1 MS/s, from a PDU entering the transmitter to its arrival."""
    graph, sender, receiver, sink = (
        gr.top_block(),
        e2e.transmitter(),
        e2e.receiver(),
        blocks.message_debug(),
    )
    graph.connect(sender, blocks.throttle(8, 1e6), receiver)
    graph.msg_connect(receiver, "pdus", sink, "store")
    graph.start()
    delays = []
    for count in range(40):
        time.sleep(0.1 + 0.01 * RNG.random())
        started = time.monotonic()
        sender.to_basic_block()._post(
            pmt.intern("pdus"), pmt.cons(pmt.PMT_NIL, pmt.make_u8vector(9, 0))
        )
        while sink.num_messages() == count:
            time.sleep(0.0005)
        delays.append(time.monotonic() - started)
    graph.stop()
    graph.wait()
    return 1e3 * max(delays)


if __name__ == "__main__":
    models = {m: learned(str(m), m, esn0_db=snr_db - 9) for m, snr_db in SNR_DB.items()}
    harness.header(["Block", "gr-e2e", "Stock", "Ratio"])
    receivers(models)
    data, model = RNG.integers(256, size=2**18, dtype=np.uint8), models[64]
    ours = speed(data, lambda: [e2e.transmitter(model)], per_item=2 * frame.LENGTH / 3776)
    compare(
        "Transmitter, 64 points",
        ours,
        speed(
            data,
            lambda: [digital.generic_mod(stock(model), False, 2), blocks.copy(8)],
            per_item=8 / 3,
        ),
    )
    compare(
        "Encoder, 64 points",
        speed(data % 64, lambda: [e2e.encoder(model)]),
        speed(data % 64, lambda: [digital.chunks_to_symbols_bc(model.codebook.ravel())]),
    )
    symbol_blocks("64 points", model, 19)
    symbol_blocks(
        "64 points, two noise modes",
        learned("modes", 64, esn0_db=26, interferer_db=-20, interferer_frequency=0.5),
        19,
    )
    symbol_blocks("256 words of 4 uses", learned("block", 256, 4, esn0_db=8), 8)
    print(f"\nThe soft decoder's GMI is {soft_loss(model, 19):.4f} bit below the exact one's.")
    print(f"The longest latency at 1 MS/s was {latency_ms():.0f} ms.")

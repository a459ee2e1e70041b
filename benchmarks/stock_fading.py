"""A file over an `auto` link through GNU Radio's own fading models, at 250,000 symbols a second.

The Doppler shift is 11 Hz, and Es/N0 is 30 dB on average. It takes a minute.
"""

import harness
import numpy as np
from gnuradio import blocks, channels, e2e, gr

SAMPLE_RATE, SPS, DOPPLER_HZ, ESN0_DB = 5e5, 2, 11, 30
DOPPLER = DOPPLER_HZ / SAMPLE_RATE
PATHS = [0.0, 0.9, 1.7], [1.0, 0.8, 0.3], 8  # Companion's defaults: delays, magnitudes and taps
MODELS = {
    "fading_model": lambda: channels.fading_model(8, DOPPLER, False, 4.0, 1),
    "selective_fading_model": lambda: channels.selective_fading_model(
        8, DOPPLER, False, 4.0, 1, *PATHS
    ),
    "dynamic_channel_model": lambda: channels.dynamic_channel_model(
        SAMPLE_RATE, 0.01, 50, 0.01, 500, 8, DOPPLER_HZ, False, 4.0, *PATHS, 0.0, 1
    ),
}


def goodput(name: str, endpoint: str, size: int = 2_000_000) -> tuple[float, bool]:
    """Return the bits a symbol at which `size` bytes crossed, and whether they arrived whole."""
    data = np.random.default_rng(0).integers(256, size=size, dtype=np.uint8)
    graph, sink = gr.top_block(), blocks.vector_sink_b()
    gain_db = 0 if name == "fading_model" else 10 * np.log10(np.square(PATHS[1]).sum())
    air = blocks.throttle(8, SAMPLE_RATE), MODELS[name](), e2e.channel(esn0_db=ESN0_DB - gain_db)
    sender, receiver = (end("auto", endpoint=endpoint) for end in (e2e.transmitter, e2e.receiver))
    graph.connect(blocks.vector_source_b(data.tolist()), sender, *air, receiver, sink)
    graph.run()
    return 8 * size * SPS / air[0].nitems_written(0), bytes(sink.data()) == data.tobytes()


if __name__ == "__main__":
    harness.header(["Channel", "Goodput, bit a symbol, start-up included", "Whole"])
    for name in MODELS:
        with harness.collector() as endpoint:
            bits, whole = goodput(name, endpoint)
        harness.row(f"`{name}`", f"{bits:.2f}", "yes" if whole else "no")

"""Underruns of a paced stand-in radio: the transmitter's, beside those of a C++ source.

The stand-in takes 2.4 MS/s through the real gr-soapy sink, and has a queue of 16,384 samples. The
sources take turns, beside LOOPS busy loops for each core:

    python benchmarks/underruns.py [LOOPS]

The default is 2. This needs g++ and `unshare`.
"""

import os
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from harness import ROOT, header, row

from e2ephy.host.processes import child

sys.path.insert(0, str(ROOT / "tests"))
from isolation import is_isolated, run_isolated

RATE, TURNS, SECONDS = 2.4e6, 20, 1.0
SOURCES = "C++ source", "C++ source and filter", "Transmitter", "Transmitter with no sample_rate"


def underruns(name: str) -> int:
    """Return the count in one turn, once the buffers have filled."""
    from gnuradio import blocks, e2e, filter, gr
    from gnuradio.e2e.radios import soapy_sink

    graph, radio = gr.top_block(), soapy_sink("stand_in_plutosdr", "", RATE, 915e6, 0)
    if name.startswith("C++"):  # the filter is the least that a stock transmitter would need
        pulse = filter.interp_fir_filter_ccf(2, filter.firdes.root_raised_cosine(1, 2, 1, 0.35, 33))
        chain = [pulse] if name.endswith("filter") else []
        graph.connect(blocks.vector_source_c([0.1] * 4096, True), *chain, radio)
    else:
        rate = RATE if name == "Transmitter" else None
        sender = e2e.transmitter("qam64", code="ldpc", sample_rate=rate)
        graph.connect(blocks.vector_source_b(list(range(256)), True), sender, radio)
    graph.start()
    time.sleep(0.2)
    before = int(radio.read_sensor("underruns"))
    time.sleep(SECONDS)
    count = int(radio.read_sensor("underruns")) - before
    graph.stop()
    graph.wait()
    return count


def main(loops: int = 2) -> None:
    """Print the table."""
    if not is_isolated():
        with tempfile.TemporaryDirectory() as folder:
            sys.exit(run_isolated(Path(folder), __file__, *sys.argv[1:]).returncode)
    counts = dict.fromkeys(SOURCES, 0)
    with ExitStack() as stack:
        for _ in range(loops * len(os.sched_getaffinity(0))):
            stack.enter_context(child([sys.executable, "-c", "while True: pass"]))
        for name in list(SOURCES) * TURNS:
            counts[name] += underruns(name)
    header(["Source", f"Underruns in {TURNS * SECONDS:g} s", "Over the C++ source's"])
    least = counts["C++ source"]
    for name, count in counts.items():
        row(name, count, f"{count / least:.2f}" if least else "-")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

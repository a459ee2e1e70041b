"""Underruns of a paced stand-in radio: the transmitter's, beside those of a C++ source.

The stand-in takes 2.4 MS/s through the real gr-soapy sink, and has a queue of 16,384 samples. The
sources take turns, so that they meet the same load. This needs g++ and `unshare`.
"""

import sys
import tempfile
import time
from pathlib import Path

from harness import ROOT, header, row

sys.path.insert(0, str(ROOT / "tests"))
from isolation import is_isolated, run_isolated

RATE, TURNS, SECONDS = 2.4e6, 12, 3.0
SOURCES = {"C++ source": None, "Transmitter": RATE, "Transmitter with no sample_rate": None}


def underruns(name: str) -> int:
    """Return the count in one turn, once the buffers have filled."""
    from gnuradio import blocks, e2e, gr
    from gnuradio.e2e.radios import soapy_sink

    graph, radio = gr.top_block(), soapy_sink("stand_in_plutosdr", "", RATE, 915e6, 0)
    if name == "C++ source":
        graph.connect(blocks.vector_source_c([0.1] * 4096, True), radio)
    else:
        sender = e2e.transmitter("qam64", code="ldpc", sample_rate=SOURCES[name])
        graph.connect(blocks.vector_source_b(list(range(256)), True), sender, radio)
    graph.start()
    time.sleep(0.2)
    before = int(radio.read_sensor("underruns"))
    time.sleep(SECONDS)
    count = int(radio.read_sensor("underruns")) - before
    graph.stop()
    graph.wait()
    return count


def main() -> None:
    """Print the table."""
    if not is_isolated():
        with tempfile.TemporaryDirectory() as folder:
            sys.exit(run_isolated(Path(folder), __file__).returncode)
    counts = dict.fromkeys(SOURCES, 0)
    for name in list(SOURCES) * TURNS:
        counts[name] += underruns(name)
    header(["Source", f"Underruns in {TURNS * SECONDS:g} s", "Over the C++ source's"])
    least = counts["C++ source"]
    for name, count in counts.items():
        row(name, count, f"{count / least:.2f}" if least else "-")


if __name__ == "__main__":
    main()

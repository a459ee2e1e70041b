"""Run a link at 1 MS/s with learning on, and watch each process's memory and the link's pace.

    python benchmarks/soak.py [MINUTES]

The noise changes every two minutes, so that the trainer learns again and again. This process is
the flowgraph.
"""

import json
import os
import subprocess
import sys
import time

import harness
from gnuradio import analog, blocks, e2e, gr

from e2ephy.host.processes import GR_E2E, child
from e2ephy.phy import frame

RATE, SPS, PERIOD_SECONDS = 1e6, 2, 120
CHANNEL = {"saturation": 1.6, "phase_noise_rad": 0.05, "frequency_offset": 0.01, "clock_ppm": 30}


def watch(air: e2e.channel, receiver: e2e.receiver, pids: list[int], minutes: float) -> None:
    """Change the noise, and print a row for each period."""
    memories = ["Flowgraph, MB", "Collector", "Trainer"]
    harness.header(["Minute", *memories, "Pace", "Swaps", "Bad", "Lost"])
    started = time.monotonic()
    for period in range(round(60 * minutes / PERIOD_SECONDS)):
        air.set_esn0_db(21 if period % 2 else 24)
        time.sleep(PERIOD_SECONDS)
        status, seconds = receiver.status(), time.monotonic() - started
        frames = status["frames_good"] + status["frames_bad"] + status["probe_frames"]
        pace = frames * frame.VERSION_1.length * SPS / RATE / seconds
        counts = (status[name] for name in ("swaps", "frames_bad", "frames_lost"))
        harness.row(f"{seconds / 60:.0f}", *map(harness.megabytes, pids), f"{pace:.4f}", *counts)


def main(minutes: float) -> None:
    """Run the three processes for so many `minutes`."""
    collect = [*GR_E2E, "collect", "--json", "--endpoint", "127.0.0.1:0"]
    with child(collect, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as collector:
        endpoint = json.loads(collector.stdout.readline())["endpoint"]
        graph, data = gr.top_block(), analog.random_uniform_source_b(0, 256, 1)
        sender = e2e.transmitter(sps=SPS, code="convolutional", endpoint=endpoint)
        air = e2e.channel(SPS, esn0_db=24, **CHANNEL)
        receiver = e2e.receiver(sps=SPS, endpoint=endpoint)
        graph.connect(data, sender, blocks.throttle(8, RATE), air, receiver)
        train = [*GR_E2E, "train", "--endpoint", endpoint]
        with child(train, stderr=subprocess.DEVNULL) as trainer:
            graph.start()
            watch(air, receiver, [os.getpid(), collector.pid, trainer.pid], minutes)
            graph.stop()
            graph.wait()


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 30)

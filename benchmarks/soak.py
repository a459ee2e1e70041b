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
from pathlib import Path

import harness
from gnuradio import analog, blocks, e2e, gr

from e2ephy.cli.processes import GR_E2E, child
from e2ephy.dsp import frame

RATE, SPS, PERIOD_SECONDS = 1e6, 2, 120


def megabytes(pid: int) -> int:
    """Return a process's resident memory."""
    return (
        int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") // 10**6
    )


def main(minutes: float) -> None:
    """Print a row for each period."""
    with child(
        [*GR_E2E, "collect", "--json", "--endpoint", "127.0.0.1:0"],
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as collector:
        endpoint = json.loads(collector.stdout.readline())["endpoint"]
        graph, sender = (
            gr.top_block(),
            e2e.transmitter(sps=SPS, code="convolutional", endpoint=endpoint),
        )
        air = e2e.channel(
            SPS,
            esn0_db=24,
            saturation=1.6,
            phase_noise_rad=0.05,
            frequency_offset=0.01,
            clock_ppm=30,
        )
        receiver = e2e.receiver(sps=SPS, endpoint=endpoint)
        graph.connect(
            analog.random_uniform_source_b(0, 256, 1),
            sender,
            blocks.throttle(8, RATE),
            air,
            receiver,
        )
        with child(
            [*GR_E2E, "train", "--endpoint", endpoint], stderr=subprocess.DEVNULL
        ) as trainer:
            harness.header(
                ["Minute", "Flowgraph, MB", "Collector", "Trainer", "Pace", "Swaps", "Bad", "Lost"]
            )
            graph.start()
            started = time.monotonic()
            for period in range(round(60 * minutes / PERIOD_SECONDS)):
                air.set_esn0_db(21 if period % 2 else 24)
                time.sleep(PERIOD_SECONDS)
                status, seconds = receiver.status(), time.monotonic() - started
                frames = status["frames_good"] + status["frames_bad"] + status["probe_frames"]
                memory = map(megabytes, (os.getpid(), collector.pid, trainer.pid))
                counts = (status[name] for name in ("swaps", "frames_bad", "frames_lost"))
                harness.row(
                    f"{seconds / 60:.0f}",
                    *memory,
                    f"{frames * frame.LENGTH * SPS / RATE / seconds:.4f}",
                    *counts,
                )
            graph.stop()
            graph.wait()


if __name__ == "__main__":
    main(float(sys.argv[1]) if sys.argv[1:] else 30)

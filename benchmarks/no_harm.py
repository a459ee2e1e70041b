"""Does `train --once` ever harm a link? Seeded live runs with random sizes, codes and channels.

    python benchmarks/no_harm.py [RUNS]

Each run is a flowgraph with a collector and the trainer as a process of its own. It counts the
bytes that the receiver delivers from 1,500 frames, before and after. A link that the trainer left
as it was is not counted again.
"""

import json
import subprocess
import sys
import time

import harness
import numpy as np
from gnuradio import blocks, e2e, gr

from e2ephy.host.processes import GR_E2E

FRAMES = 1500


def draw(seed: int) -> tuple[dict, dict, list[str]]:
    """Return a transmitter's settings, a channel's and the trainer's options."""
    rng = np.random.default_rng(seed)
    bits, code = int(rng.integers(2, 7)), str(rng.choice(["none", "convolutional"]))
    edge_db = 3 * bits + 7 if code == "none" else 2.3 * bits + 0.5  # where frames begin to arrive
    channel = {"esn0_db": round(edge_db + rng.uniform(0, 5), 1), "seed": seed}
    if rng.random() < 0.6:
        saturation = rng.uniform(1.3, 2.2) + (code == "none") * bits / 6
        channel |= {"saturation": round(saturation, 2), "am_pm_rad": round(rng.uniform(0, 0.5), 2)}
    options = [f"--seed={seed}"]
    if step := int(rng.choice([-1, 0, 0, 1, 2])):
        options.append(f"--messages={2 ** min(bits + step, 7)}")
    if rng.random() < 0.5:
        options.append(f"--design-snr-db={channel['esn0_db'] - rng.uniform(0, 12):.1f}")
    return {"model": f"qam{2**bits}", "code": code}, channel, options


def delivered(receiver: e2e.receiver) -> float:
    """Return the mean bytes that a frame delivers, failed and lost frames included."""

    def counts() -> np.ndarray:
        status = receiver.status()
        frames = sum(status[f"frames_{fate}"] for fate in ("good", "bad", "lost"))
        return np.array([status["bytes"], frames])

    time.sleep(0.3)
    start = counts()
    while (gained := counts() - start)[1] < FRAMES:
        time.sleep(0.05)
    return gained[0] / gained[1]


def run(seed: int, endpoint: str) -> float:
    """Print one run, and return its bytes after training over those before."""
    sender, channel, options = draw(seed)
    data = np.random.default_rng(seed).integers(256, size=100_003).tolist()
    graph, receiver = gr.top_block(), e2e.receiver(sender["model"], endpoint=endpoint)
    throttle = blocks.throttle(8, 1e7)
    chain = e2e.transmitter(**sender, endpoint=endpoint), throttle, e2e.channel(**channel), receiver
    graph.connect(blocks.vector_source_b(data, True), *chain)
    graph.start()
    try:
        before = delivered(receiver)
        throttle.set_sample_rate(2e6)
        train = [*GR_E2E, "train", "--once", "--json", f"--endpoint={endpoint}", *options]
        facts = json.loads(subprocess.run(train, capture_output=True, check=True).stdout)
        throttle.set_sample_rate(1e7)
        after = delivered(receiver) if facts["adopted"] else before
    finally:
        graph.stop()
        graph.wait()
    setting = " ".join([*sender.values(), str(channel), *options])
    harness.row(setting, f"{before:.0f}", f"{after:.0f}", facts["reason"])
    return after / before if before else np.inf


def main(runs: int = 30) -> None:
    """Print each run, and the worst."""
    ratios = []
    for seed in range(runs):
        with harness.collector() as endpoint:
            ratios.append(run(seed, endpoint))
    print(f"The worst run delivered {min(ratios):.1%} of the bytes that it did before.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

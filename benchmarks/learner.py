"""The learner on channels with a known density, against the autoencoder that knows each one.

python benchmarks/learner.py [CASE ...]
"""

import sys
import time

import harness
import numpy as np
from baselines import autoencoder
from known_channels import CASES, decoder_ratio, exact_rate

import e2ephy

SEEDS = 3


def best_rate(name: str) -> float:
    """Return the rate of the autoencoder that knows the channel."""
    channel, settings = CASES[name]
    book = harness.remembered_codebook(
        f"autoencoder-{name}", lambda: autoencoder(channel, **settings)
    )
    return exact_rate(channel, book, settings.get("objective", "mi"))


def main(names: list[str]) -> None:
    """Print medians over the seeds, and the worst gap."""
    harness.header(
        ["Channel", "Best, bit", "Gap, bit", "Worst gap", "Decoder / ML", "Uses", "Seconds"]
    )
    for name in names or CASES:
        (channel, settings), best, runs = CASES[name], best_rate(name), []
        for seed in range(SEEDS):
            started = time.process_time()
            model = e2ephy.learn(channel.black_box(100 + seed), seed=seed, **settings)
            seconds = time.process_time() - started
            gap = best - exact_rate(channel, model.codebook, settings.get("objective", "mi"))
            ratio = decoder_ratio(channel, model.codebook, model.decode)
            runs.append((gap, ratio, model.origin["channel_uses"], seconds))
        gap, ratio, uses, seconds = np.median(runs, axis=0)
        bits = (f"{each:.3f}" for each in (best, gap, max(runs)[0]))
        harness.row(name, *bits, f"{ratio:.2f}", f"{uses:,.0f}", f"{seconds:.1f}")


if __name__ == "__main__":
    main(sys.argv[1:])

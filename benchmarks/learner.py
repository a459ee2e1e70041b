"""An ablation of the learner on channels with a known density, against the autoencoder for each.

    python benchmarks/learner.py [CASE ...]

With no names it runs the channels that had no part in choosing the defaults.
"""

import sys
import time
from functools import partial

import harness
import numpy as np
from baselines import autoencoder
from known_channels import CASES, HELD_OUT, decoder_ratio, exact_rate

import e2ephy
from e2ephy.learner.draws import Draws
from e2ephy.learner.encoders import as_complex
from e2ephy.learner.rivals import Rivals
from e2ephy.learner.settings import Design
from e2ephy.model.power import limit

# Each method's arguments, and how many seeds it gets.
METHODS = {
    "MINE": ({}, 3),
    "Density": ({"method": "density"}, 3),
    "The papers' set-up": ({"critic": "paper", "encoder": "dense", "bound": "dv"}, 1),
}
EVERY = CASES | HELD_OUT


def rate(name: str, codebook: np.ndarray, words: int = 2**18) -> float:
    """Return the exact rate of `codebook` on a case's channel."""
    channel, settings = EVERY[name]
    return exact_rate(channel, codebook, settings.get("objective", "mi"), words)


def best_rate(name: str) -> float:
    """Return the rate of the autoencoder that knows the channel."""
    channel, settings = EVERY[name]
    book = harness.remembered_codebook(
        f"autoencoder-{name}", lambda: autoencoder(channel, **settings)
    )
    return rate(name, book)


def best_start(name: str) -> float:
    """Return the rate of the best channel-blind start, at the drive that the true channel likes."""
    design = Design(**{key: value for key, value in EVERY[name][1].items() if key != "budget"})
    starts = as_complex(Rivals(design, Draws(0)).starts(design.objective))
    books = [limit(each, design.constraint) * 0.9**k for each in starts for k in range(5)]
    return rate(name, max(books, key=partial(rate, name, words=2**13)))


def run(name: str, choices: dict, seed: int) -> list[float]:
    """Return one run's rate, channel uses, seconds, and block errors over maximum likelihood's."""
    channel, settings = EVERY[name]
    started = time.process_time()
    model = e2ephy.learn(channel.black_box(100 + seed), seed=seed, **settings, **choices)
    seconds = time.process_time() - started
    ratio = decoder_ratio(channel, model.codebook, model.decode)
    return [rate(name, model.codebook), model.origin["channel_uses"], seconds, ratio]


def main(names: list[str]) -> None:
    """Print each method's median gap, channel uses and seconds."""
    e2ephy.learn(CASES["awgn16"][0].black_box(0), 4, budget=512)  # loads the kernels
    harness.header(
        ["Channel", "Best, bit", "Starts alone", *METHODS, "MINE's worst", "Decoder / ML"]
    )
    for name in names or HELD_OUT:
        best, cells, details = best_rate(name), [], []
        for method, (choices, seeds) in METHODS.items():
            runs = [
                harness.remembered(f"{method}-{name}-{seed}", partial(run, name, choices, seed))
                for seed in range(seeds)
            ]
            bits, uses, seconds, ratio = np.median(runs, axis=0)
            cells.append(f"{best - bits:.3f}; {uses:,.0f}; {seconds:.1f}")
            details = details or [f"{best - min(runs)[0]:.3f}", f"{ratio:.2f}"]
        harness.row(name, f"{best:.3f}", f"{best - best_start(name):.3f}", *cells, *details)


if __name__ == "__main__":
    main(sys.argv[1:])

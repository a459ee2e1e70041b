"""The channel uses that each method needs: both of ours, policy gradient and a fitted surrogate.

Each point is a separate run with that budget. For each channel and budget, a baseline gets the
best of its settings on a seed of its own, and is then run on the five seeds that all share.

    python benchmarks/air_time.py [METHOD ...]
"""

import itertools
import sys
from collections.abc import Callable
from functools import partial

import harness
import numpy as np
from baselines import paper_update, policy_gradient, surrogate
from known_channels import CASES, exact_rate
from learner import best_rate

import e2ephy

NAMES = ("awgn16", "amplifier64", "phase_noise64")
SEEDS, TUNING_SEED, TARGET_BITS = range(5), 99, 0.02


def _ours(method: str, channel: Callable, messages: int, budget: int, seed: int) -> np.ndarray:
    return e2ephy.learn(channel, messages, budget=budget, seed=seed, method=method).codebook


def _grid(**values: tuple) -> list[dict]:
    return [dict(zip(values, each, strict=True)) for each in itertools.product(*values.values())]


# Each method's function, its budgets, and the settings to choose among.
METHODS = {
    "MINE": (partial(_ours, "mine"), [2**k for k in range(8, 16)], [{}]),
    "density": (partial(_ours, "density"), [2**k for k in range(8, 16)], [{}]),
    "surrogate": (surrogate, [2**k for k in range(8, 16)], _grid(parts=(1, 3), steps=(150, 1000))),
    "policy gradient": (
        policy_gradient,
        [2**k for k in range(14, 22)],
        _grid(sigma=(0.03, 0.06, 0.12, 0.2), rate=(0.004, 0.015), batch=(256,)),
    ),
}


def rate(method: str, name: str, budget: int, seed: int, choice: dict) -> float:
    """Return the exact rate of one run."""
    channel, settings = CASES[name]

    def run() -> float:
        book = METHODS[method][0](
            channel.black_box(seed), settings["messages"], budget, seed, **choice
        )
        return exact_rate(channel, book)

    return harness.remembered(
        "-".join(map(str, (method, name, budget, seed, *choice.values()))), run
    )


def gaps(method: str, name: str) -> dict[int, list[float]]:
    """Return each budget's gaps to the best design. All but the surrogate stop at the target."""
    _, budgets, choices = METHODS[method]
    best, found = best_rate(name), {}
    for budget in budgets:
        tuned = partial(rate, method, name, budget, TUNING_SEED)
        choice = max(choices, key=tuned) if choices[1:] else {}
        found[budget] = [best - rate(method, name, budget, seed, choice) for seed in SEEDS]
        if method != "surrogate" and np.median(found[budget]) <= TARGET_BITS:
            break
    return found


def uses_needed(found: dict[int, list[float]]) -> float:
    """Return the budget from which the median gap stays within the target, by interpolation."""
    budgets, medians = np.log(list(found)), np.median(list(found.values()), axis=1)
    short = np.flatnonzero(medians > TARGET_BITS)
    if not len(short) or short[-1] == len(medians) - 1:
        return np.inf if len(short) else min(found)
    pair = [short[-1] + 1, short[-1]]
    return float(np.exp(np.interp(TARGET_BITS, medians[pair], budgets[pair])))


def main(methods: list[str]) -> None:
    """Print the uses that each method needs."""
    harness.header(["Channel", *methods])
    for name in NAMES:
        harness.row(name, *(f"{uses_needed(gaps(method, name)):,.0f}" for method in methods))


def detached() -> None:
    """Print what the paper's update reaches with and without a gradient through the channel."""
    channel = CASES["awgn16"][0]
    for cut in (False, True):
        books = (
            harness.remembered_codebook(
                f"paper-{cut}-{s}", partial(paper_update, channel, 16, s, cut)
            )
            for s in range(3)
        )
        print(
            "y detached:" if cut else "through the channel:",
            *(f"{exact_rate(channel, b):.3f}" for b in books),
        )


if __name__ == "__main__":
    main(sys.argv[1:] or list(METHODS))
    if not sys.argv[1:]:
        detached()

"""The learner's own Adam and log-sum-exp beside PyTorch's, at the sizes that it uses them."""

import time
from collections.abc import Callable

import harness
import torch
from torch import nn

from e2ephy.learner.exponentials import log_sum_exp
from e2ephy.learner.optimise import Adam


def microseconds(step: Callable[[], object], steps: int = 1000) -> float:
    """Return the CPU time of one `step`."""
    started = time.process_time()
    for _ in range(steps):
        step()
    return (time.process_time() - started) / steps * 1e6


def compare(name: str, ours: Callable[[], object], theirs: Callable[[], object]) -> None:
    """Print one row."""
    first, second = microseconds(ours), microseconds(theirs)
    harness.row(name, f"{first:.0f}", f"{second:.0f}", f"{second / first:.2f}")


def main() -> None:
    """Time a step of a small network, with a clipped gradient, and a log-sum-exp of scores."""
    x, scores = torch.randn(256, 2), (-200 * torch.rand(256, 256)).requires_grad_()
    network = nn.Sequential(nn.Linear(2, 32), nn.SiLU(), nn.Linear(32, 32), nn.SiLU())
    ours, started = Adam(network.parameters()), time.process_time()
    theirs = torch.optim.Adam(network.parameters(), 1e-3, maximize=True, fused=True)
    print(f"The first torch.optim.Adam takes {time.process_time() - started:.1f} s to make.")

    def their_step() -> None:
        theirs.zero_grad()
        network(x).sin().mean().backward()
        nn.utils.clip_grad_norm_(network.parameters(), 5)
        theirs.step()

    harness.header(["Step", "gr-e2e, µs", "PyTorch, µs", "Ratio"])
    compare("Adam", lambda: ours.ascend(network(x).sin().mean(), 1e-3), their_step)
    compare(
        "Log-sum-exp and its gradient",
        lambda: log_sum_exp(scores, 0).sum().backward(),
        lambda: scores.logsumexp(0).sum().backward(),
    )


if __name__ == "__main__":
    main()

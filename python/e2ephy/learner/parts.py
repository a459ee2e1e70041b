"""A user's own critic, encoder, bound and penalty: made, and tried before any air time is spent."""

import importlib.util
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from e2ephy.errors import E2EError
from e2ephy.learner.critics.base import Critic
from e2ephy.learner.critics.networks import NetworkCritic, PaperNetwork
from e2ephy.learner.draws import Draws
from e2ephy.learner.encoders import as_symbols, dense_encoder
from e2ephy.learner.optimise import training_mode
from e2ephy.learner.settings import Design


@contextmanager
def _blaming(part: str) -> Iterator[None]:
    try:
        yield
    except E2EError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())
        raise E2EError(f"{part} raised {type(error).__name__}: {cause}") from error


def load_part(source: str) -> Callable[..., Any]:
    """Run the Python file in `source`, which is `file.py:name`, and return what it calls `name`."""
    file, _, name = source.rpartition(":")
    path = Path(file).expanduser()
    spec = importlib.util.spec_from_file_location(f"e2ephy_part_{path.stem}", path)
    if not (spec and spec.loader and path.is_file()):
        raise E2EError(f"{source}: there is no Python file {path}; expected file.py:name")
    sys.path.append(str(path.resolve().parent))  # for its own imports, as if it were a script
    sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
    with _blaming(str(path)):
        spec.loader.exec_module(module)
    if not callable(part := getattr(module, name, None)):
        raise E2EError(f"{path} defines no function or class named {name!r}")
    return part


def _module(part: str, make: Callable[..., Any], sizes: tuple[int, ...], draws: Draws) -> nn.Module:
    """Return `make(*sizes)` with seeded weights, and with any dropout turned off."""
    call = f"make({', '.join(map(str, sizes))})"
    if isinstance(make, nn.Module):
        raise E2EError(
            f"the {part} is a module; pass its class, or a function {call} that makes it"
        )
    with _blaming(f"the {part}'s {call}"), torch.random.fork_rng([]):
        torch.default_generator.manual_seed(int(draws.rng.integers(2**63)))
        module = make(*sizes)
    if not isinstance(module, nn.Module):
        raise E2EError(f"the {part}'s {call} returned {type(module).__name__}, not a torch module")
    return module.to(draws.device, torch.float32).eval()


def _try(
    part: str,
    function: Callable[..., Any],
    inputs: Sequence[Tensor],
    shapes: Sequence[tuple[int, ...]],
    moved: dict[str, Sequence[Tensor]],
    may_be_flat: bool = False,
) -> None:
    """Raise unless `function(*inputs)` has one of `shapes`, and a gradient in each of `moved`."""
    given = " and ".join(str(tuple(each.shape)) for each in inputs)
    with _blaming(f"the {part}, given {given},"):
        out = function(*inputs)
        if not (isinstance(out, Tensor) and out.is_floating_point() and out.shape in shapes):
            found = (
                f"{out.dtype} shaped {tuple(out.shape)}"
                if isinstance(out, Tensor)
                else type(out).__name__
            )
            raise E2EError(
                f"the {part}, given {given}, returned {found}; expected a real tensor shaped "
                + " or ".join(map(str, shapes))
            )
        if not out.isfinite().all():
            raise E2EError(f"the {part} returned NaN or infinity for finite input")
        mixed = (out.flatten() * torch.arange(1, 1 + out.numel(), device=out.device).sin()).sum()
        for name, tensors in moved.items():
            wanted, gradients = [each for each in tensors if each.requires_grad], []
            if wanted and out.requires_grad:
                every = torch.autograd.grad(mixed, wanted, retain_graph=True, allow_unused=True)
                gradients = [each for each in every if each is not None]
            if not all(each.isfinite().all() for each in gradients):
                raise E2EError(f"the {part}'s gradient in {name} holds NaN or infinity")
            if not any(may_be_flat or each.any() for each in gradients):
                raise E2EError(
                    f"the {part} has no gradient in {name}; compute it from {name} with torch "
                    "operations, and detach nothing"
                )


def network_critic(design: Design, draws: Draws) -> Critic | None:
    """Return the paper's critic or the user's, untrained, or None for the mixture."""
    width = 2 * design.length
    if design.critic == "paper":
        return NetworkCritic(PaperNetwork(width, design.critic_width, draws), rate=0.02)
    if not callable(design.critic):
        return None
    network = _module("critic", design.critic, (width,), draws)
    x, y = draws.normal(7, width).requires_grad_(), draws.normal(7, width).requires_grad_()
    _try("critic", network, (x, y), [(7,)], {"its parameters": [*network.parameters()]})
    # A last layer of zeros is a fair start, and hides the gradients in x and y.
    _try("critic", network, (x, y), [(7,)], {"x": [x], "y": [y]}, may_be_flat=True)
    return NetworkCritic(network, rate=0.01)


def network_encoder(design: Design, draws: Draws) -> nn.Module | None:
    """Return the papers' encoder or the user's, untrained, or None for a table."""
    shape = design.messages, 2 * design.length
    if design.encoder == "dense":
        return dense_encoder(*shape, draws)
    if not callable(design.encoder):
        return None
    network = _module("encoder", design.encoder, shape, draws)
    messages = torch.arange(design.messages, device=draws.device)
    _try("encoder", network, [messages], [shape], {"its parameters": [*network.parameters()]})
    if len(network(messages).unique(dim=0)) == 1:
        raise E2EError(
            "the encoder gives every message the same word; start it from random weights"
        )
    return network


def check_functions(design: Design) -> None:
    """Raise unless any bound and penalty of the user's can be climbed."""
    draws = Draws(0, design.device)
    if callable(design.bound):
        scores = draws.normal(7, 7).requires_grad_()
        _try("bound", design.bound, [scores], [(), (7,)], {"the scores": [scores]})
    if design.penalty is not None:
        words = (draws.normal(design.messages, 2 * design.length) / 2**0.5).requires_grad_()
        _try("penalty", design.penalty, [as_symbols(words)], [()], {"the codebook": [words]}, True)


@training_mode()
def check_parts(design: Design) -> None:
    """Raise unless all of the user's parts work."""
    draws = Draws(0, design.device)
    network_critic(design, draws)
    network_encoder(design, draws)
    check_functions(design)

"""Gradient ascent for small networks, where the cost of each PyTorch call dominates."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

_MAX_GRADIENT_NORM = 5.0


@contextmanager
def training_mode() -> Iterator[None]:
    """Turn gradients on and use one thread, which is fastest at these sizes and repeats exactly."""
    threads, dtype = torch.get_num_threads(), torch.get_default_dtype()
    torch.set_num_threads(1)
    torch.set_default_dtype(torch.float32)
    try:
        with torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads)
        torch.set_default_dtype(dtype)


def cosine(step: int, steps: int) -> float:
    """Return a factor that falls from 1 to 0 over `steps`."""
    return 0.5 + 0.5 * math.cos(math.pi * step / steps)


class Adam:
    """Adam on one flat vector. benchmarks/optimiser.py shows what it saves over `torch.optim`."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self.parameters = list(parameters)
        self._flat = torch.cat([p.detach().flatten() for p in self.parameters])
        views = self._flat.split([p.numel() for p in self.parameters])
        for parameter, view in zip(self.parameters, views, strict=True):
            parameter.data = view.view_as(parameter)
        self._mean, self._square = torch.zeros_like(self._flat), torch.zeros_like(self._flat)
        self._steps = 0

    def ascend(self, value: Tensor, rate: float) -> None:
        """Take one step up `value`. A gradient that is not finite is skipped."""
        gradients = torch.autograd.grad(value, self.parameters, materialize_grads=True)
        gradient = torch.cat([each.flatten() for each in gradients])
        norm = float(gradient.norm())
        if not math.isfinite(norm):
            return
        if norm > _MAX_GRADIENT_NORM:
            gradient *= _MAX_GRADIENT_NORM / norm
        self._steps += 1
        self._mean.lerp_(gradient, 0.1)
        self._square.lerp_(gradient.square_(), 0.01)
        size = rate * math.sqrt(1 - 0.99**self._steps) / (1 - 0.9**self._steps)
        self._flat.addcdiv_(self._mean, self._square.sqrt().add_(1e-8), value=size)


def maximise(
    value: Callable[[], Tensor], parameters: Iterable[Tensor], steps: int, rate: float
) -> None:
    """Run Adam on fresh draws of `value`, with a short warm-up and then cosine decay."""
    adam = Adam(parameters)
    for step in range(steps):
        adam.ascend(value(), rate * min(1, (step + 1) / 20) * cosine(step, steps))

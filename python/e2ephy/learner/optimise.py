"""Gradient ascent for small networks, where the cost of each PyTorch call dominates."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor

from e2ephy.kernels.jit import kernel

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


@kernel
def _adam(gradient: np.ndarray, mean: np.ndarray, square: np.ndarray, size: float) -> bool:
    """Update the moments and turn `gradient` into the step, unless it is not finite."""
    power = np.float32(0)
    for i in range(len(gradient)):
        power += gradient[i] * gradient[i]
    if not power < np.inf:
        return False
    scale = np.float32(min(1.0, _MAX_GRADIENT_NORM / np.sqrt(power)))
    for i in range(len(gradient)):
        clipped = scale * gradient[i]
        mean[i] += np.float32(0.1) * (clipped - mean[i])
        square[i] += np.float32(0.01) * (clipped * clipped - square[i])
        gradient[i] = np.float32(size) * mean[i] / (np.sqrt(square[i]) + np.float32(1e-8))
    return True


class Adam:
    """Adam on one flat vector. benchmarks/optimiser.py shows what it saves over `torch.optim`."""

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        self.parameters = list(parameters)
        self._flat = torch.cat([p.detach().flatten() for p in self.parameters])
        views = self._flat.split([p.numel() for p in self.parameters])
        for parameter, view in zip(self.parameters, views, strict=True):
            parameter.data = view.view_as(parameter)
        self._mean, self._square = np.zeros((2, len(self._flat)), np.float32)
        self._steps = 0

    def ascend(self, value: Tensor, rate: float) -> None:
        """Take one step up `value`. A gradient that is not finite is skipped."""
        gradients = torch.autograd.grad(value, self.parameters, materialize_grads=True)
        step = torch.cat([each.flatten() for each in gradients]).to("cpu", torch.float32)
        count = self._steps + 1
        size = rate * math.sqrt(1 - 0.99**count) / (1 - 0.9**count)
        if _adam(step.numpy(), self._mean, self._square, size):
            self._flat += step.to(self._flat.device)
            self._steps = count


def maximise(
    value: Callable[[], Tensor], parameters: Iterable[Tensor], steps: int, rate: float
) -> None:
    """Run Adam on fresh draws of `value`, with a short warm-up and then cosine decay."""
    adam = Adam(parameters)
    for step in range(steps):
        adam.ascend(value(), rate * min(1, (step + 1) / 20) * cosine(step, steps))

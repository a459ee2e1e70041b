"""All of the learner's randomness, from one seeded generator."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from e2ephy.errors import E2EError
from e2ephy.model.decoder import as_real


class Draws:
    """Random tensors on one device. The same seed gives the same values on any device."""

    def __init__(self, seed: int, device: str = "cpu") -> None:
        self.rng = np.random.default_rng(seed)
        self.device = torch.device(device)
        if self.device.type == "cuda" and (self.device.index or 0) >= torch.cuda.device_count():
            raise E2EError(f"device is {device!r}, but PyTorch finds no such GPU here; use cpu")

    def tensor(self, values: np.ndarray) -> Tensor:
        """Return a float32 copy of `values` on the device."""
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    def words(self, values: np.ndarray) -> Tensor:
        """Return complex words (..., n) as real ones (..., 2n) on the device."""
        return self.tensor(as_real(values))

    def normal(self, *shape: int) -> Tensor:
        """Return standard normal values."""
        return self.tensor(self.rng.standard_normal(shape, dtype=np.float32))

    def indices(self, limit: int, count: int) -> Tensor:
        """Return min(count, limit) distinct integers below `limit`."""
        chosen = self.rng.choice(limit, min(count, limit), replace=False, shuffle=False)
        return torch.from_numpy(chosen).to(self.device)

    def stratified(self, limit: int, count: int, share: float = 1.0, runs: int = 1) -> Tensor:
        """Return min(count, limit) rising integers below `limit`, one from each equal stretch.

        With a `share` below 1, the stretches lie in some `runs` that cover only that share.
        """
        if count >= limit:
            return torch.arange(limit, device=self.device)
        stretches = np.arange(count)
        if share < 1 and count % runs == 0:
            places = min(int(runs / share), limit * runs // count)
            chosen = np.sort(self.rng.choice(places, runs, replace=False))
            stretches = (chosen[:, None] * (count // runs) + stretches[: count // runs]).ravel()
            count = places * count // runs
        low, high = stretches * limit // count, (stretches + 1) * limit // count
        rows = low + (self.rng.random(len(low)) * (high - low)).astype(np.int64)
        return torch.from_numpy(rows).to(self.device)

    def layer(self, inputs: int, outputs: int, gain: float = 1.0) -> nn.Linear:
        """Return a dense layer whose weights come from this generator, and not from PyTorch's."""
        layer = nn.Linear(inputs, outputs, device="meta")
        weights = self.normal(inputs, outputs) * gain / math.sqrt(inputs)
        layer.weight = nn.Parameter(weights.T.contiguous())
        layer.bias = nn.Parameter(self.normal(outputs) * gain / 2)
        return layer

"""The default critic: a mixture of quadratic forms in y, whose coefficients depend on x."""

import copy
import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from e2ephy.learner.critics import sums
from e2ephy.learner.critics.base import Critic, RateSums
from e2ephy.learner.critics.coefficients import LOG_LIMIT, NARROWEST, Coefficients
from e2ephy.learner.critics.components import Components, quadratic_features
from e2ephy.learner.critics.lanes import as_array
from e2ephy.learner.critics.outputs import OutputNetwork, output_sizes
from e2ephy.learner.exponentials import log_sum_exp
from e2ephy.learner.pairs import few_distinct
from e2ephy.learner.settings import Objective
from e2ephy.model.labels import bits_per_message


def _repeated(weights: Tensor, counts: Tensor | None) -> np.ndarray:
    """Return `weights` (M, K, F) with each word counting as that many, or once."""
    if counts is None:
        return as_array(weights)
    result = as_array(weights).copy()
    result[:, :, 0] += np.log(as_array(counts))[:, None]
    return result


class _WithGradient(torch.autograd.Function):
    """Return `value` as a function of `weights`, whose `gradient` a kernel has already found."""

    @staticmethod
    def forward(ctx: Any, weights: Tensor, value: float, gradient: np.ndarray) -> Tensor:
        ctx.gradient = torch.from_numpy(gradient).to(weights.device)
        return weights.new_tensor(value)

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor, None, None]:
        return outer * ctx.gradient, None, None


class MixtureCritic(Critic):
    """s(x, y) = log sum over k of exp(b_k(x) - |A_k(x) (y - f_k(x))|^2).

    Each component is a dot product of features of x and of y, so all pairs cost one matrix
    product. f is a linear map, moved and rotated by a network that starts at zero and that also
    shapes A and b. `b_k` includes log det A_k, which keeps scores comparable between sent words.

    Args:
        linear: (2n + 1, 2n), the map from [x, 1] to y.
        spread: The rms of what that map leaves unexplained, in each real dimension.
    """

    def __init__(self, linear: Tensor, spread: float) -> None:
        super().__init__()
        self.width = width = linear.shape[1]
        self.linear, self.spread = linear, spread
        self.bias = nn.Parameter(linear.new_zeros(1, sum(output_sizes(width)), 1))
        self.correction = nn.Parameter(linear.new_zeros(width, width))
        self.networks: Any = nn.ModuleList()

    @property
    def nonlinear(self) -> bool:
        """Whether it has a network."""
        return len(self.networks) > 0

    @property
    def size(self) -> int:
        """K, the number of components."""
        return len(self.bias)

    @property
    def cost(self) -> int:
        return self.size * (self.width + 1) * (self.width + 2) // 12

    def _outputs(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return the components' outputs (K, P, N) and the linear map's (2n, N)."""
        matrix = torch.add(self.linear[:-1], self.correction, alpha=self.spread)
        line = torch.addmm(self.linear[-1], x, matrix).T
        out = self.bias.expand(-1, -1, len(x))
        for network in self.networks:
            out = torch.add(out, network(x), alpha=0.5)
        return out, line

    def components(self, x: Tensor) -> Components:
        """Return the quadratic forms for sent words `x` (N, 2n)."""
        out, line = self._outputs(x)
        share, offset, gain, log_diagonal, above = out.mT.split(output_sizes(self.width), -1)
        log_diagonal = log_diagonal.clamp(-LOG_LIMIT, math.log(self.spread / NARROWEST))
        rows, columns = torch.triu_indices(self.width, self.width, 1, device=x.device)
        unit = torch.diag_embed(torch.ones_like(offset))
        unit[..., rows, columns] = above
        shape = unit * (log_diagonal.exp() * (0.5**0.5 / self.spread))[..., None]
        log_gain, angle = (self.spread * gain).unflatten(-1, (-1, 2)).unbind(-1)
        phasor = torch.complex(angle.cos(), angle.sin())
        gain = phasor * log_gain.clamp(-LOG_LIMIT, LOG_LIMIT).exp()
        centre = _times(line.T + self.spread * offset, gain)
        share = share[..., 0].log_softmax(0)
        height = share + log_diagonal.sum(-1)
        return Components(share, height, centre, _times(shape, phasor[:, :, None]))

    def weights(self, x: Tensor) -> Tensor:
        """Return the coefficients of `quadratic_features` for `x` (N, 2n), shaped (N, K, F)."""
        out, line = self._outputs(x)
        weights = Coefficients.apply(out.cpu(), line.cpu(), self.spread).to(x.device)
        return weights if self.sharpness == 1 else self.sharpness * weights

    def scores(self, x: Tensor, y: Tensor) -> Tensor:
        return log_sum_exp(self.weights(x) @ quadratic_features(y), 1)

    def paired(self, x: Tensor, y: Tensor) -> Tensor:
        return log_sum_exp((self.weights(x) * quadratic_features(y).T[:, None]).sum(2), 1)

    @torch.no_grad()
    def log_mean(self, x: Tensor, y: Tensor) -> Tensor:
        words, counts = x, None
        if repeats := few_distinct(x):
            words, _, counts = repeats
        weights = _repeated(self.weights(words), counts)
        totals, _ = sums.log_sums(weights, as_array(y), np.zeros(0, np.intp), False)
        return torch.from_numpy(totals).to(y.device) - math.log(len(x))

    def infonce(self, x: Tensor, y: Tensor) -> Tensor:
        return self.log_posterior(x, None, np.arange(len(x)), as_array(y), math.log(len(x)))

    def log_posterior(
        self, words: Tensor, counts: Tensor | None, sent: np.ndarray, y: np.ndarray, plus: float = 0
    ) -> Tensor:
        """Return the mean of log P(`sent` | `y`), among `words` (M, 2n) with priors by `counts`."""
        weights = self.weights(words)
        losses, gradient = sums.log_sums(_repeated(weights, counts), y, sent, True)
        return _WithGradient.apply(weights, plus - float(losses.sum()) / len(y), gradient / -len(y))

    def rate_sums(
        self, books: Tensor, y: Tensor, log_weights: Tensor, objective: Objective
    ) -> RateSums:
        count, messages, _ = books.shape
        weights = self.weights(books.flatten(0, 1)).unflatten(0, (count, messages))
        bits = bits_per_message(messages) if objective == "gmi" else 0
        samples = as_array(y), as_array(log_weights), bits
        each = [sums.rate_sums(book, *samples) for book in as_array(weights)]
        moments, by_sample = (np.stack(arrays, 1) for arrays in zip(*each, strict=True))
        by_message = moments[..., 0].sum(3)
        by_message += np.array([1e-12, -1e-11])[:, None, None]  # with no sample near, no bits
        mass, total = by_message[..., None, None]
        gradient = (moments[1] - moments[0] * (total / mass)) / (mass * messages)
        totals, terms = (torch.from_numpy(array).to(y.device) for array in (by_message, by_sample))
        return RateSums(totals, terms, _WithGradient.apply(weights, 0.0, gradient))

    def with_network(self, network: OutputNetwork) -> "MixtureCritic":
        """Return a copy that has one more `network`."""
        other = copy.deepcopy(self)
        other.networks.append(network)
        return other

    def rounded(self, width: float) -> "MixtureCritic":
        """Return a copy whose components are all round, with this `width` in each dimension."""
        other, first = copy.deepcopy(self), 1 + 2 * self.width
        other.bias.data[:, first:] = 0
        for network in other.networks:
            network.last.data[1 + 2 * network.width :] = 0
        other.bias.data[:, first : first + self.width] = math.log(self.spread / width)
        return other

    def split(
        self,
        shares: np.ndarray,
        scales: np.ndarray | float,
        offsets: np.ndarray | float = 0.0,
        rotations_rad: np.ndarray | float = 0.0,
    ) -> "MixtureCritic":
        """Return a copy in which each component has become K.

        Args:
            shares: (K,), in proportion.
            scales: (K,) factors on the component's width.
            offsets: (K, 2n), in units of `spread`.
            rotations_rad: (K,) angles about the middle of the received words.
        """
        w, change = self.width, np.zeros((self.bias.shape[1], len(shares)))
        change[0], change[1 : 1 + w] = np.log(shares), np.transpose(offsets)
        change[2 + w : 1 + 2 * w : 2] = rotations_rad / self.spread
        change[1 + 2 * w : 1 + 3 * w] = -np.log(scales)
        other, changes = copy.deepcopy(self), self.bias.new_tensor(change.T)[:, None, :, None]
        other.bias = nn.Parameter((self.bias.detach() + changes).flatten(0, 1))
        for network in other.networks:
            if network.own is not None:
                network.own = nn.Parameter(network.own.detach().repeat(len(shares), 1, 1))
        return other


def _times(words: Tensor, gains: Tensor) -> Tensor:
    """Return real `words` (..., 2n) with each symbol multiplied by one of `gains` (..., n)."""
    symbols = torch.view_as_complex(words.unflatten(-1, (-1, 2)).contiguous())
    return torch.view_as_real(symbols * gains).flatten(-2)

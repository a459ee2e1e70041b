"""Critics: networks that score how well a received word y goes with a sent word x."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import relu, silu

from e2ephy.train.draws import Draws, dense

# exp() of anything lower would give denormal numbers, which are a hundred times slower.
LOG_TINY = -60.0


def log_sum_exp(values: Tensor, dim: int) -> Tensor:
    """Return `torch.logsumexp`, free of denormals and with a cheaper backward pass."""
    if values.shape[dim] == 1:
        return values.squeeze(dim)
    top = values.detach().amax(dim, keepdim=True)
    return (values - top).clamp(min=LOG_TINY).exp().sum(dim).log() + top.squeeze(dim)


def quadratic_features(y: Tensor) -> Tensor:
    """Return [1, y_a, y_a y_b for a <= b] along the last axis, as `Decoder` orders them."""
    a, b = torch.triu_indices(y.shape[-1], y.shape[-1], device=y.device)
    return torch.cat([torch.ones_like(y[..., :1]), y, y[..., a] * y[..., b]], -1)


class Critic(nn.Module, ABC):
    """A score s(x, y). Less a term in y alone, a trained one is log p(y|x) / p(y)."""

    cost: int
    """How many values are held for each pair that is scored."""

    @abstractmethod
    def trainable(self) -> list[Tensor]:
        """Return the parameters that training moves."""

    @abstractmethod
    def scorer(self, x: Tensor) -> Callable[[Tensor], Tensor]:
        """Return `scores` for fixed `x`, with the work that depends on `x` alone done once."""

    def scores(self, x: Tensor, y: Tensor) -> Tensor:
        """Return the score of every `x` (I, 2n) with every `y` (J, 2n), shaped (I, J)."""
        return self.scorer(x)(y)


class Parts(NamedTuple):
    """The K quadratic forms `height - |shape (y - centre)|^2` for each of N sent words."""

    share: Tensor  # (K, N), the log of each form's part in the whole
    height: Tensor  # (K, N)
    centre: Tensor  # (K, N, 2n)
    shape: Tensor  # (K, N, 2n, 2n), upper triangular

    def weights(self, sharpness: float = 1.0) -> Tensor:
        """Return the forms' coefficients for `quadratic_features`, shaped (K, N, F)."""
        width = self.centre.shape[-1]
        precision = sharpness * (self.shape[..., None] * self.shape[..., None, :]).sum(-3)
        pull = (precision * self.centre[..., None, :]).sum(-1)
        a, b = torch.triu_indices(width, width, device=pull.device)
        constant = self.height - (pull * self.centre).sum(-1)
        square = (precision[..., a, b] * ((a == b).float() - 2)).expand(*constant.shape, -1)
        return torch.cat([constant[..., None], 2 * pull, square], -1)

    def is_stretched(self) -> bool:
        """Return whether the typical form is plainly longer one way than another."""
        widths = torch.linalg.svdvals(self.shape)
        return bool((widths[..., 0] / widths[..., -1]).median() > 1.3)

    def whiten(self, y: Tensor) -> Tensor:
        """Return `shape (y - centre)` for each word's own `y` (N, 2n), shaped (K, N, 2n)."""
        return (self.shape * (y - self.centre)[..., None, :]).sum(-1)

    def score(self, y: Tensor) -> Tensor:
        """Return the score of each word with its own `y` (N, 2n), shaped (N,)."""
        return log_sum_exp(self.height - self.whiten(y).square().sum(-1), 0)


class MixtureCritic(Critic):
    """s(x, y) = log sum over k of exp(b_k(x) - |A_k(x) (y - f_k(x))|^2).

    Each part is a dot product of features of x and of y, so all pairs cost one matrix product.
    f is a linear map plus a network that starts at zero, and the same network bends A and b.
    `b_k` includes log det A_k, which keeps scores comparable between sent words.

    Args:
        linear: (2n + 1, 2n), the map from [x, 1] to y.
        spread: The rms of what that map leaves unexplained, in each real dimension.
    """

    def __init__(self, linear: Tensor, spread: float, draws: Draws) -> None:
        super().__init__()
        self.width = width = linear.shape[1]
        self.linear, self.spread = linear, spread
        hidden = 32 if width == 2 else 64
        self.first, self.second = draws.layer(width, hidden, 2.0), draws.layer(hidden, hidden)
        rows, columns = torch.triu_indices(width, width, 1, device=linear.device)
        self._above = torch.zeros(len(rows), width * width, device=linear.device)
        self._above[torch.arange(len(rows)), rows * width + columns] = 1
        # Outputs for each part: its share, its centre, log diag A, and the rest of A.
        self._sizes = [1, width, width, len(rows)]
        self.bias = nn.Parameter(linear.new_zeros(1, 1, sum(self._sizes)))
        self.shared = nn.Parameter(linear.new_zeros(hidden, sum(self._sizes)))
        self.own = nn.Parameter(linear.new_zeros(1, hidden, sum(self._sizes)))
        self.slope = nn.Parameter(linear.new_zeros(1, width, width))
        self.bent = False

    @property
    def cost(self) -> int:  # type: ignore[override]
        """K, the number of parts."""
        return len(self.bias)

    def trainable(self) -> list[Tensor]:
        """Return the parameters in use: until the critic is `bent`, the network is left out."""
        if not self.bent:
            return [self.bias, self.slope]
        return [p for p in self.parameters() if self.cost > 1 or p is not self.own]

    def parts(self, x: Tensor) -> Parts:
        """Return the quadratic forms for sent words `x` (N, 2n)."""
        out: Tensor = self.bias
        if self.bent:
            hidden = silu(dense(self.second, silu(dense(self.first, x))))
            out = out + hidden @ (
                (self.shared + self.own / 4 if self.cost > 1 else self.shared) / 2
            )
        share, offset, log_diagonal, above = out.split(self._sizes, -1)
        log_diagonal = log_diagonal.clamp(-12, 8)
        unit = torch.eye(self.width, device=x.device) + (above @ self._above).unflatten(
            -1, (self.width, self.width)
        )
        shape = unit * (log_diagonal.exp() * (0.5**0.5 / self.spread))[..., None]
        line = x @ (self.linear[:-1] + self.spread * self.slope) + self.linear[-1]
        share = share[..., 0].log_softmax(0).expand(-1, len(x))
        return Parts(share, share + log_diagonal.sum(-1), line + self.spread * offset, shape)

    def scorer(self, x: Tensor) -> Callable[[Tensor], Tensor]:
        """Return the function that scores `x` with received words."""
        weights = self.parts(x).weights()
        return lambda y: log_sum_exp(weights @ quadratic_features(y).T, 0)

    def divide(
        self, shares: Tensor, centres: Tensor, scales: Tensor, turns: Tensor | None = None
    ) -> None:
        """Turn the single part into K, given in the units of its whitened residuals.

        Args:
            shares: (K,), summing to 1.
            centres: (K, 2n) offsets, in the units of `spread`.
            scales: (K, 2n) factors on the part's width.
            turns: (K,) angles in radians by which each part's linear map is rotated.
        """
        nothing = centres.new_zeros(len(shares), self._sizes[3])
        change = torch.cat([shares.log()[:, None], centres, -scales.log(), nothing], 1)
        self.bias = nn.Parameter(self.bias.detach() + change[:, None])
        self.own = nn.Parameter(self.own.new_zeros(len(shares), *self.own.shape[1:]))
        angles = (0 * shares if turns is None else turns)[:, None, None]
        rows = (self.linear[:-1] / self.spread + self.slope.detach()[0]).unflatten(0, (-1, 2))
        quarter = torch.stack([rows[:, 1], -rows[:, 0]], 1).flatten(0, 1)
        self.slope = nn.Parameter(
            self.slope.detach() + (angles.cos() - 1) * rows.flatten(0, 1) + angles.sin() * quarter
        )


class PaperCritic(Critic):
    """The critic of Fritschek, Schaefer and Wunder: [x, y] through two ReLU layers to a score."""

    def __init__(self, width: int, hidden: int, draws: Draws) -> None:
        super().__init__()
        self.cost = hidden
        self.sent, self.received = draws.layer(width, hidden), draws.layer(width, hidden)
        self.middle, self.last = draws.layer(hidden, hidden), draws.layer(hidden, 1, 0.1)

    def trainable(self) -> list[Tensor]:
        """Return all parameters."""
        return list(self.parameters())

    def scorer(self, x: Tensor) -> Callable[[Tensor], Tensor]:
        """Return the function that scores `x` with received words."""
        sent = dense(self.sent, x)[:, None]

        def scores(y: Tensor) -> Tensor:
            first = relu(sent + dense(self.received, y)).flatten(0, 1)
            return 4 * dense(self.last, relu(dense(self.middle, first))).view(len(x), len(y))

        return scores

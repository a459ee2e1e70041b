"""The default critic: a mixture of quadratic forms in y, whose coefficients depend on x."""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import silu

from e2ephy.learner.critics.base import Critic
from e2ephy.learner.draws import Draws
from e2ephy.learner.exponentials import log_sum_exp
from e2ephy.model import kernels


@cache
def _upper(width: int, device: torch.device) -> tuple[Tensor, ...]:
    """Return the rows and columns of a matrix's upper triangle."""
    return tuple(torch.triu_indices(width, width, device=device))


def quadratic_features(y: Tensor) -> Tensor:
    """Return [1, y_a, y_a y_b for a <= b] of `y` (..., J, 2n), shaped (..., F, J)."""
    z = y.mT
    products = [z[..., a : a + 1, :] * z[..., a:, :] for a in range(z.shape[-2])]
    return torch.cat([torch.ones_like(z[..., :1, :]), z, *products], -2)


class Components(NamedTuple):
    """The K quadratic forms `height - |shape (y - centre)|^2` for each of N sent words."""

    share: Tensor  # (K, N), the log of each form's part in the whole
    height: Tensor  # (K, N)
    centre: Tensor  # (K, N, 2n)
    shape: Tensor  # (K, N, 2n, 2n), upper triangular

    def weights(self, sharpness: float = 1.0) -> Tensor:
        """Return the forms' coefficients for `quadratic_features`, shaped (K, N, F)."""
        precision = sharpness * (self.shape[..., None] * self.shape[..., None, :]).sum(-3)
        pull = (precision * self.centre[..., None, :]).sum(-1)
        a, b = _upper(pull.shape[-1], pull.device)
        constant = self.height - (pull * self.centre).sum(-1)
        square = (precision[..., a, b] * ((a == b).float() - 2)).expand(*constant.shape, -1)
        return torch.cat([constant[..., None], 2 * pull, square], -1)

    def main(self) -> int:
        """Return which of the K forms has the largest share."""
        return int(self.share.mean(1).argmax())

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

    Each component is a dot product of features of x and of y, so all pairs cost one matrix product.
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
        self._identity = torch.eye(width, device=linear.device)
        # Outputs for each component: its share, its centre, log diag A, and the rest of A.
        self._sizes = [1, width, width, len(rows)]
        self.bias = nn.Parameter(linear.new_zeros(1, 1, sum(self._sizes)))
        self.shared = nn.Parameter(linear.new_zeros(hidden, sum(self._sizes)))
        self.own = nn.Parameter(linear.new_zeros(1, hidden, sum(self._sizes)))
        self.correction = nn.Parameter(linear.new_zeros(1, width, width))
        self.nonlinear = False

    @property
    def cost(self) -> int:
        """K, the number of components."""
        return len(self.bias)

    def trainable(self) -> list[Tensor]:
        """Return the parameters in use: the network only if the critic is `nonlinear`."""
        if not self.nonlinear:
            return [self.bias, self.correction]
        return [p for p in self.parameters() if self.cost > 1 or p is not self.own]

    def components(self, x: Tensor) -> Components:
        """Return the quadratic forms for sent words `x` (N, 2n)."""
        out: Tensor = self.bias
        if self.nonlinear:
            hidden = silu(self.second(silu(self.first(x))))
            last = self.shared + self.own / 4 if self.cost > 1 else self.shared
            out = out + hidden @ (last / 2)
        share, offset, log_diagonal, above = out.split(self._sizes, -1)
        log_diagonal = log_diagonal.clamp(-12, 8)
        unit = self._identity + (above @ self._above).unflatten(-1, self._identity.shape)
        shape = unit * (log_diagonal.exp() * (0.5**0.5 / self.spread))[..., None]
        line = x @ (self.linear[:-1] + self.spread * self.correction) + self.linear[-1]
        share = share[..., 0].log_softmax(0).expand(-1, len(x))
        return Components(share, share + log_diagonal.sum(-1), line + self.spread * offset, shape)

    def sent(self, x: Tensor) -> Tensor:
        return self.components(x).weights()

    def received(self, y: Tensor) -> Tensor:
        return quadratic_features(y)

    def join(self, sent: Tensor, received: Tensor) -> Tensor:
        return log_sum_exp(sent @ received, 0)

    def log_mean(self, x: Tensor, shares: Tensor, y: Tensor) -> Tensor:
        """This critic has the decoder's form, and so can run on the decoder's fused kernel."""
        weights = self.sent(x).transpose(0, 1).contiguous()
        weights[..., 0] += shares.log()[:, None]
        unscaled = y.new_tensor([0] * self.width + [1])
        arrays = (each.cpu().contiguous().numpy() for each in (y, unscaled, weights))
        return torch.from_numpy(kernels.log_totals(*arrays)).to(y.device)

    def split(
        self, shares: Tensor, centres: Tensor, scales: Tensor, rotations_rad: Tensor | None = None
    ) -> None:
        """Turn the single component into K, given in the units of its whitened residuals.

        Args:
            shares: (K,), summing to 1.
            centres: (K, 2n) offsets, in the units of `spread`.
            scales: (K, 2n) factors on the component's width.
            rotations_rad: (K,) angles in radians by which each component's linear map is rotated.
        """
        nothing = centres.new_zeros(len(shares), self._sizes[3])
        change = torch.cat([shares.log()[:, None], centres, -scales.log(), nothing], 1)
        self.bias = nn.Parameter(self.bias.detach() + change[:, None])
        self.own = nn.Parameter(self.own.new_zeros(len(shares), *self.own.shape[1:]))
        angles = (0 * shares if rotations_rad is None else rotations_rad)[:, None, None]
        rows = (self.linear[:-1] / self.spread + self.correction.detach()[0]).unflatten(0, (-1, 2))
        quarter = torch.stack([rows[:, 1], -rows[:, 0]], 1).flatten(0, 1)
        rotation = (angles.cos() - 1) * rows.flatten(0, 1) + angles.sin() * quarter
        self.correction = nn.Parameter(self.correction.detach() + rotation)

"""The mixture critic's components: quadratic forms in y, in plain PyTorch."""

from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor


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
    shape: Tensor  # (K, N, 2n, 2n)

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

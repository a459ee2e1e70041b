"""Pairs of sent and received words, as the critic sees them."""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.spatial import KDTree
from torch import Tensor

from e2ephy.errors import E2EError
from e2ephy.learner.draws import Draws
from e2ephy.model.decoder import as_real

# Noise this far below the received level is added, so that a channel with none, or with a
# coarse quantiser, still has a density.
NOISE_FLOOR_DB = -50.0
_OUTLIER_LEVELS = 50.0
_FEW_WORDS = 256  # no more than a batch holds, so that scoring all of them is never slower


@dataclass(frozen=True)
class Pairs:
    """Sent words `x` and scaled received words `y`, both (N, 2n) real."""

    x: Tensor
    y: Tensor

    def __len__(self) -> int:
        return len(self.x)

    def __getitem__(self, rows: Tensor | slice) -> "Pairs":
        if isinstance(rows, Tensor) and rows.dtype == torch.int64 and rows.ndim == 1:  # faster
            return Pairs(self.x.index_select(0, rows), self.y.index_select(0, rows))
        return Pairs(self.x[rows], self.y[rows])

    def __add__(self, other: "Pairs") -> "Pairs":
        return Pairs(torch.cat([self.x, other.x]), torch.cat([self.y, other.y]))

    def batch(self, size: int, draws: Draws) -> "Pairs":
        """Return `size` pairs drawn at random, or all if there are fewer."""
        return self[draws.indices(len(self), size)]

    def in_order(self) -> "Pairs":
        """Return the pairs with neighbouring sent words in neighbouring rows."""
        return self[spatial_order(self.x)]

    def split(self) -> tuple["Pairs", "Pairs"]:
        """Return pairs to fit and a sixth to hold out, in stretches that stay put as more come."""
        rows = torch.arange(len(self), device=self.x.device)
        stretch = 256 if len(self) >= 4096 else 1
        held = (rows // stretch) % 6 == 1
        return self[~held], self[held]


def spatial_order(words: Tensor) -> Tensor:
    """Return the rows of `words` (N, d) as the leaves of a k-d tree hold them."""
    return torch.from_numpy(KDTree(words.cpu().numpy(), leafsize=2).indices).to(words.device)


def distinct(words: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the distinct rows of `words`, which of them each row is, and how often each occurs."""
    rows = words.cpu().contiguous().numpy()
    size = rows.shape[1] * rows.itemsize
    keys = rows.view(np.uint64 if size == 8 else np.dtype((np.void, size)))[:, 0]  # sorts faster
    found = np.unique(keys, return_index=True, return_inverse=True, return_counts=True)[1:]
    first, which, counts = (torch.from_numpy(each).to(words.device) for each in found)
    return words[first], which, counts


def few_distinct(words: Tensor) -> tuple[Tensor, Tensor, Tensor] | None:
    """Return `distinct` if there are at most `_FEW_WORDS`. Probes are turned down quickly."""
    if len(np.unique(words[:, 0].numpy(force=True))) > _FEW_WORDS:
        return None
    found = distinct(words)
    return found if len(found[0]) <= _FEW_WORDS else None


def with_noise(y: np.ndarray, snr_db: float | None, rng: np.random.Generator) -> np.ndarray:
    """Return `y` with white noise `snr_db` below unit power, for a bench to stand for a link."""
    if snr_db is None:
        return y
    noise = rng.standard_normal((*y.shape, 2), np.float32).view(np.complex64)[..., 0]
    return y + noise * np.float32((10 ** (-snr_db / 10) / 2) ** 0.5)


def finite_rows(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return which pairs of `x` and `y`, both (N, n), hold no NaN or infinity."""
    return np.isfinite(x).all(1) & np.isfinite(y).all(1)


@dataclass(frozen=True)
class Scaling:
    """The centre (n,) and level of received words, which make learning blind to both."""

    centre: np.ndarray
    level: float

    @classmethod
    def of(cls, y: np.ndarray) -> "Scaling":
        """Measure `y` (N, n) by quantiles, which impulses do not move."""
        centre = (np.median(y.real, axis=0) + 1j * np.median(y.imag, axis=0)).astype(np.complex64)
        distances = abs(y.astype(np.complex128) - centre)
        level = float(np.quantile(distances, 0.63)) or float(distances.max())  # a Gaussian's rms
        if level < 1e-30:
            raise E2EError("the received samples are all the same: no signal reaches the receiver")
        return cls(centre, level)

    @property
    def affine(self) -> np.ndarray:
        """The same scaling as a decoder's input layer."""
        return np.append(as_real(self.centre), 1 / self.level).astype(np.float32)

    def pairs(self, x: np.ndarray, y: np.ndarray, draws: Draws) -> Pairs:
        """Return finite complex `x` and `y`, both (N, n), as the critic's pairs."""
        scaled = (y.astype(np.complex128) - self.centre) / self.level
        received = draws.words(scaled / np.maximum(abs(scaled) / _OUTLIER_LEVELS, 1))
        received += draws.normal(*received.shape) * (10 ** (NOISE_FLOOR_DB / 10) / 2) ** 0.5
        return Pairs(draws.words(x), received)

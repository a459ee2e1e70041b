"""Critics that are plain networks: the first paper's, and a user's own."""

from torch import Tensor, nn
from torch.nn.functional import relu

from e2ephy.learner.critics.base import Critic
from e2ephy.learner.draws import Draws


class PaperNetwork(nn.Module):
    """The critic of Fritschek, Schaefer and Wunder: [x, y] through two ReLU layers to a score."""

    def __init__(self, width: int, hidden: int, draws: Draws) -> None:
        super().__init__()
        self.of_x, self.of_y = draws.layer(width, hidden), draws.layer(width, hidden)
        self.middle, self.last = draws.layer(hidden, hidden), draws.layer(hidden, 1, 0.1)

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        """Return the scores of `x` and `y`, (..., 2n), which may broadcast against each other."""
        return 4 * self.last(relu(self.middle(relu(self.of_x(x) + self.of_y(y)))))[..., 0]


class NetworkCritic(Critic):
    """Any module whose `forward(x, y)` takes two tensors (..., 2n) and returns scores (...).

    Args:
        rate: The highest learning rate to train it with.
    """

    def __init__(self, network: nn.Module, rate: float) -> None:
        super().__init__()
        self.network, self.rate = network, rate

    @property
    def cost(self) -> int:
        return 100

    def scores(self, x: Tensor, y: Tensor) -> Tensor:
        if isinstance(self.network, PaperNetwork):  # its first layer sees each word only once
            return self.paired(x[:, None], y[None])
        every = x.repeat_interleave(len(y), 0), y.repeat(len(x), 1)
        return self.paired(*every).view(len(x), len(y))

    def paired(self, x: Tensor, y: Tensor) -> Tensor:
        scores = self.network(x, y)
        return scores if self.sharpness == 1 else self.sharpness * scores

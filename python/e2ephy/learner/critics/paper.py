"""The first paper's critic."""

from torch import Tensor
from torch.nn.functional import relu

from e2ephy.learner.critics.base import Critic
from e2ephy.learner.draws import Draws


class PaperCritic(Critic):
    """The critic of Fritschek, Schaefer and Wunder: [x, y] through two ReLU layers to a score."""

    def __init__(self, width: int, hidden: int, draws: Draws) -> None:
        super().__init__()
        self._hidden = hidden
        self.of_x, self.of_y = draws.layer(width, hidden), draws.layer(width, hidden)
        self.middle, self.last = draws.layer(hidden, hidden), draws.layer(hidden, 1, 0.1)

    @property
    def cost(self) -> int:
        return self._hidden

    def trainable(self) -> list[Tensor]:
        return list(self.parameters())

    def sent(self, x: Tensor) -> Tensor:
        return self.of_x(x)[None]

    def received(self, y: Tensor) -> Tensor:
        return self.of_y(y).T

    def join(self, sent: Tensor, received: Tensor) -> Tensor:
        first = relu(sent[0, :, None] + received.T).flatten(0, 1)
        scores = self.last(relu(self.middle(first)))
        return 4 * scores.view(sent.shape[1], received.shape[1])

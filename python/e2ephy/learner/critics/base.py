"""What the learner asks of a critic."""

from abc import ABC, abstractmethod

from torch import Tensor, nn

from e2ephy.learner.exponentials import log_sum_exp

_TILE = 2**17  # values to hold at once, so that they stay in the processor's cache


class Critic(nn.Module, ABC):
    """A score s(x, y). Less a term in y alone, a trained one is log p(y|x) / p(y).

    It comes in three steps, so that the work on each word is done once however many it meets.
    """

    @property
    @abstractmethod
    def cost(self) -> int:
        """How many values are held for each pair that is scored."""

    @abstractmethod
    def trainable(self) -> list[Tensor]:
        """Return the parameters that training moves."""

    @abstractmethod
    def sent(self, x: Tensor) -> Tensor:
        """Return the features of sent words (I, 2n), shaped (K, I, F)."""

    @abstractmethod
    def received(self, y: Tensor) -> Tensor:
        """Return the features of received words (J, 2n), shaped (F, J)."""

    @abstractmethod
    def join(self, sent: Tensor, received: Tensor) -> Tensor:
        """Return the scores (I, J) from the two kinds of features."""

    def scores(self, x: Tensor, y: Tensor) -> Tensor:
        """Return the score of every `x` (I, 2n) with every `y` (J, 2n), shaped (I, J)."""
        return self.join(self.sent(x), self.received(y))

    def tile(self, words: int) -> int:
        """Return how many received words to score at once against so many sent `words`."""
        return max(128, _TILE // (words * self.cost))

    def log_mean(self, x: Tensor, shares: Tensor, y: Tensor) -> Tensor:
        """Return the log of the mean of exp s over `x`, weighted by `shares`, for each `y`."""
        # Results go linear into one tensor: many small ones would pin the large ones' memory.
        sent, out, step = self.sent(x), y.new_empty(len(y)), self.tile(len(x))
        for words, result in zip(y.split(step), out.split(step), strict=True):
            scores = self.join(sent, self.received(words))
            result[:] = log_sum_exp(scores + shares.log()[:, None], 0)
        return out

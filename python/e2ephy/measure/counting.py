"""Send random words until enough errors have been counted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from e2ephy.measure.channel import Channel
from e2ephy.measure.outer_code import OuterCode
from e2ephy.measure.tally import Tally
from e2ephy.model.labels import label_bits
from e2ephy.model.model import Model
from e2ephy.model.scoring import noise_hint

_MIN_BATCHES = 8  # so that the scatter between batches can be seen
_HOPELESS_FRAMES = 32


@dataclass(frozen=True)
class Effort:
    """When to stop: at `errors` errors, of the outer code if there is one, or at `max_words`.

    MI and GMI are taken over the first `soft_words`.
    """

    errors: int = 400
    max_words: int = 10**8
    soft_words: int = 2**18
    code: OuterCode | None = None


class _Run:
    """One model's count. What arrives is multiplied by `gain` before the model decodes it."""

    def __init__(self, model: Model, effort: Effort, seed: Sequence[int], gain: complex) -> None:
        self.model, self.tally, self._effort = model, Tally(gain=gain), effort
        self._rng = np.random.Generator(np.random.SFC64(seed))
        self._margins: list[np.ndarray] = []  # of the words that fill no block yet

    @property
    def done(self) -> bool:
        """Whether the effort has been made."""
        effort, tally, batches = self._effort, self.tally, len(self.tally.blocks.sizes)
        errors = (tally.coded if effort.code else tally.blocks).total
        enough = errors >= effort.errors and batches >= _MIN_BATCHES
        hopeless = tally.frames_missed >= _HOPELESS_FRAMES * (1 + batches)
        return enough or hopeless or tally.blocks.size >= effort.max_words

    def draw(self, channel: Channel) -> np.ndarray:
        """Return the next messages. Batches start small, and grow with the count."""
        words = self.tally.blocks.size
        wanted = min(max(8192, words // 4), max(1, self._effort.max_words - words))
        size = min(channel.words(self.model.length), wanted)
        return self._rng.integers(self.model.messages, size=size, dtype=np.int32)

    def count(self, messages: np.ndarray, y: np.ndarray | None) -> None:
        """Add one batch of received words `y` (N, n), or a missed frame for None."""
        model, tally = self.model, self.tally
        if y is None:
            tally.frames_missed += 1
            return
        if tally.gain != 1:
            y = y * np.complex64(tally.gain)
        tally.count(model, messages, y, soft=tally.blocks.size < self._effort.soft_words)
        if code := self._effort.code:  # decode the blocks that these soft bits complete
            llr = model.llr(y, noise_hint(model, messages, y))
            signs = 2 * label_bits(model.messages).astype(np.float32) - 1
            margins = np.concatenate([*self._margins, llr * signs[messages]])
            failed = code.failures(margins)
            self._margins = [margins[-(-len(failed) * code.length // model.bits) :]]
            if len(failed):
                tally.coded.add(failed, len(failed))


def count_errors(
    channel: Channel, models: Sequence[Model], gains: Sequence[complex], effort: Effort
) -> list[Tally]:
    """Count each model's errors. They take turns until all are done, so drift hits all alike."""
    runs = [_Run(model, effort, [channel.seed, i], gains[i]) for i, model in enumerate(models)]
    while not all(run.done for run in runs):
        turns = [(run, run.draw(channel)) for run in runs * channel.batches]
        words = [run.model.codebook.take(sent, axis=0) for run, sent in turns]
        answers = channel.send(words, [run.model.stage for run, _ in turns])
        for (run, sent), y in zip(turns, answers, strict=True):
            run.count(sent, y)
    return [run.tally for run in runs]

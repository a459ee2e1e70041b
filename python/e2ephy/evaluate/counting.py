"""Send random words until enough errors have been counted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from e2ephy.evaluate.ldpc import LdpcCode
from e2ephy.evaluate.media import Medium
from e2ephy.evaluate.tally import Tally
from e2ephy.model.labels import has_bits, label_bits
from e2ephy.model.model import Model
from e2ephy.model.scoring import noise_hint, wrong_bits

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
    code: LdpcCode | None = None


class Run:
    """One model's count."""

    def __init__(self, model: Model, effort: Effort, seed: Sequence[int]) -> None:
        self.model, self.tally, self._effort = model, Tally(), effort
        self._rng = np.random.Generator(np.random.SFC64(seed))
        self._signs = 2 * label_bits(model.messages).astype(np.float32) - 1 if effort.code else None
        self._margins = np.zeros(0, np.float32)
        self._words = self._errors = 0

    @property
    def done(self) -> bool:
        effort, batches = self._effort, len(self.tally.blocks.sizes)
        enough = self._errors >= effort.errors and batches >= _MIN_BATCHES
        return (
            enough
            or self._words >= effort.max_words
            or self.tally.frames_missed >= _HOPELESS_FRAMES * (1 + batches)
        )

    def draw(self, symbols: int) -> np.ndarray:
        """Return the next messages. Batches start small, and grow with the count."""
        size = min(
            symbols // self.model.length,
            max(8192, self._words // 4),
            max(1, self._effort.max_words - self._words),
        )
        return self._rng.integers(self.model.messages, size=size, dtype=np.int32)

    def count(self, messages: np.ndarray, received: np.ndarray | None) -> None:
        model, tally, size = self.model, self.tally, len(messages)
        if received is None:
            tally.frames_missed += 1
            return
        y, soft = received.reshape(size, -1), self._words < self._effort.soft_words
        wrong = wrong_bits(messages, model.decoder.decide(y))
        tally.blocks.add(len(wrong), len(wrong), size)
        self._words += size
        if has_bits(model.messages):
            tally.bits.add(wrong.sum() / model.bits, np.square(wrong / model.bits).sum(), size)
        n0 = noise_hint(model, messages, y) if soft or self._effort.code else None
        if soft:
            terms = model.decoder.information(messages, y, model.sharpness(n0))
            for counter, row in zip(
                (tally.mi, tally.gmi), terms[: 1 + has_bits(model.messages)], strict=False
            ):
                counter.add(row.sum(dtype=float), np.square(row).sum(dtype=float), size)
        if (code := self._effort.code) and self._signs is not None:
            margins = np.concatenate(
                [self._margins, (model.llr(y, n0) * self._signs[messages]).ravel()]
            )
            failed = code.failures(margins)
            self._margins = margins[len(failed) * code.length :]
            if len(failed):
                tally.coded.add(failed.sum(), failed.sum(), len(failed))
            self._errors += int(failed.sum())
        else:
            self._errors += len(wrong)


def count_errors(
    medium: Medium, models: Sequence[Model], effort: Effort, seed: Sequence[int]
) -> list[Tally]:
    """Count each model's errors. They take turns until all are done, so drift hits all alike."""
    runs = [Run(model, effort, [*seed, index]) for index, model in enumerate(models)]
    while not all(run.done for run in runs):
        turns = [(run, run.draw(medium.symbols)) for _ in range(medium.batches) for run in runs]
        answers = medium.send(
            [run.model.codebook.take(messages, axis=0).ravel() for run, messages in turns]
        )
        for (run, messages), received in zip(turns, answers, strict=True):
            run.count(messages, received)
    return [run.tally for run in runs]

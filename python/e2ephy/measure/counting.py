"""Send random words until enough errors have been counted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from e2ephy.fec.alist import LdpcCode
from e2ephy.measure.media import Medium
from e2ephy.measure.tally import Tally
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
    """One model's count. What arrives is multiplied by `gain` before the model decodes it."""

    def __init__(
        self, model: Model, effort: Effort, seed: Sequence[int], gain: complex = 1
    ) -> None:
        self.model, self.tally, self._effort = model, Tally(gain=gain), effort
        self._rng = np.random.Generator(np.random.SFC64(seed))
        self._margins = np.zeros(0, np.float32)
        self._words = self._errors = 0

    @property
    def done(self) -> bool:
        """Whether the effort has been made."""
        effort, batches = self._effort, len(self.tally.blocks.sizes)
        enough = self._errors >= effort.errors and batches >= _MIN_BATCHES
        hopeless = self.tally.frames_missed >= _HOPELESS_FRAMES * (1 + batches)
        return enough or hopeless or self._words >= effort.max_words

    def draw(self, symbols: int) -> np.ndarray:
        """Return the next messages. Batches start small, and grow with the count."""
        wanted = min(max(8192, self._words // 4), max(1, self._effort.max_words - self._words))
        size = min(symbols // self.model.length, wanted)
        return self._rng.integers(self.model.messages, size=size, dtype=np.int32)

    def count(self, messages: np.ndarray, received: np.ndarray | None) -> None:
        """Add one batch, or a missed frame if nothing was `received`."""
        model, tally, size = self.model, self.tally, len(messages)
        if received is None:
            tally.frames_missed += 1
            return
        y, soft = received.reshape(size, -1), self._words < self._effort.soft_words
        if tally.gain != 1:
            y = y * np.complex64(tally.gain)
        wrong = wrong_bits(messages, model.decoder.decide(y))
        tally.blocks.add(len(wrong), len(wrong), size)
        self._words += size
        if whole_bits := has_bits(model.messages):
            tally.bits.add(wrong.sum() / model.bits, np.square(wrong / model.bits).sum(), size)
        if soft or self._effort.code:
            decoder = model.decoder_at(noise_hint(model, messages, y))
        if soft:
            terms = decoder.information(messages, y)
            for counter, row in ((tally.mi, terms[0]), (tally.gmi, terms[1]))[: 1 + whole_bits]:
                counter.add(row.sum(dtype=float), np.square(row).sum(dtype=float), size)
        if code := self._effort.code:
            self._errors += self._count_coded(code, decoder.llr(y), messages)
        else:
            self._errors += len(wrong)

    def _count_coded(self, code: LdpcCode, llr: np.ndarray, messages: np.ndarray) -> int:
        """Decode the blocks that these soft bits complete, and return how many fail."""
        signs = 2 * label_bits(self.model.messages).astype(np.float32) - 1
        margins = np.concatenate([self._margins, (llr * signs[messages]).ravel()])
        failed = code.failures(margins)
        self._margins = margins[len(failed) * code.length :]
        if len(failed):
            self.tally.coded.add(failed.sum(), failed.sum(), len(failed))
        return int(failed.sum())


def count_errors(
    medium: Medium,
    models: Sequence[Model],
    gains: Sequence[complex],
    effort: Effort,
    seed: Sequence[int],
) -> list[Tally]:
    """Count each model's errors. They take turns until all are done, so drift hits all alike."""
    runs = [Run(model, effort, [*seed, index], gains[index]) for index, model in enumerate(models)]
    while not all(run.done for run in runs):
        turns = [(run, run.draw(medium.symbols)) for _ in range(medium.batches) for run in runs]
        words = (run.model.codebook.take(messages, axis=0) for run, messages in turns)
        answers = medium.send([each.ravel() for each in words])
        for (run, messages), received in zip(turns, answers, strict=True):
            run.count(messages, received)
    return [run.tally for run in runs]

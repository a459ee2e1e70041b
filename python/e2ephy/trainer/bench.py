"""Measurements on a live link, made with frames that take the same path as its data."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, get_args

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.learner.decoding import decoder_words, train_decoder
from e2ephy.learner.pairs import finite_rows, with_noise
from e2ephy.learner.probing import balanced_messages
from e2ephy.learner.settings import Objective
from e2ephy.model.model import Model
from e2ephy.model.power import backoff_db, limit
from e2ephy.model.scoring import Score, score
from e2ephy.phy.payload import Code
from e2ephy.trainer.goodput import Goodput
from e2ephy.transport.client import LinkClient


@dataclass(frozen=True)
class Trial:
    """Undithered words of one model, a frame at a time."""

    model: Model
    messages: list[np.ndarray]
    received: list[np.ndarray]

    @cached_property
    def frames(self) -> list[Score]:
        """Each frame's score."""
        return [score(self.model, m, y) for m, y in zip(self.messages, self.received, strict=True)]

    def pooled(self) -> tuple[np.ndarray, np.ndarray]:
        """Return all messages (N,) and received words (N, n)."""
        return np.concatenate(self.messages), np.concatenate(self.received)

    @cached_property
    def whole(self) -> Score:
        """The score of all frames together."""
        return score(self.model, *self.pooled())

    @property
    def bler(self) -> float:
        """The share of words that were decided wrongly."""
        return self.whole.bler

    @property
    def ber(self) -> float:
        """The share of bits, or NaN if the messages are not whole bits."""
        return self.whole.bit_errors / self.whole.words / math.log2(self.model.messages)

    def rates(self, objective: Objective) -> np.ndarray:
        """Return each frame's MI or GMI, in bits for each channel use."""
        bits = [getattr(each, f"{objective}_bits") for each in self.frames]
        return np.array(bits) / self.model.length


class Bench:
    """Sends words through a link's probe frames.

    Args:
        design_snr_db: For learning, adds noise this far below the received level of a symbol at
            unit power. Trials have only the link's own.
    """

    def __init__(self, link: LinkClient, seed: int = 0, design_snr_db: float | None = None) -> None:
        self._link, self._design_snr_db = link, design_snr_db
        self._rng = np.random.default_rng([seed, 1])
        self._seed = seed

    def _frame_words(self, length: int) -> int:
        symbols = self._link.transmitter().probe_symbols
        if symbols < length:
            raise E2EError(f"the link's probe frames hold {symbols} symbols, fewer than one word")
        return symbols // length

    def _send(self, frames: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return what arrives of each frame of words. A short frame is filled with repeats."""
        symbols = self._link.transmitter().probe_symbols
        answers = self._link.exchange([np.resize(words, symbols) for words in frames])
        return [y[: x.size].reshape(x.shape) for x, y in zip(frames, answers, strict=True)]

    def _noisy(self, y: np.ndarray) -> np.ndarray:
        return with_noise(y, self._design_snr_db, self._rng)

    def as_designed(self, trial: Trial) -> Trial:
        """Return `trial`, which met the link's real noise, with any design noise added."""
        return replace(trial, received=[self._noisy(y) for y in trial.received])

    def goodput(self, trial: Trial) -> Goodput | None:
        """Return what the frames of `trial` would deliver, or None behind a user's own modem."""
        code: Any = self._link.transmitter().code
        if code not in get_args(Code):
            return None
        return Goodput.of(trial.model, code, trial.messages, trial.received)

    def channel(self, x: np.ndarray) -> np.ndarray:
        """The link as a channel function for `e2ephy.learn`."""
        frames = math.ceil(len(x) / self._frame_words(x.shape[1]))
        return self._noisy(np.concatenate(self._send(np.array_split(x, frames))))

    def trials(self, models: Sequence[Model], symbols: int, min_frames: int = 1) -> list[Trial]:
        """Send at least `symbols` of each model. They take turns, so drift hits all alike."""
        sizes = [self._frame_words(model.length) for model in models]
        rounds = max(min_frames, math.ceil(symbols / (sizes[0] * models[0].length)))
        messages = [
            balanced_messages(model.messages, size, self._rng)
            for _ in range(rounds)
            for model, size in zip(models, sizes, strict=True)
        ]
        count = len(models)
        received = self._send([models[i % count].encode(m) for i, m in enumerate(messages)])
        return [
            Trial(model, messages[i::count], received[i::count]) for i, model in enumerate(models)
        ]

    def with_trained_decoder(self, model: Model, drive_db: float = 0.0) -> Trial:
        """Return `model` scaled by `drive_db`, with a new decoder, and its training words."""
        codebook = limit(model.codebook * 10 ** (drive_db / 20), model.constraint)
        words = decoder_words(model.messages)
        (trial,) = self.trials([replace(model, codebook=codebook)], words * model.length)
        trial = self.as_designed(trial)
        messages, y = trial.pooled()
        good = finite_rows(y, y)
        decoder = train_decoder(codebook, codebook[messages[good]], y[good], self._seed)
        origin = {key: value for key, value in model.origin.items() if key != "name"}
        origin |= {"backoff_db": backoff_db(codebook, model.constraint), "decoder_words": len(y)}
        return replace(trial, model=Model(codebook, decoder, model.constraint, origin))

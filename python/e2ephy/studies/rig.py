"""The rig on which designs are measured: one medium and one way of counting, for all alike."""

import math
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from pydantic import Field

from e2ephy.channels.settings import ChannelSettings, channel_settings
from e2ephy.errors import E2EError
from e2ephy.fec.alist import LdpcCode
from e2ephy.measure.counting import Effort, count_errors
from e2ephy.measure.crossing import Crossing, Point, find_crossing
from e2ephy.measure.gain import measure_gain
from e2ephy.measure.media import Attenuator, LiveMedium, Medium, ModemMedium, SymbolMedium
from e2ephy.model.model import Model
from e2ephy.studies.store import Store
from e2ephy.transport.client import LinkClient
from e2ephy.validation import Settings


class Method(Settings):
    """How to count. `e2ephy.compare` describes the fields."""

    errors: int = Field(400, ge=1, le=10**9)
    max_words: int | None = Field(None, ge=1)
    soft_words: int = Field(2**18, ge=0)
    target_bler: float = Field(1e-2, ge=1e-6, le=0.3)
    modem: bool = False
    sps: int = Field(4, ge=2, le=8)
    ldpc: str | None = None
    seed: int = Field(0, ge=0, lt=2**63)


class Rig:
    """A simulated `channel` or, if there is one, a live `link`."""

    def __init__(
        self,
        method: Method,
        channel: ChannelSettings,
        store: Store,
        link: LinkClient | None = None,
        attenuator: Attenuator | None = None,
    ) -> None:
        self.method, self.channel, self.store = method, channel, store
        self._link, self._attenuator, self.is_live = link, attenuator, link is not None
        code = LdpcCode(method.ldpc) if method.ldpc else None
        self.is_quick = not (link or method.modem or code)
        most = method.max_words or (10**9 if self.is_quick else 10**6 if link else 3 * 10**7)
        self._effort = Effort(method.errors, most, method.soft_words, code)
        self.key = "coded_bler" if code else "bler"
        self.medium(None, 0)  # refuses a channel that it cannot run, before any work is done

    def offset_db(self, model: Model) -> float:
        """Return Es/N0 less Eb/N0, with any outer code's rate counted and the framing not."""
        code = self._effort.code
        bits = model.bits * code.rate if code else math.log2(model.messages)
        return 10 * math.log10(bits / model.length)

    def guess_db(self, messages: int, length: int) -> float:
        """Return roughly the Es/N0 that a design of this size needs, on white noise."""
        return 3 * math.log2(messages) / length + (-5 if self.method.ldpc else 5)

    def medium(self, esn0_db: float | None, seed: int) -> Medium:
        """Return the path at `esn0_db`."""
        if self._link:
            return LiveMedium(self._link, esn0_db, self._attenuator, seed)
        settings = channel_settings(self.channel, esn0_db=esn0_db, seed=seed)
        if self.method.modem:
            return ModemMedium(settings, self.method.sps)
        return SymbolMedium(settings)

    def seed_for(self, *purpose: Any) -> int:
        """Return a seed of its own for each `purpose`."""
        return zlib.crc32(repr(purpose).encode()) + ((self.method.seed + self.channel.seed) << 32)

    def points(
        self, models: Sequence[Model], esn0_db: float | None, effort: Effort | None = None
    ) -> list[Point]:
        """Return one point for each model. They are measured together, in turns."""
        chosen = effort or self._effort
        ids = [model.id for model in models]
        key = ["point", ids, esn0_db, chosen.errors, chosen.max_words, chosen.soft_words]

        def count() -> list[Point]:
            seed = self.seed_for(esn0_db, chosen.errors)
            medium, apart = self.medium(esn0_db, seed), self.seed_for(esn0_db, "gain")
            trial = medium if self.is_live else self.medium(esn0_db, apart)
            gains = [measure_gain(trial, model, np.random.default_rng(apart)) for model in models]
            tallies = count_errors(medium, models, gains, chosen, [seed])
            return [tally.figures() for tally in tallies]

        return [
            {
                "ebn0_db": None if esn0_db is None else round(esn0_db - self.offset_db(model), 9),
                "esn0_db": esn0_db,
                **figures,
            }
            for model, figures in zip(models, self.store.get(key, count), strict=True)
        ]

    def _effort_for(self, model: Model, errors: int) -> Effort:
        """Return an effort that gives up once the rate is plainly below the target."""
        code = self._effort.code
        words = 4 * errors / self.method.target_bler * (code.length / model.bits if code else 1)
        return Effort(errors, min(int(words), self._effort.max_words), soft_words=0, code=code)

    def crossing(self, model: Model) -> Crossing | None:
        """Return the Eb/N0 at which `model` reaches the target."""
        errors = self.method.errors * (25 if self.is_quick else 1 if self.method.ldpc else 5)

        def measure(ebn0_db: float, careful: bool) -> Point:
            effort = self._effort_for(model, errors if careful else max(20, errors // 16))
            return self.points([model], ebn0_db + self.offset_db(model), effort)[0]

        guess = self.guess_db(model.messages, model.length) - self.offset_db(model)
        return find_crossing(measure, self.key, self.method.target_bler, guess)

    def exchange(self, x: np.ndarray, esn0_db: float | None, *purpose: Any) -> np.ndarray:
        """Return what arrives of words `x` (N, n), with NaN for those in missed frames."""
        medium = self.medium(esn0_db, self.seed_for(esn0_db, "exchange", *purpose))
        batches = np.array_split(x, math.ceil(len(x) / (medium.symbols // x.shape[1])))
        answers = medium.send([batch.ravel() for batch in batches])
        if all(y is None for y in answers):
            raise E2EError(f"no frames were found at an Es/N0 of {esn0_db} dB")
        pieces = [
            np.full(batch.size, np.nan) if y is None else y
            for batch, y in zip(batches, answers, strict=True)
        ]
        return np.concatenate(pieces, dtype=np.complex64).reshape(x.shape)

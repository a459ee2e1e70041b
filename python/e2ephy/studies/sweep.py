"""A sweep over noise levels: one channel and one way of counting, for all designs alike."""

import math
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from pydantic import Field

from e2ephy.channels.settings import ChannelSettings, channel_settings
from e2ephy.errors import E2EError
from e2ephy.measure.channel import (
    Answers,
    Attenuator,
    Channel,
    LiveChannel,
    ModemChannel,
    Stages,
    SymbolChannel,
)
from e2ephy.measure.counting import Effort, count_errors
from e2ephy.measure.crossing import Crossing, Point, find_crossing
from e2ephy.measure.gain import measure_gain
from e2ephy.measure.outer_code import outer_code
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
    ldpc: str | float | None = None
    seed: int = Field(0, ge=0, lt=2**63)
    aclr_db: float | None = Field(None, ge=0, le=100)


def stages_sps(models: Sequence[Model], given: int | None) -> dict[str, int]:
    """Return the setting `sps` that the stages of `models` need, or nothing if none has one.

    Raises:
        E2EError: If they differ from each other, or from the one that was `given`.
    """
    stages = [(model.name, model.stage) for model in models if model.stage]
    for name, stage in stages:
        if stage.sps != (sps := given or stages[0][1].sps):
            raise E2EError(
                f"the stage of {name} was learned at sps={stage.sps}, and all designs are measured "
                f"at sps={sps}; " + ("leave --sps out" if given else "evaluate them apart")
            )
    return {"sps": stages[0][1].sps} if stages else {}


def asks_for_linearity(method: Method, channel: ChannelSettings) -> bool:
    """Return whether a limit was given for an amplifier, which only the modem's waveform shows."""
    return bool(method.aclr_db and channel.saturation)


class _BackedOffSymbols(SymbolChannel):
    """Takes the only stage that means anything at symbol level: `Stage.backoff`."""

    def _carry(self, frames: Sequence[np.ndarray], stages: Stages) -> Answers:
        gains = [stage.backoff_gain if stage else None for stage in stages]
        lowered = [x * gain if gain else x for x, gain in zip(frames, gains, strict=True)]
        left = [None if gain else stage for stage, gain in zip(stages, gains, strict=True)]
        return super()._carry(lowered, left)


@dataclass
class Sweep:
    """Measures at any level of the simulated channel `settings` or, if there is one, a live `link`.

    Attributes:
        attenuator: Sets a live link's Es/N0 in dB. Without one, noise is added after its receiver.
    """

    method: Method
    settings: ChannelSettings
    store: Store = field(default_factory=Store)
    link: LinkClient | None = None
    attenuator: Attenuator | None = None

    def __post_init__(self) -> None:
        method, link = self.method, self.link
        code = None if method.ldpc in (None, "") else outer_code(str(method.ldpc))
        self.is_quick = not (link or method.modem or code)
        most = method.max_words or (10**9 if self.is_quick else 10**6 if link else 3 * 10**7)
        self._effort = Effort(method.errors, most, method.soft_words, code)
        self.key = "coded_bler" if code else "bler"
        self.channel(None)  # refuses a channel that it cannot run, before any work is done

    def offset_db(self, model: Model) -> float:
        """Return Es/N0 less Eb/N0, with any outer code's rate counted and the framing not."""
        code = self._effort.code
        bits = model.bits * code.rate if code else math.log2(model.messages)
        return 10 * math.log10(bits / model.length)

    def guess_db(self, messages: int, length: int) -> float:
        """Return roughly the Es/N0 that a design of this size needs, on white noise."""
        bits, code = math.log2(messages) / length, self._effort.code
        return 10 * math.log10(2 ** (bits * code.rate) - 1) + 2.5 if code else 3 * bits + 5

    def channel(self, esn0_db: float | None, *purpose: Any) -> Channel:
        """Return the channel under test at `esn0_db`, with noise of its own for each `purpose`."""
        seed = self.seed(esn0_db, *purpose)
        if self.attenuator and esn0_db is not None:
            self.attenuator(esn0_db)
        if self.link:
            return LiveChannel(self.link, None if self.attenuator else esn0_db, seed, resend=False)
        at_level, method = channel_settings(self.settings, esn0_db=esn0_db, seed=seed), self.method
        return ModemChannel(at_level, method.sps) if method.modem else _BackedOffSymbols(at_level)

    def seed(self, *purpose: Any) -> int:
        """Return a seed of its own for each `purpose`."""
        return zlib.crc32(repr(purpose).encode()) + ((self.method.seed + self.settings.seed) << 32)

    def points(
        self, models: Sequence[Model], esn0_db: float | None, effort: Effort | None = None
    ) -> list[Point]:
        """Return one point for each model. They are measured together, in turns."""
        chosen = effort or self._effort
        ids = [model.id for model in models]
        key = ["point", ids, esn0_db, chosen.errors, chosen.max_words, chosen.soft_words]

        def count() -> list[Point]:
            channel = self.channel(esn0_db, chosen.errors)
            apart = channel if self.link else self.channel(esn0_db, "gain")
            gains = [measure_gain(apart, model) for model in models]
            tallies = count_errors(channel, models, gains, chosen)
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
        """Return the Eb/N0 at which `model` reaches the target, if it does.

        On a live link it is None: there, only measurements that take turns count.
        """
        if self.link:
            return None
        errors = self.method.errors * (25 if self.is_quick else 1 if self.method.ldpc else 5)

        def measure(ebn0_db: float, careful: bool) -> Point:
            effort = self._effort_for(model, errors if careful else max(20, errors // 16))
            return self.points([model], ebn0_db + self.offset_db(model), effort)[0]

        guess = self.guess_db(model.messages, model.length) - self.offset_db(model)
        return find_crossing(measure, self.key, self.method.target_bler, guess)

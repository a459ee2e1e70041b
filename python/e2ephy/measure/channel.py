"""The channel under test: a simulated one, alone or behind the modem, or a live link."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from itertools import groupby, starmap
from operator import itemgetter

import numpy as np

from e2ephy.channels.impairments import add_noise
from e2ephy.channels.settings import ChannelSettings
from e2ephy.channels.simulator import Simulator
from e2ephy.errors import E2EError
from e2ephy.link.modes import FIXED_PILOTS, FULL_UNITS
from e2ephy.measure.sieve import Sieve
from e2ephy.measure.trial import Trial
from e2ephy.model.model import Model
from e2ephy.model.stage import Stage
from e2ephy.phy.demodulator import Demodulator
from e2ephy.phy.frame import VERSION_1, version_2
from e2ephy.phy.header import PROBE_MODEL, Header, Kind
from e2ephy.phy.modulator import frame_samples
from e2ephy.transport.client import LinkClient
from e2ephy.transport.messages import Probe

Attenuator = Callable[[float], None]
Answers = Sequence[np.ndarray | None]
Stages = Sequence[Stage | None]
_NEEDS_A_MODEM = (
    "taps_before",
    "taps_after",
    "delay_samples",
    "clock_ppm",
    "echoes",
    "frequency_offset",
    "phase_walk_rad",
    "iq_skew_samples",
    "profile",
    "doppler",
    "phase_noise_dbc_hz",
)


class Channel(ABC):
    """A path at one Es/N0 in dB; at None, no noise is added. `rng` draws the messages of trials."""

    batches = 1  # how many it is best given at once
    framed = True  # whether a short batch takes as much air time as a full one

    def __init__(self, esn0_db: float | None, seed: int) -> None:
        self.esn0_db, self.seed, self.rng = esn0_db, seed, np.random.default_rng([seed, 1])

    @property
    def symbols(self) -> int:
        """The most symbols in one batch."""
        return VERSION_1.payload if self.framed else 2**16

    @property
    def framing_overhead(self) -> float:
        """The share of the symbols that framing takes from data."""
        return 1 - VERSION_1.payload / VERSION_1.length if self.framed else 0.0

    @abstractmethod
    def _carry(self, frames: Sequence[np.ndarray], stages: Stages) -> Answers:
        """Return what arrives of each frame through its stage, or None where it was missed."""

    def words(self, length: int) -> int:
        """Return how many words of `length` fit in a batch. Raises `E2EError` if none does."""
        if (symbols := self.symbols) < length:
            raise E2EError(f"the link's probe frames hold {symbols} symbols, fewer than one word")
        return symbols // length

    def send(self, batches: Sequence[np.ndarray], stages: Stages = ()) -> Answers:
        """Return what arrives of each batch, in its own shape, or None if its frame was missed.

        Each goes through its entry of `stages`, if any. A short frame is filled with repeats.
        """
        size = self.symbols
        frames = [np.resize(x, size) if self.framed else x.ravel() for x in batches]
        pairs = zip(batches, self._carry(frames, stages or [None] * len(frames)), strict=True)
        return [y if y is None else y[: x.size].reshape(x.shape) for x, y in pairs]

    def _check_heard(self, answers: Answers) -> None:
        if all(y is None for y in answers):
            level = "" if self.esn0_db is None else f" at an Es/N0 of {self.esn0_db} dB"
            raise E2EError(f"no frames were found{level}")

    def exchange(self, x: np.ndarray, stage: Stage | None = None) -> np.ndarray:
        """Return what arrives of words `x` (N, n): a channel function for `e2ephy.learn`.

        Words in missed frames are NaN. Raises `E2EError` if all are missed.
        """
        batches = np.array_split(x, math.ceil(len(x) / self.words(x.shape[1])))
        self._check_heard(answers := self.send(batches, [stage] * len(batches)))
        pairs = zip(batches, answers, strict=True)
        pieces = [np.full(batch.shape, np.nan) if y is None else y for batch, y in pairs]
        return np.concatenate(pieces, dtype=np.complex64)

    def trials(self, models: Sequence[Model], symbols: int, min_frames: int = 1) -> list[Trial]:
        """Send at least `symbols` of each model, in whole frames, with all messages equally often.

        The models take turns, so drift hits all alike. Missed frames are left out, and if that is
        all of one model's, it raises `E2EError`.
        """
        trials = [Trial(model, [], []) for model in models]
        rounds, turns = max(min_frames, math.ceil(symbols / self.symbols)), []
        for trial in trials * rounds:
            length, order = trial.model.length, self.rng.permutation(trial.model.messages)
            size = self.words(length) if self.framed else math.ceil(symbols / rounds / length)
            turns.append((trial, self.rng.permutation(np.resize(order, size))))
        words = [trial.model.encode(messages) for trial, messages in turns]
        answers = self.send(words, [trial.model.stage for trial, _ in turns])
        for (trial, messages), y in zip(turns, answers, strict=True):
            if y is not None:
                trial.messages.append(messages)
                trial.received.append(y)
        for trial in trials:
            self._check_heard(trial.received)
        return trials


class SymbolChannel(Channel):
    """The simulated channel alone, with ideal timing. It refuses what needs a receiver."""

    framed = False

    def __init__(self, settings: ChannelSettings) -> None:
        super().__init__(settings.esn0_db, settings.seed)
        for name in _NEEDS_A_MODEM:
            if getattr(settings, name):
                raise E2EError(
                    f"{name} needs a receiver to follow it; evaluate through the modem (--modem)"
                )
        self._simulator = Simulator(settings)

    def _carry(self, frames: Sequence[np.ndarray], stages: Stages) -> Answers:
        if any(stages):
            raise E2EError("a model's stage acts on samples; evaluate through the modem (--modem)")
        return [self._simulator(frame) for frame in frames]


class ModemChannel(Channel):
    """Frames through the transmit filter, the simulated channel and the whole receiver."""

    batches = 8

    def __init__(self, settings: ChannelSettings, sps: int) -> None:
        super().__init__(settings.esn0_db, settings.seed)
        self._sps, self._simulator = sps, Simulator(settings, sps)
        self._demodulator, self._number = Demodulator(sps), 0
        self._spares = 1 + math.ceil(settings.delay_samples / sps / VERSION_1.length)

    def waveform(self, payload: np.ndarray, stage: Stage | None = None) -> np.ndarray:
        """Return the samples that arrive while one more frame is sent."""
        header = Header(1, self._number, PROBE_MODEL, Kind.PROBE)
        self._number += 1
        if stage:
            stage.check_fits(self._sps)
        payload = np.resize(payload, self.symbols)
        return self._simulator(frame_samples(header, payload, self._sps, stage))

    def _carry(self, frames: Sequence[np.ndarray], stages: Stages) -> Answers:
        first, heard, turns = self._number, {}, list(zip(frames, stages, strict=True))
        for turn in turns + turns[-1:] * self._spares:  # spares push the last one through
            for reception in self._demodulator.push(self.waveform(*turn)):
                heard[reception.header.number - first] = reception.payload
        return [heard.get(index) for index in range(len(frames))]


class LiveChannel(Channel):
    """Probe frames on a running link. They take the same path as its data.

    Args:
        esn0_db: Adds noise this far below a symbol at unit power, on top of the link's own.
        resend: Send each lost frame again until it arrives.
        sift: Also send again whatever met a fade or a peak; see `Sieve`.
    """

    batches = 4

    def __init__(
        self,
        link: LinkClient,
        esn0_db: float | None = None,
        seed: int = 0,
        resend: bool = True,
        sift: bool = False,
    ) -> None:
        super().__init__(esn0_db, seed)
        self._link, self._resend = link, resend
        self._sieve = Sieve(link.pairs) if sift else None

    @property
    def symbols(self) -> int:
        """The symbols in one of the link's probe frames."""
        return self._link.transmitter().probe_symbols

    @property
    def framing_overhead(self) -> float:
        """That of the link's own full frames: on an adaptive link, with its sparsest pilots."""
        sender = self._link.transmitter()
        if sender.code != "ldpc":
            return super().framing_overhead if sender.code else 0.0  # a user's own is not known
        layout = version_2(FULL_UNITS, 0 if sender.is_adaptive else FIXED_PILOTS)
        return 1 - layout.payload / layout.length

    def _carry(self, frames: Sequence[np.ndarray], stages: Stages) -> Answers:
        turns, link = list(zip(frames, stages, strict=True)), self._link
        if self._sieve:
            runs = ((stage, [x for x, _ in run]) for stage, run in groupby(turns, itemgetter(1)))
            answers: Answers = [y for stage, run in runs for y in self._sieve(run, stage)]
        else:
            pairs = (link.pairs if self._resend else link.pairs_once)(
                list(starmap(Probe.of, turns))
            )
            answers = [pair.received if pair else None for pair in pairs]
        received = [y if y is None else y.copy() for y in answers]
        for y in received:
            if y is not None and self.esn0_db is not None:
                add_noise(y, 10 ** (-self.esn0_db / 10), self.rng)
        return received

"""What carries the words of an evaluation: a simulated channel, the whole modem, or a live link."""

import math
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from e2ephy.channels.impairments import add_noise
from e2ephy.channels.settings import ChannelSettings
from e2ephy.channels.simulator import Simulator
from e2ephy.errors import E2EError
from e2ephy.phy.demodulator import Demodulator
from e2ephy.phy.frame import VERSION_1
from e2ephy.phy.header import PROBE_MODEL, Header, Kind
from e2ephy.phy.modulator import frame_samples
from e2ephy.transport.client import LinkClient

Attenuator = Callable[[float], None]
_NEEDS_A_MODEM = (
    "delay_samples",
    "clock_ppm",
    "echoes",
    "frequency_offset",
    "phase_walk_rad",
    "iq_skew_samples",
    "doppler",
)


class Medium(Protocol):
    """A path at one noise level."""

    symbols: int  # the most in one batch
    batches: int  # how many it is best given at once

    def send(self, batches: Sequence[np.ndarray]) -> Sequence[np.ndarray | None]:
        """Return what arrives of each batch of symbols, or None where its frame was missed."""


def check_memoryless(settings: ChannelSettings) -> None:
    """Raise if `settings` has an impairment that only a receiver's synchronisation can undo."""
    for name in _NEEDS_A_MODEM:
        if getattr(settings, name):
            raise E2EError(
                f"{name} needs a receiver to follow it; evaluate through the modem (--modem)"
            )


class SymbolMedium:
    """The simulated channel alone, with ideal timing."""

    symbols, batches = 2**16, 1

    def __init__(self, settings: ChannelSettings) -> None:
        check_memoryless(settings)
        self._simulator = Simulator(settings)

    def send(self, batches: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Return what arrives of each batch."""
        return [self._simulator(batch) for batch in batches]


class ModemMedium:
    """Frames through the transmit filter, the simulated channel and the whole receiver."""

    symbols, batches = VERSION_1.payload, 8

    def __init__(self, settings: ChannelSettings, sps: int) -> None:
        self._sps, self._simulator = sps, Simulator(settings, sps)
        self._demodulator, self._number = Demodulator(sps), 0
        self._spares = 1 + math.ceil(settings.delay_samples / sps / VERSION_1.length)

    def waveform(self, payload: np.ndarray) -> np.ndarray:
        """Return the samples that arrive while one more frame is sent."""
        header = Header(1, self._number, PROBE_MODEL, Kind.PROBE)
        self._number += 1
        return self._simulator(frame_samples(header, np.resize(payload, self.symbols), self._sps))

    def send(self, batches: Sequence[np.ndarray]) -> list[np.ndarray | None]:
        """Return what arrives of each batch. Spare frames push the last one through."""
        first, heard = self._number, {}
        for batch in [*batches, *[batches[-1]] * self._spares]:
            for reception in self._demodulator.push(self.waveform(batch)):
                heard[reception.header.number - first] = reception.payload
        return [heard[i][: len(batch)] if i in heard else None for i, batch in enumerate(batches)]


class LiveMedium:
    """Probe frames on a running link, at a level set by an attenuator or by added noise.

    Args:
        esn0_db: Passed to `attenuator` or, without one, the Es/N0 of the noise that is added here.
    """

    def __init__(
        self, link: LinkClient, esn0_db: float | None, attenuator: Attenuator | None, seed: int
    ) -> None:
        self._link, self._rng = link, np.random.default_rng(seed)
        self.symbols, self.batches = link.transmitter().probe_symbols, 4
        self._n0 = 0.0 if attenuator or esn0_db is None else 10 ** (-esn0_db / 10)
        if attenuator and esn0_db is not None:
            attenuator(esn0_db)

    def send(self, batches: Sequence[np.ndarray]) -> list[np.ndarray | None]:
        """Return what arrives of each batch."""
        answers = self._link.exchange_once([np.resize(batch, self.symbols) for batch in batches])
        received = [
            None if y is None else y[: len(batch)].copy()
            for y, batch in zip(answers, batches, strict=True)
        ]
        for y in received:
            if y is not None and self._n0:
                add_noise(y, self._n0, self._rng)
        return received

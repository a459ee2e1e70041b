"""Learning over a user's own packet modem: the logic behind the two sample taps.

Each packet has an identity: its number, and the id of its model, which is 0 for a packet of probes.
Either the user's modem carries the two, or the taps put a frame header `inline` with the symbols.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.link.ends import Notify, ReceivingEnd, SendingEnd
from e2ephy.model.model import Model
from e2ephy.phy.frame import HEADER
from e2ephy.phy.header import NUMBER_MODULUS, PROBE_MODEL, Header, Kind, read_header
from e2ephy.transport.address import Address
from e2ephy.transport.messages import MAX_PROBE_SYMBOLS


class Packet(NamedTuple):
    """Symbols, and as much of their identity as is known."""

    symbols: np.ndarray
    number: int | None = None
    model_id: int | None = None


class SentTap:
    """Numbers the user's packets, and slips packets of probes in between them."""

    def __init__(
        self,
        model: Model,
        address: Address | None,
        announce: Notify,
        probe_symbols: int,
        probe_share: float,
        inline: bool,
    ) -> None:
        if probe_symbols not in range(model.length, MAX_PROBE_SYMBOLS + 1):
            raise E2EError(
                f"probe_symbols is {probe_symbols!r}; expected {model.length} to "
                f"{MAX_PROBE_SYMBOLS}"
            )
        self.end = SendingEnd(
            model, address, "same", int(probe_symbols), probe_share, notify=announce
        )
        if not inline:
            self.end.run = 0  # no tag carries it
        self._inline, self._model_id, self._number = inline, model.id, 0

    def push(self, packet: Packet) -> Iterator[Packet]:
        """Yield any probes that are due, and then `packet`, each with its identity.

        `packet.model_id` is None unless the encoder has changed its model.
        """
        self._model_id = packet.model_id or self._model_id
        while probe := self.end.next_probe(has_data=True):
            self.end.report_probe(probe, self._number)
            yield self._identified(probe.symbols, PROBE_MODEL, Kind.PROBE)
        yield self._identified(packet.symbols, self._model_id, Kind.BYTES)

    def _identified(self, symbols: np.ndarray, model_id: int, kind: Kind) -> Packet:
        number, self._number = self._number, (self._number + 1) % NUMBER_MODULUS
        if self._inline:
            header = Header(self.end.run, number, model_id, kind)
            symbols = np.concatenate([header.symbols(), symbols])
        return Packet(symbols, number, model_id)


class ReceivedTap:
    """Takes the packets of probes out again, and those that no model here can decode."""

    def __init__(
        self, model: Model, address: Address | None, announce: Notify, inline: bool
    ) -> None:
        self.end = ReceivingEnd(model, address, "same", announce)
        self._inline = inline
        self._last: int | None = None

    def push(self, packet: Packet) -> Iterator[Packet]:
        """Yield `packet` if it is data for the decoder. One with no identity always is."""
        run = 0
        if self._inline:
            header = read_header(packet.symbols[:HEADER]) if len(packet.symbols) > HEADER else None
            if header is None:
                return
            run, packet = header.run, Packet(packet.symbols[HEADER:], header.number, header.model)
        symbols, number, model_id = packet
        if number is None or model_id is None:
            yield packet
            return
        if self._last is not None and number > self._last:
            self.end.count("frames_lost", number - self._last - 1)
        self._last, self.end.run = number, run
        if model_id == PROBE_MODEL:
            self.end.report_probe(run, number, symbols)
        elif self.end.model(model_id):
            self.end.count("frames_good")
            yield packet
        else:
            self.end.count("frames_bad")

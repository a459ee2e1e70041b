"""What the two sample taps share: packets in a tagged stream, and a port that announces models."""

from collections.abc import Callable, Iterator

import numpy as np
import pmt
from gnuradio.e2e._backlog import LumpyBlock
from gnuradio.e2e._block import blob
from gnuradio.e2e._names import LENGTH_TAG, MODEL_PORT, MODEL_TAG, NUMBER_TAG

from e2ephy.dsp.header import PROBE_MODEL
from e2ephy.errors import E2EError
from e2ephy.link.ends import End
from e2ephy.link.taps import Packet
from e2ephy.model.model import Model

MAX_PACKET_SYMBOLS = 2**22
_OURS = (LENGTH_TAG, NUMBER_TAG, MODEL_TAG)


class Tap(LumpyBlock):
    """Gathers each packet of its input, and sends on whatever `push` makes of it."""

    def __init__(self, end: End, push: Callable[[Packet], Iterator[Packet]]) -> None:
        super().__init__([np.complex64], end=end)
        self._push = push
        self._symbols, self._filled = np.zeros(0, np.complex64), 0
        self._identity: list[int | None] = []
        self._other_tags: list = []
        self.message_port_register_out(MODEL_PORT)

    def _announce(self, model: Model) -> None:
        self.message_port_pub(MODEL_PORT, blob(model.to_bytes()))

    def _take(self, samples: np.ndarray, connected: int) -> None:
        used = 0
        while used < len(samples):
            if not self._filled:
                self._begin(used)
            piece = samples[used : used + len(self._symbols) - self._filled]
            self._symbols[self._filled : self._filled + len(piece)] = piece
            used, self._filled = used + len(piece), self._filled + len(piece)
            if self._filled == len(self._symbols):
                self._finish()

    def _begin(self, place: int) -> None:
        tags = self.get_tags_in_window(0, place, place + 1)
        length, *self._identity = (
            next((pmt.to_long(tag.value) for tag in tags if pmt.eq(tag.key, key)), None)
            for key in _OURS
        )
        if length is None or not 0 < length <= MAX_PACKET_SYMBOLS:
            raise E2EError(
                f"symbol {self.nitems_read(0) + place} starts a packet, and its packet_len tag is "
                f"{length}; expected 1 to {MAX_PACKET_SYMBOLS} (add a Stream to Tagged Stream "
                "block)"
            )
        self._symbols = np.empty(length, np.complex64)
        self._other_tags = [
            (0, t.key, t.value) for t in tags if not any(pmt.eq(t.key, k) for k in _OURS)
        ]

    def _finish(self) -> None:
        self._filled = 0
        for packet in self._push(Packet(self._symbols, *self._identity)):
            values = zip(_OURS, (len(packet.symbols), packet.number, packet.model_id), strict=True)
            tags = [(0, key, pmt.from_long(value)) for key, value in values if value is not None]
            theirs = [] if packet.model_id == PROBE_MODEL else self._other_tags
            self._backlogs[0].add(packet.symbols, tags + theirs)

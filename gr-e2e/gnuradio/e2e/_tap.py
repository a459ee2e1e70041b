"""What the two sample taps share: packets in a tagged stream, and a port that announces models."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import pmt
from gnuradio.e2e._backlog import FramedBlock
from gnuradio.e2e._block import blob
from gnuradio.e2e._names import LENGTH_TAG, MODEL_PORT, MODEL_TAG, NUMBER_TAG

from e2ephy.errors import E2EError
from e2ephy.link.ends import End
from e2ephy.link.taps import Packet
from e2ephy.model.model import Model
from e2ephy.phy.header import PROBE_MODEL

MAX_PACKET_SYMBOLS = 2**22
_KEYS = LENGTH_TAG, NUMBER_TAG, MODEL_TAG
_PLACES = {pmt.symbol_to_string(key): place for place, key in enumerate(_KEYS)}
_long = lru_cache(64)(pmt.from_long)  # lengths and models repeat


class Tap(FramedBlock):
    """Gathers each packet of its input, and sends on whatever `push` makes of it."""

    def __init__(self, end: End, push: Callable[[Packet], Iterator[Packet]]) -> None:
        super().__init__([np.complex64], end=end)
        self._push = push
        self._pieces: list[np.ndarray] = []  # of the packet that is under way
        self._missing = 0
        self._identity: list[int | None] = []
        self._other_tags: list[tuple[int, Any, Any]] = []
        self._ask_for_large_input()
        self.message_port_register_out(MODEL_PORT)

    def _announce(self, model: Model) -> None:
        self.message_port_pub(MODEL_PORT, blob(model.to_bytes()))

    def _take(self, samples: np.ndarray, connected: int) -> None:
        samples, first, used = samples.copy(), self.nitems_read(0), 0
        tags = defaultdict(list)
        for tag in self.get_tags_in_window(0, 0, len(samples)):
            tags[tag.offset].append(tag)
        while used < len(samples):
            if not self._missing:
                self._begin(first + used, tags[first + used])
            self._pieces.append(piece := samples[used : used + self._missing])
            used, self._missing = used + len(piece), self._missing - len(piece)
            if not self._missing:
                self._finish()

    def _begin(self, offset: int, tags: list[Any]) -> None:
        values: list[int | None] = [None] * len(_KEYS)
        self._other_tags = []
        for tag in tags:
            key = tag.key
            place = _PLACES.get(pmt.symbol_to_string(key)) if pmt.is_symbol(key) else None
            if place is None:
                self._other_tags.append((0, key, tag.value))
            elif values[place] is None:
                values[place] = pmt.to_long(tag.value)
        length, *self._identity = values
        if length is None or not 0 < length <= MAX_PACKET_SYMBOLS:
            raise E2EError(
                f"symbol {offset} starts a packet, and its packet_len tag is {length}; expected "
                f"1 to {MAX_PACKET_SYMBOLS} (add a Stream to Tagged Stream block)"
            )
        self._missing = length

    def _finish(self) -> None:
        pieces, self._pieces = self._pieces, []
        whole = np.concatenate(pieces) if len(pieces) > 1 else pieces[0]
        for symbols, number, model_id in self._push(Packet(whole, *self._identity)):
            tags = [(0, LENGTH_TAG, _long(len(symbols)))]
            if number is not None:
                tags.append((0, NUMBER_TAG, pmt.from_long(number)))
            if model_id is not None:
                tags.append((0, MODEL_TAG, _long(model_id)))
            theirs = [] if model_id == PROBE_MODEL else self._other_tags
            self._backlogs[0].add(symbols, tags + theirs)

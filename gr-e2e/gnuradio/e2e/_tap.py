"""What the two sample taps share: packets in a tagged stream, and a port that announces models."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pmt
from gnuradio import gr  # type: ignore[attr-defined]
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
_PLACES = {id(key): place for place, key in enumerate(_KEYS)}  # a symbol has one Python object
_NO_TAGS = None, None, None


class Tap(FramedBlock):
    """Gathers each packet of its input, and sends on whatever `push` makes of it.

    Args:
        buffer: The symbols that its output holds. More make it faster, and make probes wait longer.
    """

    def __init__(self, end: End, push: Callable[[Packet], Iterator[Packet]], buffer: int) -> None:
        super().__init__([np.complex64], end=end)
        self._push = push
        self._pieces: list[np.ndarray] = []  # of the packet that is under way
        self._missing = 0
        self._head: tuple[int | None, int | None, Sequence[Any]] = None, None, ()
        self._ask_for_large_input()
        self.set_min_output_buffer(0, buffer)
        self.message_port_register_out(MODEL_PORT)

    def _announce(self, model: Model) -> None:
        self.message_port_pub(MODEL_PORT, blob(model.to_bytes()))

    def _take(self, samples: np.ndarray, connected: int) -> None:
        pieces, tag, place = [], self.add_item_tag, self.nitems_written(0)
        length_tag, number_tag, model_tag = ours = [gr.tag_t() for _ in _KEYS]
        for each, key in zip(ours, _KEYS, strict=True):
            each.key = key
        last_length = last_model = None
        for packet, theirs in self._packets(samples):
            for symbols, number, model_id in self._push(packet):
                if len(symbols) != last_length:
                    length_tag.value = pmt.from_long(last_length := len(symbols))
                length_tag.offset = place
                tag(0, length_tag)
                if number is not None:
                    number_tag.offset, number_tag.value = place, pmt.from_long(number)
                    tag(0, number_tag)
                if model_id is not None:
                    if model_id != last_model:
                        model_tag.value = pmt.from_long(last_model := model_id)
                    model_tag.offset = place
                    tag(0, model_tag)
                if theirs and model_id != PROBE_MODEL:
                    for other in theirs:
                        tag(0, place, other.key, other.value)
                pieces.append(symbols)
                place += len(symbols)
        if pieces:
            self._backlogs[0].add(np.concatenate(pieces))

    def _tags(self, count: int) -> tuple[dict[int, list[Any]], dict[int, list[Any]]]:
        """Return by their offset the values of the first tags with `_KEYS`, and all other tags."""
        values: dict[int, list[Any]] = {}
        others: dict[int, list[Any]] = {}
        for tag in self.get_tags_in_window(0, 0, count):
            offset, place = tag.offset, _PLACES.get(id(tag.key))
            if place is None:
                others.setdefault(offset, []).append(tag)
            elif (found := values.setdefault(offset, [None, None, None]))[place] is None:
                found[place] = tag.value
        return values, others

    def _packets(self, samples: np.ndarray) -> Iterator[tuple[Packet, Sequence[Any]]]:
        """Yield each packet that ends in `samples`, with the user's own tags at its start."""
        first, count, used = self.nitems_read(0), len(samples), 0
        values, others = self._tags(count)
        missing, (number, model_id, theirs) = self._missing, self._head
        while used < count:
            if not missing:
                length, number, model_id = values.get(first + used, _NO_TAGS)
                missing = 0 if length is None else pmt.to_long(length)
                if not 0 < missing <= MAX_PACKET_SYMBOLS:
                    raise E2EError(
                        f"symbol {first + used} starts a packet, and its packet_len tag is "
                        f"{length}; expected 1 to {MAX_PACKET_SYMBOLS} (add a Stream to Tagged "
                        "Stream block)"
                    )
                number = None if number is None else pmt.to_long(number)
                model_id = None if model_id is None else pmt.to_long(model_id)
                theirs = others.get(first + used, ())
            piece = samples[used : used + missing]
            used, missing = used + missing, missing - len(piece)
            if missing:
                self._pieces.append(piece.copy())
                break
            if self._pieces:
                piece, self._pieces = np.concatenate([*self._pieces, piece]), []
            yield Packet(piece, number, model_id), theirs
        self._missing, self._head = missing, (number, model_id, theirs)

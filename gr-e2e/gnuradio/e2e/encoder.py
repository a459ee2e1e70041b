"""The symbol-level encoder."""

import logging
from typing import Any

import numpy as np
import pmt
from gnuradio.e2e._names import LENGTH_TAG, MODEL_TAG
from gnuradio.e2e._symbols import WordBlock, message_type

from e2ephy.loading import ModelSource, load
from e2ephy.model.model import Model

_log = logging.getLogger("e2ephy")


class encoder(WordBlock):
    """Messages in, one byte each up to M = 256 and one short beyond; n symbols out for each.

    A new model takes over at the next packet_len tag or, on a stream with none, at once. An
    e2e_model tag marks the place. Of a model with a stage it uses the points, and says once that
    the stage needs `predistorter`.

    Args:
        model: A model, a model file or a classical design's name.

    Raises:
        E2EError: If the model cannot be loaded.

    Example:
        >>> from gnuradio import blocks, e2e, gr
        >>> graph, sink = gr.top_block(), blocks.vector_sink_c()
        >>> source = blocks.vector_source_b([1, 0, 1])
        >>> graph.connect(source, e2e.encoder("bpsk"), sink)
        >>> graph.run()
        >>> sink.data()
        [(1+0j), (-1+0j), (1+0j)]
    """

    def __init__(self, model: ModelSource = "qam64") -> None:
        loaded = load(model)
        super().__init__(loaded, (message_type(loaded), np.complex64), (1, loaded.length))
        self._in_packets = self._has_warned = False
        self._switch(loaded)

    def _switch(self, model: Model) -> None:
        if model.stage and not self._has_warned:
            self._has_warned = True
            _log.warning(
                "The encoder sends only the points of model %s. Its stage, and any leakage limit "
                "that this keeps, need e2e.predistorter after your pulse, at %d samples a symbol.",
                model.name,
                model.stage.sps,
            )
        self._next = model

    def _changes(self, tags: list[tuple[int, Any]]) -> dict[int, Model]:
        starts = [word for word, tag in tags if pmt.eq(tag.key, LENGTH_TAG)]
        self._in_packets |= bool(starts)
        model = self._next
        if model is self._model or (self._in_packets and not starts):
            return {}
        word = min(starts, default=0)
        place = self.nitems_written(0) + word * model.length
        self.add_item_tag(0, place, MODEL_TAG, pmt.from_long(model.id))
        return {word: model}

    def _convert(self, words: np.ndarray) -> np.ndarray:
        return self._model.encode(words[:, 0])

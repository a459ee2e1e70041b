"""What the encoder and the two decoders share: whole words, tags, and a model that can change."""

from abc import abstractmethod
from typing import Any

import numpy as np
import pmt
from gnuradio.e2e._block import LARGE_BUFFER, Block, Buffers, unblob
from gnuradio.e2e._names import LENGTH_TAG, MODEL_PORT, MODEL_TAG

from e2ephy.errors import E2EError
from e2ephy.link.ends import RecentModels
from e2ephy.loading import ModelSource, load
from e2ephy.model.model import Model
from e2ephy.model.sizes import check_size


def message_type(model: Model) -> type:
    """Return the item type of a stream of messages: a byte up to M = 256, and a short beyond."""
    return np.uint8 if model.messages <= 256 else np.int16


class WordBlock(Block):
    """Turns each word's `sizes[0]` items into `sizes[1]` items, and moves tags along with them."""

    def __init__(self, model: Model, types: tuple[type, type], sizes: tuple[int, int]) -> None:
        super().__init__([types[0]], [types[1]])
        self._model, self._sizes = model, sizes
        self._true_rate = sizes[1] / sizes[0]
        self._ask_for_large_input()
        self.set_output_multiple(sizes[1])
        self.set_min_output_buffer(0, LARGE_BUFFER * sizes[1])
        self.message_port_register_in(MODEL_PORT)
        self.set_msg_handler(MODEL_PORT, self._on_model)

    def set_model(self, model: ModelSource) -> None:
        """Use `model`, which must have the same M and n, from now on."""
        self._switch(self._checked(load(model)))

    def _checked(self, model: Model) -> Model:
        check_size("same", model.codebook.shape, self._model.codebook.shape)
        return model

    @abstractmethod
    def _switch(self, model: Model) -> None:
        """Act on a model from `set_model`."""

    def _offer(self, model: Model) -> None:
        """Act on a model from the message port."""
        self._switch(model)

    def _on_model(self, message: Any) -> None:
        self._handle(lambda: self._offer(self._checked(Model.from_bytes(unblob(message)))))

    @abstractmethod
    def _convert(self, words: np.ndarray) -> np.ndarray:
        """Return the output for `words` (N, sizes[0])."""

    @abstractmethod
    def _changes(self, tags: list[tuple[int, Any]]) -> dict[int, Model]:
        """Return the models that take over in this call, by the word at which each does."""

    def forecast(self, noutput_items: int, ninputs: int) -> list[int]:
        """Need one whole word."""
        return [self._sizes[0]]

    def _process(self, inputs: Buffers, outputs: Buffers) -> int:
        taken, given = self._sizes
        count = min(len(inputs[0]) // taken, len(outputs[0]) // given)
        words, first = inputs[0][: count * taken].reshape(count, taken), self.nitems_read(0)
        tags = [
            ((tag.offset - first) // taken, tag)
            for tag in self.get_tags_in_window(0, 0, count * taken)
        ]
        for word, tag in tags:
            value = tag.value
            if pmt.eq(tag.key, LENGTH_TAG):
                value = pmt.from_long(pmt.to_long(value) * given // taken)
            self.add_item_tag(0, self.nitems_written(0) + word * given, tag.key, value, tag.srcid)
        start = 0
        for stop, model in [*sorted(self._changes(tags).items()), (count, None)]:
            outputs[0][start * given : stop * given] = self._convert(words[start:stop]).ravel()
            start, self._model = stop, model or self._model
        self.consume(0, count * taken)
        return count * given


class DecodingBlock(WordBlock):
    """Holds the models that arrive on its port, and switches where an e2e_model tag names one."""

    def __init__(self, model: Model, out_type: type, out_size: int) -> None:
        super().__init__(model, (np.complex64, out_type), (model.length, out_size))
        self._recent = RecentModels(model)
        self._convert(model.codebook)  # compiles the kernel before the flowgraph runs

    def _switch(self, model: Model) -> None:
        self._recent.add(model)
        self._model = model

    def _offer(self, model: Model) -> None:
        self._recent.add(model)

    def _changes(self, tags: list[tuple[int, Any]]) -> dict[int, Model]:
        changes, current = {}, self._model.id
        for word, tag in tags:
            if pmt.eq(tag.key, MODEL_TAG) and (wanted := pmt.to_long(tag.value)) != current:
                if wanted not in self._recent.by_id:
                    raise E2EError(
                        f"a tag names model {wanted:08x}, which never came to the model port"
                    )
                changes[word], current = self._recent.by_id[wanted], wanted
        return changes

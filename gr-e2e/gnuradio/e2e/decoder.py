"""The symbol-level decoder."""

import numpy as np
from gnuradio.e2e._symbols import DecodingBlock, message_type

from e2ephy.loading import ModelSource, load


class decoder(DecodingBlock):
    """n equalised symbols in; the most probable message out, as a byte or, past M = 256, a short.

    Args:
        model: A model, a model file or a classical design's name.
    """

    def __init__(self, model: ModelSource = "qam64") -> None:
        loaded = load(model)
        super().__init__(loaded, message_type(loaded), 1)

    def _convert(self, words: np.ndarray) -> np.ndarray:
        return self._model.decode(words)

"""The symbol-level soft decoder."""

import numpy as np
from gnuradio.e2e._symbols import DecodingBlock

from e2ephy.loading import ModelSource, load


class soft_decoder(DecodingBlock):
    """n equalised symbols in; log2 M soft bits out, most significant first. Positive means 1.

    Args:
        model: A model, a model file or a classical design's name.
        n0: The noise variance, for a classical design. A trained decoder has learned its own.
    """

    def __init__(self, model: ModelSource = "qam64", n0: float | None = None) -> None:
        loaded = load(model)
        self._n0 = n0
        super().__init__(loaded, np.float32, loaded.bits)

    def _convert(self, words: np.ndarray) -> np.ndarray:
        return self._model.llr(words, self._model.n0 and self._n0)

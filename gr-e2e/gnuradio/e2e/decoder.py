"""The symbol-level decoder."""

import numpy as np
from gnuradio.e2e._symbols import DecodingBlock, message_type

from e2ephy.loading import ModelSource, load


class decoder(DecodingBlock):
    """n equalised symbols in; the most probable message out, as a byte or, past M = 256, a short.

    The symbols are complex64, at the codebook's scale. A model that came to the "model" port takes
    over where an e2e_model tag names it.

    Args:
        model: A model, a model file or a classical design's name.

    Raises:
        E2EError: If the model cannot be loaded.

    Example:
        >>> from gnuradio import blocks, e2e, gr
        >>> graph, sink = gr.top_block(), blocks.vector_sink_b()
        >>> source = blocks.vector_source_c([0.9, -1.2 + 0.3j])
        >>> graph.connect(source, e2e.decoder("bpsk"), sink)
        >>> graph.run()
        >>> sink.data()
        [1, 0]
    """

    def __init__(self, model: ModelSource = "qam64") -> None:
        loaded = load(model)
        super().__init__(loaded, message_type(loaded), 1)

    def _convert(self, words: np.ndarray) -> np.ndarray:
        return self._model.decode(words)

"""The symbol-level soft decoder."""

import numpy as np
from gnuradio.e2e._symbols import DecodingBlock

from e2ephy.loading import ModelSource, load
from e2ephy.model.noise import NoiseTracker


class soft_decoder(DecodingBlock):
    """n equalised symbols in; log2 M soft bits out, most significant first. Positive means 1.

    Each is a float32 log-likelihood ratio (LLR), ln P(1 | y) / P(0 | y), as from `Model.llr`.

    Args:
        model: A model, a model file or a classical design's name.
        n0: The noise variance of a symbol. Without it, the block follows the noise that it sees.

    Raises:
        E2EError: If the model cannot be loaded, M is not a power of two, or `n0` is not
            positive.

    Example:
        >>> from gnuradio import blocks, e2e, gr
        >>> graph, sink = gr.top_block(), blocks.vector_sink_f()
        >>> source = blocks.vector_source_c([0.5, -1])
        >>> graph.connect(source, e2e.soft_decoder("bpsk", n0=0.5), sink)
        >>> graph.run()
        >>> [round(llr, 2) for llr in sink.data()]  # 4 y / n0
        [4.0, -8.0]
    """

    def __init__(self, model: ModelSource = "qam64", n0: float | None = None) -> None:
        loaded = load(model)
        self._n0 = n0
        self._tracker: NoiseTracker | None = None
        super().__init__(loaded, np.float32, loaded.bits)
        self._tracker = None  # forgets the words that compiled the kernels

    def _convert(self, words: np.ndarray) -> np.ndarray:
        model = self._model
        if self._n0 is not None or model.mixture is None or not len(words):
            return model.llr(words, self._n0)
        if not self._tracker or self._tracker.mixture is not model.mixture:
            self._tracker = NoiseTracker(model.mixture, trained=not model.is_classical)
        return np.concatenate([model.llr(*segment) for segment in self._tracker.follow(words)])

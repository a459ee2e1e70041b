"""A model's stage, as a block of its own."""

from typing import Any

import numpy as np
import pmt
from gnuradio import gr  # type: ignore[attr-defined]
from gnuradio.e2e._backlog import FramedBlock
from gnuradio.e2e._block import Buffers, unblob
from gnuradio.e2e._ending import Ending
from gnuradio.e2e._names import BURST_END_TAG, MODEL_PORT

from e2ephy.link.stage_stream import StageSource, StageStream
from e2ephy.model.model import Model


class predistorter_stage(FramedBlock):
    """Runs `stream`, and gives out what that holds at the `ending` and at the end of each burst."""

    def __init__(self, stream: StageStream, ending: Ending) -> None:
        super().__init__([np.complex64])
        self._stream, self._ending = stream, ending
        self.message_port_register_in(MODEL_PORT)
        self.set_msg_handler(MODEL_PORT, self._on_model)

    def _on_model(self, message: Any) -> None:
        self._handle(lambda: self._stream.set_stage(Model.from_bytes(unblob(message))))

    def forecast(self, noutput_items: int, ninputs: int) -> list[int]:
        """Need no input while any sample is held."""
        return [0] if self._stream.held else super().forecast(noutput_items, ninputs)

    def _process(self, inputs: Buffers, outputs: Buffers) -> int:
        if not (len(inputs[0]) or any(self._backlogs)):
            if self._ending.total == self.nitems_read(0):
                self._backlogs[0].add(self._stream.push(inputs[0], is_last=True))
            else:
                self._ending.wait()
                return 0
        return super()._process(inputs, outputs)

    def _take(self, samples: np.ndarray, connected: int) -> None:
        tags, ends = self.get_tags_in_window(0, 0, len(samples)), set()
        for tag in tags:
            self.add_item_tag(0, tag.offset, tag.key, tag.value, tag.srcid)
            if pmt.eq(tag.key, BURST_END_TAG):
                ends.add(tag.offset - self.nitems_read(0) + 1)
        for index, piece in enumerate(np.split(samples, sorted(ends))):
            self._backlogs[0].add(self._stream.push(piece, is_last=index < len(ends)))


class predistorter(gr.hier_block2):
    """Samples through a learned stage: a filter, crest-factor reduction and predistortion.

    The output is `stage(whole stream)`, sample for sample and with the tags where they were. It
    lags the input by `Stage.reach` samples, which go out when the input ends or a tx_eob tag ends
    a burst. For a stage that the modem learned, the first sample of the stream and of each burst
    must be the centre of a symbol. The "model" port takes a model file's bytes.

    Args:
        model: A `Stage`, or a model or model file that has one.
        level: The waveform's rms, if the stage is from the modem and that is not its 0.15. The
            output is at the amplifier's level either way.

    Raises:
        E2EError: If the model cannot be loaded, or has no stage, or one that is unstable.

    Example:
        >>> import e2ephy
        >>> from gnuradio import blocks, e2e, gr
        >>> graph, sink = gr.top_block(), blocks.vector_sink_c()
        >>> quieter = e2e.predistorter(e2ephy.Stage.backoff(20, sps=4))
        >>> graph.connect(blocks.vector_source_c([0.5, 30]), quieter, sink)
        >>> graph.run()
        >>> [round(y.real, 3) for y in sink.data()]
        [0.05, 0.999]
    """

    def __init__(self, model: StageSource, level: float | None = None) -> None:
        self._stream = StageStream(model, level)
        samples = gr.io_signature(1, 1, gr.sizeof_gr_complex)
        super().__init__("e2e_predistorter", samples, samples)
        self._block = predistorter_stage(self._stream, ending := Ending())
        self.connect(self, self._block, self)
        self.connect(self, ending)
        self.message_port_register_hier_in(str(MODEL_PORT))
        self.msg_connect(self, MODEL_PORT, self._block, MODEL_PORT)

    def set_model(self, model: StageSource) -> None:
        """Use `model`, whose stage must be for the same sps, from the next sample on."""
        self._stream.set_stage(model)

    @property
    def failure(self) -> Exception | None:
        """The error that stopped the block. Setting it to None marks it as handled."""
        return self._block.failure

    @failure.setter
    def failure(self, error: Exception | None) -> None:
        self._block.failure = error

    @property
    def messages_dropped(self) -> int:
        """How many messages its port could not use."""
        return self._block.messages_dropped

"""The modem's transmitter."""

import time
from typing import Any

import numpy as np
import pmt
from gnuradio import gr  # type: ignore[attr-defined]
from gnuradio.e2e._backlog import Backlog
from gnuradio.e2e._block import PRODUCED, Block, Buffers, unblob
from gnuradio.e2e._names import PDU_PORT

from e2ephy.link.modem import Transmitter, warm_up_transmitter
from e2ephy.loading import ModelSource, load
from e2ephy.phy.payload import Code
from e2ephy.transport.address import optional_address
from e2ephy.transport.messages import Figures

_WAKE = pmt.intern("wake")
_START, _END = pmt.intern("tx_sob"), pmt.intern("tx_eob")
_NO_BYTES = np.zeros(0, np.uint8)
_TRAILER = 2  # idle frames after data: they push it through any filter, and show a last loss


class transmitter(Block):
    """Bytes in, as a stream or as PDUs; frames of pulse-shaped samples out.

    It sends idle frames while its input is silent. When the input ends, it flushes and ends. The
    samples are complex64, with an rms of 0.15 for symbols at unit power.

    Args:
        model: A model, a model file or a classical design's name.
        sps: Samples a symbol, from 2 to 8.
        code: "convolutional" codes each payload at rate 1/2; "none" does not.
        endpoint: The collector, for learning. With none, the block opens no socket.
        keys: The folder from `gr-e2e keys`, which an endpoint off loopback needs.
        probe_share: The most frames that probes may take from waiting data.
        burst: Fall silent instead of idling, and tag each burst with tx_sob and tx_eob for UHD.

    Raises:
        E2EError: If the model cannot be loaded, a setting is out of range, or an endpoint off
            loopback has no keys.

    Example:
        >>> from gnuradio import blocks, e2e, gr
        >>> graph, sink = gr.top_block(), blocks.vector_sink_c()
        >>> source = blocks.vector_source_b(list(b"hello"))
        >>> graph.connect(source, e2e.transmitter("qam16", sps=2), sink)
        >>> graph.run()
        >>> max(map(abs, sink.data())) < 1  # never full scale
        True
    """

    def __init__(
        self,
        model: ModelSource = "qam64",
        sps: int = 2,
        code: Code = "none",
        endpoint: str = "",
        keys: str = "",
        probe_share: float = 0.25,
        burst: bool = False,
    ) -> None:
        address = optional_address(endpoint, keys)
        self._modem = Transmitter(load(model), sps, code, address, probe_share)
        super().__init__(gr.py_io_signature(0, 1, [np.uint8]), [np.complex64], self._modem.end)
        warm_up_transmitter()
        self._backlog, self._burst = Backlog(self), burst
        self._trailer_due = 0
        self._asked = self._input_lives = False
        self._modem.end.on_probe = self._wake
        for port, handler in ((PDU_PORT, self._on_pdu), (_WAKE, self._on_wake)):
            self.message_port_register_in(port)
            self.set_msg_handler(port, handler)

    def set_model(self, model: ModelSource) -> None:
        """Send with `model` from the next frame on. The receiver must hold it already."""
        self._modem.end.take(load(model))

    def status(self) -> Figures:
        """Return the counts of `frames` that were sent and of `pdus_dropped`."""
        return dict(self._modem.end.figures)

    def _on_pdu(self, pdu: Any) -> None:
        vector = pmt.cdr(pdu) if pmt.is_pair(pdu) else pdu
        self._handle(lambda: self._modem.pdus.add(unblob(vector)))
        self._modem.end.figures["pdus_dropped"] = self.messages_dropped

    def _wake(self) -> None:
        self.gateway._post(_WAKE, pmt.PMT_T)

    def _on_wake(self, _: Any) -> None:
        self._asked, self._input_lives = False, True

    def _has_work(self) -> bool:
        return bool(self._modem.pdus or self._modem.end.has_probes)

    def forecast(self, noutput_items: int, ninputs: int) -> list[int]:
        """Need input only as a test of whether it has ended.

        Python cannot ask. So the block demands an item and posts itself a message: if the input
        has ended, the scheduler ends the block, and otherwise the message arrives.
        """
        if self._backlog or self._trailer_due or self._modem.pdus or self.failure:
            return [0] * ninputs
        if self._input_lives and (not self._burst or self._has_work()):
            return [0] * ninputs
        if not self._asked and (not self._burst or self._has_work()):
            self._asked = True
            self._wake()
        return [1] * ninputs

    def _process(self, inputs: Buffers, outputs: Buffers) -> int:
        stream, (out,) = inputs[0] if inputs else _NO_BYTES, outputs
        filled, used = self._backlog.drain(out), 0
        while filled < len(out):
            busy = used < len(stream) or self._has_work()
            # An idle frame waits for the next call, which may bring data.
            if not busy and (filled or (self._burst and not self._trailer_due)):
                break
            samples, taken = self._modem.next_frame(stream[used:])
            tags = [] if self._trailer_due else [(0, _START, pmt.PMT_T)]
            self._trailer_due = _TRAILER if busy else max(0, self._trailer_due - 1)
            tags += [] if self._trailer_due else [(len(samples) - 1, _END, pmt.PMT_T)]
            self._backlog.add(samples, tags if self._burst else ())
            self._input_lives, used = False, used + taken
            filled += self._backlog.drain(out[filled:])
        if inputs:
            self.consume(0, used)
        elif not filled:
            time.sleep(0.002)  # the scheduler calls a source again at once
        return PRODUCED

"""The modem's transmitter."""

import math
import time
from typing import Any

import numpy as np
import pmt
from gnuradio import gr  # type: ignore[attr-defined]
from gnuradio.e2e._backlog import Backlog
from gnuradio.e2e._block import PRODUCED, Block, Buffers, status_of, unblob
from gnuradio.e2e._losses import Losses
from gnuradio.e2e._names import BURST_END_TAG, PDU_PORT, REPORT_SECONDS, STATUS_PORT

from e2ephy.link.auto import load_for_link
from e2ephy.link.modem import Transmitter
from e2ephy.link.pacing import check_sample_rate
from e2ephy.link.warm_up import warm_up_transmitter
from e2ephy.loading import ModelSource
from e2ephy.phy.payload import Code
from e2ephy.transport.address import optional_address

_WAKE, _RADIO = pmt.intern("wake"), pmt.intern("async_msgs")
_START = pmt.intern("tx_sob")
_NO_BYTES = np.zeros(0, np.uint8)
_TRAILER = 2  # idle frames after data: they push it through any filter, and show a last loss
_BUFFER_SECONDS = 0.05  # a longer one rides out a longer stall of the host, and adds delay
_USUAL_BUFFER, _LEAST_BUFFER = 8192, 512  # samples: GNU Radio's default, and one page


class transmitter(Block):
    """Bytes in, as a stream or as PDUs; frames of pulse-shaped samples out.

    It sends idle frames while its input is silent. When the input ends, it flushes and ends. The
    samples are complex64, with an rms of 0.15 for symbols at unit power. The "status" port has
    `status()` five times a second, and "async_msgs" takes a USRP sink's reports of underruns.

    Args:
        model: A model, a model file or a classical design's name. With "auto", the link chooses its
            points, shaping and code rate from the receiver's reports, and resends failed frames.
        sps: Samples a symbol, from 2 to 8.
        code: For a fixed model: "none", "convolutional" at rate 1/2, or "ldpc".
        endpoint: The collector, for feedback and learning. With none, the block opens no socket.
        keys: The folder from `gr-e2e keys`, which an endpoint off loopback needs.
        probe_share: The most air time that probes may take from waiting data.
        burst: Fall silent instead of idling, and tag each burst with tx_sob and tx_eob for UHD.
        code_rate: Of the "ldpc" code, from 0.2 to 0.93. The default is 0.75.
        sample_rate: The radio's. With it, the output buffer holds 50 ms, and underruns are counted
            on radios that do not report them.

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
        code_rate: float | None = None,
        sample_rate: float | None = None,
    ) -> None:
        address = optional_address(endpoint, keys)
        self._modem = Transmitter(load_for_link(model), sps, code, address, probe_share, code_rate)
        super().__init__(gr.py_io_signature(0, 1, [np.uint8]), [np.complex64], self._modem.end)
        warm_up_transmitter(self._modem.end.code)
        self._backlog, self._burst = Backlog(self), burst
        self._trailer_due = 0
        self._asked = self._input_lives = False
        self._modem.end.on_probe = self._wake
        self._underruns, self._reported = Losses(None if burst else sample_rate), -math.inf
        if sample_rate is not None:
            self._size_buffer(round(_BUFFER_SECONDS * check_sample_rate(sample_rate)))
        handlers = (PDU_PORT, self._on_pdu), (_WAKE, self._on_wake), (_RADIO, self._on_radio)
        for port, handler in handlers:
            self.message_port_register_in(port)
            self.set_msg_handler(port, handler)
        self.message_port_register_out(STATUS_PORT)

    def _size_buffer(self, samples: int) -> None:
        samples = max(samples // _LEAST_BUFFER, 1) * _LEAST_BUFFER
        if samples > _USUAL_BUFFER:  # GNU Radio heeds a least size only if there is no greatest
            self.set_min_output_buffer(0, samples)
        else:
            self.set_max_output_buffer(0, samples)
        # A call for each of the radio's packets would compete with its thread for the processor.
        self.set_min_noutput_items(samples // 4)

    def set_model(self, model: ModelSource) -> None:
        """Send with `model` from the next frame on. The receiver must hold it already."""
        self._modem.end.take(load_for_link(model))

    def status(self) -> dict[str, Any]:
        """Return the `mode`, and `frames`, `retransmissions`, `pdus_dropped` and `underruns`."""
        self._modem.end.figures["underruns"] = self._underruns.count
        return status_of(self._modem.end)

    def _on_pdu(self, pdu: Any) -> None:
        vector = pmt.cdr(pdu) if pmt.is_pair(pdu) else pdu
        self._handle(lambda: self._modem.pdus.add(unblob(vector)))
        self._modem.end.figures["pdus_dropped"] = self.messages_dropped

    def _on_radio(self, message: Any) -> None:
        self._handle(lambda: self._underruns.hear(message))

    def _wake(self) -> None:
        self.gateway._post(_WAKE, pmt.PMT_T)

    def _on_wake(self, _: Any) -> None:
        self._asked, self._input_lives = False, True

    def _has_work(self) -> bool:
        return self._modem.has_data or self._modem.end.has_probes

    def forecast(self, noutput_items: int, ninputs: int) -> list[int]:
        """Need input only as a test of whether it has ended.

        Python cannot ask. So the block demands an item and posts itself a message: if the input
        has ended, the scheduler ends the block, and otherwise the message arrives.
        """
        if self._backlog or self._trailer_due or self._modem.has_data or self.failure:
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
            tags += [] if self._trailer_due else [(len(samples) - 1, BURST_END_TAG, pmt.PMT_T)]
            self._backlog.add(samples, tags if self._burst else ())
            self._input_lives, used = False, used + taken
            filled += self._backlog.drain(out[filled:])
        self._underruns.passed(self.nitems_written(0))
        if (now := time.monotonic()) > self._reported + REPORT_SECONDS:
            self._reported = now
            self.message_port_pub(STATUS_PORT, pmt.to_pmt(self.status()))
        if inputs:
            self.consume(0, used)
        elif not filled:
            time.sleep(0.002)  # the scheduler calls a source again at once
        return PRODUCED

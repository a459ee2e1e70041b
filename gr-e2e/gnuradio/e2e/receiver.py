"""The modem's receiver."""

import math
import time

import numpy as np
import pmt
from gnuradio import gr  # type: ignore[attr-defined]
from gnuradio.e2e._backlog import FramedBlock
from gnuradio.e2e._block import LARGE_BUFFER, Buffers, blob
from gnuradio.e2e._names import LENGTH_TAG, NUMBER_TAG, PDU_PORT

from e2ephy.link.modem import Delivery, Receiver, warm_up
from e2ephy.loading import ModelSource, load
from e2ephy.transport.address import optional_address
from e2ephy.transport.messages import Figures

_STATUS, _SYMBOLS = pmt.intern("status"), pmt.intern("symbols")
_GOOD_TAG, _GAP_TAG = pmt.intern("payload_ok"), pmt.intern("e2e_gap")
_REPORT_SECONDS = 0.2
_SHOWN_SYMBOLS = 2048


class receiver(FramedBlock):
    """Samples in; bytes out, from the frames that pass their checksum.

    The first byte after frames that failed or never came has an e2e_gap tag, with their count.
    The second output, if connected, has the soft bits of every data frame with a good header,
    tagged with packet_len, packet_num and payload_ok. The "pdus" port has what was sent as PDUs,
    "status" has `status()` five times a second, and "symbols" has some to display as often.

    Args:
        model: A model, a model file or a classical design's name.
        sps: Samples a symbol, from 2 to 8.
        endpoint: The collector, for learning. With none, the block opens no socket.
        keys: The folder from `gr-e2e keys`, which an endpoint off loopback needs.

    Raises:
        E2EError: If the model cannot be loaded, a setting is out of range, or an endpoint off
            loopback has no keys.

    Example:
        >>> from gnuradio import blocks, e2e, gr
        >>> graph, sink = gr.top_block(), blocks.vector_sink_b()
        >>> source = blocks.vector_source_b(list(b"hello"))
        >>> graph.connect(source, e2e.transmitter("qam16"), e2e.receiver("qam16"), sink)
        >>> graph.run()
        >>> bytes(sink.data())
        b'hello'
    """

    def __init__(
        self, model: ModelSource = "qam64", sps: int = 2, endpoint: str = "", keys: str = ""
    ) -> None:
        address = optional_address(endpoint, keys)
        self._modem = Receiver(load(model), sps, address)
        out_sig = gr.py_io_signature(0, 2, [np.uint8, np.float32])
        super().__init__(out_sig, 2, self._modem.end)
        warm_up()
        self._reported = -math.inf
        self._symbols: np.ndarray | None = None
        self._ask_for_large_input()
        for output in (0, 1):
            self.set_min_output_buffer(output, 4 * LARGE_BUFFER)
        for port in (PDU_PORT, _STATUS, _SYMBOLS):
            self.message_port_register_out(port)

    def set_model(self, model: ModelSource) -> None:
        """Be ready for frames that were sent with `model`, as well as with the recent ones."""
        self._modem.end.take(load(model))

    def status(self) -> Figures:
        """Return the counts of frames and bytes, and the last frame's SNR and offsets, or None."""
        return dict(self._modem.end.figures)

    def _input_size(self, outputs: Buffers) -> None:
        return None

    def _take(self, samples: np.ndarray, connected: int) -> None:
        for delivery in self._modem.push(samples, soft=connected > 1):
            self._deliver(delivery, connected)
        if time.monotonic() > self._reported + _REPORT_SECONDS:
            self._report()

    def _deliver(self, delivery: Delivery, ports: int) -> None:
        self._symbols = delivery.symbols
        if ports > 0:
            gap = [(0, _GAP_TAG, pmt.from_long(delivery.gap_frames))] if delivery.gap_frames else []
            self._backlogs[0].add(np.frombuffer(delivery.stream, np.uint8), gap)
        if ports > 1 and delivery.soft_bits is not None:
            tags = [
                (0, LENGTH_TAG, pmt.from_long(len(delivery.soft_bits))),
                (0, NUMBER_TAG, pmt.from_long(delivery.header.number)),
                (0, _GOOD_TAG, pmt.from_bool(delivery.good)),
            ]
            self._backlogs[1].add(delivery.soft_bits, tags)
        for packet in delivery.packets:
            self.message_port_pub(PDU_PORT, pmt.cons(pmt.PMT_NIL, blob(packet)))

    def _report(self) -> None:
        self._reported = time.monotonic()
        self.message_port_pub(_STATUS, pmt.to_pmt(self.status()))
        if self._symbols is not None and not pmt.is_null(self.message_subscribers(_SYMBOLS)):
            shown, self._symbols = self._symbols[:_SHOWN_SYMBOLS].tolist(), None
            vector = pmt.init_c32vector(len(shown), shown)
            self.message_port_pub(_SYMBOLS, pmt.cons(pmt.PMT_NIL, vector))

    def stop(self) -> bool:
        """Publish the final counts, and leave the collector."""
        self._report()
        return super().stop()

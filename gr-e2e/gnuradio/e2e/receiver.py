"""The modem's receiver."""

import math
import time
from typing import Any

import numpy as np
import pmt
from gnuradio import gr  # type: ignore[attr-defined]
from gnuradio.e2e._backlog import FramedBlock
from gnuradio.e2e._block import LARGE_BUFFER, Buffers, blob, status_of
from gnuradio.e2e._losses import Losses
from gnuradio.e2e._names import LENGTH_TAG, NUMBER_TAG, PDU_PORT, REPORT_SECONDS, STATUS_PORT

from e2ephy.dsp.pulse import check_sps
from e2ephy.link.auto import load_for_link
from e2ephy.link.delivery import Delivery
from e2ephy.link.modem import Receiver
from e2ephy.link.warm_up import warm_up
from e2ephy.loading import ModelSource
from e2ephy.transport.address import optional_address

_SYMBOLS = pmt.intern("symbols")
_GOOD_TAG, _GAP_TAG = pmt.intern("payload_ok"), pmt.intern("e2e_gap")
_BUFFER_SECONDS = 0.1  # it adds no delay, since it is empty unless the host stalls
_SHOWN_SYMBOLS = 2048


class receiver(FramedBlock):
    """Samples in; bytes out, from the frames that pass their checksum.

    The first byte after a gap has an e2e_gap tag: the count of missing bytes, or -1 if unknown.
    The second output, if connected, has the soft bits of every data frame with a good header,
    tagged with packet_len, packet_num and payload_ok. The "pdus" port has what was sent as PDUs,
    "status" has `status()` five times a second, and "symbols" has some to display as often.

    Args:
        model: A model, a model file or a classical design's name; or "auto", which knows the
            classical designs. Any receiver can follow an adaptive or LDPC transmitter.
        sps: Samples a symbol, from 2 to 8.
        endpoint: The collector, for feedback and learning. With none, the block opens no socket.
        keys: The folder from `gr-e2e keys`, which an endpoint off loopback needs.
        sample_rate: The radio's. With it, the input buffer holds at least 100 ms, and overflows are
            counted on radios that do not report them.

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
        self,
        model: ModelSource = "qam64",
        sps: int = 2,
        endpoint: str = "",
        keys: str = "",
        sample_rate: float | None = None,
    ) -> None:
        address = optional_address(endpoint, keys)
        first, sps = load_for_link(model), check_sps(sps)
        warm_up()
        self._modem = Receiver(first, sps, address)
        out_sig = gr.py_io_signature(0, 2, [np.uint8, np.float32])
        super().__init__(out_sig, 2, self._modem.end)
        self._reported = -math.inf
        self._symbols: np.ndarray | None = None
        self._overflows = Losses(sample_rate)
        self._ask_for_large_input(max(LARGE_BUFFER, _BUFFER_SECONDS * (sample_rate or 0)))
        for output in (0, 1):
            self.set_min_output_buffer(output, 4 * LARGE_BUFFER)
        for port in (PDU_PORT, STATUS_PORT, _SYMBOLS):
            self.message_port_register_out(port)

    def set_model(self, model: ModelSource) -> None:
        """Be ready for frames that were sent with `model`, as well as with the recent ones."""
        self._modem.end.take(load_for_link(model))

    def status(self) -> dict[str, Any]:
        """Return the counts, the recent goodput, and the last frame's mode, SNR and offsets."""
        self._modem.end.figures["overflows"] = self._overflows.count
        return status_of(self._modem.end)

    def _input_size(self, outputs: Buffers) -> None:
        return None

    def _take(self, samples: np.ndarray, connected: int) -> None:
        self._overflows.passed(self.nitems_read(0) + len(samples))
        self._overflows.read(self.get_tags_in_window(0, 0, len(samples)))
        for delivery in self._modem.push(samples, soft=connected > 1):
            self._deliver(delivery, connected)
        if time.monotonic() > self._reported + REPORT_SECONDS:
            self._report()

    def _deliver(self, delivery: Delivery, ports: int) -> None:
        self._symbols = delivery.symbols
        if ports > 0:
            gaps = [(at, _GAP_TAG, pmt.from_long(size)) for at, size in delivery.gaps.items()]
            self._backlogs[0].add(np.frombuffer(delivery.stream, np.uint8), gaps)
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
        self.message_port_pub(STATUS_PORT, pmt.to_pmt(self.status()))
        if self._symbols is not None and not pmt.is_null(self.message_subscribers(_SYMBOLS)):
            shown, self._symbols = self._symbols[:_SHOWN_SYMBOLS].tolist(), None
            vector = pmt.init_c32vector(len(shown), shown)
            self.message_port_pub(_SYMBOLS, pmt.cons(pmt.PMT_NIL, vector))

    def stop(self) -> bool:
        """Publish the final counts, and leave the collector."""
        self._guarded(self._report)
        return super().stop()

"""The tap between a user's own receiver and a decoder."""

from gnuradio.e2e._block import LARGE_BUFFER
from gnuradio.e2e._tap import Tap

from e2ephy.link.taps import ReceivedTap
from e2ephy.loading import ModelSource, load
from e2ephy.transport.address import optional_address


class received_tap(Tap):
    """Packets of equalised symbols in; the packets of data out, while probes go to the collector.

    It reads each packet's identity from its packet_num and e2e_model tags. Connect the "model"
    port to the decoder's.

    Args:
        model: The decoder's model.
        endpoint: The collector. With none, the block opens no socket.
        keys: The folder from `gr-e2e keys`, which an endpoint off loopback needs.
        inline: Read the identity from the symbols instead. It must match the sent tap's setting.

    Raises:
        E2EError: If the model cannot be loaded, or an endpoint off loopback has no keys.

    Example:
        >>> from gnuradio import blocks, e2e, gr
        >>> graph, sink = gr.top_block(), blocks.vector_sink_c()
        >>> source = blocks.vector_source_c([1, -1])
        >>> packets = blocks.stream_to_tagged_stream(gr.sizeof_gr_complex, 1, 2, "packet_len")
        >>> graph.connect(source, packets, e2e.sent_tap("bpsk"), e2e.received_tap("bpsk"), sink)
        >>> graph.run()
        >>> sink.data()
        [(1+0j), (-1+0j)]
    """

    def __init__(
        self, model: ModelSource = "qam64", endpoint: str = "", keys: str = "", inline: bool = False
    ) -> None:
        tap = ReceivedTap(load(model), optional_address(endpoint, keys), self._announce, inline)
        super().__init__(tap.end, tap.push, LARGE_BUFFER)

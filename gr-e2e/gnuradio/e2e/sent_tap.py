"""The tap between an encoder and a user's own transmitter."""

from gnuradio.e2e._tap import Tap

from e2ephy.link.taps import SentTap
from e2ephy.loading import ModelSource, load
from e2ephy.transport.address import optional_address

_BUFFER = 2**16  # symbols; three times as fast as the default 8,192, but a probe waits behind them


class sent_tap(Tap):
    """Packets of symbols in; the same out, with the trainer's packets of probes between them.

    Each packet leaves with packet_num and e2e_model tags. Only probes go to the collector. Connect
    the "model" port to the encoder's.

    Args:
        model: The encoder's model.
        endpoint: The collector. With none, the block opens no socket and adds no probes.
        keys: The folder from `gr-e2e keys`, which an endpoint off loopback needs.
        probe_symbols: The length of a packet of probes.
        probe_share: The most packets that may be probes.
        inline: Put the identity in 225 symbols before each packet, for a modem that cannot carry
            the two tags across.

    Raises:
        E2EError: If the model cannot be loaded, a setting is out of range, or an endpoint off
            loopback has no keys.

    Example:
        >>> from gnuradio import blocks, e2e, gr
        >>> graph, sink = gr.top_block(), blocks.vector_sink_c()
        >>> source = blocks.vector_source_c([1, -1])
        >>> packets = blocks.stream_to_tagged_stream(gr.sizeof_gr_complex, 1, 2, "packet_len")
        >>> graph.connect(source, packets, e2e.sent_tap("bpsk"), sink)
        >>> graph.run()
        >>> sorted(str(tag.key) for tag in sink.tags())
        ['e2e_model', 'packet_len', 'packet_num']
    """

    def __init__(
        self,
        model: ModelSource = "qam64",
        endpoint: str = "",
        keys: str = "",
        probe_symbols: int = 1024,
        probe_share: float = 0.25,
        inline: bool = False,
    ) -> None:
        address = optional_address(endpoint, keys)
        tap = SentTap(load(model), address, self._announce, probe_symbols, probe_share, inline)
        super().__init__(tap.end, tap.push, _BUFFER)

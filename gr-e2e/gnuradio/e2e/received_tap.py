"""The tap between a user's own receiver and a decoder."""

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
    """

    def __init__(
        self, model: ModelSource = "qam64", endpoint: str = "", keys: str = "", inline: bool = False
    ) -> None:
        tap = ReceivedTap(load(model), optional_address(endpoint, keys), self._announce, inline)
        super().__init__(tap.end, tap.push)

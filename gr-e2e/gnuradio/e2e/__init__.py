"""GNU Radio blocks for a link that learns its own modulation. None of them imports PyTorch."""

from gnuradio.e2e._home import start_without_home
from gnuradio.e2e.channel import channel
from gnuradio.e2e.collector import collector
from gnuradio.e2e.decoder import decoder
from gnuradio.e2e.encoder import encoder
from gnuradio.e2e.predistorter import predistorter
from gnuradio.e2e.received_tap import received_tap
from gnuradio.e2e.receiver import receiver
from gnuradio.e2e.sent_tap import sent_tap
from gnuradio.e2e.soft_decoder import soft_decoder
from gnuradio.e2e.transmitter import transmitter

start_without_home()

__all__ = [
    "channel",
    "collector",
    "decoder",
    "encoder",
    "predistorter",
    "received_tap",
    "receiver",
    "sent_tap",
    "soft_decoder",
    "transmitter",
]

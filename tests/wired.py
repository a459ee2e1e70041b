"""The simulated adaptive link, with what it delivers kept, and feedback that a test may spoil."""

import numpy as np

from e2ephy.channels.settings import ChannelSettings
from e2ephy.measure.link import SimulatedLink
from e2ephy.transport.messages import decode, encode

DATA = np.random.default_rng(1).integers(256, size=2**25, dtype=np.uint8)


class WiredLink(SimulatedLink):
    def __init__(self, sps=2, lag=2, **impairments):
        super().__init__(ChannelSettings(**impairments), sps, lag)
        self.deliver = lambda state: [state]

    def restart_sender(self, run=7):
        super().restart_sender(run)
        self.taken = 0

    def restart_receiver(self):
        super().restart_receiver()
        self.received, self.gaps, self.packets = bytearray(), [], []

    def feed_back(self, state):
        return self.deliver(decode(encode(state)))

    def frame(self, data=DATA):
        """Send one frame, and return its length in symbols."""
        taken, deliveries, symbols = self.carry(data[self.taken :])
        self.taken += taken
        for delivery in deliveries:
            self.gaps += [(len(self.received) + at, size) for at, size in delivery.gaps.items()]
            self.received += delivery.stream
            self.packets += delivery.packets
        return symbols

    def goodput(self, symbols):
        """Run for so many symbols, and return the bits that arrived for each."""
        before, elapsed = len(self.received), 0
        while elapsed < symbols:
            elapsed += self.frame()
        return 8 * (len(self.received) - before) / elapsed

    def is_whole(self):
        return not self.gaps and bytes(self.received) == DATA[: len(self.received)].tobytes()

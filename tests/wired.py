"""An adaptive link with no sockets and no clock, whose feedback takes a set number of frames."""

from collections import deque

import numpy as np
from helpers import channel

from e2ephy.link.auto import auto
from e2ephy.link.modem import Receiver, Transmitter
from e2ephy.transport.messages import LinkState, decode, encode

DATA = np.random.default_rng(1).integers(256, size=2**25, dtype=np.uint8)


class WiredLink:
    def __init__(self, sps=2, lag=2, **impairments):
        self.sps, self.lag, self.channel = sps, lag, channel(sps, **impairments)
        self.post, self.deliver = deque(), lambda state: [state]
        self.restart_sender()
        self.restart_receiver()

    def restart_sender(self, run=7):
        self.sender, self.taken = Transmitter(auto(), self.sps), 0
        self.sender.end.run, self.sender.end._unanswered = run, 0

    def restart_receiver(self):
        self.receiver = Receiver(auto(), self.sps)
        self.received, self.gaps, self.packets = bytearray(), [], []

    def frame(self, data=DATA):
        """Send one frame, and return its length in symbols."""
        samples, taken = self.sender.next_frame(data[self.taken :][: 2**15])
        self.taken += taken
        for delivery in self.receiver.push(self.channel(samples)):
            self.gaps += [(len(self.received) + at, size) for at, size in delivery.gaps.items()]
            self.received += delivery.stream
            self.packets += delivery.packets
        self.post.append(decode(encode(LinkState(receiver=self.receiver.end._status()))))
        while len(self.post) > self.lag:
            for state in self.deliver(self.post.popleft()):
                self.sender.end._handle(state)
        return len(samples) // self.sps

    def goodput(self, symbols):
        """Run for so many symbols, and return the bits that arrived for each."""
        before, elapsed = len(self.received), 0
        while elapsed < symbols:
            elapsed += self.frame()
        return 8 * (len(self.received) - before) / elapsed

    def is_whole(self):
        return not self.gaps and bytes(self.received) == DATA[: len(self.received)].tobytes()

"""Links with no sockets and no clock, for trainer tests that must repeat exactly."""

import numpy as np
from helpers import channel, random_bytes
from wired import WiredLink

import e2ephy
from e2ephy.collector.pairing import paired
from e2ephy.link.modem import Receiver, Transmitter
from e2ephy.phy.header import Kind
from e2ephy.transport.client import LinkClient
from e2ephy.transport.messages import LinkState


def tapped(link):
    """Return the probe frames that each end reports, by their numbers."""
    sent, heard = {}, {}
    for end, frames in (link.sender.end, sent), (link.receiver.end, heard):
        end._send = lambda samples, frames=frames: frames.update({samples.frame: samples})
    return sent, heard


class SeededLink:
    """Stands in for `LinkClient`, with the real modem and a simulated channel behind it."""

    def __init__(self, model, code="none", sps=2, **impairments):
        self.sender = Transmitter(e2ephy.load(model), sps, code)
        self.receiver = Receiver(e2ephy.load(model), sps)
        self.channel, self.channel_uses = channel(sps, **impairments), 0
        self.sender.end.run = 7
        self._sent, self._heard = tapped(self)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    @property
    def state(self):
        return LinkState(transmitter=self.transmitter(), receiver=self.receiver.end.status())

    def transmitter(self):
        return self.sender.end.status()

    def current_model(self):
        return self.sender.end.model

    def publish(self, model):
        self.receiver.end.take(model)
        self.sender.end.take(model)

    def _frame(self, data=b""):
        samples = self.sender.next_frame(np.frombuffer(data, np.uint8))[0]
        return self.receiver.push(self.channel(samples))

    exchange = LinkClient.exchange

    def pairs(self, probes):
        answers = [None] * len(probes)
        while missing := [index for index, answer in enumerate(answers) if answer is None]:
            first = self.sender.number
            for index in missing:
                self.sender.end.handle(probes[index])
                self.channel_uses += len(probes[index].symbols)
                self._frame()
            self._frame()
            for number, index in enumerate(missing, first):
                sent, heard = self._sent.pop(number), self._heard.pop(number, None)
                answers[index] = heard and paired(sent, heard)
        return answers

    def delivered(self, frames=300):
        """Return the bytes that so many full frames of data deliver."""
        deliveries = [d for seed in range(frames) for d in self._frame(random_bytes(8000, seed))]
        deliveries += self._frame()
        return sum(len(d.stream) for d in deliveries if d.header.kind == Kind.BYTES)


class AdaptiveLink(WiredLink):
    """The same on "auto", with data flowing. Its `sleep` sends frames, in place of the clock's."""

    def __init__(self, sps=2, **impairments):
        super().__init__(sps, **impairments)
        self.channel_uses = 0
        self._sent, self._heard = tapped(self)

    state = SeededLink.state

    def transmitter(self):
        status, self.sender.end._unanswered = self.sender.end.status(), 0
        return status

    def current_model(self):
        return self.sender.end.model

    exchange = LinkClient.exchange

    def pairs(self, probes):
        return [self._probe(probe) for probe in probes]

    def _probe(self, probe):
        while not self._heard:
            self.sender.end.handle(probe)
            self.channel_uses += len(probe.symbols)
            while self.sender.end.has_probes:
                self.frame()
            self.frame()
        number, heard = self._heard.popitem()
        return paired(self._sent.pop(number), heard)

    def sleep(self, seconds):
        self.goodput(seconds * 500_000 / self.sps)

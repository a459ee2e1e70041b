"""Links with no sockets and no clock, for trainer tests that must repeat exactly."""

import numpy as np
from helpers import channel, random_bytes
from wired import WiredLink

import e2ephy
from e2ephy.link.modem import Receiver, Transmitter
from e2ephy.phy.header import Kind
from e2ephy.transport.client import LinkClient
from e2ephy.transport.messages import LinkState, Probe, symbol_bytes


def pair(symbols, heard):
    body = symbol_bytes(symbols) + heard.body
    return Probe(kind="pair", ticket=0, noise_db=heard.noise_db, body=body)


class SeededLink:
    """Stands in for `LinkClient`, with the real modem and a simulated channel behind it."""

    def __init__(self, model, code="none", **impairments):
        self.sender = Transmitter(e2ephy.load(model), 2, code)
        self.receiver = Receiver(e2ephy.load(model), 2)
        self.channel, self.channel_uses = channel(2, **impairments), 0
        self.sender.end.run, self._heard = 7, {}
        self.receiver.end._send = lambda heard: self._heard.update({heard.frame: heard})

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

    def pairs(self, frames):
        answers = [None] * len(frames)
        while missing := [index for index, answer in enumerate(answers) if answer is None]:
            first = self.sender.number
            for index in missing:
                body = symbol_bytes(frames[index])
                self.sender.end.handle(Probe(kind="probe", ticket=0, body=body))
                self.channel_uses += frames[index].size
                self._frame()
            self._frame()
            for number, index in enumerate(missing, first):
                answers[index] = self._heard.pop(number, None)
        return list(map(pair, frames, answers))

    def delivered(self, frames=300):
        """Return the bytes that so many full frames of data deliver."""
        deliveries = [d for seed in range(frames) for d in self._frame(random_bytes(8000, seed))]
        deliveries += self._frame()
        return sum(len(d.stream) for d in deliveries if d.header.kind == Kind.BYTES)


class AdaptiveLink(WiredLink):
    """The same on "auto", with data flowing. Its `sleep` sends frames, in place of the clock's."""

    def __init__(self, sps=2, **impairments):
        super().__init__(sps, **impairments)
        self.channel_uses, self._heard = 0, {}
        self.receiver.end._send = lambda heard: self._heard.update({heard.frame: heard})

    def transmitter(self):
        status, self.sender.end._unanswered = self.sender.end.status(), 0
        return status

    def current_model(self):
        return self.sender.end.model

    exchange = LinkClient.exchange

    def pairs(self, frames):
        return [self._probe(symbols) for symbols in frames]

    def _probe(self, symbols):
        while not self._heard:
            self.sender.end.handle(Probe(kind="probe", ticket=0, body=symbol_bytes(symbols)))
            self.channel_uses += symbols.size
            while self.sender.end.has_probes:
                self.frame()
            self.frame()
        return pair(symbols, self._heard.popitem()[1])

    def sleep(self, seconds):
        self.goodput(seconds * 250_000)

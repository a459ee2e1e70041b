"""A link with no sockets and no clock, for trainer tests that must repeat exactly."""

import numpy as np
from helpers import channel, random_bytes

import e2ephy
from e2ephy.link.modem import Receiver, Transmitter
from e2ephy.phy.header import Kind
from e2ephy.transport.messages import LinkState, Probe, symbol_bytes


class SeededLink:
    """Stands in for `LinkClient`, with the real modem and a simulated channel behind it."""

    def __init__(self, model, code="none", **impairments):
        self.sender = Transmitter(e2ephy.load(model), 2, code)
        self.receiver = Receiver(e2ephy.load(model), 2)
        self.channel, self.channel_uses = channel(2, **impairments), 0
        self.sender.end.run, self._heard = 7, {}
        self.receiver.end.report_probe = lambda _, number, y: self._heard.update({number: y})

    @property
    def state(self):
        return LinkState(transmitter=self.transmitter(), receiver=self.receiver.end._status())

    def transmitter(self):
        return self.sender.end._status()

    def current_model(self):
        return self.sender.end.model

    def publish(self, model):
        self.receiver.end.take(model)
        self.sender.end.take(model)

    def _frame(self, data=b""):
        samples = self.sender.next_frame(np.frombuffer(data, np.uint8))[0]
        return self.receiver.push(self.channel(samples))

    def exchange(self, frames):
        answers = [None] * len(frames)
        while missing := [index for index, answer in enumerate(answers) if answer is None]:
            first = self.sender.number
            for index in missing:
                body = symbol_bytes(frames[index])
                self.sender.end._handle(Probe(kind="probe", ticket=0, body=body))
                self.channel_uses += frames[index].size
                self._frame()
            self._frame()
            for number, index in enumerate(missing, first):
                answers[index] = self._heard.pop(number, None)
        return answers

    def delivered(self, frames=300):
        """Return the bytes that so many full frames of data deliver."""
        deliveries = [d for seed in range(frames) for d in self._frame(random_bytes(8000, seed))]
        deliveries += self._frame()
        return sum(len(d.stream) for d in deliveries if d.header.kind == Kind.BYTES)

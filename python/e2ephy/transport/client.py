"""A running link, seen from outside: its state, its model, and frames of probes through it."""

import logging
import math
import secrets
import threading
import time
from collections.abc import Callable, Sequence
from typing import Literal, TypeVar

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.model.model import Model
from e2ephy.transport.address import Address
from e2ephy.transport.messages import (
    Bare,
    Hello,
    LinkState,
    Message,
    ModelFile,
    Probe,
    TransmitterStatus,
)
from e2ephy.transport.sockets import SILENCE_SECONDS, Peer

_WINDOW = 8  # probe frames in flight
_RETRY_SECONDS = 1.0
_ROUND_TRIP_SECONDS = 2.5  # from the transmitter's queue back to here
_log = logging.getLogger("e2ephy")
Result = TypeVar("Result")


class LinkClient:
    """Use it in a `with` block.

    Args:
        role: Only a "trainer" may probe, and a link has one at a time.
        patience_seconds: How long any one wait may last before it raises `E2EError`.
    """

    def __init__(
        self,
        address: Address,
        role: Literal["trainer", "observer"],
        patience_seconds: float = math.inf,
    ) -> None:
        self._address, self._role, self._patience = address, role, patience_seconds
        self._peer = Peer(address, lambda: Hello(kind=role), self._handle)
        self._news = threading.Condition()
        self._state, self._heard = LinkState(), -math.inf
        self._current: Model | None = None
        self._ticket = secrets.randbits(48)
        self._answers: dict[int, Probe] = {}  # by ticket
        self._answered = 0  # the highest ticket that has come back
        self.channel_uses = 0
        """Symbols that have been handed to the transmitter, lost ones included."""

    def __enter__(self) -> "LinkClient":
        self._peer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._peer.stop()

    @property
    def state(self) -> LinkState:
        """The collector's last word."""
        return self._state

    def _handle(self, message: Message) -> None:
        with self._news:
            if isinstance(message, LinkState):
                self._state, self._heard = message, time.monotonic()
            elif isinstance(message, ModelFile):
                self._current = Model.from_bytes(message.body)
            elif isinstance(message, Probe) and self._answered < message.ticket <= self._ticket:
                self._answers[message.ticket] = message
                self._answered = message.ticket
            self._news.notify_all()

    def _obstacle(self) -> str | None:
        """Return what the link lacks, in words that follow "waiting for"."""
        state = self._state
        if time.monotonic() - self._heard > SILENCE_SECONDS:
            return f"a collector at {self._address} (start 'gr-e2e collect', and check any keys)"
        if state.transmitter is None or state.receiver is None:
            end = "transmitter" if state.transmitter is None else "receiver"
            return f"a {end} (run a flowgraph whose {end} has the collector's endpoint)"
        if not state.receiver.hearing:
            return "frames: the receiver has found no frames yet"
        if self._role == "trainer" and not state.training:
            return "the link's other trainer to leave (stop its 'gr-e2e train')"
        return None

    def _wait(self, attempt: Callable[[bool], Result | None], purpose: str) -> Result:
        """Call `attempt` while the link is whole, with True once a second, until it answers."""
        started, retried, announced = time.monotonic(), -math.inf, None
        with self._news:
            while True:
                now, obstacle = time.monotonic(), self._obstacle()
                if obstacle is None:
                    if again := now - retried > _RETRY_SECONDS:
                        retried = now
                    if (result := attempt(again)) is not None:
                        return result
                reason = obstacle or purpose
                if now - started > self._patience:
                    raise E2EError(f"gave up after {self._patience:g} s of waiting for {reason}")
                overdue = now - started > (2 if obstacle else 10)
                if overdue and reason != announced and self._role == "trainer":
                    _log.info("Waiting for %s.", announced := reason)
                self._news.wait(0.1)

    def transmitter(self) -> TransmitterStatus:
        """Wait until the link is whole, and return the transmitter's status."""
        return self._wait(lambda _: self._state.transmitter, "the link")

    def current_model(self) -> Model:
        """Return the model that is on the air."""

        def attempt(again: bool) -> Model | None:
            sender = self._state.transmitter
            if self._current and sender and self._current.id == sender.model:
                return self._current
            if again:
                self._peer.send(Bare(kind="fetch"))
            return None

        return self._wait(attempt, "the model in use")

    def publish(self, model: Model) -> None:
        """Put `model` on the link, and return once the transmitter is using it."""

        def attempt(again: bool) -> bool | None:
            state = self._state
            for end in (state.receiver, state.transmitter):
                if end and end.refused == model.id:
                    raise E2EError(f"the {end.kind} refused model {model.name}: {end.reason}")
            if state.transmitter and state.transmitter.model == state.wanted == model.id:
                return True
            if again:
                self._peer.send(ModelFile(kind="publish", body=model.to_bytes()))
            self._peer.beat_now()
            return None

        self._wait(attempt, "both ends to take the model")

    def pairs(self, probes: Sequence[Probe]) -> list[Probe]:
        """Send each of `probes` until it arrives, whatever its ticket, and return the pairs."""
        answers: dict[int, Probe] = {}
        began = time.monotonic()
        while missing := [index for index in range(len(probes)) if index not in answers]:
            received = self.pairs_once([probes[index] for index in missing])
            tried = zip(missing, received, strict=True)
            if arrived := {index: answer for index, answer in tried if answer is not None}:
                answers, began = answers | arrived, time.monotonic()
            elif time.monotonic() - began > self._patience:
                raise E2EError(f"no probe frame has reached the receiver for {self._patience:g} s")
            else:
                _log.info("No probe frame is reaching the receiver; trying again.")
        return [answers[index] for index in range(len(probes))]

    def pairs_once(self, probes: Sequence[Probe]) -> list[Probe | None]:
        """Send `probes` in order. Return each one's pair, or None if its frame was lost."""
        with self._news:
            first = self._answered = self._ticket
            self._answers = {}
            while self._answered < first + len(probes):
                # Frames arrive in order, so a ticket below the last one answered will never come.
                self._await_answer(probes[self._ticket - first : self._answered + _WINDOW - first])
            return [self._answers.get(first + 1 + index) for index in range(len(probes))]

    def exchange(self, frames: Sequence[np.ndarray]) -> list[np.ndarray]:
        """Send each of `frames` as a probe frame until it arrives, and return what was received."""
        return [pair.received for pair in self.pairs([Probe.of(frame) for frame in frames])]

    def _await_answer(self, fresh: Sequence[Probe]) -> None:
        """Send `fresh` frames, and wait until any frame comes back or all must be lost."""
        self.transmitter()
        for probe in fresh:
            self._ticket += 1
            self.channel_uses += len(probe.symbols)
            self._peer.send(probe.model_copy(update={"ticket": self._ticket}))
        before, stirred = self._answered, time.monotonic()

        def attempt(_: bool) -> bool | None:
            nonlocal stirred
            sender = self._state.transmitter
            if sender and sender.probes_waiting:
                stirred = time.monotonic()
            elif self._answered == before and time.monotonic() - stirred > _ROUND_TRIP_SECONDS:
                self._answered = self._ticket
            return self._answered > before or None

        self._wait(attempt, "the transmitter to send its probes")

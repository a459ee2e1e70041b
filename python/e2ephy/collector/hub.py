"""What the collector does with each message. It opens no socket and reads no clock.

Every part repeats its state several times a second, and the hub acts on the difference between
that and what is wanted. So the parts can start, stop and restart in any order.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from e2ephy.collector.pairing import Pairer
from e2ephy.errors import E2EError
from e2ephy.model.model import Model
from e2ephy.transport.messages import (
    Bare,
    Figures,
    Hello,
    LinkState,
    Message,
    ModelFile,
    Probe,
    ReceiverStatus,
    Samples,
    TransmitterStatus,
)
from e2ephy.transport.sockets import SILENCE_SECONDS

_REPEAT_SECONDS = 0.5


@dataclass
class _Seat:
    peer: bytes
    status: Message
    heard: float


class Hub:
    """Serves one link: a transmitter, a receiver, a trainer and any number of observers.

    Args:
        send: Sends to a peer without waiting, and returns whether it could.
        complain: Told of anything that the user should put right.
        on_pair: Given every pair, whether or not a trainer is there.
    """

    def __init__(
        self,
        send: Callable[[bytes, Message], bool],
        complain: Callable[[str], None],
        on_pair: Callable[[Probe], None] = lambda _: None,
    ) -> None:
        self._send, self._complain, self._on_pair = send, complain, on_pair
        self._seats: dict[str, _Seat] = {}
        self._pairer = Pairer()
        self._files: dict[int, bytes] = {}  # of the model on the air, and of the wanted one
        self._wanted: int | None = None
        self._first_model: int | None = None
        self._offered: dict[str, tuple[object, float]] = {}
        self._dropped = 0

    def state(self, now: float, peer: bytes = b"") -> LinkState:
        """Return the link's state, as told to `peer`."""
        self._seats = {r: s for r, s in self._seats.items() if now - s.heard < SILENCE_SECONDS}
        ends: dict[str, Any] = {
            role: seat.status for role, seat in self._seats.items() if role != "trainer"
        }
        figures: Figures = {
            "pairs": self._pairer.pairs,
            "unpaired": self._pairer.unpaired,
            "dropped": self._dropped + sum(end.dropped for end in ends.values()),
            "trainers": int("trainer" in self._seats),
        }
        training = self._is(peer, "trainer")
        return LinkState(wanted=self._wanted, training=training, figures=figures, **ends)

    def handle(self, peer: bytes, message: Message, now: float) -> None:
        """Act on one message."""
        if isinstance(message, TransmitterStatus | ReceiverStatus | Hello):
            self._seat(peer, message, now)
            if isinstance(message, Hello):
                self._send(peer, self.state(now, peer))
            else:
                self._reconcile(now)
        elif isinstance(message, Samples):
            end = "transmitter" if message.kind == "sent" else "receiver"
            if self._is(peer, end) and (pair := self._pairer.add(message)):
                self._on_pair(pair)
                self._dropped += not self._tell("trainer", pair)
        elif isinstance(message, Probe) and self._is(peer, "trainer"):
            self._tell("transmitter", message)
        elif isinstance(message, ModelFile):
            self._keep(message)
            self._reconcile(now)
        elif message.kind == "fetch":
            sender = self.state(now).transmitter
            if sender and sender.model in self._files:
                self._send(peer, ModelFile(kind="current", body=self._files[sender.model]))
        elif message.kind == "goodbye":
            self._seats = {role: seat for role, seat in self._seats.items() if seat.peer != peer}

    def _is(self, peer: bytes, role: str) -> bool:
        return role in self._seats and self._seats[role].peer == peer

    def _tell(self, role: str, message: Message) -> bool:
        return role in self._seats and self._send(self._seats[role].peer, message)

    def _seat(self, peer: bytes, status: Message, now: float) -> None:
        role, seat = status.kind, self._seats.get(status.kind)
        if role == "observer":
            return
        # A part that was killed said no goodbye, but then nothing can be sent to it.
        rival = seat if seat and seat.peer != peer and now - seat.heard < SILENCE_SECONDS else None
        if rival and self._send(rival.peer, self.state(now, rival.peer)):
            self._complain(f"ignores a second {role}: a collector serves one link")
        else:
            self._seats[role] = _Seat(peer, status, now)

    def _keep(self, message: ModelFile) -> None:
        try:
            model = Model.from_bytes(message.body).id
        except E2EError as error:
            self._complain(f"refused a model: {error}")
            return
        self._files[model] = message.body
        if message.kind == "publish":
            self._wanted = model

    def _offer(self, role: str, model: int, now: float) -> None:
        """Ask `role` to take `model` or, if its file is not here, the transmitter to supply it."""
        role = role if model in self._files else "transmitter"
        offer = (self._seats[role].peer, model, model in self._files)
        last, when = self._offered.get(role, (None, now))
        if offer != last or now - when > _REPEAT_SECONDS:
            self._offered[role] = offer, now
            file = self._files.get(model)
            self._tell(role, ModelFile(kind="take", body=file) if file else Bare(kind="fetch"))

    def _reconcile(self, now: float) -> None:
        state = self.state(now)
        sender, receiver = state.transmitter, state.receiver
        if sender is None:
            return
        # A transmitter that comes back with another starting model is a new experiment.
        restarted_anew = self._first_model not in (None, sender.first_model)
        refused = self._wanted in (sender.refused, receiver.refused if receiver else None)
        self._first_model = sender.first_model
        if self._wanted is None or restarted_anew or refused:
            self._wanted = sender.model
        if sender.model not in self._files:
            self._offer("transmitter", sender.model, now)
            return
        if self._wanted not in self._files:
            self._wanted = sender.model
        self._files = {model: self._files[model] for model in (sender.model, self._wanted)}
        if receiver is None:
            return
        lacking = [m for m in self._files if m not in receiver.holds and m != receiver.refused]
        if lacking:
            self._offer("receiver", lacking[0], now)
        elif sender.model != self._wanted and receiver.hearing:
            self._offer("transmitter", self._wanted, now)

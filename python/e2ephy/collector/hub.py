"""What the collector does with each message. It opens no socket and reads no clock.

Every part repeats its state several times a second, and the hub acts on the difference between
that and what is wanted. So the parts can start, stop and restart in any order.
"""

from collections.abc import Callable

from e2ephy.collector.pairing import Pairer
from e2ephy.collector.roster import Member, Roster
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


class Hub:
    """Serves one link: a transmitter, its receivers, a trainer and any number of observers.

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
        self._roster = Roster()
        self._pairer = Pairer()
        self._files: dict[int, bytes] = {}  # of the model on the air, and of the wanted one
        self._wanted: int | None = None
        self._first_model: int | None = None
        self._dropped = 0

    def state(self, now: float, peer: bytes = b"") -> LinkState:
        """Return the link's state, as told to `peer`."""
        roster = self._roster
        roster.keep(lambda member: now - member.heard < SILENCE_SECONDS)
        sender, receiver = (each and each.status for each in (roster.transmitter, roster.receiver))
        if receiver and roster.receiver not in roster.listeners:
            receiver = receiver.model_copy(update={"hearing": False})
        figures: Figures = {
            "pairs": self._pairer.pairs,
            "unpaired": self._pairer.unpaired,
            "dropped": self._dropped + sum(end.dropped for end in (sender, receiver) if end),
            "trainers": int(roster.trainer is not None),
        }
        return LinkState(
            transmitter=sender,
            receiver=receiver,
            wanted=self._wanted,
            training=_is(roster.trainer, peer),
            figures=figures,
        )

    def handle(self, peer: bytes, message: Message, now: float) -> None:
        """Act on one message."""
        roster = self._roster
        if isinstance(message, TransmitterStatus | ReceiverStatus | Hello):
            if message.kind != "observer":
                self._admit(roster.hear(peer, message, now), now)
            if isinstance(message, Hello):
                self._send(peer, self.state(now, peer))
            else:
                self._reconcile(now)
                # An adaptive transmitter gets its receiver's feedback, and a sign of life.
                ours = _is(roster.transmitter, peer) or _is(roster.receiver, peer)
                if ours and roster.transmitter and roster.transmitter.status.is_adaptive:
                    self._tell(roster.transmitter, self.state(now))
        elif isinstance(message, Samples):
            end = roster.transmitter if message.kind == "sent" else roster.prober(peer)
            if _is(end, peer) and (pair := self._pairer.add(message)):
                self._on_pair(pair)
                self._dropped += not self._tell(roster.trainer, pair)
        elif isinstance(message, Probe) and _is(roster.trainer, peer):
            self._tell(roster.transmitter, message)
        elif isinstance(message, ModelFile):
            self._keep(message)
            self._reconcile(now)
        elif message.kind == "fetch":
            sender = self.state(now).transmitter
            if sender and sender.model in self._files:
                self._send(peer, ModelFile(kind="current", body=self._files[sender.model]))
        elif message.kind == "goodbye":
            roster.keep(lambda member: member.peer != peer)

    def _tell(self, member: Member | None, message: Message) -> bool:
        return member is not None and self._send(member.peer, message)

    def _admit(self, member: Member, now: float) -> None:
        """Tell `member` if its place is taken."""
        roster, state = self._roster, self.state(now)
        rival = roster.rival(member)
        # A part that was killed said no goodbye, but then nothing can be sent to it.
        if rival and not self._tell(rival, self.state(now, rival.peer)):
            roster.keep(lambda each: each is not rival)
        elif rival:
            member.turned_away = True
            self._complain(f"ignores a second {member.status.kind}: a collector serves one link")
            if member.status.kind != "trainer":
                self._tell(member, state.model_copy(update={"taken": True}))

    def _keep(self, message: ModelFile) -> None:
        try:
            model = Model.from_bytes(message.body).id
        except E2EError as error:
            self._complain(f"refused a model: {error}")
            return
        if message.kind == "publish":
            self._wanted = model
        sender = self._roster.transmitter
        needed = self._wanted, sender and sender.status.model
        self._files = {each: file for each, file in self._files.items() if each in needed}
        self._files[model] = message.body

    def _offer(self, member: Member, model: int, now: float) -> None:
        """Ask `member` to take `model` or, if its file is not here, to supply it."""
        file = self._files.get(model)
        if member.offer != (model, bool(file)) or now - member.offered > _REPEAT_SECONDS:
            member.offer, member.offered = (model, bool(file)), now
            self._tell(member, ModelFile(kind="take", body=file) if file else Bare(kind="fetch"))

    def _reconcile(self, now: float) -> None:
        sender, transmitter = self.state(now).transmitter, self._roster.transmitter
        if sender is None or transmitter is None:
            return
        listeners = self._roster.listeners
        # What was wanted is not for another link, nor for a restart on another starting model.
        anew = transmitter.turned_away or self._first_model not in (None, sender.first_model)
        refused = any(end.status.refused == self._wanted for end in (transmitter, *listeners))
        self._first_model, transmitter.turned_away = sender.first_model, False
        if self._wanted is None or anew or refused:
            self._wanted = sender.model
        if sender.model not in self._files:
            self._offer(transmitter, sender.model, now)
            return
        if self._wanted not in self._files:
            self._wanted = sender.model
        self._files = {model: self._files[model] for model in (sender.model, self._wanted)}
        ready = any(listener.status.hearing for listener in listeners)
        for listener in listeners:
            known = *listener.status.holds, listener.status.refused
            if lacking := [model for model in self._files if model not in known]:
                self._offer(listener, lacking[0], now)
                ready = False
        if ready and sender.model != self._wanted:
            self._offer(transmitter, self._wanted, now)


def _is(member: Member | None, peer: bytes) -> bool:
    return member is not None and member.peer == peer

"""Who is connected, and which of them make up the one link that a collector serves."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from e2ephy.transport.messages import Message


@dataclass(eq=False)
class Member:
    """A transmitter, a receiver or a trainer, with its last heartbeat."""

    peer: bytes
    status: Any
    heard: float
    turned_away: bool = False
    has_probes: bool = False  # whether it has received any
    offer: tuple[int, bool] | None = None  # the last model that it was asked to take or supply
    offered: float = 0.0


class Roster:
    """The first transmitter has the link. Its receivers are known by the run that they hear."""

    def __init__(self) -> None:
        self._members: dict[bytes, Member] = {}

    def hear(self, peer: bytes, status: Message, now: float) -> Member:
        """Note a heartbeat, and return its sender."""
        member = self._members.setdefault(peer, Member(peer, status, now))
        member.status, member.heard = status, now
        return member

    def keep(self, stays: Callable[[Member], bool]) -> None:
        """Forget the members that do not stay."""
        self._members = {peer: each for peer, each in self._members.items() if stays(each)}

    def _all(self, role: str) -> list[Member]:
        return [member for member in self._members.values() if member.status.kind == role]

    @property
    def transmitter(self) -> Member | None:
        """The link's transmitter."""
        return next(iter(self._all("transmitter")), None)

    @property
    def trainer(self) -> Member | None:
        """The trainer that may probe."""
        return next(iter(self._all("trainer")), None)

    @property
    def listeners(self) -> list[Member]:
        """The receivers that hear the transmitter, or may. Each must hold a model before it goes on
        the air."""
        run = self.transmitter.status.run if self.transmitter else None
        return [r for r in self._all("receiver") if run is None or r.status.run in (None, run)]

    @property
    def receiver(self) -> Member | None:
        """The receiver that speaks for the link or, with no listeners, any."""
        receivers = self.listeners or self._all("receiver")
        return max(receivers, key=lambda r: (r.has_probes, r.status.hearing), default=None)

    def prober(self, peer: bytes) -> Member | None:
        """Note that `peer` has received a probe frame, and return the receiver whose probes count.

        Taps that carry no run can be told apart only by this.
        """
        if peer in self._members:
            self._members[peer].has_probes = True
        return self.receiver

    def rival(self, member: Member) -> Member | None:
        """Return the member that keeps `member` out of the link, if there is one."""
        if member.status.kind != "receiver":
            first = self._all(member.status.kind)[0]
            return None if first is member else first
        if member in self.listeners:
            return None if self.receiver is member else self.receiver
        # A receiver hears an old run for a moment after its own transmitter restarts.
        runs = [other.status.run for other in self._all("transmitter")]
        elsewhere = member.status.run in runs or self.listeners
        return self.transmitter if elsewhere else None

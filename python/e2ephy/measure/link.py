"""The adaptive link in one process, with no sockets and no clock, and what it delivers."""

from collections import deque
from collections.abc import Iterable
from typing import Any

import numpy as np

from e2ephy.channels.settings import ChannelSettings
from e2ephy.channels.simulator import Simulator
from e2ephy.errors import E2EError
from e2ephy.link.auto import auto
from e2ephy.link.delivery import Delivery
from e2ephy.link.modem import Receiver, Transmitter
from e2ephy.measure.emissions import Frame, emissions_of
from e2ephy.measure.tally import Counter
from e2ephy.model.model import Model
from e2ephy.transport.messages import LinkState, ReceiverStatus

LAG_FRAMES = 2
# A link has settled once 50 frames in a row arrive. Trying modes on a distorting channel can take
# four such spells, and under fading there may never be one.
SETTLE_SYMBOLS, MOST_SPELLS = 750_000, 6
_OFFERED = 2**15  # bytes; more than any frame holds
_BATCHES, _MOST_OVERRUN = 8, 12  # and the frames by which one may wait for a retransmission
_WATCHED_FRAMES = 3  # of each batch, for the emissions


def holds_back(receiver: ReceiverStatus) -> bool:
    """Return whether bytes wait behind a lost frame, so that a count of them now would be short."""
    return bool(receiver.feedback and len(receiver.feedback.held[0]) > 1)


def failed_frames(receiver: ReceiverStatus) -> float:
    """Return how many frames have been bad or lost."""
    return sum(receiver.figures[name] or 0 for name in ("frames_bad", "frames_lost"))


class SimulatedLink:
    """The real modem on "auto", around a simulated `channel`. Feedback is `lag` frames late."""

    def __init__(self, settings: ChannelSettings, sps: int, lag: int = LAG_FRAMES) -> None:
        self.sps, self.lag, self.channel = sps, lag, Simulator(settings, sps)
        self.settings = settings
        self.post: deque[LinkState] = deque()
        self.sent: deque[Frame] = deque(maxlen=_WATCHED_FRAMES)  # the latest
        self.restart_sender()
        self.restart_receiver()

    def restart_sender(self, run: int = 7) -> None:
        """Start a new transmitter, which believes that a collector is there."""
        self.sender = Transmitter(auto(), self.sps)
        self.sender.end.run = run
        self.sender.end.handle(LinkState())

    def restart_receiver(self) -> None:
        """Start a new receiver."""
        self.receiver = Receiver(auto(), self.sps)

    def publish(self, model: Model) -> None:
        """Give both ends `model`, as one more mode. Raises `E2EError` if it carries no bits."""
        self.receiver.end.take(model)
        self.sender.end.take(model)

    def heard(self) -> ReceiverStatus:
        """Return the receiver's heartbeat."""
        return self.receiver.end.status()

    def feed_back(self, state: LinkState) -> Iterable[LinkState]:
        """Return what the transmitter gets when `state` is due."""
        return [state]

    def carry(self, stream: np.ndarray) -> tuple[int, list[Delivery], int]:
        """Send one frame. Return the bytes that it took of `stream`, what came, and its symbols."""
        samples, taken = self.sender.next_frame(stream[:_OFFERED])
        assert self.sender.last_frame
        self.sent.append(Frame(*self.sender.last_frame, samples))
        deliveries = self.receiver.push(self.channel(samples))
        self.post.append(LinkState(receiver=self.heard()))
        while len(self.post) > self.lag:
            for state in self.feed_back(self.post.popleft()):
                self.sender.end.handle(state)
        return taken, deliveries, len(samples) // self.sps


class _Transfer:
    """Random bytes without end, each checked when it arrives."""

    def __init__(self, link: SimulatedLink, rng: np.random.Generator) -> None:
        self._link, self._rng = link, rng
        self._unsent = self._due = b""

    def run(self, symbols: int) -> tuple[int, int]:
        """Send at least so many `symbols`. Return the bytes that arrived, and the symbols."""
        arrived = elapsed = overrun = 0
        while elapsed < symbols or (holds_back(self._link.heard()) and overrun < _MOST_OVERRUN):
            self._unsent += self._rng.bytes(_OFFERED - len(self._unsent))
            taken, deliveries, length = self._link.carry(np.frombuffer(self._unsent, np.uint8))
            self._due, self._unsent = self._due + self._unsent[:taken], self._unsent[taken:]
            came = b"".join(delivery.stream for delivery in deliveries)
            if not self._due.startswith(came):
                raise E2EError("the bytes that arrived are not the bytes that were sent")
            self._due, arrived = self._due[len(came) :], arrived + len(came)
            overrun, elapsed = overrun + (elapsed >= symbols), elapsed + length
        return arrived, elapsed


def measure_goodput(
    link: SimulatedLink, symbols: int, seed: int = 0, model: Model | None = None
) -> dict[str, Any]:
    """Let `link` settle, and then count the bytes that arrive in at least so many `symbols`.

    Any `model` is published on the settled link, as a trainer's is, and the link settles again.

    Returns:
        `goodput_bits` for each symbol period, with its 95% interval; the `symbols` that were
        counted, with the `frames_good`, `frames_bad` and `frames_lost` among them; the last `mode`;
        and the `aclr_db`, `papr_db` and `evm_percent` of up to 24 frames from all over the count.

    Raises:
        E2EError: If a byte arrives changed or out of order.
    """
    transfer, bits = _Transfer(link, np.random.default_rng(seed)), Counter()
    for _ in range(MOST_SPELLS):
        failed = failed_frames(link.heard())
        transfer.run(SETTLE_SYMBOLS)
        if failed_frames(link.heard()) == failed:
            break
    if model:
        link.publish(model)
    transfer.run(SETTLE_SYMBOLS)  # with a model or not, so that all meet the same fades
    before: dict[str, Any] = link.heard().figures
    watched: list[Frame] = []
    for _ in range(_BATCHES):
        link.sent.clear()
        arrived, elapsed = transfer.run(-(-symbols // _BATCHES))
        watched += link.sent
        bits.add(np.ones(8 * arrived, np.uint8), elapsed)
    after: dict[str, Any] = link.heard().figures
    low, high = bits.mean_interval()
    return {
        "goodput_bits": bits.mean,
        "goodput_bits_interval": [max(low, 0.0), high],
        "symbols": bits.size,
        **{key: after[key] - before[key] for key in ("frames_good", "frames_bad", "frames_lost")},
        "mode": link.sender.end.mode,
        **emissions_of(watched, link.settings, link.sps).figures(),
    }

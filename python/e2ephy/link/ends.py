"""What each end of a link says to the collector, whether it is the modem or a user's own."""

import logging
import secrets
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.link.auto import is_auto
from e2ephy.model.model import Model
from e2ephy.model.power import FRAME_CAP, check_power
from e2ephy.model.sizes import Sizes, check_size
from e2ephy.model.stage import Stage
from e2ephy.phy.payload import Code
from e2ephy.transport.address import Address
from e2ephy.transport.messages import (
    STRETCH,
    Feedback,
    Figures,
    LinkState,
    Message,
    ModelFile,
    Probe,
    ReceiverStatus,
    Samples,
    TransmitterStatus,
    symbol_bytes,
)
from e2ephy.transport.sockets import Peer

_RECENT_MODELS = 32
_WAITING_PROBES = 64
_PATIENCE_BEATS = 10
_STALL_BEATS = 75  # while a silent collector's connection stands; the input may wait as long
_SILENCE = np.zeros(0, np.complex64)
_log = logging.getLogger("e2ephy")

Notify = Callable[[Model], object]
"""Called with each model that an end takes, before the collector hears of it."""


class RecentModels:
    """The starting model and the last few others, by id. One thread may add while another reads."""

    def __init__(self, first: Model) -> None:
        self._first = first
        self.by_id = {first.id: first}

    def add(self, model: Model) -> None:
        """Hold `model`, and let the oldest go if there are too many."""
        others = [each for each in self.by_id.values() if each.id != model.id]
        self.by_id = {each.id: each for each in (self._first, *others[-_RECENT_MODELS:], model)}


class End(ABC):
    """Without an address, it opens no socket.

    Args:
        takes: Which models may follow the first one, `model`. It refuses the rest.
    """

    def __init__(self, model: Model, address: Address | None, takes: Sizes, notify: Notify) -> None:
        self._peer = Peer(address, self.status, self.handle) if address else None
        self._first, self._takes, self._notify = model, takes, notify
        self._check(model)
        self._refused: int | None = None
        self._reason, self._turned_away = "", False
        self.figures: Figures = {}
        self.mode = ""

    def count(self, figure: str, amount: int = 1) -> None:
        """Add to one of the `figures`."""
        self.figures[figure] = (self.figures.get(figure) or 0) + amount

    def _check(self, model: Model) -> None:
        check_size(self._takes, model.codebook.shape, self._first.codebook.shape)

    def start(self) -> None:
        """Connect to the collector, in the background."""
        if self._peer:
            self._peer.start()

    def stop(self) -> None:
        """Leave the collector."""
        if self._peer:
            self._peer.stop()

    @abstractmethod
    def status(self) -> Message:
        """Return this end's heartbeat."""

    def _shared_status(self) -> dict[str, Any]:
        return {
            "mode": self.mode,
            "refused": self._refused,
            "reason": self._reason,
            "dropped": self._peer.dropped if self._peer else 0,
            "figures": dict(self.figures),
        }

    def take(self, model: Model) -> None:
        """Start to use or hold `model`, or raise if this end cannot."""
        self._check(model)
        self._notify(model)

    def handle(self, message: Message) -> None:
        """Act on a message from the collector."""
        if isinstance(message, ModelFile):
            model = Model.from_bytes(message.body)
            try:
                self.take(model)
            except E2EError as error:
                self._refused, self._reason = model.id, str(error)
            if self._peer:
                self._peer.beat_now()
        elif isinstance(message, LinkState) and message.taken and not self._turned_away:
            self._turned_away = True
            _log.warning(
                "The collector is taken by another link, so this %s gets no probes and no models. "
                "Give each link a collector of its own.",
                self.status().kind,
            )

    def _send(self, message: Message) -> None:
        if self._peer:
            self._peer.send(message)


class SendingEnd(End):
    """The model to send with, and the trainer's probes, held to their share of the frames.

    Args:
        code: That of the modem's frames, or None for a user's own modem.
        code_rate: Of a fixed LDPC code.
        sps: The modem's samples a symbol, or None for a user's own modem.
    """

    def __init__(
        self,
        model: Model,
        address: Address | None,
        takes: Sizes,
        probe_symbols: int,
        probe_share: float,
        code: Code | None = None,
        code_rate: float | None = None,
        notify: Notify = lambda _: None,
        sps: int | None = None,
    ) -> None:
        if not 0 < probe_share < 1:
            raise E2EError(f"probe_share is {probe_share!r}; expected a share above 0 and below 1")
        self._sps = sps
        super().__init__(model, address, takes, notify)
        self.model, self.run = model, secrets.randbits(32)
        self._probe_symbols, self._share, self.code = probe_symbols, probe_share, code
        self._probes: deque[Probe] = deque(maxlen=_WAITING_PROBES)
        self._credit, self._code_rate = 0.0, code_rate
        self._unanswered = 0 if address else _PATIENCE_BEATS
        self.link_state: LinkState | None = None
        """The collector's last word, which only an adaptive transmitter gets."""
        self.on_probe: Callable[[], None] = lambda: None
        """Called when a probe arrives, to wake a sender that is asleep."""

    def _check(self, model: Model) -> None:
        super()._check(model)
        if model.stage:
            model.stage.check_fits(self._sps)

    @property
    def has_probes(self) -> bool:
        """Whether any probe is waiting."""
        return bool(self._probes)

    @property
    def has_collector(self) -> bool:
        """Whether a collector answers. Heartbeats measure that, so a stall here is no silence."""
        may_return = self._peer and self._peer.is_connected and not self._turned_away
        return self._unanswered < (_STALL_BEATS if may_return else _PATIENCE_BEATS)

    def take(self, model: Model) -> None:
        """Send with `model` from the next frame on or, on an adaptive link, wherever it wins."""
        if is_auto(model) and not is_auto(self._first):
            raise E2EError('only a transmitter that was made with the model "auto" can take it')
        super().take(model)
        self.model = model

    def next_probe(self, has_data: bool, elapsed: float = 1) -> Probe | None:
        """Return the probe for the next frame, if it is to carry one. Then call `report_probe`.

        `elapsed` is the length of the frame before, in probe frames.
        """
        self._credit = min(self._credit, 1) + self._share * elapsed
        if not self._probes or (has_data and self._credit < 1):
            return None
        self._credit = max(self._credit - 1, 0)
        return self._probes.popleft()

    def report_probe(
        self, probe: Probe, number: int, waveform: np.ndarray = _SILENCE, stage: Stage | None = None
    ) -> None:
        """Tell the collector of `probe`'s frame `number` and `stage`, and any samples it wants."""
        waveform = waveform if probe.wants_waveform else _SILENCE
        tail = stage.to_bytes() if stage else b""
        self._send(
            Samples(
                kind="sent",
                run=self.run,
                frame=number,
                ticket=probe.ticket,
                samples=len(waveform),
                stage_size=len(tail),
                sps=self._sps,
                body=symbol_bytes(probe.symbols, waveform) + tail,
            )
        )

    def status(self) -> TransmitterStatus:
        """Return a heartbeat, which the collector is expected to answer."""
        self._unanswered += 1
        return TransmitterStatus(
            model=self.model.id,
            first_model=self._first.id,
            probe_symbols=self._probe_symbols,
            probes_waiting=len(self._probes),
            run=self.run,
            coded=self.code not in (None, "none"),
            code=self.code,
            code_rate=self._code_rate,
            takes=self._takes,
            sps=self._sps,
            **self._shared_status(),
        )

    def handle(self, message: Message) -> None:
        """Also take probes, feedback and requests for the model."""
        if isinstance(message, Probe):
            symbols = message.symbols[:, None]
            if len(symbols) != self._probe_symbols:
                raise E2EError(f"a probe has {len(symbols)} symbols, not {self._probe_symbols}")
            check_power(symbols, "average", "a probe", FRAME_CAP)
            if stage := message.stage:
                stage.check_fits(self._sps)
            self._probes.append(message)
            self.on_probe()
        elif isinstance(message, LinkState) and not message.taken:
            self.link_state, self._unanswered = message, 0
        elif message.kind == "fetch":
            self._send(ModelFile(kind="current", body=self.model.to_bytes()))
        else:
            super().handle(message)


class ReceivingEnd(End):
    """The recent models, and the count of frames by what became of them.

    Args:
        others: Models by id that it can decode besides, and does not list.
    """

    def __init__(
        self,
        model: Model,
        address: Address | None,
        takes: Sizes,
        notify: Notify,
        others: Mapping[int, Model] | None = None,
    ) -> None:
        super().__init__(model, address, takes, notify)
        self._models, self._others = RecentModels(model), others or {}
        self._feedback: Feedback | None = None
        self._unknown: int | None = None
        self.run: int | None = None
        """The transmitter's run that was last heard."""
        self.figures = {"frames_good": 0, "frames_bad": 0, "frames_lost": 0, "probe_frames": 0}

    def take(self, model: Model) -> None:
        """Be ready for frames that were sent with `model`."""
        super().take(model)
        self._models.add(model)

    def model(self, model_id: int) -> Model | None:
        """Return the model that a frame names. If it is not held, say so once."""
        model = self._models.by_id.get(model_id) or self._others.get(model_id)
        if model is None and model_id != self._unknown:
            self._unknown = model_id
            _log.warning(
                "Frames are arriving for model %08x, which the receiver does not hold. Give both "
                "ends the same model, or the same collector.",
                model_id,
            )
        return model

    def report(self, feedback: Feedback, is_news: bool) -> None:
        """Put `feedback` into the heartbeat, and send that at once if it `is_news`."""
        self._feedback = feedback
        if self._peer and is_news:
            self._peer.beat_now()

    def report_probe(
        self,
        run: int,
        number: int,
        symbols: np.ndarray,
        n0: float | np.ndarray | None = None,
        waveform: np.ndarray | None = None,
    ) -> None:
        """Pass a probe frame's symbols to the collector, with their noise or each one's."""
        self.count("probe_frames")
        levels: Any = (
            [] if n0 is None else np.broadcast_to(n0, len(symbols))[STRETCH // 2 :: STRETCH]
        )
        noise_db = (10 * np.log10(levels, dtype=float)).round(1).tolist()
        waveform = _SILENCE if waveform is None else waveform
        body, size = symbol_bytes(symbols, waveform), len(waveform)
        self._send(
            Samples(
                kind="received", run=run, frame=number, noise_db=noise_db, samples=size, body=body
            )
        )

    def status(self) -> ReceiverStatus:
        """Return the heartbeat, with the last feedback."""
        return ReceiverStatus(
            holds=list(self._models.by_id),
            hearing=self.run is not None,
            run=self.run,
            feedback=self._feedback,
            **self._shared_status(),
        )

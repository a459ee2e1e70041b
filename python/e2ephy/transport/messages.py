"""The messages of a link, as bytes: a protocol name, a JSON header and a binary body."""

from functools import lru_cache
from typing import Annotated, Literal

import numpy as np
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from e2ephy.errors import E2EError
from e2ephy.model.sizes import Sizes
from e2ephy.model.stage import Stage
from e2ephy.validation import explain

PROTOCOL = b"gr-e2e/1"
MAX_HEADER_BYTES = 2**16
MAX_PROBE_SYMBOLS = 2**16
MAX_WAVEFORM, MAX_STAGE_BYTES = 2**16, 2**16  # a probe frame at 8 samples a symbol has fewer
MAX_RANGES, MAX_REPORTS = 64, 16
# With these, both ends' heartbeats always fit in the header of one `LinkState`.
MAX_HELD, MAX_FIGURES, MAX_NAME, MAX_TEXT = 64, 64, 40, 500
STRETCH = 120  # symbols of a probe frame that share one figure for their noise

Id = Annotated[int, Field(ge=0, lt=2**32)]
Ticket = Annotated[int, Field(ge=0, lt=2**53)]
Count = Annotated[int, Field(ge=0, lt=2**63)]
Name = Annotated[str, Field(max_length=MAX_NAME)]
Text = Annotated[str, AfterValidator(lambda text: text[:MAX_TEXT])]
Figure = Annotated[int, Field(ge=-(2**63), lt=2**63)] | Annotated[float, Field(ge=-1e30, le=1e30)]
Figures = Annotated[dict[Name, Figure | None], Field(max_length=MAX_FIGURES)]
Level = Annotated[float, Field(ge=-300, le=300)]
Noise = Annotated[list[Level], Field(max_length=MAX_PROBE_SYMBOLS // STRETCH)]


class _Message(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)
    body: bytes = Field(b"", exclude=True, repr=False)


class FrameReport(BaseModel, frozen=True, allow_inf_nan=False):
    """What one LDPC frame met: its head's SNR, and its GMI, which is rough unless it was `good`."""

    frame: Id
    snr_db: float = Field(ge=-100, le=100)
    gmi_bits: float = Field(ge=-250, le=12.01)
    good: bool
    pilots: int = Field(0, ge=0, le=3)  # the sparsest pattern that the channel allows
    units: int = Field(32, ge=3, le=32)  # and the longest frame


Ranges = Annotated[list[tuple[Id, Id]], Field(max_length=MAX_RANGES)]


class Feedback(BaseModel, frozen=True):
    """All that an adaptive transmitter needs to know, repeated with every heartbeat."""

    run: Id
    frame: Id  # the last that was heard
    silent_symbols: Count  # since then
    held: tuple[Ranges, Ranges]  # of the bytes, and of the stream of PDUs
    reports: list[FrameReport] = Field(max_length=MAX_REPORTS)
    kept: list[Id] = Field([], max_length=64)  # frames that failed, whose soft bits it has


class _EndStatus(_Message):
    mode: Text = ""  # the modulation and code, in words
    run: Id | None = None  # the transmitter's own, or the one that the receiver last heard
    refused: Id | None = None  # the last model that this end cannot use
    reason: Text = ""
    dropped: Count = 0  # messages that it could not send
    figures: Figures = Field(default_factory=dict)


class TransmitterStatus(_EndStatus):
    """The sending end's heartbeat."""

    kind: Literal["transmitter"] = "transmitter"
    model: Id  # the model on the air
    first_model: Id  # the one that the user started it with
    probe_symbols: int = Field(ge=1, le=MAX_PROBE_SYMBOLS)
    probes_waiting: Count = 0
    coded: bool = False
    code: Name | None = None  # of the modem's frames; None for a user's own modem
    code_rate: float | None = Field(None, gt=0, le=1)  # of a fixed LDPC code
    takes: Sizes = "any"
    sps: int | None = Field(None, ge=2, le=8)  # None for a user's own modem

    @property
    def is_adaptive(self) -> bool:
        """Whether the link chooses its own modulation and code rate."""
        return self.code == "ldpc" and self.code_rate is None


class ReceiverStatus(_EndStatus):
    """The receiving end's heartbeat."""

    kind: Literal["receiver"] = "receiver"
    holds: list[Id] = Field(max_length=MAX_HELD)
    hearing: bool  # whether it has read any frame's identity
    feedback: Feedback | None = None


class Hello(_Message):
    """The heartbeat of anyone else. The collector answers with `LinkState`."""

    kind: Literal["trainer", "observer"]


class LinkState(_Message):
    """What the collector knows. An end that it has not heard from lately is None."""

    kind: Literal["state"] = "state"
    transmitter: TransmitterStatus | None = None
    receiver: ReceiverStatus | None = None
    wanted: Id | None = None
    training: bool = False  # whether the peer that is being answered may send probes
    taken: bool = False  # whether it is an end of some other link
    figures: Figures = Field(default_factory=dict)


class Bare(_Message):
    """A request for the model on the air, or a peer's last word."""

    kind: Literal["fetch", "goodbye"]


class ModelFile(_Message):
    """A model file: to "publish" on the link, for an end to "take", or the "current" one."""

    kind: Literal["publish", "take", "current"]


class _Frame(_Message):
    """Its body holds symbols, then any `samples` of the whole frame's waveform, and any stage."""

    kind: str
    noise_db: Noise = []  # in each `STRETCH`, over a symbol of unit power; only the modem knows it
    samples: int = Field(0, ge=0, le=MAX_WAVEFORM)
    stage_size: int = Field(0, ge=0, le=MAX_STAGE_BYTES)
    sps: int | None = Field(None, ge=2, le=8)  # of the modem that sent it

    @property
    def ends(self) -> int:
        """How many ends' symbols and samples it holds."""
        return 1 + (self.kind == "pair")

    @property
    def symbol_size(self) -> int:
        """The bytes of the symbols."""
        return len(self.body) - 8 * self.ends * self.samples - self.stage_size

    @property
    def symbols(self) -> np.ndarray:
        """The symbols, as complex64."""
        return np.frombuffer(self.body, "<c8", self.symbol_size // 8)

    @property
    def waveforms(self) -> np.ndarray:
        """(`ends`, `samples`) complex64."""
        count = self.ends * self.samples
        return np.frombuffer(self.body, "<c8", count, self.symbol_size).reshape(self.ends, -1)

    @property
    def stage_bytes(self) -> bytes:
        """Those of the stage that it is to go through, or went through."""
        return self.body[len(self.body) - self.stage_size :]


class Probe(_Frame):
    """Symbols to send in one frame. A "pair" has each part twice: as sent, and then as received."""

    kind: Literal["probe", "pair"]
    ticket: Ticket
    wants_waveform: bool = False

    @property
    def received(self) -> np.ndarray:
        """A pair's received symbols."""
        return np.split(self.symbols, 2)[1]

    @property
    def stage(self) -> Stage | None:
        """The stage to send it through. Raises `E2EError` if that is damaged."""
        return _stage(self.stage_bytes) if self.stage_size else None

    @classmethod
    def of(cls, symbols: np.ndarray, stage: Stage | None = None, waveform: bool = False) -> "Probe":
        """Return the request to send `symbols`, through any `stage`, and to pair its `waveform`."""
        tail = stage.to_bytes() if stage else b""
        body, size = symbol_bytes(symbols) + tail, len(tail)
        return cls(kind="probe", ticket=0, wants_waveform=waveform, stage_size=size, body=body)


class Samples(_Frame):
    """One probe frame at one end. Only the sender knows the ticket."""

    kind: Literal["sent", "received"]
    run: Id
    frame: Id
    ticket: Ticket = 0


_stage = lru_cache(8)(Stage.from_bytes)

Message = (
    TransmitterStatus | ReceiverStatus | Hello | LinkState | Bare | ModelFile | Probe | Samples
)
_ADAPTER: TypeAdapter[Message] = TypeAdapter(Annotated[Message, Field(discriminator="kind")])


def symbol_bytes(*parts: np.ndarray) -> bytes:
    """Return symbols or samples as a message's body."""
    return b"".join(part.astype("<c8").tobytes() for part in parts)


def encode(message: Message) -> list[bytes]:
    """Return the three parts of a ZMQ message."""
    return [PROTOCOL, message.model_dump_json().encode(), message.body]


def decode(parts: list[bytes]) -> Message:
    """Return the message in `parts`."""
    if len(parts) != 3 or parts[0] != PROTOCOL:
        found = f"{len(parts)} part(s) that start with {parts[0][:16]!r}" if parts else "nothing"
        raise E2EError(f"expected 3 parts that start with {PROTOCOL!r}, and found {found}")
    if len(parts[1]) > MAX_HEADER_BYTES:
        raise E2EError(f"a header of {len(parts[1])} bytes is past the limit of {MAX_HEADER_BYTES}")
    try:
        message = _ADAPTER.validate_json(parts[1])
    except ValidationError as error:
        raise E2EError(f"a header is not valid: {explain(error)}") from None
    message = message.model_copy(update={"body": parts[2]})
    if isinstance(message, _Frame):
        size, unit = message.symbol_size, 8 * message.ends
        if size % unit or not 0 < size <= unit * MAX_PROBE_SYMBOLS:
            raise E2EError(f"a body of {size} bytes is not 1 to {MAX_PROBE_SYMBOLS} symbols")
    return message

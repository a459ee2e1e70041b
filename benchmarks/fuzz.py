"""Fuzz the parsers of the wire and of the air. It needs atheris, and is not part of CI.

python benchmarks/fuzz.py -max_total_time=120
"""

import sys
from contextlib import suppress

import atheris
import numpy as np

from e2ephy import E2EError, load
from e2ephy.link.modem import Receiver
from e2ephy.phy.header import Header, Kind
from e2ephy.phy.modulator import frame_samples
from e2ephy.transport import messages

with atheris.instrument_imports(include=["e2ephy.collector"]):
    from e2ephy.collector.hub import Hub
    from e2ephy.collector.service import describe

MODEL = load("qam16")
VALID = [
    messages.encode(message)
    for message in (
        messages.TransmitterStatus(model=MODEL.id, first_model=1, probe_symbols=2),
        messages.ReceiverStatus(holds=[MODEL.id], hearing=True, figures={"snr_db": 1.5}),
        messages.Hello(kind="trainer"),
        messages.Bare(kind="fetch"),
        messages.ModelFile(kind="publish", body=MODEL.to_bytes()),
        messages.Probe(kind="probe", ticket=1, body=bytes(16)),
        messages.Samples(kind="sent", run=1, frame=1, body=bytes(16)),
        messages.Samples(kind="received", run=1, frame=1, body=bytes(16)),
    )
]


@atheris.instrument_func
def wire(data: atheris.FuzzedDataProvider) -> None:
    """Give a hub valid messages with a few bytes changed, in any order."""
    hub, now = Hub(lambda _, message: bool(messages.encode(message)), lambda _: None), 0.0
    while data.remaining_bytes():
        parts, which = list(data.PickValueInList(VALID)), data.ConsumeIntInRange(1, 2)
        place, size = data.ConsumeIntInRange(0, len(parts[which])), data.ConsumeIntInRange(0, 3)
        parts[which] = parts[which][:place] + data.ConsumeBytes(size) + parts[which][place + size :]
        now += data.ConsumeProbability()
        with suppress(E2EError):
            hub.handle(data.ConsumeBytes(1), messages.decode(parts), now)
        describe(hub.state(now))


@atheris.instrument_func
def air(data: atheris.FuzzedDataProvider) -> None:
    """Give a receiver frames with any valid header, and with stretches overwritten or cut out."""
    receiver = Receiver(MODEL, 2)
    for _ in range(3):
        fields = (
            data.PickValueInList(list(Kind)),
            data.ConsumeBool(),
            data.ConsumeIntInRange(0, 8191),
        )
        header = Header(data.ConsumeUInt(1), data.ConsumeUInt(4), MODEL.id, *fields)
        samples = frame_samples(header, np.resize(MODEL.codebook, header.format.payload), 2)
        place, size = (data.ConsumeIntInRange(0, len(samples)) for _ in range(2))
        filler = np.frombuffer(data.ConsumeBytes(8).ljust(8), np.complex64)
        noise = filler.repeat(data.ConsumeIntInRange(0, size))
        samples = np.concatenate([samples[:place], noise, samples[place + size :]])
        assert not any(delivery.good for delivery in receiver.push(samples, soft=True))
        assert all(value is None or np.isfinite(value) for value in receiver.end.figures.values())


def one_input(raw: bytes) -> None:
    """Try one input on one of the two."""
    data = atheris.FuzzedDataProvider(raw)
    (air if data.ConsumeIntInRange(0, 9) == 0 else wire)(data)


if __name__ == "__main__":
    atheris.Setup(sys.argv, one_input)
    atheris.Fuzz()

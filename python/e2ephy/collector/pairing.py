"""Pair what was sent with what was received, by frame identity and never by sample count."""

from e2ephy.transport.messages import Probe, Samples, symbol_bytes

_CAPACITY = 256  # frames that may wait at each end


class Pairer:
    """Holds each end's probe frames until the other end reports the same frame."""

    def __init__(self) -> None:
        self._waiting: dict[str, dict[tuple[int, int], Samples]] = {"sent": {}, "received": {}}
        self.pairs = self.unpaired = 0

    def add(self, samples: Samples) -> Probe | None:
        """Return the pair that `samples` complete, if any."""
        key, own = (samples.run, samples.frame), self._waiting[samples.kind]
        other = self._waiting["received" if samples.kind == "sent" else "sent"]
        if key not in other:
            self.unpaired += own.pop(key, None) is not None
            own[key] = samples
            if len(own) > _CAPACITY:
                del own[next(iter(own))]
                self.unpaired += 1
            return None
        # Each end reports in order, so nothing older can be paired any more. Dropping it also
        # keeps a frame number that comes round again from meeting an old partner.
        while (oldest := next(iter(other))) != key:
            del other[oldest]
            self.unpaired += 1
        self.unpaired += len(own)
        own.clear()
        sent, received = sorted([samples, other.pop(key)], key=lambda each: each.kind != "sent")
        if sent.symbol_size != received.symbol_size:
            self.unpaired += 2
            return None
        self.pairs += 1
        return paired(sent, received)


def paired(sent: Samples, received: Samples) -> Probe:
    """Return the pair of one frame, with its waveforms if both ends gave them."""
    samples = sent.samples * (sent.samples == received.samples)
    waveforms = (each.waveforms[:, :samples] for each in (sent, received))
    return Probe(
        kind="pair",
        ticket=sent.ticket,
        noise_db=received.noise_db,
        samples=samples,
        stage_size=sent.stage_size,
        sps=sent.sps,
        body=symbol_bytes(sent.symbols, received.symbols, *waveforms) + sent.stage_bytes,
    )

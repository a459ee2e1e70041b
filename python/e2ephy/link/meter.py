"""The receiver's status: its counts, and its goodput of late."""

import math

from e2ephy.link.delivery import Delivery
from e2ephy.link.ends import ReceivingEnd
from e2ephy.phy.header import Kind
from e2ephy.phy.lock import Reception
from e2ephy.phy.modulation import known_modulations

_RECENT_SYMBOLS = 200_000  # the time constant of the goodput and the GMI


class Meter:
    """Keeps the `figures` and the `mode` of `end`."""

    def __init__(self, end: ReceivingEnd) -> None:
        self._end, self._model = end, 0
        self._periods = self._bits = self._measured = self._information = 0.0
        end.figures |= dict.fromkeys(("bytes", "symbols", "swaps", "gaps", "retransmissions"), 0)
        end.figures |= dict.fromkeys(("snr_db", "frequency_offset", "clock_ppm", "goodput"))
        end.figures |= dict.fromkeys(("gmi_bits", "gmi_share"))

    def count(self, reception: Reception, delivery: Delivery, name: str | None, gaps: int) -> None:
        """Add one frame, whose modulation has `name` and which showed so many new `gaps`."""
        end, header = self._end, reception.header
        if header.kind.is_data:
            end.count("frames_good" if delivery.good else "frames_bad")
        elif not reception.intact:
            end.count("frames_bad")
        size = len(delivery.stream) + sum(map(len, delivery.packets))
        periods = header.format.length + max(round(reception.idle_symbols), 0)
        for figure, amount in (
            ("bytes", size),
            ("symbols", periods),
            ("gaps", gaps + delivery.packet_gaps),
            ("retransmissions", delivery.resent),
        ):
            end.count(figure, amount)
        # The QAM that an adaptive link moves between is no swap of its model.
        is_own_choice = header.kind == Kind.PARITY or header.model in known_modulations()
        if header.kind != Kind.PROBE and not (header.adaptive and is_own_choice):
            end.count("swaps", self._model != header.model and bool(self._model or header.adaptive))
            self._model = header.model
        if name and (header.kind.is_data or not end.mode):
            end.mode = header.describe_mode(name)
        kept = math.exp(-periods / _RECENT_SYMBOLS)
        self._periods, self._bits = kept * self._periods + periods, kept * self._bits + 8 * size
        goodput = self._bits / self._periods
        if delivery.gmi_bits is not None:
            self._measured = kept * self._measured + periods
            self._information = kept * self._information + periods * max(delivery.gmi_bits, 1e-3)
            gmi_bits = self._information / self._measured
            end.figures.update(gmi_bits=gmi_bits, gmi_share=goodput / gmi_bits)
        end.figures.update(
            snr_db=reception.snr_db,
            frequency_offset=reception.frequency,
            clock_ppm=reception.clock_ppm,
            goodput=goodput,
        )

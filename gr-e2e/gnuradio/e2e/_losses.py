"""Counts of a radio's underruns and overflows: from UHD's reports, or else from the clock."""

import time
from typing import Any

import pmt

from e2ephy.errors import E2EError
from e2ephy.link.pacing import Pacing

_EVENTS = pmt.intern("event_code")
_UNDERRUNS = pmt.intern("underflow"), pmt.intern("underflow_in_packet")


class Losses:
    """For one stream. With no `sample_rate`, only UHD's reports count."""

    def __init__(self, sample_rate: float | None) -> None:
        self._pacing = None if sample_rate is None else Pacing(sample_rate)
        self._reported = 0
        self._stamp: tuple[int, int, float, float] | None = None  # offset, seconds, fraction, rate

    @property
    def count(self) -> int | None:
        """How many there were, or None if there is no way to know."""
        if self._pacing:
            return max(self._reported, self._pacing.losses)
        return self._reported if self._reported or self._stamp else None

    def passed(self, samples: int) -> None:
        """Note that so many `samples` in all have passed by now."""
        if self._pacing:
            self._pacing.add(samples, time.monotonic())

    def hear(self, message: Any) -> None:
        """Take a message from a USRP sink's async_msgs port."""
        if not (pmt.is_pair(message) and pmt.is_dict(pmt.cdr(message))):
            raise E2EError(f"expected a USRP's async message, and found {message!s:.60}")
        events = pmt.dict_ref(pmt.cdr(message), _EVENTS, pmt.PMT_NIL)
        self._reported += any(pmt.list_has(events, each) for each in _UNDERRUNS)

    def read(self, tags: list[Any]) -> None:
        """Take a USRP source's tags. It stamps the time after an overflow, and after a retune."""
        values = {(tag.offset, str(tag.key)): tag.value for tag in tags}
        for (offset, key), stamp in values.items():
            if key != "rx_time" or not pmt.is_tuple(stamp) or (offset, "rx_rate") not in values:
                continue
            seconds, fraction = pmt.to_python(stamp)
            if self._stamp:
                before, then, then_fraction, rate = self._stamp
                periods = (seconds - then + fraction - then_fraction) * rate
                self._reported += periods > offset - before + 1
            self._stamp = offset, seconds, fraction, pmt.to_double(values[offset, "rx_rate"])

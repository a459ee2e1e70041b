"""Decodes LDPC frames, puts their data in order, and keeps what the transmitter is to be told."""

from collections import deque
from typing import NamedTuple

import numpy as np

from e2ephy.fec.ldpc import MAX_K, MIN_K
from e2ephy.link.arq import ReceiveWindow
from e2ephy.link.chunks import Stream, read_chunks
from e2ephy.link.delivery import Delivery
from e2ephy.phy.header import CODE_RATES, Header
from e2ephy.phy.lock import Reception
from e2ephy.phy.mcs import mcs_of
from e2ephy.phy.modulation import Modulation
from e2ephy.transport.messages import MAX_REPORTS, Feedback, FrameReport

_RENEWAL = 0.2  # of a calibration, by each frame; the gain of one frame is a little off by chance
_MEASURE_EVERY = 8  # frames, on a link that takes no reports
_MOST_MODES = 64


class _Calibration(NamedTuple):
    """The payload's gain and noise over the head's. An amplifier treats the two differently."""

    gain: complex = 1
    noise: float = 1.0


class LdpcReader:
    """For one run of one transmitter."""

    def __init__(self) -> None:
        self._windows = ReceiveWindow(), ReceiveWindow()
        self._reports: deque[FrameReport] = deque(maxlen=MAX_REPORTS)
        self._calibrations: dict[tuple[int, int], _Calibration] = {}  # by model and drive
        self._latest = _Calibration()

    def feedback(self, last: Header, silent_symbols: int) -> Feedback:
        """Return the state of things, so many symbols after the `last` frame that was heard."""
        return Feedback(
            run=last.run,
            frame=last.number,
            silent_symbols=silent_symbols,
            held=(self._windows[0].ranges(), self._windows[1].ranges()),
            reports=list(self._reports),
        )

    def close(self, delivery: Delivery) -> None:
        """Add to `delivery` what waits behind a gap that can no longer be filled."""
        for stream, window in zip(Stream, self._windows, strict=True):
            delivery.add(stream, window.flush())

    def read(self, reception: Reception, modulation: Modulation, delivery: Delivery) -> None:
        """Fill in `delivery` with what one frame lets through."""
        header, rate = reception.header, CODE_RATES[reception.header.rate]
        if (
            not 2 * MIN_K
            <= rate * header.format.payload * modulation.density * modulation.bits
            <= MAX_K
        ):
            return
        mcs, key = mcs_of(modulation, header.format.payload, rate), (header.model, header.drive)
        known = self._calibrations.get(key)
        llr = _demap(reception, modulation, known or self._latest)
        data, bits = mcs.unpack(header, llr) if mcs.capacity > 0 else (None, llr)
        delivery.soft_bits, delivery.good = llr.ravel(), data is not None
        if data is not None and (
            header.adaptive or not known or not header.number % _MEASURE_EVERY
        ):
            planes = mcs.planes(bits)
            self._calibrate(key, reception, modulation, planes)
            llr = llr if known else _demap(reception, modulation, self._latest)
            delivery.gmi_bits = modulation.gmi_bits(llr, planes)
        if header.adaptive:
            self._reports.append(
                FrameReport(
                    frame=header.number, snr_db=reception.snr_db, gmi_bits=delivery.gmi_bits
                )
            )
        for chunk in read_chunks(data or b""):
            delivery.resent |= chunk.resent
            delivery.add(chunk.stream, self._windows[chunk.stream].add(chunk))

    def _calibrate(
        self, key: tuple[int, int], reception: Reception, modulation: Modulation, planes: np.ndarray
    ) -> None:
        x, y = modulation.expected(planes), reception.payload
        gain = complex(np.vdot(x, y) / np.vdot(x, x)) if modulation.is_classical else 1
        error = y * np.complex64(1 / gain) - x
        seen = _Calibration(gain, float(np.vdot(error, error).real) / len(y) / reception.n0)
        old = self._calibrations.pop(key, seen)
        self._latest = _Calibration(
            old.gain + _RENEWAL * (seen.gain - old.gain),
            old.noise * (max(seen.noise, 0.01) / max(old.noise, 0.01)) ** _RENEWAL,
        )
        self._calibrations[key] = self._latest
        if len(self._calibrations) > _MOST_MODES:
            del self._calibrations[next(iter(self._calibrations))]


def _demap(reception: Reception, modulation: Modulation, calibration: _Calibration) -> np.ndarray:
    gain = calibration.gain if modulation.is_classical else 1
    symbols = reception.payload * np.complex64(1 / gain)
    return modulation.llr(symbols, reception.n0 * max(calibration.noise, 0.01))

"""Decodes LDPC frames, puts their data in order, and keeps what the transmitter is to be told."""

from collections import deque
from typing import NamedTuple

import numpy as np

from e2ephy.link.arq import ReceiveWindow
from e2ephy.link.chunks import Stream, read_chunks
from e2ephy.link.delivery import Delivery
from e2ephy.link.harq import LAST_START, MOST_BLOCKS, Parity
from e2ephy.phy.calibration import Calibration
from e2ephy.phy.frame import UNIT
from e2ephy.phy.header import CODE_RATES, NUMBER_MODULUS, Header
from e2ephy.phy.lock import Reception
from e2ephy.phy.mcs import Mcs, mcs_of
from e2ephy.phy.modulation import Modulation, Qam, qam_family
from e2ephy.transport.messages import MAX_REPORTS, Feedback, FrameReport

_MEASURE_EVERY = 8  # frames, on a link that takes no reports
_MOST_CALIBRATIONS = 64
_MOST_FAILURES = 12  # in a row, after which the calibrations may be to blame


class _Failed(NamedTuple):
    reception: Reception
    mcs: Mcs
    llr: np.ndarray  # with those of any further parity
    length: int  # without them


def _key(modulation: Modulation, header: Header) -> tuple[int, int]:
    """Return the model or, for any QAM, whether it has passed a stage; and the drive."""
    return -header.staged if isinstance(modulation, Qam) else modulation.id, header.drive


class LdpcReader:
    """For one run of one transmitter."""

    def __init__(self) -> None:
        self._windows = ReceiveWindow(), ReceiveWindow()
        self._reports: deque[FrameReport] = deque(maxlen=MAX_REPORTS)
        self._calibrations: dict[tuple[int, int], Calibration] = {}  # by `_key`
        self._failed: dict[int, _Failed] = {}  # by frame
        self._failures = 0

    def feedback(self, last: Header, silent_symbols: int) -> Feedback:
        """Return the state of things, so many symbols after the `last` frame that was heard."""
        return Feedback(
            run=last.run,
            frame=last.number,
            silent_symbols=silent_symbols,
            held=(self._windows[0].ranges(), self._windows[1].ranges()),
            reports=list(self._reports),
            kept=list(self._failed),
        )

    def close(self, delivery: Delivery) -> None:
        """Add to `delivery` what waits behind a gap that can no longer be filled."""
        for stream, window in zip(Stream, self._windows, strict=True):
            delivery.add(stream, window.flush())

    def read(self, reception: Reception, modulation: Modulation, delivery: Delivery) -> None:
        """Fill in `delivery` with what one frame lets through."""
        header, y, n0 = reception.header, reception.payload, reception.each_n0
        mcs = mcs_of(modulation, header.format.payload, CODE_RATES[header.rate], header.adaptive)
        key = _key(modulation, header)
        llr = self._nearest_calibration(key).llr(modulation, y, n0)
        data, bits = mcs.unpack(header, llr)
        delivery.soft_bits, delivery.good = llr.ravel(), data is not None
        if data is None and header.adaptive and header.kind.is_data:
            self._failed[header.number] = _Failed(reception, mcs, llr.ravel(), llr.size)
            if len(self._failed) > MOST_BLOCKS:
                del self._failed[next(iter(self._failed))]
        self._failures = 0 if delivery.good else self._failures + 1
        if self._failures == _MOST_FAILURES:
            self._calibrations = {}
        is_due = (
            header.adaptive or key not in self._calibrations or not header.number % _MEASURE_EVERY
        )
        if is_due and data is None:
            delivery.gmi_bits = modulation.blind_gmi_bits(llr)
        elif is_due:
            planes = mcs.planes(bits)
            if self._calibrate(reception, modulation, planes):
                llr = self._calibrations[key].llr(modulation, y, n0)
            delivery.gmi_bits = modulation.gmi_bits(llr, planes)
        self._deliver(reception, data, delivery)

    def combine(self, reception: Reception, delivery: Delivery) -> None:
        """Add a frame of further parity to the frame that failed, and decode that again."""
        header, data, parity = reception.header, None, Parity.unpacked(reception.header.model)
        if parity.start > LAST_START or not (qam := qam_family().get((parity.rail_bits, 0))):
            return
        calibration = self._nearest_calibration(_key(qam, header))
        llr = calibration.llr(qam, reception.payload, reception.each_n0)
        number = (header.number - parity.back) % NUMBER_MODULUS
        if failed := self._failed.pop(number, None):
            start = failed.length + parity.start * UNIT
            lost = np.zeros(max(start - len(failed.llr), 0), np.float32)
            failed = failed._replace(llr=np.concatenate([failed.llr[:start], lost, llr.ravel()]))
            data, bits = failed.mcs.unpack(failed.reception.header, failed.llr)
            if data is None:
                self._failed[number] = failed
            else:
                self._calibrate(failed.reception, failed.mcs.modulation, failed.mcs.planes(bits))
        delivery.good, delivery.resent = data is not None, True
        delivery.gmi_bits = qam.blind_gmi_bits(llr)
        self._deliver(reception, data, delivery)

    def _calibrate(self, reception: Reception, modulation: Modulation, planes: np.ndarray) -> bool:
        """Learn from a frame whose `planes` are known. Return whether that was a fresh start."""
        key = _key(modulation, reception.header)
        if key not in self._calibrations and len(self._calibrations) == _MOST_CALIBRATIONS:
            del self._calibrations[next(iter(self._calibrations))]
        calibration = self._calibrations.setdefault(key, Calibration())
        return calibration.add(modulation, planes, reception.payload, reception.each_n0)

    def _deliver(self, reception: Reception, data: bytes | None, delivery: Delivery) -> None:
        if reception.header.adaptive:
            self._reports.append(
                FrameReport(
                    frame=reception.header.number,
                    snr_db=reception.snr_db,
                    gmi_bits=delivery.gmi_bits or 0.0,
                    good=delivery.good,
                    pilots=reception.pilots,
                    units=reception.units,
                )
            )
        for chunk in read_chunks(data or b""):
            delivery.resent |= chunk.resent
            delivery.add(chunk.stream, self._windows[chunk.stream].add(chunk))

    def _nearest_calibration(self, key: tuple[int, int]) -> Calibration:
        alike = [other for other in self._calibrations if other[0] == key[0]]
        nearest = min(alike, key=lambda other: abs(other[1] - key[1]), default=None)
        return self._calibrations[nearest] if nearest else Calibration()

"""From a stream of samples to frames. The result is the same however the stream is split."""

from collections.abc import Iterator

import numpy as np

from e2ephy.dsp.pulse import check_sps
from e2ephy.kernels.jit import kernel
from e2ephy.phy import frame, frontend
from e2ephy.phy.detection import detections
from e2ephy.phy.lock import Lock, Reception

_BEFORE = frontend.REACH_BACK + 2  # symbols that a frame needs before its first
_SPAN = _BEFORE + frame.VERSION_1.body + frontend.REACH_AHEAD + 4  # 4 is room for 700 ppm
_SLIP = 32  # symbols by which samples lost between two frames can bring the second forward
_SEARCH = 2048  # symbols searched at once
_SAME_CARRIER = 0.003  # cycles a symbol
_PLAIN_DC = 0.1  # of the rms; less may be the codebook's own mean, and is left to the equaliser


class Demodulator:
    """Reads each frame where the last one ended, and searches when it is not there."""

    def __init__(self, sps: int) -> None:
        self._sps = check_sps(sps)
        self._samples = np.zeros((_BEFORE + _SLIP) * self._sps, np.complex64)
        self._place = float(len(self._samples))  # in `_samples`: the next frame, or where to search
        self._expected = False
        self._searched = 0  # symbols since the last frame
        self._lock: Lock | None = None

    def push(self, samples: np.ndarray) -> list[Reception]:
        """Return the frames that `samples` complete.

        A frame is complete once at most `_SEARCH` more symbols have followed it. The idle frame
        that ends every transmission sees to that.
        """
        self._samples = np.concatenate([self._samples, samples], dtype=np.complex64)
        receptions = list(self._advance())
        spent = max(0, int(self._place) - (_BEFORE + _SLIP) * self._sps)
        self._samples, self._place = self._samples[spent:], self._place - spent
        return receptions

    def _advance(self) -> Iterator[Reception]:
        sps = self._sps
        while True:
            first = int(self._place) - _BEFORE * sps
            size = (_SPAN if self._expected else _SPAN + _SEARCH) * sps
            if first + size > len(self._samples):
                return
            window = self._samples[first : first + size]
            if self._expected and self._lock:
                found = _read(self._lock, window, self._place - first, sps)
            else:
                found = self._search(window)
            if found and self._lock:
                reception, start = found
                reception.idle_symbols = self._searched + start / sps - _BEFORE
                self._expected, self._searched = reception.intact, 0
                # After a broken frame the next may come early, so the search resumes inside it.
                ahead = reception.header.format.length if reception.intact else frame.PREAMBLE
                self._place = first + round((start + ahead * self._lock.period) * 4096) / 4096
                yield reception
            else:
                step = -_SLIP if self._expected else _SEARCH
                self._place, self._searched = self._place + step * sps, self._searched + step
                self._expected = False

    def _search(self, window: np.ndarray) -> tuple[Reception, float] | None:
        sps = self._sps
        searched = window[: (_BEFORE + _SEARCH + frame.PREAMBLE + frontend.REACH_AHEAD) * sps]
        planes = frontend.split_phases(searched, sps, *_level(searched))
        for detection in detections(planes, _BEFORE * sps, _SEARCH):
            old = self._lock
            if (
                old
                and old.swapped == detection.swapped
                and abs(old.frequency - detection.frequency) < _SAME_CARRIER
                and (found := _read(old, window, detection.start, sps))
            ):
                return found
            start = int(detection.start)
            lock = Lock(detection, sps, *_level(window[start : start + frame.VERSION_1.body * sps]))
            if found := _read(lock, window, detection.start, sps):
                self._lock = lock
                return found
        return None


def _read(lock: Lock, window: np.ndarray, start: float, sps: int) -> tuple[Reception, float] | None:
    return lock.read(frontend.split_phases(window, sps, lock.offset, lock.scale), start)


@kernel
def _level(samples: np.ndarray) -> tuple[complex, float]:
    """Return the DC to remove from `samples`, and the factor that brings the rest near 1."""
    count, real, imag, power = 1e-9, 0.0, 0.0, 0.0
    for sample in samples:
        i, q = 1.0 * sample.real, 1.0 * sample.imag  # in double precision
        if i * i + q * q < 1e60:  # false for NaN
            count, real, imag, power = count + 1, real + i, imag + q, power + i * i + q * q
    mean = complex(real, imag) / count
    rms = np.sqrt(max(power / count - abs(mean) ** 2, 1e-40))
    return mean if abs(mean) > _PLAIN_DC * rms else 0j, 1 / rms

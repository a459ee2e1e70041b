"""From a stream of samples to frames. The result is the same however the stream is split."""

from collections.abc import Iterator

import numpy as np

from e2ephy.dsp.pulse import check_sps
from e2ephy.kernels.jit import kernel
from e2ephy.phy import fading, frame, frontend
from e2ephy.phy.detection import detections
from e2ephy.phy.lock import Head, Lock, Reception
from e2ephy.phy.sounding import REACH

_BEFORE = REACH + frontend.TILE  # symbols that a frame needs before its first
_HEAD_SPAN = fading.HEAD_SPAN + 2 * frontend.TILE  # and after it, for its head to be read
_LEVEL_SPAN = 5525  # symbols over which a new signal's level is measured
_SLIP = 32  # symbols by which samples lost between two frames can bring the second forward
_SEARCH = 2048  # symbols searched at once
_SAME_CARRIER = 0.003  # cycles a symbol
_PLAIN_DC = 0.1  # of the rms; less may be the codebook's own mean, and is left to the equaliser


class Demodulator:
    """Reads each frame where the last one ended, and searches when it is not there.

    Args:
        waveforms: Give `Reception.waveform` of every whole frame, whether its header asks or not.
    """

    def __init__(self, sps: int, waveforms: bool = False) -> None:
        self._sps, self._waveforms = check_sps(sps), waveforms
        self._samples = np.zeros((_BEFORE + _SLIP) * self._sps, np.complex64)
        self._place = float(len(self._samples))  # in `_samples`: the next frame, or where to search
        self._expected = False
        self._lock: Lock | None = None
        self._head: Head | None = None  # of a frame whose end has yet to come
        self.searched = 0
        """Symbols since the last frame."""

    def push(self, samples: np.ndarray) -> list[Reception]:
        """Return the frames that `samples` complete.

        A frame is complete once at most `_SEARCH + _LEVEL_SPAN` symbols have followed its start,
        and the next frame's head its end. The idle frames that end every transmission see to that.
        """
        self._samples = np.concatenate([self._samples, samples], dtype=np.complex64)
        with np.errstate(all="ignore"):  # samples of any size may come; their frames then fail
            receptions = list(self._advance())
        spent = max(0, int(self._place) - (_BEFORE + _SLIP) * self._sps)
        self._samples, self._place = self._samples[spent:], self._place - spent
        return receptions

    def _advance(self) -> Iterator[Reception]:
        sps = self._sps
        while True:
            first = int(self._place) - _BEFORE * sps
            window = self._samples[first : first + self._wanted() * sps]
            if len(window) < self._wanted() * sps:
                return
            if self._head and self._lock:
                start, planes = self._head.start, self._planes(self._lock, window)
                reception, following = self._lock.read(planes, self._head)
                if (self._waveforms or reception.header.wants_waveform) and reception.intact:
                    reception.waveform = self._lock.waveform(window, self._head)
                reception.idle_symbols = self.searched + start / sps - _BEFORE
                self._head, self._expected, self.searched = None, following is not None, 0
                # After a broken frame the next may come early, so the search resumes inside it.
                place = start + frame.PREAMBLE * sps if following is None else following
                self._place = first + round(place * 4096) / 4096
                yield reception
                continue
            if self._expected and self._lock:
                planes = self._planes(self._lock, window)
                self._head = self._lock.read_head(planes, self._place - first, is_next=True)
            else:
                self._head = self._search(window)
            if not self._head:
                step = -_SLIP if self._expected else _SEARCH
                self._place, self.searched = self._place + step * sps, self.searched + step
                self._expected = False

    def _wanted(self) -> int:
        """Return how many symbols the next step reads."""
        if self._head:
            length = self._head.header.format.length * (1 + frontend.MAX_CLOCK)
            return int(self._head.start / self._sps + length) + _HEAD_SPAN
        return _BEFORE + (_HEAD_SPAN if self._expected else _SEARCH + _LEVEL_SPAN)

    def _planes(self, lock: Lock, window: np.ndarray) -> np.ndarray:
        return frontend.split_phases(window, self._sps, lock.offset, lock.scale)

    def _search(self, window: np.ndarray) -> Head | None:
        sps, heads = self._sps, window[: (_BEFORE + _SEARCH + _HEAD_SPAN) * self._sps]
        searched = window[: (_BEFORE + _SEARCH + frame.PREAMBLE + frontend.REACH_AHEAD) * sps]
        planes = frontend.split_phases(searched, sps, *_level(searched))
        for detection in detections(planes, _BEFORE * sps, _SEARCH):
            old = self._lock
            if (
                old
                and old.swapped == detection.swapped
                and abs(old.frequency - detection.frequency) < _SAME_CARRIER
                and (head := old.read_head(self._planes(old, heads), detection.start))
            ):
                return head
            start = int(detection.start)
            lock = Lock(detection, sps, *_level(window[start : start + _LEVEL_SPAN * sps]))
            if head := lock.read_head(self._planes(lock, heads), detection.start):
                self._lock = lock
                return head
        return None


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

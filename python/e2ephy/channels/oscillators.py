"""Phase noise: a value for each symbol, or a process with the spectrum of a data sheet."""

from collections.abc import Sequence

import numpy as np

_BLOCK, _LOWEST_BIN, _SLOWER = 8192, 32, 8
_WINDOW = np.sin(np.pi * (np.arange(_BLOCK) + 0.5) / _BLOCK)  # its halves' powers sum to 1


class SymbolPhase:
    """A phase for each symbol, held over the samples that lie closest to that symbol.

    It is drawn afresh each time or, if it `walks`, added to the last.
    """

    def __init__(self, rms_rad: float, walks: bool, sps: int, rng: np.random.Generator) -> None:
        self._rms_rad, self._walks, self._sps, self._rng = rms_rad, walks, sps, rng
        self._last = rng.normal(0, rms_rad)
        self._held = np.full(sps - sps // 2, self._last)

    def take(self, count: int) -> np.ndarray:
        """Return the next `count` samples' phases, in radians."""
        if (missing := count - len(self._held)) > 0:
            values = self._rms_rad * self._rng.standard_normal(-(-missing // self._sps))
            if self._walks:
                values = self._last + values.cumsum()
            self._held = np.concatenate([self._held, values.repeat(self._sps)])
            self._last = values[-1]
        taken, self._held = self._held[:count], self._held[count:]
        return taken


class Oscillator:
    """A Gaussian phase with the single-sideband spectrum L(f).

    Blocks of white noise are shaped by FFT, and overlap by half. Offsets that are too low for a
    block come from another `Oscillator` at a lower rate, so the cost does not depend on them.

    Args:
        spectrum: (offset in Hz, L in dBc/Hz) pairs, by rising offset. L is a straight line between
            them on a logarithmic axis, and level beyond the first and the last.
        rate_hz: Samples a second.
        below_hz: Leave out the offsets from this one up.
    """

    def __init__(
        self,
        spectrum: Sequence[tuple[float, float]],
        rate_hz: float,
        rng: np.random.Generator,
        below_hz: float = np.inf,
    ) -> None:
        offsets_hz, levels_db = np.array(spectrum).T
        bins_hz = np.fft.rfftfreq(_BLOCK, 1 / rate_hz)
        db = np.interp(np.log(bins_hz.clip(offsets_hz[0])), np.log(offsets_hz), levels_db)
        self._gains = np.sqrt(rate_hz * 10 ** (db / 10)) * (bins_hz < below_hz)
        self._rng, self._slower = rng, None
        if (edge_hz := (_LOWEST_BIN - 0.5) * bins_hz[1]) > offsets_hz[0]:
            self._gains[:_LOWEST_BIN] = 0
            self._slower = Oscillator(spectrum, rate_hz / _SLOWER, rng.spawn(1)[0], edge_hz)
            self._knots = self._slower.take(1)
        self._tail, self._held = self._block()[_BLOCK // 2 :], np.zeros(0)

    def _block(self) -> np.ndarray:
        white = np.fft.rfft(self._rng.standard_normal(_BLOCK))
        return _WINDOW * np.fft.irfft(self._gains * white)

    def _half_block(self) -> np.ndarray:
        head, tail = self._block().reshape(2, -1)
        phases, self._tail = head + self._tail, tail
        if self._slower:
            self._knots = knots = np.r_[self._knots[-1], self._slower.take(len(head) // _SLOWER)]
            ramps = np.outer(np.diff(knots), np.arange(_SLOWER) / _SLOWER)
            phases += (knots[:-1, None] + ramps).ravel()
        return phases

    def take(self, count: int) -> np.ndarray:
        """Return the next `count` samples' phases, in radians."""
        more = [self._half_block() for _ in range(len(self._held), count, _BLOCK // 2)]
        taken, self._held = np.split(np.concatenate([self._held, *more]), [count])
        return taken

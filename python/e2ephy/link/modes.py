"""An adaptive link's modes, and what each would carry on white noise."""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from e2ephy.phy import frame
from e2ephy.phy.header import CODE_RATES, DRIVES_DB
from e2ephy.phy.modulation import SHAPINGS, Modulation, Qam, qam_family

FULL_UNITS = 18  # 3.05% of overhead; longer frames would follow a change more slowly
FIXED_PILOTS = 1  # with no reports to go by, a little denser than white noise needs
LOWEST_RATE, HIGHEST_RATE = 0.2, 0.93
# The normalised GMI less the code rate at which half the frames fail, with 0.003 to spare, against
# that GMI. From frames of 18 units on white noise, with QAM of 4 to 1,024 points, shaped or not.
_CODE_GAPS = (0.25, 0.5, 0.75, 0.87, 0.97), (0.019, 0.026, 0.026, 0.021, 0.015)
_SPARE_GAP = 0.003
# By shaped and all bits of a rail, the rate from which on the parity fits the planes that are not
# shaped. It lies above their share, since up to a fifth of the information bits is punctured.
_LEAST_RATES = {(1, 2): 0.635, (2, 3): 0.76, (3, 4): 0.845, (3, 5): 0.69, (3, 6): 0.69}
_SNRS_DB, _LADDER_DB = np.arange(-12.0, 48), (-6, 42, 0.5)


class Mode(NamedTuple):
    """A modulation, with indices into `DRIVES_DB` and `PILOT_PATTERNS`."""

    modulation: Modulation
    drive: int = 0
    pilots: int = 2

    @property
    def least_code_rate(self) -> float:
        """The lowest that this modulation can have."""
        return _LEAST_RATES.get((self.modulation.shaped_bits, self.modulation.bits), LOWEST_RATE)

    @property
    def _table(self) -> np.ndarray:
        """The GMI on white noise. A learned model is taken to be as good as QAM."""
        if isinstance(qam := self.modulation, Qam):
            return _awgn_table(qam)
        most = qam.bits * qam.density
        return np.minimum(_awgn_table(qam_family()[math.ceil(most / 2), 0]), most)

    @property
    def _gaps(self) -> tuple[tuple[float, ...], tuple[float, ...]]:
        """`_CODE_GAPS`, or the gap that was measured for a learned model."""
        gap = self.modulation.code_gap
        return ((0.0,), (gap + _SPARE_GAP,)) if gap else _CODE_GAPS

    def awgn_gmi_bits(self, snr_db: float) -> float:
        """Return the GMI on white noise, in bits a symbol."""
        return float(np.interp(snr_db, _SNRS_DB, self._table))

    def awgn_snr_db(self, gmi_bits: float) -> float:
        """Return the Es/N0 at which white noise gives that GMI."""
        return float(np.interp(gmi_bits, self._table, _SNRS_DB))

    def code_rate(self, gmi_bits: float) -> float:
        """Return the code rate that decodes at a GMI of `gmi_bits` a symbol."""
        modulation = self.modulation
        share = 1 - (modulation.entropy_bits - gmi_bits / modulation.density) / modulation.bits
        return min(share - float(np.interp(share, *self._gaps)), HIGHEST_RATE)

    def needed_gmi_bits(self, code_rate: float) -> float:
        """Undo `code_rate`."""
        shares, gaps = self._gaps
        share = code_rate + float(np.interp(code_rate, np.subtract(shares, gaps), gaps))
        modulation = self.modulation
        return modulation.density * (modulation.entropy_bits - modulation.bits * (1 - share))

    def goodput(self, gmi_bits: float) -> float:
        """Return the bits that full frames deliver for each symbol period, or 0 if none decode."""
        modulation, rate = self.modulation, self.code_rate(gmi_bits)
        if rate < self.least_code_rate:
            return 0.0
        bits = modulation.entropy_bits - modulation.bits * (1 - rate)
        layout = frame.version_2(FULL_UNITS, self.pilots)
        return modulation.density * bits * layout.payload / layout.length

    def neighbours(self) -> Iterator["Mode"]:
        """Yield the modes that differ from this one by a step, the likeliest to gain first."""
        for step in (1, -1):
            if 0 <= self.pilots - step < len(frame.PILOT_PATTERNS):
                yield self._replace(pilots=self.pilots - step)
            if isinstance(qam := self.modulation, Qam):
                if 0 <= self.drive + step < len(DRIVES_DB):
                    yield self._replace(drive=self.drive + step)
                place = SHAPINGS.index(qam.shaping) - step
                for bits, shaping in (0, place), (-step, place), (-step, place - step):
                    size = qam.bits + bits, SHAPINGS[min(max(shaping, 0), len(SHAPINGS) - 1)]
                    if (other := qam_family().get(size, qam)) is not qam:
                        yield self._replace(modulation=other)


class Choice(NamedTuple):
    """A mode and code rate for one frame, and the forecast that they rest on, if there is one."""

    mode: Mode
    code_rate: float
    spare_header: bool
    gmi_bits: float = 0.0
    margin_bits: float = 0.0
    snr_db: float = 0.0
    is_guess: bool = True
    is_trial: bool = False
    is_fading: bool = False
    units: int = FULL_UNITS


def rate_index(mode: Mode, code_rate: float) -> int:
    """Return the index of the highest of `CODE_RATES` up to `code_rate`, or the mode's least."""
    return int(np.searchsorted(CODE_RATES, max(code_rate, mode.least_code_rate) + 1e-9)) - 1


@cache
def _awgn_table(qam: Qam) -> np.ndarray:
    gmi_bits = [qam.awgn_gmi_bits(10 ** (-snr_db / 10)) for snr_db in _SNRS_DB]
    return np.maximum.accumulate(gmi_bits) + 1e-6 * _SNRS_DB  # rising, so that it can be inverted


@cache
def _ladder() -> list[Qam]:
    modes, levels = [Mode(qam) for qam in qam_family().values()], np.arange(*_LADDER_DB)
    best = (max(modes, key=lambda mode: mode.goodput(mode.awgn_gmi_bits(db))) for db in levels)
    return [mode.modulation for mode in best if isinstance(mode.modulation, Qam)]


def best_qam(snr_db: float) -> Qam:
    """Return the modulation that delivers most on white noise, at or just below `snr_db`."""
    lowest, highest, step = _LADDER_DB
    return _ladder()[int((min(max(snr_db, lowest), highest - step) - lowest) / step)]

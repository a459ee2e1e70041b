"""The encoder's stage at the sample rate, between the pulse and the radio."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import safetensors.numpy
from numpy.typing import ArrayLike
from safetensors import SafetensorError

from e2ephy.dsp.crest import PASSES, cancel_peaks
from e2ephy.dsp.predistortion import MAX_LAG, Predistorter, convolve, look_up, memory_polynomial
from e2ephy.dsp.pulse import TX_RMS, transmit_filter
from e2ephy.errors import E2EError
from e2ephy.kernels.jit import kernel
from e2ephy.model.decoder import as_real

TENSORS = tuple(
    f"stage.{name}" for name in ("filter", "lags", "limit", "pulses", "table", "weights")
)
MAX_TAPS, MAX_KNOTS, MAX_TERMS, MAX_ORDERS = 2 * MAX_LAG + 1, 1025, 256, 8
MOST_REACH = 2 * MAX_LAG + PASSES * (MAX_LAG + 1)
FULL_SCALE = 0.999  # so that rounding cannot reach 1
_LARGEST = 1e4  # of any weight
_RUNAWAY = 1.5  # peak cancellation that raises the highest peak by this factor is unstable


@dataclass(frozen=True, eq=False, repr=False)
class Stage:
    """A filter, crest-factor reduction (CFR) and digital predistortion (DPD), in that order.

    It has no feedback, and no sample that it gives can reach full scale.

    Attributes:
        filter: An odd number of complex taps. Their gain is the drive: it takes the samples to
            units in which the highest output that the amplifier is asked for is 1.
        pulses: (sps, odd) real. What cancels a peak above that, at each sample of a symbol period.
            With one tap, peaks are only clipped. With one row, the stage is for no symbol rate.
        predistorter: From the wanted output to the samples that give it.
        aclr_db: The leakage limit that it was made to keep, if that was a hard one, or else 0. A
            link may go without a stage that has none, wherever that delivers more.

    Raises:
        E2EError: If a part has the wrong shape, is past its limit or is not finite.

    Example:
        >>> quieter = Stage.backoff(20, sps=4)
        >>> quieter([0.5, 30]).real.astype(float).round(3).tolist()
        [0.05, 0.999]
    """

    filter: np.ndarray
    pulses: np.ndarray
    predistorter: Predistorter
    aclr_db: float = 0.0

    def __post_init__(self) -> None:
        parts = list(map(np.asarray, (self.filter, self.pulses, *self.predistorter, self.aclr_db)))
        if not all((abs(each) <= _LARGEST).all() for each in parts):
            raise E2EError(f"the stage holds values that are not finite, or are over {_LARGEST:g}")
        taps, pulses, table, lags, weights, _ = parts
        if [each.ndim for each in parts] != [1, 2, 1, 2, 2, 0] or not (
            {len(taps), pulses.shape[1]} <= set(range(1, MAX_TAPS + 1, 2))
            and 1 <= len(pulses) <= 8
            and 2 <= len(table) <= MAX_KNOTS
            and 1 <= len(weights) <= MAX_TERMS
            and 1 <= weights.shape[1] <= MAX_ORDERS
            and lags.shape == (len(weights), 2)
            and np.isin(lags, range(-MAX_LAG, MAX_LAG + 1)).all()
            and self.aclr_db >= 0
        ):
            raise E2EError(
                f"the stage has the wrong shape: expected an odd number of taps up to {MAX_TAPS}, "
                f"2 to {MAX_KNOTS} knots, and up to {MAX_TERMS} terms of {MAX_ORDERS} orders with "
                f"whole lags up to {MAX_LAG}"
            )
        kinds = np.complex64, np.float32, np.complex64, np.int64, np.complex64
        taps, pulses, *rest = (
            np.array(a, b, order="C") for a, b in zip(parts, kinds, strict=False)
        )
        for name, value in (
            ("filter", taps),
            ("pulses", pulses),
            ("predistorter", Predistorter(*rest)),
        ):
            object.__setattr__(self, name, value)

    def __repr__(self) -> str:
        return f"<Stage: {self.size} real parameters, reaching {self.reach} samples>"

    @classmethod
    def backoff(cls, db: float, sps: int) -> "Stage":
        """Return the stage that only lowers the level, by `db`."""
        plain = Predistorter.memoryless(np.ones(2))
        return cls(np.ones(1), np.ones((sps, 1)), plain).backed_off(db)

    def backed_off(self, db: float) -> "Stage":
        """Return this stage with `db` less drive."""
        return replace(self, filter=self.filter * 10 ** (-db / 20))

    @property
    def backoff_gain(self) -> complex | None:
        """Its gain, if it is only a `backoff`; or else None."""
        table, lags, weights = self.predistorter
        is_short = self.filter.size == self.pulses.shape[1] == weights.size == 1 and not lags.any()
        return complex(self.filter[0]) if is_short and (table * weights == 1).all() else None

    @property
    def sps(self) -> int:
        """The samples a symbol that it is for."""
        return len(self.pulses)

    @property
    def predistorts(self) -> bool:
        """Whether its predistorter is nonlinear."""
        return len(set(self.predistorter.table)) > 1 or self.predistorter.weights.shape[1] > 1

    @property
    def size(self) -> int:
        """The real numbers in its filter and predistorter that are not 0."""
        table, _, weights = self.predistorter
        return sum(2 * int(np.count_nonzero(each)) for each in (self.filter, table, weights))

    @property
    def reach(self) -> int:
        """How many samples to each side an output sample depends on."""
        lags = int(abs(self.predistorter.lags).max())
        return len(self.filter) // 2 + PASSES * (self.pulses.shape[1] // 2 + 1) + lags

    @property
    def gain(self) -> float:
        """Its gain on small signals, at the carrier."""
        return float(abs(self(np.full(2 * self.reach + 1, 1e-3))[self.reach])) * 1e3

    def wanted(self, samples: ArrayLike) -> np.ndarray:
        """Return the output that the amplifier is asked for, but for the last clipping to 1."""
        filtered = convolve(np.ascontiguousarray(samples, np.complex64), self.filter)
        return cancel_peaks(filtered, self.pulses) if self.pulses.shape[1] > 1 else filtered

    def __call__(self, samples: ArrayLike) -> np.ndarray:
        """Return what to send for `samples` (N,), which have silence before and after them.

        Sample 0 is the centre of a symbol. The result is (N,) complex64, with no delay.
        """
        table, lags, weights = self.predistorter
        return _limited(memory_polynomial(*look_up(self.wanted(samples), table), lags, weights))

    @cached_property
    def _growth(self) -> float:
        symbols = np.random.default_rng(0).normal(0, 0.5**0.5, (1000, 2)).view(complex).ravel()
        noise = transmit_filter(symbols, max(self.sps, 2)) / np.float32(TX_RMS)
        return float(abs(cancel_peaks(noise, self.pulses)).max() / abs(noise).max())

    def check_stable(self) -> None:
        """Raise `E2EError` if cancelling a peak makes a higher one, so that the passes run away."""
        if not self._growth < _RUNAWAY:
            raise E2EError(
                "the stage is unstable: its pulses raise the peaks that they should lower"
            )

    def check_fits(self, sps: int | None) -> None:
        """Raise unless it is stable, and for a modem's `sps`. None is a user's own modem."""
        if sps is None:
            raise E2EError(
                "it has a stage at the sample rate, which the taps cannot put on the air"
            )
        if self.sps != sps:
            raise E2EError(f"its stage was learned at sps={self.sps}, and this link has sps={sps}")
        self.check_stable()

    def tensors(self) -> dict[str, np.ndarray]:
        """Return it as a model file holds it: float32, with I and Q on the last axis."""
        table, lags, weights = self.predistorter
        taps, table, weights = (as_real(each[..., None]) for each in (self.filter, table, weights))
        parts = taps, lags, [self.aclr_db], self.pulses, table, weights
        return {name: np.array(part, np.float32) for name, part in zip(TENSORS, parts, strict=True)}

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, np.ndarray]) -> "Stage":
        """Undo `tensors`."""
        taps, lags, limit, pulses, table, weights = (tensors[name].astype("f4") for name in TENSORS)
        if limit.shape != (1,) or any(each.shape[-1:] != (2,) for each in (taps, table, weights)):
            raise E2EError("the stage has the wrong shape: expected I and Q pairs, and one limit")
        taps, table, weights = (each.view(np.complex64)[..., 0] for each in (taps, table, weights))
        return cls(taps, pulses, Predistorter(table, lags, weights), float(limit[0]))

    def to_bytes(self) -> bytes:
        """Return its `tensors` as safetensors, as a probe carries them."""
        return safetensors.numpy.save(self.tensors())

    @classmethod
    def from_bytes(cls, data: bytes) -> "Stage":
        """Undo `to_bytes`."""
        try:
            return cls.from_tensors(safetensors.numpy.load(data))
        except (SafetensorError, KeyError) as error:
            raise E2EError(f"the stage is damaged ({error})") from None


@kernel
def _limited(samples: np.ndarray) -> np.ndarray:
    most = np.float32(FULL_SCALE)
    for n in range(len(samples)):
        size = np.sqrt(samples[n].real ** 2 + samples[n].imag ** 2)
        samples[n] *= most / max(size, most)
    return samples

"""Digital predistortion (DPD): a gain table, and then a generalised memory polynomial."""

from typing import NamedTuple

import numpy as np

from e2ephy.kernels.jit import kernel
from e2ephy.kernels.simd import WIDTH, load, spread, store_complex

MAX_LAG = 64
RADII = np.linspace(0, 1, 129)
_INVERSE_STEPS = 4


class Predistorter(NamedTuple):
    """From the wanted output c of an amplifier, which is first clipped to |c| <= 1, to its input:

        v[n] = c[n] T(|c[n]|),    u[n] = sum over k and p of w[k, p] v[n - a_k] |c[n - b_k]|^p

    Attributes:
        table: (knots,) complex64. T at even steps from 0 to 1, with straight lines between.
        lags: (K, 2) int64. Each term's a and b, in samples.
        weights: (K, P) complex64.
    """

    table: np.ndarray
    lags: np.ndarray
    weights: np.ndarray

    @classmethod
    def memoryless(cls, table: np.ndarray) -> "Predistorter":
        """Return the one that is only a `table`."""
        one = np.ones((1, 1), np.complex64)
        return cls(np.array(table, np.complex64), np.zeros((1, 2), np.int64), one)

    def __call__(self, wanted: np.ndarray) -> np.ndarray:
        """Return u for complex64 `wanted` (N,), with silence before and after it."""
        return memory_polynomial(*look_up(wanted, self.table), self.lags, self.weights)

    @property
    def curve(self) -> np.ndarray:
        """v for each real c in `RADII`."""
        return RADII * np.interp(RADII, np.linspace(0, 1, len(self.table)), self.table)

    def response(self, size: int) -> np.ndarray:
        """Return the spectrum, in `size` bins, of its linear part at half its range."""
        taps = np.zeros(size, complex)
        np.add.at(taps, self.lags[:, 0], self.weights @ 0.5 ** np.arange(self.weights.shape[1]))
        return np.fft.fft(taps)

    def wanted_for(self, sent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the c whose u is `sent`, and where that lies within the table."""
        curve, response = self.curve, self.response(len(sent))
        sizes, turns = np.maximum.accumulate(abs(curve)), np.unwrap(np.angle(curve[1:]))
        undo = response.conj() / (abs(response) ** 2 + 0.01 * np.mean(abs(response) ** 2))
        v, missing = np.zeros(len(sent), np.complex64), sent
        for _ in range(_INVERSE_STEPS):
            v += np.fft.ifft(np.fft.fft(missing) * undo)
            radii = np.interp(abs(v), sizes, RADII).astype(np.float32)
            missing = sent - memory_polynomial(v, radii, self.lags, self.weights)
        angles = np.angle(v) - np.interp(radii, RADII[1:], turns)
        return (radii * np.exp(1j * angles)).astype(np.complex64), abs(v) < 1.05 * sizes[-1]


def convolve(samples: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """Return complex64 `samples` through an odd number of `taps`, with no delay."""
    lags = np.zeros((len(taps), 2), np.int64)
    lags[:, 0] = np.arange(len(taps)) - len(taps) // 2
    return memory_polynomial(samples, np.zeros(0, np.float32), lags, taps.reshape(-1, 1))


@kernel
def look_up(wanted: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `Predistorter`'s v and |c|. What is not finite becomes silence."""
    radii, v = np.empty(len(wanted), np.float32), np.empty(len(wanted), np.complex64)
    one, last = np.float32(1), np.float32(len(table) - 1.001)
    for n in range(len(wanted)):
        radius = np.sqrt(wanted[n].real ** 2 + wanted[n].imag ** 2)
        good, scale = radius < np.float32(1e18), one / max(radius, one)
        radii[n] = min(radius, one) if good else np.float32(0)
        v[n] = wanted[n] * scale if good else np.complex64(0)
    for n in range(len(wanted)):
        place = radii[n] * last
        knot = np.uint32(place)
        low, part = table[knot], place - np.float32(knot)
        v[n] *= low + (table[knot + np.uint32(1)] - low) * part
    return v, radii


@kernel
def memory_polynomial(
    v: np.ndarray, radii: np.ndarray, lags: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Return `Predistorter`'s u. No lag may be past `MAX_LAG`."""
    stride = len(v) + 2 * MAX_LAG + WIDTH
    planes, out = np.zeros((3, stride), np.float32), np.empty(len(v) + WIDTH, np.complex64)
    for n in range(len(v)):
        planes[0, MAX_LAG + n], planes[1, MAX_LAG + n] = v[n].real, v[n].imag
    for n in range(len(radii)):
        planes[2, MAX_LAG + n] = radii[n]
    top = weights.shape[1] - 1
    for first in range(0, len(v), WIDTH):
        real = imag = spread(0)
        for k in range(len(lags)):
            radius = load(planes, 2 * stride + MAX_LAG + first - lags[k, 1])
            gain_i, gain_q = spread(weights[k, top].real), spread(weights[k, top].imag)
            for p in range(top - 1, -1, -1):
                gain_i = gain_i * radius + weights[k, p].real
                gain_q = gain_q * radius + weights[k, p].imag
            at = MAX_LAG + first - lags[k, 0]
            i, q = load(planes, at), load(planes, stride + at)
            real, imag = real + (gain_i * i - gain_q * q), imag + (gain_i * q + gain_q * i)
        store_complex(out, first, real, imag)
    return out[: len(v)]

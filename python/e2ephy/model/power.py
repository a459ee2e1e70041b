"""The power limits that codewords and probes obey."""

from typing import Literal

import numpy as np

from e2ephy.errors import E2EError

Constraint = Literal["average", "codeword", "peak"]

PEAK_CAP_DB = 12.0
PEAK_CAP = 10 ** (PEAK_CAP_DB / 10)
"""The largest |x|^2 of any symbol, whatever the constraint. The transmit scale follows from it."""

FRAME_CAP = 2.0
"""The largest mean |x|^2 of a frame, which is a random draw of codewords and so may pass 1."""

_ROUNDING = 1.001


def held_power(x: np.ndarray, constraint: Constraint) -> np.ndarray:
    """Return the power that `constraint` holds to 1, shaped to broadcast over `x` (N, n)."""
    each = x.real**2 + x.imag**2
    if constraint == "peak":
        return each
    return each.mean(axis=1 if constraint == "codeword" else None, keepdims=True)


def at_unit_power(x: np.ndarray) -> np.ndarray:
    """Return `x` scaled to a mean |x|^2 of 1."""
    return x / np.sqrt(np.mean(abs(x) ** 2))


def backoff_db(x: np.ndarray, constraint: Constraint) -> float:
    """Return how far `x` (N, n) stays below the power that `constraint` allows."""
    return max(0.0, round(-10 * float(np.log10(held_power(x, constraint).max())), 2))


def limit(x: np.ndarray, constraint: Constraint) -> np.ndarray:
    """Return `x` (N, n) scaled down just enough to obey `constraint` and the peak cap."""
    x = x / np.sqrt(np.maximum(held_power(x, constraint), 1))
    return (x / np.sqrt(np.maximum(held_power(x, "peak") / PEAK_CAP, 1))).astype(np.complex64)


def within_frame_cap(symbols: np.ndarray) -> np.ndarray:
    """Return complex64 `symbols`, scaled down if their mean power is past `FRAME_CAP`.

    Only a model that was made for one frame's bits gets there.
    """
    rails = symbols.ravel().view(np.float32)
    excess = float(np.einsum("n,n", rails, rails)) / symbols.size / FRAME_CAP
    return symbols * np.float32(excess**-0.5) if excess > 1 else symbols


def at_full_drive(x: np.ndarray, constraint: Constraint) -> np.ndarray:
    """Return `x` (N, n) scaled up or down to the most that `constraint` and the peak cap allow."""
    return limit(x / np.sqrt(held_power(x, constraint).max()), constraint)


def check_power(x: np.ndarray, constraint: Constraint, what: str, most: float = 1.0) -> None:
    """Raise unless `x` (N, n) is finite, within the peak cap, and has at `most` that power."""
    if not np.isfinite(x).all():
        raise E2EError(f"{what} holds NaN or infinite values")
    x = x.astype(np.complex128)
    if (power := held_power(x, constraint).max()) > most * _ROUNDING:
        raise E2EError(f"{what} has {constraint} power {power:.4g}; the limit is {most:g}")
    if (peak := held_power(x, "peak").max()) > PEAK_CAP * _ROUNDING:
        raise E2EError(
            f"{what} peaks at {10 * np.log10(peak):.1f} dB; the cap is {PEAK_CAP_DB:g} dB"
        )

"""Sent and received waveforms, brought into step with each other."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft
from scipy.interpolate import BSpline

from e2ephy.dsp.predistortion import RADII, Predistorter

SPLINES = 10  # of a table; more follow the noise, and fewer miss a hard knee
_BLOCK = 64  # samples that share a sum


class Burst(NamedTuple):
    """Some samples with silence at both ends. Each field is (N,).

    Attributes:
        sent: What the amplifier was given.
        wanted: The output for which a predistorter would send that. It is free of noise.
        received: What arrived, less the path's delay and phase. It is about `strength` `wanted`.
        strength: The path's gain at each sample, over its rms: 1, but for fading.
        known: Where `sent` lies within the predistorter's range.
    """

    sent: np.ndarray
    wanted: np.ndarray
    received: np.ndarray
    strength: np.ndarray
    known: np.ndarray


def delay(x: np.ndarray, y: np.ndarray) -> float:
    """Return by how many samples, whole or not, `y` lags `x`."""
    cross = fft.fft(y) * fft.fft(x).conj()
    turns = 2 * np.pi * fft.fftfreq(len(cross)).astype(np.float32)
    lag = (int(abs(fft.ifft(cross)).argmax()) + len(cross) // 2) % len(cross) - len(cross) / 2
    lag = float(np.ceil(lag))
    sizes = abs(cross)
    turns -= np.dot(sizes, turns) / sizes.sum()
    for _ in range(3):
        turned = cross * np.exp(1j * lag * turns)
        phase = np.exp(-1j * np.angle(turned.sum()))
        lag -= np.clip((np.dot(turned, turns) * phase).imag / np.dot(sizes, turns**2), -1, 1)
    return lag


def _gains(wanted: np.ndarray, received: np.ndarray, window: int) -> np.ndarray:
    starts = np.arange(0, len(wanted), _BLOCK)
    shape = np.hanning(min(window // _BLOCK, len(starts) - 1) | 1)
    products, powers = (
        np.convolve(np.add.reduceat(each * wanted.conj(), starts), shape, "same")
        for each in (received, wanted)
    )
    gains = products / (powers.real + 1e-6 * powers.real.max())
    return np.interp(np.arange(len(wanted)), starts + _BLOCK / 2, gains).astype(np.complex64)


def in_step(
    sent: np.ndarray, received: np.ndarray, predistorter: Predistorter, window: int | None = None
) -> Burst:
    """Return the burst of two waveforms of one length, which have one clock.

    Args:
        predistorter: The one that made `sent`, or any that would straighten the amplifier.
        window: The samples over which the path's gain and phase hold. By default, all of them.
    """
    size = fft.next_fast_len(len(sent))
    sent, received = (np.pad(each, (0, size - len(each))).astype("c8") for each in (sent, received))
    wanted, known = predistorter.wanted_for(sent)
    received += sent.mean() * _gain(sent, received) - received.mean()
    turns = 2j * np.pi * delay(wanted, received) * fft.fftfreq(size)
    received = fft.ifft(fft.fft(received) * np.exp(turns).astype("c8"))
    gains = _gains(wanted, received, window) if window else np.full(size, _gain(wanted, received))
    level = np.sqrt(np.mean(abs(gains) ** 2))
    received = received * np.exp(-1j * np.angle(gains)) / level
    return Burst(sent, wanted, received.astype("c8"), (abs(gains) / level).astype("f4"), known)


def _gain(x: np.ndarray, y: np.ndarray) -> complex:
    return complex(np.vdot(x, y) / np.vdot(x, x))


def splines(places: np.ndarray, count: int) -> np.ndarray:
    """Return (len(places), count): cubic B-splines at even steps from 0 to 1."""
    knots = np.pad(np.linspace(0, 1, count - 2), 3, "edge")
    return BSpline.design_matrix(places.clip(0, 1), knots, 3).toarray()


def table_splines(predistorter: Predistorter) -> np.ndarray:
    """Return (len(`RADII`), `SPLINES`), which lie closer together where the table is steep."""
    sizes = np.maximum.accumulate(abs(predistorter.curve))
    return splines((RADII + sizes / sizes[-1]) / 2, SPLINES)


def joined(bursts: Sequence[Burst]) -> Burst:
    """Return `bursts` end to end."""
    return Burst(*map(np.concatenate, zip(*bursts, strict=True)))

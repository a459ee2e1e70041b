"""The impairments that act on one sample at a time. Each changes its array in place."""

import numpy as np

from e2ephy.dsp.phasors import phasors
from e2ephy.kernels.jit import kernel


@kernel
def amplify(x: np.ndarray, saturation: float, smoothness: float, am_pm_rad: float) -> None:
    """Rapp's amplifier. With d = |x / saturation|^2, the gain is (1 + d^p)^(-1 / 2p), and the
    phase moves by am_pm_rad * d / (1 + d)."""
    gains, turns = np.empty(len(x), np.float32), np.empty(len(x))
    for n in range(len(x)):
        drive = (x[n].real ** 2 + x[n].imag ** 2) / saturation**2
        turns[n] = am_pm_rad / (2 * np.pi) * drive / (1 + drive)
        if smoothness == 2:  # the usual value, at a tenth of the cost
            gains[n] = 1 / np.sqrt(np.sqrt(1 + drive * drive))
        else:
            gains[n] = (1 + drive**smoothness) ** (-0.5 / smoothness)
    shifts = phasors(turns)
    for n in range(len(x)):
        x[n] *= shifts[n] * gains[n]


@kernel
def add_noise(x: np.ndarray, variance: float, rng: np.random.Generator) -> None:
    """Add complex Gaussian noise, drawn afresh for every sample, so that its tails are true."""
    rails, deviation = x.view(np.float32), np.sqrt(variance / 2)
    for n in range(len(rails)):
        rails[n] += deviation * rng.standard_normal()


@kernel
def receive(x: np.ndarray, mixing: np.ndarray, levels: float) -> None:
    """Map [I, Q, 1] through `mixing` (2, 3); then, unless `levels` is 0, quantise within ±1."""
    for n in range(len(x)):
        i = mixing[0, 0] * x[n].real + mixing[0, 1] * x[n].imag + mixing[0, 2]
        q = mixing[1, 0] * x[n].real + mixing[1, 1] * x[n].imag + mixing[1, 2]
        if levels:
            i = (min(max(np.floor(i * levels), -levels), levels - 1) + 0.5) / levels
            q = (min(max(np.floor(q * levels), -levels), levels - 1) + 0.5) / levels
        x[n] = complex(i, q)

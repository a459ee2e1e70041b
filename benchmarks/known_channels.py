"""Memoryless channels whose density is known, so that any codebook can be scored exactly.

The learner is only ever given `black_box`. Gradients through `send` are for labelled baselines.
"""

import cmath
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from e2ephy.model.labels import label_bits


def _unchanged(x: Tensor) -> Tensor:
    return x


@dataclass(frozen=True)
class Branch:
    """One state of a channel: y = gain * curve(x) + offset + noise, with `noise` times N0."""

    odds: float = 1.0
    gain: complex = 1.0
    offset: complex = 0.0
    noise: float = 1.0


@dataclass(frozen=True)
class KnownChannel:
    """A curve, then one of several branches at random. The noise grows by `scatter` |x|^2."""

    snr_db: float
    curve: Callable[[Tensor], Tensor] = _unchanged
    branches: Sequence[Branch] = (Branch(),)
    scatter: float = 0.0

    def _states(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the branches' log odds (K,), means (K, N, n) and variances (K, N, n)."""
        odds, gain, offset, noise = (
            torch.tensor([getattr(branch, name) for branch in self.branches])[:, None, None]
            for name in ("odds", "gain", "offset", "noise")
        )
        variance = noise * 10 ** (-self.snr_db / 10) + self.scatter * power(x)
        return (
            (odds / odds.sum()).log().flatten().float(),
            (gain * self.curve(x) + offset).cfloat(),
            variance.float(),
        )

    def send(self, x: Tensor, rng: torch.Generator) -> Tensor:
        """Return what arrives for words `x` (N, n)."""
        log_odds, means, variances = self._states(x)
        taken = torch.multinomial(log_odds.exp(), len(x), True, generator=rng), torch.arange(len(x))
        return means[taken] + variances[taken].sqrt() * torch.randn(
            x.shape, dtype=x.dtype, generator=rng
        )

    def black_box(self, seed: int) -> Callable[[np.ndarray], np.ndarray]:
        """Return the channel as a function on arrays."""
        rng = torch.Generator().manual_seed(seed)
        return lambda x: self.send(torch.from_numpy(x), rng).numpy()

    def log_density(self, y: Tensor, codebook: Tensor) -> Tensor:
        """Return log p(y | codeword) less a constant, shaped (N, M)."""
        log_odds, means, variances = self._states(codebook)
        constant = log_odds[:, None] - (variances.log() + power(means) / variances).sum(2)
        weights = torch.cat(
            [-1 / variances, 2 * means.real / variances, 2 * means.imag / variances], 2
        )
        terms = torch.cat([power(y), y.real, y.imag], 1) @ weights.mT + constant[:, None]
        top = terms.detach().amax((0, 2))[:, None]
        return (terms - top).clamp(min=-60).exp().sum(0).log()


def power(x: Tensor) -> Tensor:
    """Return |x|^2, with a gradient at 0."""
    return x.real**2 + x.imag**2


def information_bits(log_density: Tensor, sent: Tensor, objective: str = "mi") -> Tensor:
    """Return the MI or GMI that rows of `log_density` (N, M) show about the messages `sent`."""
    messages = log_density.shape[1]
    if objective == "mi":
        return math.log2(messages) - torch.nn.functional.cross_entropy(
            log_density, sent
        ) / math.log(2)
    bits = torch.from_numpy(label_bits(messages)).float()
    sides = torch.cat([bits, 1 - bits], 1)
    return (
        math.log2(messages) + ((log_density.softmax(1) @ sides).log2() * sides[sent]).sum(1).mean()
    )


@torch.no_grad()
def exact_rate(
    channel: KnownChannel, codebook: np.ndarray, objective: str = "mi", words: int = 2**18
) -> float:
    """Return a codebook's rate in bits. Every codebook meets the same noise."""
    rng, points = torch.Generator().manual_seed(1), torch.tensor(codebook, dtype=torch.complex64)
    sent = torch.arange(len(points)).repeat(max(1, 2048 // len(points)))
    rates = (
        information_bits(
            channel.log_density(channel.send(points[sent], rng), points), sent, objective
        )
        for _ in range(max(1, words // len(sent)))
    )
    return float(np.mean(list(rates)))


@torch.no_grad()
def decoder_ratio(
    channel: KnownChannel, codebook: np.ndarray, decode: Callable[[np.ndarray], np.ndarray]
) -> float:
    """Return `decode`'s block errors over those of maximum likelihood."""
    rng, points = torch.Generator().manual_seed(2), torch.tensor(codebook)
    sent, errors = torch.arange(4096) % len(points), np.ones(2)
    for _ in range(64):
        y = channel.send(points[sent], rng)
        errors += [
            np.sum(each != sent.numpy())
            for each in (decode(y.numpy()), channel.log_density(y, points).argmax(1).numpy())
        ]
    return float(errors[0] / errors[1])


def rapp(
    saturation: float, am_pm_rad: float, smoothness: float = 2.0
) -> Callable[[Tensor], Tensor]:
    """Return the amplifier of `ChannelSettings`."""

    def curve(x: Tensor) -> Tensor:
        drive = power(x) / saturation**2 + 1e-12
        return x * torch.polar(
            (1 + drive**smoothness) ** (-0.5 / smoothness), am_pm_rad * drive / (1 + drive)
        )

    return curve


def saleh(x: Tensor) -> Tensor:
    """A travelling-wave tube, whose output falls again when it is overdriven."""
    drive = 0.5 * power(x)
    return x * torch.polar(1 / (1 + 1.15 * drive), 4.0 * drive / (1 + 9.1 * drive))


def phase_noise(rms_rad: float) -> list[Branch]:
    """Return Gaussian phase noise, by quadrature."""
    return [
        Branch(math.exp(-(s**2) / 2), cmath.exp(1j * rms_rad * s))
        for s in np.linspace(-3.6, 3.6, 19)
    ]


def tone(amplitude: float) -> list[Branch]:
    """Return an interferer of constant amplitude and any phase."""
    return [Branch(offset=amplitude * cmath.exp(2j * math.pi * k / 16)) for k in range(16)]


# Each case's channel, and the arguments of `e2ephy.learn` beyond the defaults.
CASES: dict[str, tuple[KnownChannel, dict]] = {
    "awgn16": (KnownChannel(13), {"messages": 16}),
    "amplifier64": (KnownChannel(20, rapp(1.3, 0.6)), {"messages": 64}),
    "phase_noise64": (KnownChannel(22, branches=phase_noise(0.12)), {"messages": 64}),
    "tube32": (KnownChannel(23, saleh), {"messages": 32}),
    "fibre32": (KnownChannel(16, lambda x: x * torch.exp(1.2j * power(x))), {"messages": 32}),
    "rician32": (KnownChannel(22, scatter=0.03), {"messages": 32}),
    "tone16": (KnownChannel(20, branches=tone(0.3)), {"messages": 16}),
    "heavy_tails32": (
        KnownChannel(20, branches=[Branch(0.4**k, noise=3.5**k) for k in range(6)]),
        {"messages": 32},
    ),
    "swapped_iq24": (
        KnownChannel(15, lambda x: torch.complex(x.imag, 0.6 * x.real) + 2),
        {"messages": 24},
    ),
    "strong_phase16": (KnownChannel(17, branches=phase_noise(0.3)), {"messages": 16}),
    "amplifier_bits64": (KnownChannel(18, rapp(1.5, 0.4)), {"messages": 64, "objective": "gmi"}),
    "peak_phase16": (
        KnownChannel(17, branches=phase_noise(0.15)),
        {"messages": 16, "constraint": "peak"},
    ),
    "amplifier32x2": (
        KnownChannel(9, rapp(1.2, 0.5)),
        {"messages": 32, "length": 2, "budget": 65_536},
    ),
    "unknown_phase16x2": (
        KnownChannel(12, branches=[Branch(gain=1j ** (k / 12)) for k in range(48)]),
        {"messages": 16, "length": 2, "budget": 65_536},
    ),
    "bursts32x2": (
        KnownChannel(12, rapp(1.4, 0.3), [Branch(0.9), Branch(0.1, noise=10)]),
        {"messages": 32, "length": 2, "budget": 65_536},
    ),
}

# These had no part in choosing the learner's defaults. Keep it so: tune on `CASES`.
HELD_OUT: dict[str, tuple[KnownChannel, dict]] = {
    "tube_phase64": (KnownChannel(26, saleh, phase_noise(0.06)), {"messages": 64}),
    "clipped_rails32": (
        KnownChannel(18, lambda x: torch.complex(x.real.tanh(), (1.5 * x.imag).tanh() / 1.5)),
        {"messages": 32},
    ),
    "qpsk_interferer16": (
        KnownChannel(19, branches=[Branch(offset=(0.2 + 0.1j) * 1j**k) for k in range(4)]),
        {"messages": 16},
    ),
    "gain_steps32": (
        KnownChannel(20, branches=[Branch(gain=gain) for gain in (0.8, 1.0, 1.2)]),
        {"messages": 32},
    ),
    "fibre_bits128": (
        KnownChannel(21, lambda x: x * torch.exp(0.4j * power(x)), scatter=0.004),
        {"messages": 128, "objective": "gmi"},
    ),
    "fibre24x2": (
        KnownChannel(8, lambda x: x * torch.exp(0.5j * power(x)), scatter=0.02),
        {"messages": 24, "length": 2, "budget": 65_536},
    ),
}

"""Other ways to learn a codebook. Those that send gradients through a channel say so."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np
import torch
from known_channels import KnownChannel, exact_rate, information_bits
from torch import Tensor, nn

from e2ephy.learner import starts
from e2ephy.learner.draws import Draws
from e2ephy.learner.encoders import TableEncoder, as_complex, dense_encoder
from e2ephy.learner.limits import Limits
from e2ephy.learner.optimise import Adam, cosine, maximise
from e2ephy.learner.probing import first_probes
from e2ephy.model.power import at_unit_power

Channel = Callable[[np.ndarray], np.ndarray]


def _complex(words: Tensor) -> Tensor:
    return torch.view_as_complex(words.unflatten(-1, (-1, 2)).contiguous())


def _start(messages: int, length: int, draws: Draws) -> Tensor:
    """Every method starts from an even spiral, or from random words."""
    if length == 1:
        return draws.words(starts.spiral(messages, draws.rng.uniform(0.3, 0.8)))
    words = draws.rng.standard_normal((messages, 2 * length)).view(complex)
    return draws.words(at_unit_power(words).astype(np.complex64))


def mlp(draws: Draws, *sizes: int, relu: bool = False, biases: bool = True) -> nn.Sequential:
    """Return dense layers of these `sizes`, seeded from `draws`."""
    torch.manual_seed(int(draws.rng.integers(2**31)))
    activation = nn.ReLU() if relu else nn.SiLU()
    layers = [
        layer
        for a, b in itertools.pairwise(sizes)
        for layer in (nn.Linear(a, b, biases), activation)
    ]
    return nn.Sequential(*layers[:-1])


def _ascend(
    start: Tensor, limits: Limits, rate: Callable[[Tensor, Tensor], Tensor], steps: int
) -> np.ndarray:
    """Climb `rate(codebook, sent)`, which is differentiable."""
    table = TableEncoder(start, limits)
    sent = torch.arange(len(start)).repeat(max(8, 1024 // len(start)))
    spacing = starts.even_spacing(*start.shape)
    for step in range(steps):
        table.ascend(rate(table.codebook(), sent), 0.3 * spacing * cosine(step, steps))
    return as_complex(table.codebook())


def autoencoder(
    channel: KnownChannel,
    messages: int,
    length: int = 1,
    objective: str = "mi",
    constraint: str = "average",
    tries: int = 3,
    steps: int = 1500,
    **_: int,
) -> np.ndarray:
    """The cross-entropy autoencoder that KNOWS THE CHANNEL: gradients cross it.

    Its decoder is the exact posterior, which no network can beat. It keeps the best of `tries`.
    """
    rng, draws = torch.Generator().manual_seed(0), Draws(0)

    def rate(words: Tensor, sent: Tensor) -> Tensor:
        points = _complex(words)
        return information_bits(
            channel.log_density(channel.send(points[sent], rng), points), sent, objective
        )

    if objective == "gmi":
        firsts = [draws.words(each) for each in starts.gray_designs(messages, length)]
    else:
        firsts = [_start(messages, length, draws) for _ in range(tries)]
    books = [_ascend(first, Limits(constraint), rate, steps) for first in firsts]
    return max(books, key=lambda book: exact_rate(channel, book, objective, 2**17))


def policy_gradient(
    channel: Channel, messages: int, budget: int, seed: int, sigma: float, rate: float, batch: int
) -> np.ndarray:
    """Aoudia and Hoydis: a Gaussian policy whose reward is the receiver's cross-entropy.

    To its advantage, the encoder is a table, each message has a reward baseline, and the same
    channel uses train both ends.
    """
    draws, limits = Draws(seed), Limits("average")
    table, receiver = nn.Parameter(_start(messages, 1, draws)), mlp(draws, 2, 64, 64, messages)
    sender_steps, receiver_steps = Adam([table]), Adam(receiver.parameters())
    sent, baseline, steps = torch.arange(batch) % messages, torch.zeros(messages), budget // batch
    for step in range(steps):
        means = (1 - sigma**2) ** 0.5 * limits.apply(table)[sent]
        x = means.detach() + sigma / 2**0.5 * draws.normal(batch, 2)
        y = draws.words(channel(as_complex(x)))
        decay = cosine(step, steps)
        for update in range(2):
            losses = nn.functional.cross_entropy(receiver(3 * y), sent, reduction="none")
            receiver_steps.ascend(-losses.mean(), 0.01 * decay)
            if update == 0:
                advantage = baseline[sent] - losses.detach()
        baseline -= 0.1 * advantage.view(-1, messages).mean(0)
        if step > steps / 20:  # the receiver has a head start
            sender_steps.ascend(
                -(advantage * (x - means).square().sum(1)).mean() / sigma**2, rate * decay
            )
    return as_complex(limits.apply(table))


def surrogate(
    channel: Channel, messages: int, budget: int, seed: int, parts: int, steps: int
) -> np.ndarray:
    """Fit a mixture density network to the pairs, then send gradients through THAT MODEL."""
    draws = Draws(seed)
    probes = first_probes(budget, 1, "average", draws.rng)
    x, y = (draws.words(each) for each in (probes, channel(probes)))
    line = torch.linalg.lstsq(x, y).solution
    spread, network = float((y - x @ line).std()), mlp(draws, 2, 32, 32, 6 * parts)
    with torch.no_grad():
        network[-1].weight *= 0.1

    def states(words: Tensor) -> tuple[Tensor, ...]:
        out = network(words).unflatten(1, (parts, 6))
        means = (words @ line)[:, None] + spread * out[..., 1:3]
        return out[..., 0].log_softmax(1), means, spread * out[..., 3:5].exp(), out[..., 5]

    def log_density(
        received: Tensor, log_odds: Tensor, means: Tensor, scales: Tensor, shear: Tensor
    ) -> Tensor:
        i, q = ((received[..., None, :] - means) / scales).unbind(-1)
        terms = log_odds - scales.log().sum(-1) - (i**2 + (q - shear * i) ** 2) / 2
        return terms.clamp(min=-60).logsumexp(-1)

    def fit() -> Tensor:
        rows = draws.indices(budget, 512)
        return log_density(y[rows], *states(x[rows])).mean()

    def rate(words: Tensor, sent: Tensor) -> Tensor:
        log_odds, means, scales, shear = each = states(words)
        part = torch.multinomial(log_odds.detach().exp()[sent], 1)[:, 0]
        i, q = draws.normal(2, len(sent))
        received = means[sent, part] + scales[sent, part] * torch.stack(
            [i, q + shear[sent, part] * i], 1
        )
        return information_bits(log_density(received[:, None], *each), sent)

    maximise(fit, network.parameters(), steps, 0.01)
    return _ascend(
        _start(messages, 1, draws), Limits("average", float(abs(probes).max() ** 2)), rate, 800
    )


def _paper_schedule() -> Iterator[tuple[bool, int, float]]:
    """Yield whether the step is the critic's, its batch size and its learning rate."""
    yield from [(True, 200, 5e-4)] * 1000
    for batch, steps, rate in ((100, 1000, 0.01), (100, 10_000, 0.001), (1000, 10_000, 0.001)):
        for _ in range(10):
            yield from [(False, batch, rate)] * (steps // 10)
            yield from [(True, 200, 5e-4)] * 200


def paper_update(channel: KnownChannel, messages: int, seed: int, detached: bool) -> np.ndarray:
    """The first paper's networks and schedule. Unless `detached`, GRADIENTS CROSS THE CHANNEL."""
    draws, rng = Draws(seed), torch.Generator().manual_seed(seed)
    encoder = dense_encoder(messages, 2, draws)
    critic = mlp(draws, 4, 20, 20, 1)
    optimisers = {True: Adam(critic.parameters()), False: Adam(encoder.parameters())}
    for is_critic, batch, rate in _paper_schedule():
        with torch.set_grad_enabled(not is_critic):
            words = encoder(torch.arange(messages))
            sent = torch.randint(messages, (batch,), generator=rng)
            x = (words * (2 * words.square().mean()).rsqrt())[sent]
            y = torch.view_as_real(channel.send(_complex(x), rng)).flatten(1)
        y = y.detach() if detached else y
        joint, apart = critic(torch.cat([x.repeat(2, 1), torch.cat([y, y.roll(1, 0)])], 1)).chunk(2)
        optimisers[is_critic].ascend(joint.mean() - apart.logsumexp(0)[0] + math.log(batch), rate)
    return at_unit_power(as_complex(encoder(torch.arange(messages))))

"""Redraw the figures of the two papers that gr-e2e implements. See docs/papers.md."""

import math
from functools import partial

import harness
import numpy as np
import torch
from baselines import autoencoder, mlp
from known_channels import KnownChannel, exact_rate

import e2ephy
from e2ephy.learner.draws import Draws
from e2ephy.learner.optimise import Adam
from e2ephy.measure.theory import qam_error_rates
from e2ephy.model.classical import with_nearest_point_decoder
from e2ephy.report.figures import panels

CHANNEL = KnownChannel(7 + 10 * math.log10(4))  # the first paper's: Eb/N0 7 dB, 16 messages
PAPERS_SET_UP = {"critic": "paper", "encoder": "dense", "bound": "dv"}
BATCHES = (16, 32, 64, 128, 256, 512)


def _scatter(axes: object, codebook: np.ndarray, title: str) -> None:
    axes.scatter(codebook.real, codebook.imag, s=16)
    axes.set(
        title=f"{title}: {exact_rate(CHANNEL, codebook):.2f} bit",
        aspect="equal",
        xlim=(-1.8, 1.8),
        ylim=(-1.8, 1.8),
    )


def critic_width() -> None:
    """First paper, Fig. 3: constellations from the paper's critic at each width."""

    def learn(width: int) -> np.ndarray:
        return e2ephy.learn(CHANNEL.black_box(0), 16, critic_width=width, **PAPERS_SET_UP).codebook

    figure, axes = panels(2, 4, 2.6, 2.6)
    for each, width in zip(axes, range(2, 17, 2), strict=True):
        _scatter(
            each,
            harness.remembered_codebook(f"width-{width}", partial(learn, width)),
            f"{width} nodes",
        )
    harness.save_picture(figure, "paper-critic-width.png")


def errors_and_constellations() -> None:
    """First paper, Figs. 4 and 6."""
    known = harness.remembered_codebook("autoencoder-paper", partial(autoencoder, CHANNEL, 16))
    ours, levels = e2ephy.learn(CHANNEL.black_box(0), 16), np.arange(0, 15)
    figure, (curves, left, right) = panels(1, 3, 3.9, 3.6)
    curves.semilogy(
        levels, [qam_error_rates(16, db + 10 * math.log10(4))[0] for db in levels], label="16-QAM"
    )
    for name, model, style in (
        ("autoencoder", with_nearest_point_decoder(known, {}), "x--"),
        ("gr-e2e", ours, "o:"),
    ):
        rates = [point["bler"] for point in e2ephy.compare(model, ebn0_db=levels).entries[0].points]
        curves.semilogy(levels, rates, style, ms=4, label=name)
        print(
            f"{name} at 12 dB: {rates[12]:.2e}; 16-QAM: "
            f"{qam_error_rates(16, 12 + 10 * math.log10(4))[0]:.2e}"
        )
    curves.set(xlabel="Eb/N0, dB", ylabel="block error rate")
    curves.legend(frameon=False)
    _scatter(left, known, "autoencoder")
    _scatter(right, ours.codebook, "gr-e2e")
    harness.save_picture(figure, "paper-errors.png")


def information() -> None:
    """First paper, Fig. 5: encoders trained amid its ranges, then estimated at each SNR."""
    figure, (axes,) = panels(1, 1, 6.5, 3.8)
    levels, rng = range(0, 29, 4), np.random.default_rng(0)
    for messages, snr_db in ((16, 12), (32, 16), (64, 19)):
        model = e2ephy.learn(KnownChannel(snr_db).black_box(0), messages)
        x = model.encode(rng.integers(messages, size=20_000))
        estimates = [e2ephy.estimate_mi(x, KnownChannel(db).black_box(db)(x)).bits for db in levels]
        (dots,) = axes.plot(levels, estimates, "o", label=f"{messages} messages, estimated")
        for book, style in ((model.codebook, "-"), (e2ephy.load(f"qam{messages}").codebook, ":")):
            axes.plot(
                [exact_rate(KnownChannel(db), book, words=2**15) for db in range(29)],
                style,
                color=dots.get_color(),
                lw=1,
            )
    axes.set(xlabel="SNR, dB", ylabel="MI, bit", title="Lines are exact; dotted ones are QAM")
    axes.legend(frameon=False)
    harness.save_picture(figure, "paper-information.png")


def _normalised(words: torch.Tensor) -> torch.Tensor:
    return words * words.square().sum(1).mean().rsqrt()


def _accuracy(batch: int, whole: bool, seed: int) -> float:
    """Train the second paper's autoencoder, through the channel, on 76,800 messages."""
    draws, sigma = Draws(seed), (10**-4.5 / 2) ** 0.5
    encoder = mlp(draws, 128, 100, 100, 2, relu=True)
    decoder, table = mlp(draws, 2, 100, 100, 128, relu=True), torch.eye(128)
    adam = Adam([*encoder.parameters(), *decoder.parameters()])
    for _ in range(76_800 // batch):
        sent = torch.randint(128, (batch,))
        x = _normalised(encoder(table))[sent] if whole else _normalised(encoder(table[sent]))
        logits = decoder(x + sigma * draws.normal(batch, 2))
        adam.ascend(-torch.nn.functional.cross_entropy(logits, sent), 0.003)
    sent = torch.arange(128).repeat(100)
    y = _normalised(encoder(table))[sent] + sigma * draws.normal(len(sent), 2)
    return float((decoder(y).argmax(1) == sent).float().mean())


def normalisation() -> None:
    """Second paper, Figs. 3 and 5."""
    figure, (errors, accuracy) = panels(1, 2, 5, 3.6)
    draws = Draws(0)
    for messages in (4, 16, 64, 256):
        encoders = (mlp(draws, messages, 100, 100, 2, relu=True, biases=False) for _ in range(30))
        books = [_normalised(encoder(torch.eye(messages)).detach()) for encoder in encoders]
        batches = (
            [book[torch.randint(messages, (size,))] for book in books for _ in range(30)]
            for size in BATCHES
        )
        errors.loglog(
            BATCHES,
            [np.mean([(x - _normalised(x)).norm(dim=1).mean() for x in xs]) for xs in batches],
            "o-",
            label=f"M = {messages}",
        )
    errors.set(xlabel="batch size", ylabel="mean normalisation error")
    for whole, label in ((False, "over the batch"), (True, "over the whole codebook")):
        runs = [
            [
                harness.remembered(f"accuracy-{b}-{whole}-{s}", partial(_accuracy, b, whole, s))
                for s in range(5)
            ]
            for b in BATCHES
        ]
        low, middle, high = np.quantile(runs, (0, 0.5, 1), axis=1)
        accuracy.semilogx(BATCHES, middle, "o-", label=label)
        accuracy.fill_between(BATCHES, low, high, alpha=0.2)
        print(label, *(f"{value:.2f}" for value in middle))
    ours = e2ephy.compare(
        e2ephy.learn(KnownChannel(45).black_box(0), 128), esn0_db=45, max_words=10**6
    )
    accuracy.axhline(
        1 - ours.entries[0].points[0]["bler"], color="black", lw=1, ls=":", label="gr-e2e"
    )
    accuracy.set(xlabel="batch size", ylabel="accuracy, M = 128 at 45 dB")
    for axes in (errors, accuracy):
        axes.set_xticks(BATCHES, map(str, BATCHES))
        axes.set_xticks([], minor=True)
        axes.legend(frameon=False)
    harness.save_picture(figure, "paper-normalisation.png")


if __name__ == "__main__":
    critic_width()
    errors_and_constellations()
    information()
    normalisation()

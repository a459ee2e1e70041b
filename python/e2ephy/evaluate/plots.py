"""Pictures of models, of learning and of links."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from e2ephy.evaluate.emissions import Emissions, spectrum
from e2ephy.evaluate.figures import COLOURS, literal, panels
from e2ephy.model.decoder import as_real
from e2ephy.model.labels import has_bits
from e2ephy.model.model import Model

_GRID = 700


def _regions(axes: Any, model: Model, reach: float) -> None:
    """Draw the borders between the decoder's decisions."""
    line = np.linspace(-reach, reach, _GRID)
    decided = model.decode((line + 1j * line[:, None]).ravel()).reshape(_GRID, _GRID)
    border = (decided != np.roll(decided, 1, 0)) | (decided != np.roll(decided, 1, 1))
    picture = np.zeros((_GRID, _GRID, 4))
    picture[1:, 1:, 3] = 0.75 * border[1:, 1:]
    axes.imshow(picture, extent=(-reach, reach) * 2, origin="lower", zorder=2)


def constellations(
    models: Mapping[str, Model], received: Mapping[str, np.ndarray] | None = None
) -> Figure:
    """Draw each model's labelled points above, and its decision regions with any `received` below.

    A block code is shown in its first channel use above, and on its two principal axes below.
    """
    figure, axes = panels(2, len(models), 4.6, 4.6)
    reach = 1.15 * max(float(abs(model.codebook).max()) for model in models.values())
    for column, (name, model) in enumerate(models.items()):
        above, below, colour = (
            axes[column],
            axes[len(models) + column],
            COLOURS[column % len(COLOURS)],
        )
        points = model.codebook[:, 0]
        above.scatter(points.real, points.imag, s=min(24, 2000 / model.messages), color=colour)
        for message, point in enumerate(points if model.messages <= 64 else ()):
            small = model.messages <= 16 and has_bits(model.messages)
            label = format(message, f"0{model.bits}b") if small else str(message)
            above.annotate(
                label,
                (point.real, point.imag),
                (0, 4),
                textcoords="offset points",
                ha="center",
                fontsize=6.5,
            )
        above.set(
            title=f"{literal(name)}: {'sent' if model.length == 1 else 'first use'}",
            xlim=(-reach, reach),
            ylim=(-reach, reach),
        )
        if model.length > 1:
            words = as_real(model.codebook)
            flat = words @ np.linalg.svd(words, full_matrices=False)[2][:2].T
            below.scatter(*flat.T, s=12, color=colour)
            below.set(title="projected on its principal axes")
        else:
            seen = (received or {}).get(name, np.zeros((0, 1)))[:12_000, 0]
            span = 1.1 * float(np.quantile(abs(seen), 0.999)) if len(seen) else reach
            dots = seen if len(seen) else points
            below.scatter(
                dots.real,
                dots.imag,
                s=1.5 if len(seen) else 8,
                alpha=0.45 if len(seen) else 1,
                color=colour,
                linewidths=0,
                rasterized=True,
            )
            _regions(below, model, span)
            below.set(
                title="received, and decision regions" if len(seen) else "decision regions",
                xlim=(-span, span),
                ylim=(-span, span),
            )
    for each in axes:
        each.set(aspect="equal", xlabel="I", ylabel="Q")
        each.grid(False)
    return figure


def learning_curves(
    rounds: Mapping[str, Sequence[Mapping[str, float]]], measured: Mapping[str, float]
) -> Figure:
    """Draw each run's own estimate of its rate against air time, with `measured` rates as lines."""
    figure, (axes,) = panels(1, 1, 7, 3.6)
    for name, steps in rounds.items():
        uses, rates = ([step[key] for step in steps] for key in ("channel_uses", "rate_bits"))
        axes.plot(uses, rates, "o-", label=f"{literal(name)}: the learner's estimate")
    for index, (name, rate) in enumerate(measured.items()):
        axes.axhline(rate, ls="--", color=COLOURS[index], label=f"{literal(name)}: measured")
    axes.set(xlabel="channel uses", ylabel="information, bit a word", xlim=(0, None))
    axes.legend(frameon=False)
    return figure


def curves(points: Mapping[str, Sequence[Mapping[str, Any]]], target: float) -> Figure:
    """Draw each design's error rates, with their intervals, and its information against Eb/N0."""
    labels = {
        "bler": "block error rate",
        "ber": "bit error rate",
        "mi_bits": "MI, bit a word",
        "gmi_bits": "GMI, bit a word",
    }
    if any(point["coded_bler"] is not None for each in points.values() for point in each):
        labels = {"coded_bler": "LDPC block error rate"} | {
            k: v for k, v in labels.items() if k != "bler"
        }
    figure, axes = panels(2, 2)
    for (key, label), each in zip(labels.items(), axes, strict=True):
        for index, (name, rows) in enumerate(points.items()):
            rows = [row for row in rows if row[key] and row["ebn0_db"] is not None]
            levels, colour = [row["ebn0_db"] for row in rows], COLOURS[index % len(COLOURS)]
            style = ":" if name.endswith("nearest point") else "-"
            each.plot(
                levels,
                [row[key] for row in rows],
                style,
                marker="o",
                ms=3,
                color=colour,
                label=literal(name),
            )
            each.vlines(
                levels,
                *np.reshape([row[f"{key}_interval"] for row in rows], (-1, 2)).T,
                color=colour,
            )
        if key.endswith("er") and any(line.get_xydata().size for line in each.lines):
            each.set_yscale("log")
        each.set(xlabel="Eb/N0, dB", ylabel=label)
    axes[0].axhline(target, color="black", lw=0.8)
    figure.legend(
        *axes[0].get_legend_handles_labels(),
        loc="outside lower center",
        ncols=min(3, len(points)),
        frameon=False,
    )
    return figure


def spectra(emitted: Mapping[str, Emissions]) -> Figure:
    """Draw each design's spectrum after the amplifier."""
    figure, (axes,) = panels(1, 1, 7, 3.6)
    for name, each in emitted.items():
        axes.plot(each.frequencies, each.density_db, lw=1, label=literal(name))
    axes.set(
        xlabel="frequency, in symbol rates",
        ylabel="power density, dB",
        xlim=(-2.5, 2.5),
        ylim=(-80, 5),
    )
    axes.legend(frameon=False, fontsize=8, loc="upper right")
    return figure


def link(
    x: np.ndarray, y: np.ndarray, equalised: np.ndarray, curve: tuple[np.ndarray, np.ndarray]
) -> Figure:
    """Draw what a link does to `x`: its spectrum, its equalised samples, AM/AM and AM/PM."""
    figure, (power, plane, gain, phase) = panels(2, 2)
    for name, samples in (
        ("sent", x),
        ("received", y),
        ("error after the equaliser", equalised - x),
    ):
        frequencies, density = spectrum(samples)
        power.plot(frequencies, 10 * np.log10(density), label=name, lw=1)
    power.set(xlabel="frequency, cycles a sample", ylabel="power density, dB", title="Spectrum")
    power.legend(frameon=False, fontsize=8)
    shown = slice(None, None, max(1, len(x) // 10_000))
    dots = {"s": 1.5, "alpha": 0.3, "linewidths": 0, "rasterized": True}
    plane.scatter(equalised[shown].real, equalised[shown].imag, **dots)
    plane.set(aspect="equal", xlabel="I", ylabel="Q", title="Received, after the equaliser")
    gain.plot(curve[0], 20 * np.log10(abs(curve[1]) + 1e-9), "o-")
    gain.set(ylabel="gain, dB", title="AM/AM")
    phase.plot(curve[0], np.degrees(np.angle(curve[1])), "o-")
    phase.set(ylabel="phase, degrees", title="AM/PM")
    for axes, least in ((gain, 0.5), (phase, 3)):
        low, high = axes.get_ylim()
        axes.set(
            xlabel="sent amplitude, in rms",
            xlim=(0, None),
            ylim=(min(low, -least), max(high, least)),
        )
    return figure

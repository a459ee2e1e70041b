"""Curves: of learning, of errors, of spectra and of what a link does."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from e2ephy.measure.dvb_s2x import dvb_s2x_bits
from e2ephy.measure.emissions import BAND, Emissions, spectrum
from e2ephy.report.figures import COLOURS, DUST, literal, panels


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
    low, high = axes.get_ylim()
    axes.set_ylim(min(low, high - 0.2), high + 0.01)  # or the estimates' noise would fill the plot
    axes.set(xlabel="channel uses", ylabel="information, bit a word", xlim=(0, None))
    axes.legend(frameon=False)
    return figure


def curves(points: Mapping[str, Sequence[Mapping[str, Any]]], target: float) -> Figure:
    """Draw each design's error rates, with their intervals, and its information against Eb/N0."""
    coded = any(point["coded_bler"] is not None for each in points.values() for point in each)
    labels = {
        "coded_bler" if coded else "bler": f"{'LDPC ' * coded}block error rate",
        "ber": "bit error rate",
        "mi_bits": "MI, bit a word",
        "gmi_bits": "GMI, bit a word",
    }
    figure, axes = panels(2, 2)
    for (key, label), each in zip(labels.items(), axes, strict=True):
        for index, (name, rows) in enumerate(points.items()):
            rows = [row for row in rows if row[key] and row["ebn0_db"] is not None]
            levels, colour = [row["ebn0_db"] for row in rows], COLOURS[index % len(COLOURS)]
            style = ":" if name.endswith("nearest point") else "-"
            values = [row[key] for row in rows]
            each.plot(levels, values, style, marker="o", ms=3, color=colour, label=literal(name))
            intervals = np.reshape([row[f"{key}_interval"] for row in rows], (-1, 2))
            each.vlines(levels, *intervals.T, color=colour)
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


def goodput(points: Mapping[str, Sequence[Mapping[str, Any]]]) -> Figure:
    """Draw each link's goodput against Es/N0, beside Shannon's bound and DVB-S2X's table."""
    figure, (axes,) = panels(1, 1, 7, 4.4)
    for name, rows in points.items():
        rows = sorted(rows, key=lambda row: row["esn0_db"])
        levels, bits = ([row[key] for row in rows] for key in ("esn0_db", "goodput_bits"))
        (line,) = axes.plot(levels, bits, "o-", ms=3, label=literal(name), zorder=3)
        intervals = np.array([row["goodput_bits_interval"] for row in rows])
        axes.vlines(levels, *intervals.T, color=line.get_color())
    every = [row["esn0_db"] for rows in points.values() for row in rows]
    span = np.linspace(min(every) - 0.5, max(every) + 0.5, 2000)
    shannon, table = np.log2(1 + 10 ** (span / 10)), list(map(dvb_s2x_bits, span))
    axes.plot(span, shannon, "--", color="black", lw=1, label="Shannon's bound, on white noise")
    axes.plot(span, table, color="grey", lw=1.2, label="DVB-S2X's ideal table, on white noise")
    axes.set(xlabel="Es/N0, dB", ylabel="goodput, bit a symbol", ylim=(0, None))
    axes.legend(frameon=False)
    return figure


def spectra(emitted: Mapping[str, Emissions], aclr_db: float = 0.0) -> Figure:
    """Draw each design's spectrum after the amplifier, in its channel and both neighbours.

    0 dB is the mean density in the channel, so the mean in the worse neighbour is minus the ACLR.
    That is drawn too, as is any limit `aclr_db`.
    """
    figure, (axes,) = panels(1, 1, 7, 4.4)
    neighbours = np.array([[-1.5, 0.5], [-0.5, 1.5]]) * BAND
    for name, each in emitted.items():
        inside = np.mean(10 ** (each.density_db[abs(each.frequencies) < BAND / 2] / 10))
        label = f"{literal(name)}: ACLR {each.aclr_db:.1f} dB"
        levels_db = each.density_db - 10 * np.log10(inside)
        (line,) = axes.plot(each.frequencies, levels_db, lw=1, label=label)
        axes.hlines([-each.aclr_db] * 2, *neighbours, color=line.get_color(), lw=1, ls=":")
    if aclr_db:
        label = f"limit on a neighbour's mean: {aclr_db:.4g} dB"
        axes.hlines([-aclr_db] * 2, *neighbours, color="black", lw=1.2, ls="--", label=label)
    for low, high in neighbours.T:
        axes.axvspan(low, high, color="grey", alpha=0.1, lw=0)
    for centre, name in (-BAND, "neighbour"), (0, "channel"), (BAND, "neighbour"):
        axes.text(centre, 5.5, name, ha="center", fontsize=8, color="dimgrey")
    axes.set(
        xlabel="frequency, in symbol rates",
        ylabel="power density over the channel's mean, dB",
        xlim=(-1.6 * BAND, 1.6 * BAND),
        ylim=(-75, 10),
    )
    figure.legend(loc="outside lower center", ncols=2, frameon=False, fontsize=8)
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
    plane.scatter(equalised[shown].real, equalised[shown].imag, alpha=0.3, **DUST)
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

"""Six channels: learned, against the best baseline and the autoencoder that knows the channel."""

import sys
from functools import partial

import harness
import numpy as np
import torch
from baselines import autoencoder
from known_channels import KnownChannel, phase_noise, rapp, tone

import e2ephy
from e2ephy.channels.settings import channel_settings
from e2ephy.model.decoder import as_real
from e2ephy.report.constellations import principal_plane
from e2ephy.report.figures import COLOURS, panels
from e2ephy.studies.baselines import suitable
from e2ephy.studies.study import learn_for_target
from e2ephy.studies.sweep import Method

# Each case's simulated channel, the same channel's density, and the design.
CASES = {
    "AWGN": ("awgn", {}, {"messages": 64}),
    "Amplifier": ("amplifier", {"curve": rapp(1.6, 0.5)}, {"messages": 64}),
    "Phase noise": ("phase_noise", {"branches": phase_noise(0.05)}, {"messages": 64}),
    "Interferer": ("interferer", {"branches": tone(10 ** (-14 / 20))}, {"messages": 16}),
    "Peak limit": ("awgn", {}, {"messages": 32, "constraint": "peak"}),
    "Block code": ("awgn", {}, {"messages": 16, "length": 4}),
}


def _ideal_needs_db(density: dict, codebook: np.ndarray, near_db: float) -> float:
    """Return the Es/N0 at which maximum likelihood makes 1% errors with `codebook`."""
    points, sent = torch.tensor(codebook), torch.arange(4096) % len(codebook)
    levels, rates = near_db + np.array([-0.3, 0.3]), []
    for level in levels:
        channel, rng = KnownChannel(float(level), **density), torch.Generator().manual_seed(0)
        wrong = (
            channel.log_density(channel.send(points[sent], rng), points).argmax(1) != sent
            for _ in range(400)
        )
        rates.append(np.mean([each.float().mean() for each in wrong]))
    return float(np.polyval(np.polyfit(np.log(rates), levels, 1), np.log(0.01)))


def measure(title: str) -> dict:
    """Return one case's verdict, codebook and curves, and its distance from the autoencoder."""
    preset, density, design = CASES[title]
    model, esn0_db = learn_for_target(
        channel_settings(preset), design | {"budget": 65_536 * design.get("length", 1)}, Method()
    )
    result = e2ephy.compare(model, preset, baselines=suitable(model))
    known = harness.remembered_codebook(
        f"autoencoder-{title}",
        partial(autoencoder, KnownChannel(esn0_db, **density), **design, steps=2500),
    )
    first = result.entries[0]
    needs_db = first.needs_db + first.points[0]["esn0_db"] - first.points[0]["ebn0_db"]
    return {
        "verdict": result.verdict,
        "behind_db": needs_db - _ideal_needs_db(density, known, needs_db),
        "uses": model.origin["channel_uses"],
        "codebook": as_real(model.codebook).tolist(),
        "curves": [
            [[p["ebn0_db"], p["bler"]] for p in entry.points] for entry in (first, result.rival)
        ],
    }


if __name__ == "__main__":
    figure, axes = panels(4, 3, 3.9, 3.1)
    harness.header(
        ["Channel", "M, n", "Uses", "Best baseline", "Gain, dB (95%)", "Behind the autoencoder, dB"]
    )
    for index, (title, (_, _, design)) in enumerate(CASES.items()):
        if title not in (sys.argv[1:] or CASES):
            continue
        case = harness.remembered(f"gallery-{title}", partial(measure, title))
        verdict, words = case["verdict"], np.array(case["codebook"])
        gain = (
            "only ours reaches 1%"
            if verdict["gain_db"] is None
            else "{:+.2f} ({:+.2f} to {:+.2f})".format(verdict["gain_db"], *verdict["interval_db"])
        )
        size = f"{design['messages']}, {design.get('length', 1)}"
        harness.row(
            title, size, f"{case['uses']:,}", verdict["against"], gain, f"{case['behind_db']:+.2f}"
        )
        plane, curves = axes[index // 3 * 6 + index % 3], axes[index // 3 * 6 + index % 3 + 3]
        flat = principal_plane(words.view(complex)) if words.shape[1] > 2 else words.T
        plane.scatter(*flat, s=12)
        plane.set(title=title + (", projected" if words.shape[1] > 2 else ""), aspect="equal")
        for name, curve, colour in zip(
            ("learned", verdict["against"]), case["curves"], COLOURS, strict=False
        ):
            curves.semilogy(*np.array(curve).T, "o-", ms=3, color=colour, label=name)
        curves.axhline(0.01, color="black", lw=0.8)
        curves.set(xlabel="Eb/N0, dB", ylabel="block error rate")
        curves.legend(frameon=False, fontsize=8)
    harness.save_picture(figure, "gallery.png")

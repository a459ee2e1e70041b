"""Goodput at equal leakage through five amplifiers: back-off, the classical predistorter and ours.

    python benchmarks/amplifiers.py          # the gallery's table
    python benchmarks/amplifiers.py curves   # the README's plot

All three run the same adaptive link, and keep the limit for Gaussian symbols, so in every mode.
The first two are tuned with noiseless access to the amplifier. Ours is the live trainer's.
"""

import os
import sys
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from unittest.mock import patch

import harness
import numpy as np

from e2ephy.channels.settings import ChannelSettings
from e2ephy.channels.simulator import Simulator
from e2ephy.dsp.predistortion import Predistorter
from e2ephy.dsp.pulse import TX_RMS
from e2ephy.link.auto import auto
from e2ephy.measure.emissions import BlackBox, drawn_payloads, emissions_of, frames_of
from e2ephy.measure.gauge import GAUSSIAN
from e2ephy.model.classical import with_nearest_point_decoder
from e2ephy.model.stage import Stage
from e2ephy.report import plots
from e2ephy.studies.cfr_dpd import best_stage, fit_cfr_dpd
from e2ephy.studies.goodput import goodput_curves
from e2ephy.trainer.live import LiveSettings, LiveTrainer

sys.path.insert(0, str(harness.ROOT / "tests"))
from lab import AdaptiveLink

SPS, SYMBOLS = 4, 2_000_000
WAYS = "Back-off", "Classical CFR and DPD", "Learned"


def rapp(**more: object) -> BlackBox:
    """Return Rapp's amplifier, which saturates at 1.2 times the rms."""
    settings = ChannelSettings(**{"saturation": 1.2, "am_pm_rad": 0.5} | more)
    return lambda samples: Simulator(settings, SPS)(samples)


def measured() -> BlackBox:
    """Return a memory polynomial fitted to OpenDPD's APA_200MHz recording, driven 3 dB harder."""
    folder = Path(os.environ["GR_E2E_DATA"]) / "opendpd_apa_200mhz"
    x, y = (
        np.loadtxt(folder / f"train_{end}.csv", delimiter=",", skiprows=1).view(complex)[:, 0]
        for end in ("input", "output")
    )
    lags, gain = np.arange(-2, 4), 2**0.5 * np.std(x) / TX_RMS
    terms = np.stack([np.roll(x * abs(x) ** p, lag) for lag in lags for p in range(7)], 1)
    ridge = (
        1e-5 * len(x) * np.diag(np.repeat(lags != 0, 7))
    )  # the recording fills a fifth of the band
    weights = np.linalg.solve(terms.conj().T @ terms + ridge, terms.conj().T @ y).reshape(-1, 7)
    weights /= abs(weights[:, :2].sum(0) @ [1, 0.1])
    model = Predistorter(np.ones(2, "c8"), np.stack([lags, lags], 1), weights.astype("c8"))
    return lambda samples: model((gain * samples).astype("c8")) / np.float32(gain)


MEMORY = {"taps_before": (1, 0.25j, -0.1), "taps_after": (1, -0.2, 0.08j)}
CASES: dict[str, tuple[Callable[[], BlackBox], float, float]] = {  # with the Es/N0 and the ACLR
    "Rapp": (rapp, 24, 30),
    "Rapp, a strict limit": (rapp, 24, 42),
    "Rapp between two filters": (partial(rapp, **MEMORY), 28, 35),
    "Rapp with a soft knee": (partial(rapp, smoothness=1, saturation=1.5), 20, 38),
    "GaN, from a recording": (measured, 24, 40),
}


def backed_off(amplifier: BlackBox, aclr_db: float) -> Stage:
    """Return the least back-off that keeps `aclr_db`, to 0.1 dB."""
    stages = (Stage.backoff(db / 10, SPS) for db in range(300))
    frames = partial(frames_of, drawn_payloads(GAUSSIAN, 6), SPS)
    return next(s for s in stages if emissions_of(frames(s), amplifier, SPS).aclr_db >= aclr_db)


def run(make: Callable[[], BlackBox], esn0_db: float, aclr_db: float, way: str) -> dict:
    """Return one link's goodput, and the ACLR of its last frames."""
    amplifier, link = make(), AdaptiveLink(SPS, esn0_db=esn0_db)
    air, link.channel = link.channel, lambda samples: air(amplifier(samples))
    if way == "Learned":
        with patch("e2ephy.trainer.adaptive.time.sleep", link.sleep):
            LiveTrainer(link, {}, LiveSettings(aclr_db=aclr_db), lambda _: None).improve()
    else:
        stage = backed_off(amplifier, aclr_db)
        if way != "Back-off":
            points = with_nearest_point_decoder(GAUSSIAN[:4096] / GAUSSIAN[:4096].std(), {})
            stage = best_stage(fit_cfr_dpd(link.channel, SPS), points, amplifier, esn0_db, aclr_db)
        link.publish(replace(auto(), stage=replace(stage, aclr_db=aclr_db)))
    link.goodput(SYMBOLS)
    goodput, frames = link.goodput(SYMBOLS), []
    for _ in range(8):
        link.goodput(45_000)
        frames += link.sent
    assert link.is_whole()
    return {"goodput_bits": goodput, "aclr_db": emissions_of(frames, amplifier, SPS).aclr_db}


def table() -> None:
    """Print each way's goodput and, in brackets, its ACLR."""
    harness.header(["Amplifier", "Es/N0, dB", "Limit, dB", *WAYS])
    for title, case in CASES.items():
        results = (
            harness.remembered(f"amplifier-{title}-{way}", partial(run, *case, way)) for way in WAYS
        )
        cells = ("{goodput_bits:.2f} ({aclr_db:.1f})".format(**each) for each in results)
        harness.row(title, *case[1:], *cells)


def curves() -> None:
    """Draw the link on white noise, and behind Rapp's amplifier at an ACLR of 42 dB."""
    white = harness.remembered(
        "goodput", lambda: goodput_curves(esn0_db=range(0, 31, 2), sps=2).points
    )
    lines = {"White noise, untrained": white}
    for way, name in ("Learned", "learned"), ("Back-off", "untrained, so backed off"):
        lines[f"Amplifier, ACLR over 42 dB, {name}"] = points = []
        for db in range(15, 31, 5):
            point = harness.remembered(f"amplifier-{db}-{way}", partial(run, rapp, db, 42, way))
            points.append(
                point | {"esn0_db": db, "goodput_bits_interval": [point["goodput_bits"]] * 2}
            )
            harness.row(way, db, "{goodput_bits:.2f} ({aclr_db:.1f})".format(**point))
    harness.save_picture(plots.goodput(lines), "goodput.png")


if __name__ == "__main__":
    curves() if sys.argv[1:] == ["curves"] else table()

"""Gain behind a rate-1/2 LDPC code, and the speed of a sweep, each beside Sionna.

    python benchmarks/coded.py [PYTHON]

PYTHON is the interpreter of an environment that has sionna-no-rt.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import harness
import numpy as np

import e2ephy
from e2ephy.channels.settings import ChannelSettings
from e2ephy.channels.simulator import Simulator
from e2ephy.model.labels import label_bits

WORDS = 2**22


def sweep_speed(soft: bool) -> float:
    """Return million symbols for each CPU-second, over four levels of 64-QAM."""
    options = {"errors": 10**9, "soft_words": WORDS * soft}
    e2ephy.compare("qam64", esn0_db=10, max_words=1000, **options)
    started = time.process_time()
    e2ephy.compare("qam64", esn0_db=[14, 17, 20, 23], max_words=WORDS, **options)
    return 4 * WORDS / (time.process_time() - started) / 1e6


def sionna(python: str, *arguments: object) -> object:
    """Return what sionna_peer.py prints."""
    command = [python, Path(__file__).with_name("sionna_peer.py"), *map(str, arguments)]
    return json.loads(subprocess.check_output(command, text=True).splitlines()[-1])


def by_reliability(model: e2ephy.Model) -> np.ndarray:
    """Return the points with their most reliable bits first, as the 5G interleaver expects."""
    sent = np.arange(2**17) % model.messages
    y = Simulator(ChannelSettings(esn0_db=11))(model.encode(sent))
    bits = label_bits(model.messages)
    lost = np.logaddexp(0, model.llr(y, 10**-1.1) * (1 - 2.0 * bits[sent])).mean(0)
    return model.codebook[
        np.argsort(bits[:, np.argsort(lost)] @ 2 ** np.arange(model.bits)[::-1]), 0
    ]


def gr_fec_verdict(path: Path) -> str:
    """Return the verdict behind gr-fec's code."""
    return e2ephy.compare(path, baselines=["qam64"], ldpc="gr-fec", errors=200).verdict["text"]


if __name__ == "__main__":
    path = harness.RESULTS / "bitwise.safetensors"
    if not path.exists():
        harness.RESULTS.mkdir(exist_ok=True)
        e2ephy.learn(
            Simulator(ChannelSettings(esn0_db=11)), 64, budget=262_144, objective="gmi"
        ).save(path)
    print(f"Learned from {e2ephy.load(path).origin['channel_uses']:,} channel uses.")
    for python in sys.argv[1:]:
        harness.header(["Sweep, million symbols a second", "gr-e2e", "Sionna", "Ratio"])
        for soft in (False, True):
            ours, theirs = sweep_speed(soft), sionna(python, "speed", int(soft))
            harness.row(
                "with soft bits" if soft else "decisions only",
                f"{ours:.1f}",
                f"{theirs:.2f}",
                f"{ours / theirs:.0f}",
            )
        for name, model in (("learned", path), ("qam64", "qam64")):
            np.save(points := harness.RESULTS / f"{name}.npy", by_reliability(e2ephy.load(model)))
            needs = harness.remembered(
                f"5g-{name}", lambda p=points, python=python: sionna(python, "coded", p)
            )
            print(
                f"Behind Sionna's 5G code, {name} needs an Eb/N0 of {needs[0]:.2f} ± "
                f"{1.96 * needs[1]:.2f} dB."
            )
    print("Behind gr-fec's code:", harness.remembered("gr-fec", lambda: gr_fec_verdict(path)))

"""`learn_stage` on OpenDPD's frozen model of a measured GaN amplifier, beside OpenDPD's results.

The model, the signal, the metrics and the other results are OpenDPD's (Wu and others, Apache-2.0).
Install it first, apart: `pip install --no-deps --target FOLDER opendpd==2.4.2`,
and give FOLDER as the argument.
"""

import json
import sys
import time

import harness
import numpy as np

import e2ephy

sys.path += sys.argv[1:]

from opendpd.core import arena, arena_engine

CONDITION = arena_engine.Condition("apa-200mhz-b", "cpu")
PEERS = {"mp_ls": "Memory polynomial", "gmp_ls": "Generalised memory polynomial"}


def rails(samples: np.ndarray) -> np.ndarray:
    """Return complex samples as OpenDPD takes them."""
    return np.ascontiguousarray(samples, np.complex64).view(np.float32).reshape(-1, 2)


def amplifier(samples: np.ndarray) -> np.ndarray:
    """The black box."""
    limited = arena_engine.limit_array(rails(samples), CONDITION.peak)
    return arena_engine.pa_output(CONDITION.teacher, limited).view(np.complex64)[:, 0]


def row(name: str, size: int, metrics: dict) -> None:
    """Print the worse side's ACLR, the EVM and the power."""
    worse = metrics.get("aclr_db") or max(metrics["aclr_l_db"], metrics["aclr_r_db"])
    power = f"{metrics['power_error_db']:+.2f}" if "power_error_db" in metrics else ""
    harness.row(name, f"{size:,}", f"{-worse:.1f}", f"{metrics['evm_db']:.1f}", power)


if __name__ == "__main__":
    train, test = (CONDITION.data[key].view(np.complex64)[:, 0] for key in ("x_train", "x_test"))
    harness.header(["Predistorter", "Real parameters", "ACLR, dB", "EVM, dB", "Power error, dB"])
    row("None", 0, CONDITION.baseline_metrics()["pa"])
    # The arena asks for a fixed gain, which is less than the amplifier has on its own.
    backoff_db = 20 * np.log10(np.std(amplifier(train)) / np.std(train) / CONDITION.gain)
    started = time.process_time()
    stage = e2ephy.learn_stage(amplifier, train, backoff_db=backoff_db)
    name = f"gr-e2e, learned in {time.process_time() - started:.0f} s"
    row(name, stage.size, CONDITION.metrics(rails(amplifier(stage(test))), "test"))
    results = json.loads((arena.ASSETS / "reference-results-v6-apa-b.json").read_text())["rows"]
    tried = [(each["backbone"], b) for each in results for b in each["budgets"] if b["metrics"]]
    tried.sort(key=lambda each: each[1]["metrics"]["aclr_db"])
    for backbone, title in (PEERS | {tried[0][0]: f"Its best network, {tried[0][0]}"}).items():
        best = next(budget for name, budget in tried if name == backbone)
        row(title, best["parameters"], best["metrics"])
    as_small = next(each for each in tried if each[1]["parameters"] <= stage.size)
    row(
        f"Its best of no more parameters, {as_small[0]}",
        as_small[1]["parameters"],
        as_small[1]["metrics"],
    )

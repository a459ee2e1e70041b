"""Gains over QAM on white noise, where the rate is 0.8 log2 M, beside the best published ones.

The published gains are from TU Eindhoven's table of 2-D and 4-D constellations.
"""

from functools import partial

import harness
import numpy as np
from known_channels import KnownChannel
from scipy.optimize import brentq
from scipy.stats import norm, qmc

import e2ephy
from e2ephy.model.classical import with_nearest_point_decoder

BUDGET = 262_144
CASES = (
    ("mi", "qam16", 0.195),
    ("mi", "qam64", 0.514),
    ("mi", "qam256", 0.799),
    ("mi", "qam16^2", 0.571),
    ("gmi", "qam64", 0.427),
    ("gmi", "qam256", 0.743),
)


def needed_db(codebook: np.ndarray, objective: str) -> float:
    """Return the SNR at which the exact rate is 0.8 log2 M, by quasi-random integration."""
    model, (messages, length) = with_nearest_point_decoder(codebook, {}), codebook.shape
    draws = norm.ppf(qmc.Sobol(2 * length, seed=0).random(2**21)).view(complex) / 2**0.5
    sent = np.arange(2**21) // (2**21 // messages)

    def excess(snr_db: float) -> float:
        n0 = 10 ** (-snr_db / 10)
        terms = model.decoder_at(n0).information(sent, codebook[sent] + n0**0.5 * draws)
        return terms[int(objective == "gmi")].mean(dtype=float) - 0.8 * model.bits

    return brentq(excess, 5, 25, xtol=1e-4)


def learned(snr_db: float, shape: tuple[int, int], objective: str) -> np.ndarray:
    """Return a codebook learned at `snr_db`."""
    return e2ephy.learn(KnownChannel(snr_db).black_box(0), *shape, BUDGET, objective).codebook


if __name__ == "__main__":
    harness.header(["Objective", "M", "n", "Gain, dB", "Published, dB"])
    for objective, name, published in CASES:
        qam = e2ephy.load(name).codebook
        reference = needed_db(qam, objective)
        book = harness.remembered_codebook(
            f"shaping-{objective}-{name}", partial(learned, reference - 0.4, qam.shape, objective)
        )
        harness.row(
            objective.upper(),
            *qam.shape,
            f"{reference - needed_db(book, objective):.3f}",
            published,
        )

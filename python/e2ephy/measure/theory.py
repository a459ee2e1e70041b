"""Closed forms for square QAM on white Gaussian noise."""

import math

import numpy as np
from scipy.special import ndtr

from e2ephy.model.labels import gray_positions, label_bits


def qam_error_rates(messages: int, esn0_db: float) -> tuple[float, float]:
    """Return the symbol and bit error rates of Gray square QAM, decided by distance."""
    side = math.isqrt(messages)
    half_step = math.sqrt(3 * 10 ** (esn0_db / 10) / (messages - 1))  # in standard deviations
    places = gray_positions(side)
    apart = abs(places[:, None] - places)
    outermost = (places == 0) | (places == side - 1)
    wrong = ndtr((1 - 2 * apart) * half_step) - ~outermost * ndtr((-1 - 2 * apart) * half_step)
    np.fill_diagonal(wrong, 0)
    bits = label_bits(side)
    rail = wrong.sum() / side
    return float(rail * (2 - rail)), float((wrong * (bits[:, None] != bits).mean(2)).sum() / side)

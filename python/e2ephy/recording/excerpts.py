"""Choosing a bounded part of a capture that stands for the whole of it."""

from itertools import pairwise

import numpy as np

MAX_PAIRS = 2**20  # a longer capture is read in excerpts that add up to this


def excerpts(start: int, stop: int, size: int, most: int = MAX_PAIRS) -> list[tuple[int, int]]:
    """Return evenly spread ranges of about `size`, that cover `start` to `stop`, or `most`."""
    if stop - start <= most:
        edges = np.linspace(start, stop, max(1, round((stop - start) / size)) + 1).round()
        return [(int(a), int(b)) for a, b in pairwise(edges)]
    return [(int(a), int(a) + size) for a in np.linspace(start, stop - size, most // size).round()]


def spread(count: int, most: int, size: int = 512) -> np.ndarray:
    """Return at most `most` of `count` row numbers, in evenly spread runs of about `size`."""
    return np.concatenate([np.arange(*each) for each in excerpts(0, count, size, most)])


def interleaved(count: int, share: float) -> np.ndarray:
    """Return a mask (count,) of the last `share` of each of up to 50 equal periods.

    The rows on either side of the mask then come from all of a capture, and are seldom neighbours.
    """
    periods = int(np.clip(count // 256, 1, 50))
    done = (np.arange(count) + 0.5) * periods / max(count, 1) % 1
    mask = np.zeros(count, bool)
    mask[np.argsort(-done, kind="stable")[: round(count * share)]] = True
    return mask

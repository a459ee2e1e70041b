"""What to send, so that the critic sees the channel where it matters."""

import numpy as np

from e2ephy.learner import starts
from e2ephy.model.model import Model
from e2ephy.model.power import Constraint, limit


def first_probes(
    count: int, length: int, constraint: Constraint, rng: np.random.Generator
) -> np.ndarray:
    """Return words (count, n) that cover everywhere a codeword might go."""
    taper = 0.93 if constraint == "average" else 0.1
    return limit(starts.wide_probes(count, length, taper, rng), constraint)


def balanced_messages(messages: int, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return `count` messages in random order, all as nearly equally often as can be."""
    return rng.permutation(np.resize(rng.permutation(messages), count))


def probes_around(
    codebook: np.ndarray,
    count: int,
    dither: float,
    constraint: Constraint,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return `count` codewords, all equally often, with `dither` rms added to each I and Q."""
    words = codebook[balanced_messages(len(codebook), count, rng)]
    if dither:
        words = words + dither * rng.standard_normal((count, 2 * codebook.shape[1])).view(complex)
    return limit(words, constraint)


def probes_for_a_file(
    frames: int, symbols: int, model: Model | None, constraint: Constraint, rng: np.random.Generator
) -> np.ndarray:
    """Return one round of probes, (frames, symbols): around `model`, or else everywhere."""
    if model is None:
        return np.stack([first_probes(symbols, 1, constraint, rng)[:, 0] for _ in range(frames)])
    spacing = starts.even_spacing(model.messages, 2 * model.length)
    dither = model.dither or 0.3 * spacing
    around = model.codebook, symbols // model.length, dither, model.constraint, rng
    return np.stack([probes_around(*around).ravel() for _ in range(frames)])

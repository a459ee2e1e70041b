"""Learning from recordings, which cannot be probed. Every gain here is a prediction."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.learner.decoding import train_decoder
from e2ephy.learner.estimate import Estimate, estimate_mi
from e2ephy.learner.learner import Learner
from e2ephy.learner.optimise import training_mode
from e2ephy.learner.pairs import with_noise
from e2ephy.learner.settings import Design
from e2ephy.learner.uncertainty import serial_error
from e2ephy.model.classical import DESIGNS, qam
from e2ephy.model.model import MAX_MESSAGES, Model
from e2ephy.model.power import Constraint, at_unit_power, limit
from e2ephy.model.scoring import nearest_messages
from e2ephy.recording.capture import Capture
from e2ephy.recording.diagnosis import changes
from e2ephy.recording.equalising import Equaliser
from e2ephy.recording.excerpts import interleaved, spread

_REPEATS = 16  # a recording whose points each come this often holds symbols, not a waveform
_MAX_WORDS = 2**17
_log = logging.getLogger("e2ephy")

Words = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Prepared:
    """Sent and equalised symbols from all over each recording, and its breaks and changes."""

    fit: Words
    held: Words
    equaliser: Equaliser | None
    findings: tuple[str, ...] = ()


def prepare(
    captures: Sequence[Capture], holdout: float, design_snr_db: float | None, seed: int
) -> Prepared:
    """Split each capture into alternating runs, equalise it, and add any design noise."""
    if not 0.05 <= holdout <= 0.9:
        raise E2EError(f"holdout is {holdout}; expected a share from 0.05 to 0.9")
    if len(captures) > 1 and any(capture.kind == "waveform" for capture in captures):
        raise E2EError(
            "several recordings can be joined only if all are of probe files or from the collector"
        )
    rng, equaliser = np.random.default_rng([seed, 2]), None
    fit, held, findings = [], [], []
    for capture in captures:
        pairs, y = capture.pairs, capture.pairs.y
        aside = interleaved(len(y), holdout)
        if capture.kind == "waveform":
            equaliser = Equaliser.fit(pairs, ~aside)
            y = equaliser(pairs)
        source = f"{capture.name}: " if len(captures) > 1 else ""
        findings += [source + each for each in changes(pairs, y)]
        both = np.stack([pairs.x, with_noise(y, design_snr_db, rng)])
        fit.append(both[:, pairs.inner & ~aside])
        held.append(both[:, pairs.inner & aside])
    (fit_x, fit_y), (held_x, held_y) = np.hstack(fit), np.hstack(held)
    return Prepared((fit_x, fit_y), (held_x, held_y), equaliser, tuple(findings))


def _information(x: np.ndarray, y: np.ndarray, design: Design) -> Estimate:
    """Return `estimate_mi`, with each of its two halves drawn from all of the pairs."""
    order = np.argsort(interleaved(len(x), 0.5), kind="stable")
    return estimate_mi(x[order], y[order], bound=design.bound, seed=design.seed)


def fixed_points(x: np.ndarray) -> np.ndarray | None:
    """Return the distinct values of `x` if it only ever repeats a few, and otherwise None."""
    x = x[spread(len(x), 2**18)]
    points = np.unique(x)
    if len(points) > min(MAX_MESSAGES, len(x) // _REPEATS):
        return None
    # A coarsely quantised waveform has few values too, but it uses some far more than others.
    counts = np.bincount(np.searchsorted(points, x))
    return points if len(points) <= 64 or counts.max() < 4 * np.median(counts) else None


def _words(symbols: Words, length: int, rng: np.random.Generator, most: int = _MAX_WORDS) -> Words:
    """Group symbols at random: neighbours in an oversampled waveform would make poor words."""
    order = rng.permutation(len(symbols[0]))[: min(len(symbols[0]) // length, most) * length]
    return symbols[0][order].reshape(-1, length), symbols[1][order].reshape(-1, length)


def predicted_gain(learner: Learner, held: Words, constraint: Constraint) -> dict[str, Any]:
    """Return the codebook's held-out rate, and its gain over QAM at its best drive."""
    appraise, codebook = learner.held_out(*held), learner.codebook
    terms, name = appraise(codebook), f"qam{len(codebook)}"
    facts: dict[str, Any] = {"rate_bits": terms.mean(), "rate_stderr": serial_error(terms)}
    if codebook.shape[1] == 1 and name in DESIGNS:
        full = limit(DESIGNS[name]()[:, None], constraint)
        gains = terms - max((appraise(full * 10 ** (-db / 20)) for db in range(7)), key=np.mean)
        facts |= {"against": name, "gain_bits": gains.mean(), "gain_stderr": serial_error(gains)}
    return facts


@training_mode()
def forecast(
    x: np.ndarray, y: np.ndarray, design: Design, design_snr_db: float | None
) -> tuple[Estimate, dict[str, Any]]:
    """Return the MI of equalised symbols, both (N,), and `predicted_gain` from one quick round."""
    rng, aside = np.random.default_rng(design.seed), interleaved(len(x), 0.5)
    y = with_noise(y, design_snr_db, rng)
    if fixed_points(x) is not None or len(x) < 2 * design.min_pairs:
        rows = spread(len(x), 2**15, 128)
        return _information(x[rows], y[rows], design), {}
    learner = Learner(design, confined=True)
    learner.observe(*_words((x[~aside], y[~aside]), 1, rng, 8192))
    learner.improve(quick=True)
    held = _words((x[aside], y[aside]), 1, rng, 16384)
    return learner.information(*held), predicted_gain(learner, held, design.constraint)


@training_mode()
def learn_offline(
    data: Prepared,
    design: Design,
    origin: dict[str, Any],
    start: Model | None = None,
    backoff_db: Callable[[np.ndarray], float] = lambda _: 0.0,
) -> Model:
    """Return a model whose origin has the held-out figures.

    Args:
        backoff_db: From a learned codebook to how much it must be lowered.
    """
    origin = origin | {"source": "recording"}
    information = _information(*data.held, design)
    origin["held_out"] = {
        "pairs": len(data.held[0]),
        "mi_bits": information.bits,
        "mi_stderr": information.stderr,
        "caveat": information.caveat,
    }
    if data.findings:
        origin["findings"] = list(data.findings)
    taps = data.equaliser.taps if data.equaliser else None
    if (points := fixed_points(data.fit[0])) is not None:
        return replace(_decoder_only(points, data, design, origin), equaliser=taps)
    rng = np.random.default_rng(design.seed)
    x, y = _words(data.fit, design.length, rng)
    if len(x) < design.min_pairs:
        raise E2EError(
            f"there are {len(x)} words to learn from; {design.messages} messages need "
            f"{design.min_pairs}"
        )
    learner = Learner(design, start.codebook if start else None, confined=True)
    learner.observe(x, y)
    for count in (1, 2):
        rate = learner.improve().rate_bits
        _log.info("Pass %d of 2 over %d pairs: about %.3f bit.", count, len(x), rate)
    learner.back_off(backoff_db(learner.codebook))
    model = learner.model(origin)
    predicted = predicted_gain(learner, _words(data.held, design.length, rng), design.constraint)
    return replace(model, origin=model.origin | {"predicted": predicted}, equaliser=taps)


def _decoder_only(
    points: np.ndarray, data: Prepared, design: Design, origin: dict[str, Any]
) -> Model:
    """Keep the points, with Gray labels if they are QAM's, and train a decoder for them."""
    if len(points) < 2:
        raise E2EError("only one point was ever sent, so there is nothing to learn")
    if f"qam{len(points)}" in DESIGNS:
        places = abs(qam(len(points))[:, None] - points).argmin(1)
        points = points[places] if len(set(places)) == len(points) else points
    codebook = limit(at_unit_power(points[:, None]), "average")
    (x, y), (held_x, held_y) = ((x[:, None], y[:, None]) for x, y in (data.fit, data.held))
    decoder = train_decoder(codebook, codebook[nearest_messages(codebook, x)], y, design.seed)
    origin = design.origin() | origin | {"method": "decoder only"}
    origin["note"] = (
        f"Only {len(points)} points were ever sent, so the recording says nothing of the channel "
        "anywhere else: the points stay as they are, and only the decoder is trained."
    )
    errors = int(np.sum(decoder.decide(held_y) != nearest_messages(codebook, held_x)))
    origin["held_out"] = origin["held_out"] | {"errors": errors, "bler": errors / len(held_y)}
    return Model(codebook, decoder, origin=origin)

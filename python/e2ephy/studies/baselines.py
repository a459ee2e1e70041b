"""Classical designs at their best: the same power limit, their own drive and a trained decoder."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from e2ephy.channels.settings import amplifier_alone
from e2ephy.channels.simulator import Simulator
from e2ephy.errors import E2EError
from e2ephy.learner.probing import first_probes
from e2ephy.measure.trial import Trial
from e2ephy.model.classical import DESIGNS, with_nearest_point_decoder
from e2ephy.model.decoder import Decoder
from e2ephy.model.labels import has_bits
from e2ephy.model.model import Model
from e2ephy.model.power import Constraint, at_full_drive, held_power, limit
from e2ephy.studies.cfr_dpd import best_stage, fit_cfr_dpd
from e2ephy.studies.limit import Limit
from e2ephy.studies.sweep import Sweep

PREDISTORTED, LINEARISED = "+dpd", "+cfr+dpd"
_PROBES = 16_384  # what the learner gets by default
_SCORED_ERRORS = 2000

Shape = Callable[[float], np.ndarray]  # from a back-off in dB to a codebook


def points_of(name: str) -> str:
    """Return the design whose points a baseline has."""
    return name.removesuffix(LINEARISED).removesuffix(PREDISTORTED)


def suitable(model: Model, linearised: bool = False) -> list[str]:
    """Return the names of the classical designs with the same M and n as `model`.

    If `linearised`, one has crest-factor reduction and a memory polynomial.
    """
    messages, length = model.messages, model.length
    names = [f"qam{messages}", f"apsk{messages}"] + [f"psk{messages}"] * (4 < messages <= 16)
    if length > 1:
        root = round(messages ** (1 / length))
        hamming = {(16, 4): "hamming84", (16, 7): "hamming74"}.get((messages, length), "")
        names = [f"qam{messages}x{length}", hamming]
        names += [f"qam{root}^{length}"] * (root**length == messages)
    found = [name for name in names if name in DESIGNS]
    suffixes = [PREDISTORTED] * (length == 1 and messages > 4) + [LINEARISED] * linearised
    return found + [name + suffix for name in found[:1] for suffix in suffixes]


def scaled(codebook: np.ndarray, constraint: Constraint) -> Shape:
    """Return the shape that only scales `codebook`."""
    full = at_full_drive(codebook, constraint)
    return lambda db: full * np.float32(10 ** (-db / 20))


def predistorted(model: Model, sweep: Sweep, esn0_db: float | None) -> Shape:
    """Return the shape that inverts a polynomial fitted to the learner's own kind of probes.

    The probes go through any stage of `model`.
    """
    codebook, constraint = model.codebook, model.constraint
    x = first_probes(_PROBES, 1, constraint, np.random.default_rng(sweep.method.seed))
    y = sweep.channel(esn0_db, "exchange", "predistorter").exchange(x, model.stage)
    x, y = x[np.isfinite(y)], y[np.isfinite(y)]
    radii, orders = np.linspace(0, abs(x).max(), 512), np.arange(0, 8, 2)
    terms = x[:, None].astype(complex) * abs(x[:, None]) ** orders
    gains = radii[:, None] ** orders @ np.linalg.lstsq(terms, y, rcond=None)[0]
    outputs = np.maximum.accumulate(abs(gains) * radii)

    def inverted(size: float) -> np.ndarray:
        amplitudes = np.interp(size * abs(codebook), outputs, radii)
        turns = np.interp(amplitudes, radii, np.unwrap(np.angle(gains / gains[0])))
        return amplitudes * np.exp(1j * (np.angle(codebook) - turns))

    sizes = outputs[-1] / abs(codebook).max() * np.geomspace(0.02, 1.2, 400)
    powers = np.array([held_power(inverted(size), constraint).max() for size in sizes])
    return lambda db: limit(
        inverted(max(sizes[powers <= 10 ** (-db / 10)], default=sizes[0])), constraint
    )


def _held(model: Model, leakage: Limit) -> Model | None:
    """Return `model` backed off to the limit, or None if its predistorter never keeps that."""
    try:
        return leakage.held(model)[0]
    except E2EError:
        return None


def linearised(model: Model, sweep: Sweep, esn0_db: float, leakage: Limit) -> Model:
    """Return `model` behind the best classical stage, at the most drive that `tuned` should try."""
    noisy = amplifier_alone(sweep.settings, esn0_db=esn0_db, seed=sweep.seed("stage"))
    sps = sweep.method.sps
    stages = fit_cfr_dpd(Simulator(noisy, sps), sps, sweep.method.seed)
    stage = best_stage(stages, model, sweep.settings, esn0_db, leakage.aclr_db)
    if not stage.backoff_gain:  # a trained decoder may bear more distortion than EVM suggests
        stage = stage.backed_off(-0.5)
    return _held(replace(model, stage=stage), leakage) or leakage.held(model)[0]


def tuned(sweep: Sweep, esn0_db: float | None, shape: Shape, start: Model, leakage: Limit) -> Model:
    """Return `shape` at its best back-off, to half a decibel, with a trained decoder.

    It has the power limit and the stage of `start`, and keeps the `leakage` limit as `start` does.
    Every back-off is trained on the same noise, and scored on the same fresh noise.
    """
    from e2ephy.trainer.drive import best_backoff, with_trained_decoder  # PyTorch

    method = sweep.method
    words = min(int(_SCORED_ERRORS / method.target_bler), 2**21 if sweep.is_quick else 2**16)

    def train(db: float) -> Trial:
        model = with_nearest_point_decoder(shape(db), {"method": "baseline"}, start.constraint)
        model = _held(replace(model, stage=start.stage), leakage) or start
        return with_trained_decoder(sweep.channel(esn0_db, "train"), model, seed=method.seed)

    def merit(training: Trial) -> float:
        model, channel = training.model, sweep.channel(esn0_db, "choose a drive")
        tally = channel.trials([model], words * model.length)[0].tally
        return tally.gmi.mean if method.ldpc and has_bits(model.messages) else -tally.blocks.mean

    return best_backoff(train, merit)[0]


def nearest_point(sweep: Sweep, esn0_db: float | None, model: Model) -> Model:
    """Return `model`'s codebook with decisions by distance, after one gain and phase."""
    (trial,) = sweep.channel(esn0_db, "train").trials([model], 4 * _PROBES * model.length)
    messages, y = trial.pooled()
    x = model.codebook[messages]
    gain = np.vdot(x, y) / np.vdot(x, x)
    n0 = float(np.mean(abs(y - gain * x) ** 2)) + 1e-9
    return replace(model, decoder=Decoder.nearest_point(gain * model.codebook, n0))

"""Orders a learned model's bits to suit the LDPC code, which fills them one plane at a time."""

from dataclasses import replace

import numpy as np

from e2ephy.fec.ldpc import MAX_K
from e2ephy.link.modes import FULL_UNITS, HIGHEST_RATE, LOWEST_RATE
from e2ephy.measure.trial import Trial
from e2ephy.model.decoder import Decoder
from e2ephy.model.labels import label_bits
from e2ephy.model.model import Model
from e2ephy.model.scoring import noise_hint
from e2ephy.phy.frame import UNIT
from e2ephy.phy.mcs import Mcs
from e2ephy.phy.modulation import ModelModulation

_WIDEST_GAP, _HALVINGS = 0.06, 6  # of the code rate, which is so found to within 0.001


def _losses_bits(margins: np.ndarray) -> np.ndarray:
    """Return what each plane of `margins` (words, bits) falls short of one bit."""
    return np.logaddexp(0, -margins).mean(0) / np.log(2)


def _code_gap(model: Model, margins: np.ndarray) -> float:
    """Return the normalised GMI of one frame's `margins`, less the highest rate that decodes."""
    modulation, share = ModelModulation(model), 1 - float(_losses_bits(margins).mean())
    decodes, fails = share - _WIDEST_GAP, share
    for _ in range(_HALVINGS):
        rate = min((decodes + fails) / 2, HIGHEST_RATE)
        mcs = Mcs(modulation, len(margins) * model.length, rate, tuned=True)
        decodes, fails = (decodes, rate) if mcs.residual_errors(margins) else (rate, fails)
    return share - decodes


def fitted_to_code(trial: Trial) -> Model:
    """Return the trial's model with its bits in the order in which the code does best.

    The surest come first, where the code's information is. The last three hold its parity, and
    their order is chosen by decoding the trial's words. `origin["code_gap"]` is then the normalised
    GMI less the code rate at which half of full frames fail, if the code has rates that near.
    """
    model, (messages, y) = trial.model, trial.pooled()
    labels = label_bits(model.messages)
    margins = model.llr(y, noise_hint(model, messages, y)) * (2 * labels[messages].astype("f4") - 1)
    losses, origin = _losses_bits(margins), model.origin
    order = np.argsort(losses).tolist()
    words = min(FULL_UNITS * UNIT // model.length, MAX_K // model.bits, len(y))
    if LOWEST_RATE + _WIDEST_GAP < 1 - losses.mean() < HIGHEST_RATE:
        frames = margins[: len(y) // words * words].reshape(-1, words, model.bits)
        orders = [[*order[:at], *order[at + 1 :], order[at]] for at in range(model.bits)[-3:]]
        gaps = [np.mean([_code_gap(model, each[:, o]) for each in frames]) for o in orders]
        order, origin = orders[np.argmin(gaps)], origin | {"code_gap": float(min(gaps))}
    rows = np.argsort(labels[:, order] @ 2 ** np.arange(model.bits)[::-1])
    decoder = Decoder(model.decoder.weights[rows], model.decoder.affine)
    return replace(model, codebook=model.codebook[rows], decoder=decoder, origin=origin)

"""Whether a candidate replaces the model in use: only by a margin that chance does not explain."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from e2ephy.train.bench import Trial
from e2ephy.train.settings import Objective

FALSE_ADOPTION = 0.001  # the chance that a candidate which is no better wins one contest


@dataclass(frozen=True)
class Verdict:
    """The result of a contest. Gains are the candidate's, in bits for each channel use."""

    adopt: bool
    reason: str
    gain_bits: float
    stderr: float


def rates(trial: Trial, objective: Objective) -> np.ndarray:
    """Return each frame's MI or GMI, in bits for each channel use."""
    return (
        np.array([getattr(each, f"{objective}_bits") for each in trial.scores()])
        / trial.model.length
    )


def judge(candidate: Trial, incumbent: Trial, objective: Objective) -> Verdict:
    """Compare interleaved trials frame by frame, since the words of one frame share its errors."""
    gains = rates(candidate, objective) - rates(incumbent, objective)
    gain, stderr = float(gains.mean()), float(gains.std(ddof=1) / len(gains) ** 0.5)
    figure = f"{objective.upper()} {gain:+.3f} ± {stderr:.3f} bit"
    new, old = candidate.score(), incumbent.score()
    if not gain > stdtrit(len(gains) - 1, 1 - FALSE_ADOPTION) * stderr:
        return Verdict(False, f"{figure} is no clear gain", gain, stderr)
    if new.gmi_bits / candidate.model.length < old.gmi_bits / incumbent.model.length:
        return Verdict(False, f"{figure}, but its bits carry less", gain, stderr)
    same_size = candidate.model.codebook.shape == incumbent.model.codebook.shape
    if objective == "mi" and same_size and new.bler > old.bler:
        return Verdict(False, f"{figure}, but it makes more errors", gain, stderr)
    return Verdict(True, figure, gain, stderr)

"""What trials show beyond chance: that a candidate is better, or that the channel has changed."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from e2ephy.train.bench import Trial
from e2ephy.train.settings import Objective
from e2ephy.train.uncertainty import standard_error

FALSE_ADOPTION = 0.001  # the chance that a candidate which is no better wins one contest
_CHANGE_BITS, _CHANGE_SIGMAS = 0.03, 5.0


@dataclass(frozen=True)
class Verdict:
    """The result of a contest. Gains are the candidate's, in bits for each channel use."""

    adopt: bool
    reason: str
    gain_bits: float
    stderr: float


def judge(candidate: Trial, incumbent: Trial, objective: Objective) -> Verdict:
    """Compare interleaved trials frame by frame, since the words of one frame share its errors."""
    gains = candidate.rates(objective) - incumbent.rates(objective)
    gain, stderr = float(gains.mean()), standard_error(gains)
    figure = f"{objective.upper()} {gain:+.3f} ± {stderr:.3f} bit"
    new, old = candidate.whole, incumbent.whole
    if not gain > stdtrit(len(gains) - 1, 1 - FALSE_ADOPTION) * stderr:
        return Verdict(False, f"{figure} is no clear gain", gain, stderr)
    if new.gmi_bits / candidate.model.length < old.gmi_bits / incumbent.model.length:
        return Verdict(False, f"{figure}, but its bits carry less", gain, stderr)
    same_size = candidate.model.codebook.shape == incumbent.model.codebook.shape
    if objective == "mi" and same_size and new.bler > old.bler:
        return Verdict(False, f"{figure}, but it makes more errors", gain, stderr)
    return Verdict(True, figure, gain, stderr)


def has_changed(before: Trial, after: Trial) -> bool:
    """Return whether one model's rate has moved, between two trials, by more than chance."""
    old, new = before.rates("mi"), after.rates("mi")
    spread = np.std(old, ddof=1) * (1 / len(old) + 1 / len(new)) ** 0.5
    return bool(abs(new.mean() - old.mean()) > max(_CHANGE_BITS, _CHANGE_SIGMAS * spread))

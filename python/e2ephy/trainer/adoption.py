"""What trials show beyond chance: that a candidate is better, or that the channel has changed."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from e2ephy.learner.settings import Objective
from e2ephy.learner.uncertainty import standard_error
from e2ephy.measure.goodput import Goodput
from e2ephy.measure.trial import Trial

FALSE_ADOPTION = 0.001  # the chance that a candidate which is no better wins one contest
# To deliver under this share of the incumbent's bytes is harm, and its chance must be below the
# next figure. That takes about 110 flawless frames, and halving the tolerance would double them.
_TOLERANCE, _FALSE_SAFETY = 0.97, 0.01
_MOST_FRAMES = 300
_DEAD_FRAMES = 48  # with none of this many arriving, a link delivers nothing
_CHANGE_BITS, _CHANGE_SIGMAS, _FALSE_CHANGE = 0.03, 5.0, 1e-4


@dataclass(frozen=True)
class Verdict:
    """The result of a contest. Gains are the candidate's, in bits for each channel use.

    Attributes:
        withheld: It carries more information, and yet would harm the link as that is now.
    """

    adopt: bool
    reason: str
    gain_bits: float
    stderr: float
    withheld: bool = False

    def because(self, harm: str) -> "Verdict":
        """Return the verdict on the same candidate, given that it does `harm`."""
        reason = f"{self.reason}{', but' if self.adopt else ', and'} {harm}"
        return replace(self, adopt=False, withheld=self.adopt, reason=reason)


def judge(candidate: Trial, incumbent: Trial, objective: Objective) -> Verdict:
    """Compare interleaved trials frame by frame, since the words of one frame share its errors."""
    gains = candidate.rates(objective) - incumbent.rates(objective)
    gain, stderr = float(gains.mean()), standard_error(gains)
    figure = f"{objective.upper()} {gain:+.3f} ± {stderr:.3f} bit"
    new, old = candidate.tally, incumbent.tally
    if not gain > stdtrit(len(gains) - 1, 1 - FALSE_ADOPTION) * stderr:
        return Verdict(False, f"{figure} is no clear gain", gain, stderr)
    if new.gmi.mean / candidate.model.length < old.gmi.mean / incumbent.model.length:
        return Verdict(False, f"{figure}, but its bits carry less", gain, stderr)
    same_size = candidate.model.codebook.shape == incumbent.model.codebook.shape
    if objective == "mi" and same_size and new.blocks.mean > old.blocks.mean:
        return Verdict(False, f"{figure}, but it makes more errors", gain, stderr)
    return Verdict(True, figure, gain, stderr)


def judge_bytes(verdict: Verdict, new: Goodput, old: Goodput) -> Verdict | None:
    """Let the delivered bytes overrule a `verdict` on information. None means: send more frames."""
    figure = f"delivers {new}, against {old}"
    if new.chance_below(old) < FALSE_ADOPTION and new.good:
        return replace(verdict, adopt=True, reason=f"{verdict.reason}, and it {figure}")
    if old.frames >= _DEAD_FRAMES and not old.good:  # then the nearer miss is the better
        if new.good or new.residual_errors / new.frames <= old.residual_errors / old.frames:
            return verdict
        return verdict.because("no frame of either arrives, and it leaves more bits wrong")
    # An incumbent that has never failed is taken to be perfect, and so needs no more frames.
    bar = replace(old, frames=10**6, good=10**6) if old.is_flawless else old
    harm = new.chance_below(bar, _TOLERANCE)
    if verdict.adopt and harm < _FALSE_SAFETY and new.bits >= old.bits:
        return verdict
    if new.frames >= _MOST_FRAMES or harm > 1 - _FALSE_SAFETY:
        return verdict.because(f"it {figure}")
    may_gain = new.frame_bytes > old.frame_bytes or not old.is_flawless
    return None if verdict.adopt or may_gain else verdict


def judge_errors(verdict: Verdict, new: Trial, old: Trial) -> Verdict:
    """Where the bytes cannot be seen, overrule a `verdict` that would raise an error rate."""
    for counter, name in (("blocks", "symbol"), ("bits", "bit")):
        after, before = (100 * getattr(trial.tally, counter).mean for trial in (new, old))
        if verdict.adopt and after > before:
            return verdict.because(
                f"the link's {name} error rate would rise from {before:.3g}% to {after:.3g}%; "
                "if its modem has a soft-decision code, allow that with --objective gmi"
            )
    return verdict


def has_changed(before: Trial, after: Trial) -> bool:
    """Return whether one model's rate has moved, between two trials, by more than chance."""
    old, new = before.rates("mi"), after.rates("mi")
    spread = np.std(old, ddof=1) * (1 / len(old) + 1 / len(new)) ** 0.5
    return bool(abs(new.mean() - old.mean()) > max(_CHANGE_BITS, _CHANGE_SIGMAS * spread))


def goodput_has_changed(before: Goodput, after: Goodput, chance: float = _FALSE_CHANGE) -> bool:
    """Return whether one model's share of good frames has moved by more than `chance` allows."""
    moved = after.bits < _TOLERANCE * before.bits or before.bits < _TOLERANCE * after.bits
    return moved and not chance < after.chance_below(before) < 1 - chance

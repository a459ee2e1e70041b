"""Whether an adaptive link sends through its model's stage, where no leakage limit requires it.

A stage suits one amplifier and one SNR. When the goodput has moved, the link spends a spell the
other way, and stays with whichever delivered more.
"""

SPELL_FRAMES = 100  # behind an amplifier, the link takes about 80 to find its best mode
_MOST_SPELLS = 16  # between trials, while they keep losing
_MOVED_BITS = 0.3
_RETURN_BITS = 1.0  # so large a rise is the SNR coming back, and the stage does so at once


class StageSwitch:
    """It starts on: as a trial, if it is given the goodput of the link `without` a stage."""

    def __init__(self, without: float | None = None) -> None:
        self.is_on = True
        self._rival = without  # during a trial, the goodput of the other way
        self._settled: float | None = None
        self._frames, self._patience = 0, 1

    def flips(self, frames: int, goodput: float | None) -> bool:
        """Note that more `frames` were heard, and the best mode's goodput. Return if it flipped."""
        self._frames += frames
        known = self._rival or self._settled or 0
        if not self.is_on and goodput and goodput > known + _RETURN_BITS:
            self.is_on, self._rival, self._settled, self._frames = True, None, None, 0
            return True
        spells = self._frames // SPELL_FRAMES
        if not goodput or spells < (1 if self._rival else self._patience):
            return False
        if rival := self._rival:
            flip, self._settled, self._rival = goodput < rival, max(goodput, rival), None
            self._patience = min(2 * self._patience, _MOST_SPELLS) if flip else 1
        else:
            self._settled = self._settled or goodput
            # The SNR may have moved during the trial that turned it off, so that one is repeated.
            is_due = not self.is_on and spells >= _MOST_SPELLS
            if not (flip := is_due or abs(goodput - self._settled) > _MOVED_BITS):
                return False
            self._rival = goodput
        self.is_on, self._frames = self.is_on != flip, 0
        return flip

"""Whether an adaptive link sends through its model's stage, where no leakage limit requires it.

A stage suits one amplifier and one SNR. When the goodput has moved, the link sends a few frames the
other way, and stays with whichever delivered more. Each way has its own rate control, so that
neither has to settle again.
"""

FIRST_FRAMES = 100  # behind a new stage, the link takes about 80 to find its best mode
TRIAL_FRAMES, REST_FRAMES = 20, 160
_RECHECK_FRAMES = 800  # while it is off: the SNR may have moved during the trial that said so
_MOVED_BITS = 0.1  # five times the scatter on a steady channel
_RETURN_BITS = 1.0  # so large a rise is the SNR coming back, and the stage does so at once


class StageSwitch:
    """It starts on: as a trial, if it is given the goodput of the link `without` a stage."""

    def __init__(self, without: float | None = None) -> None:
        self.is_on = True
        self._rival = without  # during a trial, the goodput of the other way
        self._settled: float | None = None
        self._frames, self._due = 0, FIRST_FRAMES

    def hear(self, frames: int, goodput: float | None) -> None:
        """Note that more `frames` were heard, and the best mode's goodput if that is known."""
        self._frames += frames
        if not goodput:
            return
        if not self.is_on and goodput > (self._rival or self._settled or 0) + _RETURN_BITS:
            self._rival = self._settled = None
            self._go(True, REST_FRAMES)
        elif self._frames < self._due:
            return
        elif rival := self._rival:
            self._rival, self._settled = None, max(goodput, rival)
            self._go(self.is_on == (goodput >= rival), REST_FRAMES)
        else:
            self._settled = self._settled or goodput
            is_due = not self.is_on and self._frames >= _RECHECK_FRAMES
            if is_due or abs(goodput - self._settled) > _MOVED_BITS:
                self._rival = goodput
                self._go(not self.is_on, TRIAL_FRAMES)

    def _go(self, is_on: bool, frames: int) -> None:
        self.is_on, self._frames, self._due = is_on, 0, frames

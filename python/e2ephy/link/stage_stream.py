"""A stage on a stream of samples, for people who bring their own waveform."""

import math

import numpy as np

from e2ephy.dsp.pulse import TX_RMS
from e2ephy.errors import E2EError
from e2ephy.loading import ModelSource, load
from e2ephy.model.stage import MOST_REACH, Stage

StageSource = Stage | ModelSource


def load_stage(source: StageSource) -> Stage:
    """Return `source` or its model's stage, or raise `E2EError` if there is no stable one."""
    if not isinstance(source, Stage):
        if (stage := (model := load(source)).stage) is None:
            raise E2EError(
                f"the model {model.name} has no stage; learn one with 'gr-e2e train --aclr-db', or "
                "with e2ephy.learn_stage"
            )
        source = stage
    source.check_stable()
    return source


class StageStream:
    """Gives `stage(whole stream)`, however that is split. It holds back `Stage.reach` samples.

    Args:
        level: The stream's rms, if the stage is from the modem and that is not `TX_RMS`.
    """

    def __init__(self, stage: StageSource, level: float | None = None) -> None:
        if level is not None and not 1e-30 < level < math.inf:
            raise E2EError(f"level is {level!r}; expected the waveform's rms, above 0")
        self._gain = np.float32(TX_RMS / (level or TX_RMS))
        self._stage = load_stage(stage)
        if level and self._stage.sps == 1:
            raise E2EError(
                "level is for a stage that the modem learned; this one takes a waveform at the rms "
                "of the signal that learn_stage was given"
            )
        self._samples = np.zeros(0, np.complex64)  # the first is the centre of a symbol
        self._given = 0  # how many of them have their output out
        self._stage(np.zeros(1))  # compiles its kernels

    @property
    def held(self) -> int:
        """How many samples have come in and not yet gone out."""
        return len(self._samples) - self._given

    def set_stage(self, stage: StageSource) -> None:
        """Use `stage` from the next sample that goes out. Any thread may call this."""
        new = load_stage(stage)
        if new.sps != self._stage.sps:
            raise E2EError(f"its stage is for sps={new.sps}, and the first for {self._stage.sps}")
        new(np.zeros(1))
        self._stage = new

    def push(self, samples: np.ndarray, is_last: bool = False) -> np.ndarray:
        """Return the output that `samples` settle: all, if a new stream is to follow them."""
        stage = self._stage
        joined = np.concatenate([self._samples, samples * self._gain], dtype=np.complex64)
        stop = len(joined) if is_last else max(len(joined) - stage.reach, self._given)

        def symbol_before(place: int) -> int:
            return max(place, 0) // stage.sps * stage.sps

        start = symbol_before(self._given - stage.reach)
        output = stage(joined[start:])[self._given - start : stop - start]
        spent = stop if is_last else symbol_before(stop - MOST_REACH)  # the next may reach further
        self._samples, self._given = joined[spent:], stop - spent
        return output

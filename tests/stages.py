"""A typical stage, for tests and benchmarks."""

from functools import cache

from e2ephy.channels.settings import ChannelSettings
from e2ephy.channels.simulator import Simulator
from e2ephy.dsp.bursts import in_step
from e2ephy.dsp.pulse import transmit_filter
from e2ephy.learner.inverse import InverseFit, level_at, narrowed
from e2ephy.measure.gauge import GAUSSIAN
from e2ephy.trainer.stage_design import StageDesigner, memory_lags

AMPLIFIER = {"saturation": 1.2, "am_pm_rad": 0.2}


@cache
def typical_stage(sps=4, aclr_db=40):
    """As large as the trainer's, and for `AMPLIFIER`."""
    sent, lags = transmit_filter(GAUSSIAN[:4000, 0], sps), memory_lags(sps)
    received = Simulator(ChannelSettings(**AMPLIFIER, esn0_db=40), sps)(sent.copy())
    fit = InverseFit.of(lambda each: [in_step(sent, received, each)], lags, lags[-1])
    inverse = narrowed(fit.predistorter, level_at(fit.predistorter, 6))
    return StageDesigner(sps).stage(inverse, 3.5, 10 ** (-aclr_db / 10))

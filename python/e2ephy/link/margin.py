"""The outer loop of rate control."""

from collections import deque

import numpy as np
from scipy.special import ndtr

_STEPS = np.geomspace(0.01, 6, 70)
_MARGINS = np.concatenate([-_STEPS[54::-3], _STEPS])
_WATERFALL = 0.008  # bits a symbol: the spread of the GMI at which a full frame just decodes
_ERRORS = 200
_PARITY_YIELD = 0.6  # of the GMI: what further parity makes up, with its own margin and frame


class Margin:
    """The margin below a forecast GMI that would have delivered most, over the recent errors.

    Args:
        spread: A few errors of about so many bits a symbol are assumed at first.
        failure_cost: In frames, besides the air time that makes up what a failed frame lacked.
    """

    def __init__(self, spread: float, failure_cost: float) -> None:
        self._errors, self._cost = deque([-spread, 0.0, 0.0, spread] * 3, _ERRORS), failure_cost
        self.add(0.0, 4.0)

    def add(self, error: float, gmi_bits: float) -> None:
        """Add by how much a frame's GMI lay above its forecast of `gmi_bits`."""
        self._errors.append(error)
        spare = np.array(self._errors)[:, None] + _MARGINS
        making_up = np.maximum(-spare, 0) / (_PARITY_YIELD * gmi_bits)
        frames = 1 + (ndtr(-spare / _WATERFALL) * (self._cost + making_up)).mean(0)
        self.bits = float(_MARGINS[((gmi_bits - _MARGINS) / frames).argmax()])

"""The simulated channel."""

from typing import Any

import numpy as np
from gnuradio.e2e._block import PRODUCED, Backlog, Block, Buffers

from e2ephy.channels.settings import ChannelSettings
from e2ephy.channels.simulator import Simulator


class channel(Block):
    """Samples through an amplifier, oscillators, echoes, noise and a receiver's front end.

    Tags pass through unless a delay, clock offset, echo or skew moves the samples.

    Args:
        sps: Samples a symbol; 1 for a stream of symbols.
        level: The input's rms at full drive. None means the transmitter's, or 1 if `sps` is 1.
        **impairments: The fields of `e2ephy.channels.settings.ChannelSettings`.
    """

    def __init__(self, sps: int = 2, level: float | None = None, **impairments: Any) -> None:
        self._simulator = Simulator(ChannelSettings(**impairments), sps, level)
        super().__init__([np.complex64], [np.complex64])
        self._backlog = Backlog(self)

    def set_esn0_db(self, esn0_db: float | None) -> None:
        """Change the noise while the flowgraph runs."""
        self._simulator.change(esn0_db=esn0_db)

    def set_amplifier(self, saturation: float | None, am_pm_rad: float) -> None:
        """Change the amplifier while the flowgraph runs."""
        self._simulator.change(saturation=saturation, am_pm_rad=am_pm_rad)

    def forecast(self, noutput_items: int, ninputs: int) -> list[int]:
        """Need no input while output waits, or the stream's tail would be lost."""
        return [0 if self._backlog else 1]

    def _process(self, inputs: Buffers, outputs: Buffers) -> int:
        if not self._backlog:
            samples, first = inputs[0], self.nitems_read(0)
            tags = self.get_tags_in_window(0, 0, len(samples)) if self._simulator.keeps_time else []
            self._backlog.add(
                self._simulator(samples), [(t.offset - first, t.key, t.value) for t in tags]
            )
            self.consume(0, len(samples))
        self._backlog.drain(outputs[0])
        return PRODUCED

"""The simulated channel."""

from typing import Any

import numpy as np
from gnuradio.e2e._backlog import FramedBlock

from e2ephy.channels.settings import ChannelSettings
from e2ephy.channels.simulator import Simulator


class channel(FramedBlock):
    """Samples through an amplifier, oscillators, fading, noise and a receiver's front end.

    Tags pass through unless a delay, clock offset, echo, profile or skew moves the samples. Both
    streams are complex64. The noise's variance is level^2 sps 10^(-esn0_db / 10) in each sample.

    Args:
        sps: Samples a symbol; 1 for a stream of symbols.
        level: The input's rms at full drive. None means the transmitter's, or 1 if `sps` is 1.
        **impairments: The fields of `e2ephy.channels.settings.ChannelSettings`.

    Raises:
        E2EError: If a setting is unknown or out of range.

    Example:
        >>> from gnuradio import blocks, e2e, gr
        >>> graph, sink = gr.top_block(), blocks.vector_sink_c()
        >>> source = blocks.vector_source_c([1, -1])
        >>> graph.connect(source, e2e.channel(sps=1, gain_db=20), sink)
        >>> graph.run()
        >>> [round(y.real, 3) for y in sink.data()]
        [10.0, -10.0]
    """

    def __init__(self, sps: int = 2, level: float | None = None, **impairments: Any) -> None:
        self._simulator = Simulator(ChannelSettings(**impairments), sps, level)
        super().__init__([np.complex64])

    def set_esn0_db(self, esn0_db: float | None) -> None:
        """Change the noise while the flowgraph runs."""
        self._simulator.change(esn0_db=esn0_db)

    def set_amplifier(self, saturation: float | None, am_pm_rad: float) -> None:
        """Change the amplifier while the flowgraph runs."""
        self._simulator.change(saturation=saturation, am_pm_rad=am_pm_rad)

    def _take(self, samples: np.ndarray, connected: int) -> None:
        tags = self.get_tags_in_window(0, 0, len(samples)) if self._simulator.keeps_time else []
        first = self.nitems_read(0)
        moved = [(tag.offset - first, tag.key, tag.value) for tag in tags]
        self._backlogs[0].add(self._simulator(samples), moved)

"""Tells a block that its input has ended, while it can still produce what it holds.

The scheduler ends a block that asks for input after the end, and Python cannot ask whether that
has come. So a second reader of the same stream is ended in its place.
"""

import threading

import numpy as np
from gnuradio.e2e._block import Block, Buffers

_PATIENCE_SECONDS = 0.05  # a waiting block takes no messages, and does not stop


class Ending(Block):
    """A sink of complex samples.

    Attributes:
        total: How many the stream had, once it has ended.
    """

    def __init__(self) -> None:
        super().__init__([np.complex64], None)
        self.total: int | None = None
        self._news = threading.Event()

    def wait(self) -> None:
        """Return soon, and at once if the stream has moved or ended since the last call."""
        self._news.wait(_PATIENCE_SECONDS)
        self._news.clear()

    def forecast(self, noutput_items: int, ninputs: int) -> list[int]:
        """Take whatever comes."""
        return [1]

    def _process(self, inputs: Buffers, outputs: Buffers) -> int:
        self.consume(0, len(inputs[0]))
        self._news.set()
        return 0

    def start(self) -> bool:
        """Begin a new stream."""
        self.total = None
        return super().start()

    def stop(self) -> bool:
        """Note the end, unless the flowgraph is only being stopped or locked."""
        if self.gateway.detail().done():
            self.total = self.nitems_read(0)
        self._news.set()
        return super().stop()

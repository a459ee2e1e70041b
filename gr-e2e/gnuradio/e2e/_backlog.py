"""For blocks that make output in whole frames, which may not fit into the scheduler's buffer."""

from abc import abstractmethod
from collections import deque
from collections.abc import Sequence
from typing import Any

import numpy as np
from gnuradio.e2e._block import PRODUCED, Block, Buffers

from e2ephy.link.ends import End

Tags = Sequence[tuple[int, Any, Any]]  # (offset in the items, key, value)


class Backlog:
    """Items, with their tags, that wait for room in one output."""

    def __init__(self, block: Block, port: int = 0) -> None:
        self._block, self._port = block, port
        self._chunks: deque[tuple[np.ndarray, Tags]] = deque()
        self._taken = 0

    def __bool__(self) -> bool:
        return bool(self._chunks)

    def add(self, items: np.ndarray, tags: Tags = ()) -> None:
        """Queue `items`."""
        if len(items):
            self._chunks.append((items, tags))

    def drain(self, out: np.ndarray) -> int:
        """Produce as much as fits in `out`, and return how much that was."""
        filled, written = 0, self._block.nitems_written(self._port)
        while self._chunks and filled < len(out):
            items, tags = self._chunks[0]
            piece = items[self._taken : self._taken + len(out) - filled]
            for offset, key, value in tags:
                if 0 <= offset - self._taken < len(piece):
                    place = written + filled + offset - self._taken
                    self._block.add_item_tag(self._port, place, key, value)
            out[filled : filled + len(piece)] = piece
            filled, self._taken = filled + len(piece), self._taken + len(piece)
            if self._taken == len(items):
                self._chunks.popleft()
                self._taken = 0
        if filled:
            self._block.produce(self._port, filled)
        return filled


class FramedBlock(Block):
    """Takes a stretch of its input whenever its `_backlogs`, one for each output, are empty."""

    def __init__(self, out_sig: Any, outputs: int = 1, end: End | None = None) -> None:
        super().__init__([np.complex64], out_sig, end)
        self._backlogs = [Backlog(self, port) for port in range(outputs)]

    @abstractmethod
    def _take(self, samples: np.ndarray, connected: int) -> None:
        """Add what `samples` give to the backlogs of the first `connected` outputs."""

    def _input_size(self, outputs: Buffers) -> int | None:
        """Return the most input to take. What waits in a backlog cannot be overtaken by probes."""
        return len(outputs[0])

    def forecast(self, noutput_items: int, ninputs: int) -> list[int]:
        """Need no input while output waits, or the stream's tail would be lost."""
        return [0 if any(self._backlogs) else 1]

    def _process(self, inputs: Buffers, outputs: Buffers) -> int:
        if not any(self._backlogs):
            samples = inputs[0][: self._input_size(outputs)]
            self._take(samples, len(outputs))
            self.consume(0, len(samples))
        for backlog, out in zip(self._backlogs, outputs, strict=False):
            backlog.drain(out)
        return PRODUCED if outputs else 0

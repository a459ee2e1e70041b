"""What every block needs in order to be safe in GNU Radio's Python gateway."""

import atexit
import os
import sys
import traceback
from collections.abc import Callable
from typing import Any

import numpy as np
import pmt
from gnuradio import gr  # type: ignore[attr-defined]
from gnuradio.e2e._lifeline import Lifeline

from e2ephy.errors import E2EError
from e2ephy.link.ends import End

Buffers = list[np.ndarray]

DONE, PRODUCED = -1, -2
LARGE_BUFFER = 2**17  # items; a call costs as much as thousands of them

_failed: list["Block"] = []


@atexit.register
def _exit_with_failure() -> None:
    if any(block.failure for block in _failed):
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(1)


class Block(gr.basic_block):
    """A general block whose errors end the flowgraph, and then the program, with a clear line.

    Attributes:
        failure: The error that stopped the block. Setting it to None marks it as handled.
        messages_dropped: How many messages its ports could not use.
    """

    def __init__(self, in_sig: Any, out_sig: Any, end: End | None = None) -> None:
        super().__init__(f"e2e_{type(self).__name__}", in_sig, out_sig)
        self.set_tag_propagation_policy(gr.TPP_DONT)
        self.failure: Exception | None = None
        self._end, self._true_rate = end, 1.0
        self.messages_dropped = 0
        self._lifeline = Lifeline(self.gateway)

    def to_basic_block(self) -> Any:
        """Return the C++ block. A flowgraph calls this to connect it."""
        self._lifeline.hold(self)
        return super().to_basic_block()

    def _ask_for_large_input(self, items: float = LARGE_BUFFER) -> None:
        """Get a large buffer from upstream, by passing for a decimator until the start."""
        self.set_relative_rate(2 / items)

    def _process(self, inputs: Buffers, outputs: Buffers) -> int:
        """Do the work of `general_work`. A block with no streams has none."""
        return DONE

    def _guarded(self, action: Callable[..., int | None], *arguments: Any) -> Any:
        if not self.failure:
            try:
                return action(*arguments)
            except Exception as error:  # an error that escapes would hang the flowgraph
                self.failure = error
                _failed.append(self)
                if not isinstance(error, E2EError):
                    traceback.print_exc()
                print(f"e2e.{type(self).__name__}: {error}", file=sys.stderr)
        return DONE

    def _handle(self, action: Callable[[], None]) -> None:
        """Act on a message. One that cannot be used is dropped, and the flowgraph goes on."""

        def attempt() -> None:
            try:
                action()
            except E2EError as error:
                count = self.messages_dropped = self.messages_dropped + 1
                if count & (count - 1) == 0:  # ever more seldom
                    line = f"e2e.{type(self).__name__}: dropped a message ({count} so far): {error}"
                    print(line, file=sys.stderr)

        self._guarded(attempt)

    def general_work(self, inputs: Buffers, outputs: Buffers) -> int:
        """GNU Radio's entry point."""
        return self._guarded(self._process, inputs, outputs)

    def start(self) -> bool:
        """Connect to the collector, if there is one."""
        self.set_relative_rate(self._true_rate)
        if self._end:
            self._guarded(self._end.start)
        return True

    def stop(self) -> bool:
        """Leave the collector."""
        if self._end:
            self._end.stop()
        return True


def status_of(end: End) -> dict[str, Any]:
    """Return an end's figures and mode, with no NumPy scalars, which PMT cannot take."""
    figures = {**end.figures, "mode": end.mode}
    return {k: v.item() if isinstance(v, np.generic) else v for k, v in figures.items()}


def blob(data: bytes) -> Any:
    """Return `data` as a PMT vector of bytes."""
    return pmt.init_u8vector(len(data), list(data))


def unblob(vector: Any) -> bytes:
    """Return the bytes of a PMT vector of bytes."""
    if not pmt.is_u8vector(vector):
        raise E2EError(f"expected a vector of bytes, and found {vector!s:.60}")
    return bytes(pmt.u8vector_elements(vector))

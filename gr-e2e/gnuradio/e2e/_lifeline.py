"""Keep a Python block alive for as long as a flowgraph holds it, and no longer.

A flowgraph owns only the block's C++ half, and crashes if the Python half is collected. A block
that is never collected keeps its buffers, which are shared memory. GNU Radio does not say when it
lets go, so this reads the use count of the C++ half's `std::shared_ptr`.
"""

import ctypes
import gc
from typing import Any

_COLLECT_EVERY = 24  # blocks; they are in reference cycles, and a full collection takes 0.1 s
_held: dict["Lifeline", Any] = {}
_released = 0


class Lifeline:
    """For the block whose C++ half is `gateway`, which nothing else may hold yet."""

    def __init__(self, gateway: Any) -> None:
        # A pybind11 object holds a pointer and then a shared_ptr: the same pointer, and the control
        # block, whose use count follows its virtual table. If it looks otherwise, never let go.
        words = (ctypes.c_size_t * 3).from_address(id(gateway) + object.__basicsize__)
        self._uses = ctypes.c_int(0)
        if as_expected := words[0] == words[1]:
            self._uses = ctypes.c_int.from_address(words[2] + ctypes.sizeof(ctypes.c_void_p))
        self._alone = self._uses.value if as_expected else -1
        _release()

    def hold(self, block: Any) -> None:
        """Keep `block` alive until no flowgraph has it."""
        _held[self] = block

    @property
    def is_slack(self) -> bool:
        """Whether no flowgraph has the block."""
        return self._uses.value <= self._alone


def _release() -> None:
    global _released
    for line in [line for line in list(_held) if line.is_slack]:
        _held.pop(line, None)
        _released += 1
    if _released >= _COLLECT_EVERY:
        _released = 0
        gc.collect()

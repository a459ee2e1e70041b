"""How every Numba kernel in the package is compiled."""

import gc
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import config, njit
from numba.core import event

from e2ephy.folders import is_trusted, private_folder
from e2ephy.kernels.sources import fingerprint

# Fast maths without the flags that assume finite values: a radio can deliver NaN.
_FAST = {"reassoc", "contract", "arcp", "nsz", "afn"}
_OPTIONS = {"error_model": "numpy", "fastmath": _FAST, "no_cfunc_wrapper": True}


class _CollectorPause(event.Listener):
    """Holds off the garbage collector while Numba compiles, which saves a tenth of that time."""

    def __init__(self) -> None:
        self._was_enabled: list[bool] = []  # compiles nest, under one lock

    def on_start(self, _: Any) -> None:
        self._was_enabled.append(gc.isenabled())
        gc.disable()

    def on_end(self, _: Any) -> None:
        if self._was_enabled and self._was_enabled.pop():
            gc.enable()


event.register("numba:compile", _CollectorPause())


def _cached(function: Callable[..., Any]) -> Any:
    """Return `function` as a kernel with a cache, or None if Numba has no safe folder for one."""
    # It may find none that it can write. A Numba whose cache cannot be stamped is not trusted.
    with suppress(RuntimeError, OSError, AttributeError):
        compiled = njit(cache=True, nogil=True, **_OPTIONS)(function)
        source = Path(function.__code__.co_filename)
        if is_trusted(Path(compiled.stats.cache_path), source):
            # Numba's own stamp is of the kernel's file alone, and it has no public way to add more.
            index = compiled._cache._cache_file
            index._source_stamp = index._source_stamp, fingerprint(source)
            return compiled
    return None


def kernel(function: Callable[..., Any]) -> Any:
    """Compile `function` on first use, and keep the machine code where no other user can change it.

    That is Numba's usual place, or else a private temporary folder. With neither, each process
    compiles for itself. The code is compiled afresh after a change to the function's file, or to
    any file of its package that this imports, directly or not.
    """
    compiled = _cached(function)
    if compiled is None and (folder := private_folder()):
        usual, config.CACHE_DIR = config.CACHE_DIR, str(folder)
        try:
            compiled = _cached(function)
        finally:
            config.CACHE_DIR = usual
    return compiled or njit(nogil=True, **_OPTIONS)(function)


inlined: Any = njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)
"""For helpers that only kernels call. They cannot allocate, and so count no references."""

"""How every Numba kernel in the package is compiled."""

from typing import Any

from numba import njit

# Fast maths without the flags that assume finite values: a radio can deliver NaN.
_FAST = {"reassoc", "contract", "arcp", "nsz", "afn"}
_OPTIONS = {"error_model": "numpy", "fastmath": _FAST, "no_cfunc_wrapper": True}

kernel: Any = njit(cache=True, nogil=True, **_OPTIONS)
inlined: Any = njit(forceinline=True, no_cpython_wrapper=True, _nrt=False, **_OPTIONS)
"""For helpers that only kernels call. They cannot allocate, and so count no references."""

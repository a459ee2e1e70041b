"""How every Numba kernel in the package is compiled."""

from numba import njit

# Fast maths without the flags that assume finite values: a radio can deliver NaN.
kernel = njit(
    cache=True,
    nogil=True,
    error_model="numpy",
    fastmath={"reassoc", "contract", "arcp", "nsz", "afn"},
)

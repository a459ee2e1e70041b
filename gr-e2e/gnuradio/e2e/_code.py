"""gr-fec's convolutional code, applied to one frame's payload at a time."""

import ctypes
from typing import Any

import numpy as np
from gnuradio import fec  # type: ignore[attr-defined]

_CONSTRAINT, _POLYNOMIALS = 7, [109, 79]
_TAIL = _CONSTRAINT - 1
_SOFT_STEPS = 8  # steps of the decoder's 8-bit input for each nat

_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)(
    ("PyCapsule_New", ctypes.pythonapi)
)


def _run(coder: Any, items: np.ndarray) -> np.ndarray:
    out = np.empty(coder.get_output_size(), np.uint8)
    coder.generic_work(
        _capsule(items.ctypes.data, None, None), _capsule(out.ctypes.data, None, None)
    )
    return out


class ConvolutionalCode:
    """The CCSDS code of rate 1/2 and constraint length 7, terminated, with soft decoding."""

    def __init__(self) -> None:
        self._encoders: dict[int, Any] = {}
        self._decoders: dict[int, Any] = {}

    def data_bytes(self, channel_bits: int) -> int:
        """Return how many bytes fit in `channel_bits`."""
        return (channel_bits // 2 - _TAIL) // 8

    def encode(self, bits: np.ndarray) -> np.ndarray:
        """Return the coded bits."""
        size = len(bits)
        if size not in self._encoders:
            self._encoders[size] = fec.cc_encoder_make(
                size, _CONSTRAINT, 2, _POLYNOMIALS, 0, fec.CC_TERMINATED, False
            )
        return _run(self._encoders[size], np.ascontiguousarray(bits, np.uint8))

    def decode(self, llr: np.ndarray, size: int) -> np.ndarray:
        """Return `size` bits."""
        if size not in self._decoders:
            self._decoders[size] = fec.cc_decoder.make(
                size, _CONSTRAINT, 2, _POLYNOMIALS, 0, -1, fec.CC_TERMINATED, False
            )
        soft = np.clip(128 + _SOFT_STEPS * llr[: 2 * (size + _TAIL)], 0, 255)
        return _run(self._decoders[size], soft.astype(np.uint8))

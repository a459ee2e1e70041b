"""Files of bare samples, as GNU Radio's file sink and the radios' own tools write them."""

from pathlib import Path

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.recording.columns import Column, Contents, full_scale

RAIL_TYPES = {"cf32": "<f4", "cf64": "<f8", "ci16": "<i2", "ci8": "i1", "cu8": "u1"}
ALIASES = {
    "fc32": "cf32",
    "cfile": "cf32",
    "fc64": "cf64",
    "sc16": "ci16",
    "cs16": "ci16",
    "sc8": "ci8",
    "cs8": "ci8",
}
_SNIFF_BYTES = 2**18


def read_raw(path: Path, sample_type: str) -> Contents:
    """Return the one signal in a file of interleaved I and Q."""
    rail, size = np.dtype(RAIL_TYPES[sample_type]), path.stat().st_size
    middle = size // 2 // 16 * 16 if size > 2 * _SNIFF_BYTES else 0
    sample = np.fromfile(path, np.uint8, _SNIFF_BYTES, offset=middle)
    if likely := _other_type(sample[: len(sample) // 16 * 16], sample_type):
        raise E2EError(
            f"its bytes look like {likely}, not {sample_type}; name the type by ending its "
            "name with :ci16 or the like"
        )
    count, rest = divmod(size, 2 * rail.itemsize)
    if rest:
        raise E2EError(
            f"it is cut short or is not {sample_type}: {size} bytes is no whole number of samples"
        )

    def read(start: int, stop: int) -> np.ndarray:
        rails = np.fromfile(path, rail, 2 * (stop - start), offset=2 * rail.itemsize * start)
        return full_scale(rails).view(np.complex64)

    return Contents([Column("0", count, True, read)], facts={"sample_type": sample_type})


def _like_floats(data: np.ndarray) -> float:
    """Return the share of non-zero floats of a size that samples have, on the worse of I and Q."""
    rails = (rail[rail << 1 != 0] for rail in data.view("<u4").reshape(-1, 2).T)
    exponents = (rail << 1 >> 24 for rail in rails if len(rail))
    return min((float(np.mean((each > 60) & (each < 160))) for each in exponents), default=1.0)


def _other_type(data: np.ndarray, sample_type: str) -> str | None:
    """Return what `data` looks like, if it is plainly not of `sample_type`."""
    if len(data) < 1024:
        return None
    printable = (data >= 32) & (data < 127) | np.isin(data, (9, 10, 13))
    if printable.all() and (data == 10).any():
        return "text"
    if sample_type == "cf32":
        return "integers (ci16, ci8 or cu8) or cf64" if _like_floats(data) < 0.8 else None
    if sample_type == "cf64":
        return None
    # A float's low bytes are spread evenly over all values, which no radio's I samples are.
    if _like_floats(data) > 0.99 and abs(data.view("<i2")[::2].std() / 18_918 - 1) < 0.05:
        return "32-bit floats (cf32)"
    if sample_type != "ci16":
        spreads = {name: data.view(RAIL_TYPES[name]).std() for name in ("ci8", "cu8")}
        other = min(spreads, key=lambda name: spreads[name])
        if spreads[other] < spreads[sample_type] / 1.6:
            return other
    return None

"""Files of bare samples, and whether samples are of the type that they are said to be."""

import numpy as np

from e2ephy.errors import E2EError
from e2ephy.recording.columns import Contents
from e2ephy.recording.readers.binary import Extents, SampleType, channel_columns

_FLOATS = [SampleType(np.dtype(rail)) for rail in ("<f4", "<f8", ">f4", ">f8")]
_INTEGERS = [SampleType(np.dtype(rail)) for rail in ("<i2", "i1", "u1", ">i2")]
_EXCERPT_BYTES = 2**14
_UNIFORM_STD = 2**16 / 12**0.5  # of 16 random bits


def read_raw(data: Extents, kind: SampleType, insisted: bool = False) -> Contents:
    """Return the one signal in a file of interleaved I and Q."""
    check_type(data, kind, insisted)
    check_whole_samples(data, kind)
    return Contents(channel_columns(data, kind, ["0"]), facts={"sample_type": str(kind)})


def check_whole_samples(data: Extents, kind: SampleType, channels: int = 1) -> None:
    """Raise if `data` ends in the middle of a sample."""
    if data.size % (kind.size * channels):
        raise E2EError(
            f"it is cut short or is not {kind}: {data.size} bytes is no whole number of samples"
        )


def check_type(data: Extents, kind: SampleType, insisted: bool = False) -> None:
    """Raise, naming the likely type, if `data` is plainly not of this `kind`.

    Args:
        insisted: Whether the user named `kind`, which settles any doubt between integer types.
    """
    excerpt = _excerpt(data)
    if len(excerpt) < 1024:
        return
    if kind.rail.kind == "f":
        likely = kind if _holds_floats(excerpt, kind) else likely_type(data)
    else:
        likely = next((each for each in _FLOATS if _surely_floats(excerpt, each)), kind)
        if likely is kind and not insisted:
            likely = _likelier_integers(excerpt, kind)
    if likely.rail != kind.rail:
        likely = SampleType(likely.rail, kind.is_complex)
        raise E2EError(
            f"its sample type is likely wrong: its bytes look like {likely}, not {kind}; to read "
            f"them so, end its name with :{likely}"
        )


def likely_type(data: Extents) -> SampleType:
    """Return the usual type that `data` looks most like."""
    excerpt = _excerpt(data)
    floats = (each for each in _FLOATS if _holds_floats(excerpt, each, 0.95))
    return next(floats, None) or min(_INTEGERS, key=lambda each: _bits_a_byte(excerpt, each))


def _excerpt(data: Extents) -> np.ndarray:
    """Return whole samples of any type from all over `data`, but for digital silence."""
    step = max(data.size // 8 // 16 * 16, _EXCERPT_BYTES)
    parts = [data.read(start, start + _EXCERPT_BYTES) for start in range(0, data.size, step)]
    joined = np.concatenate([np.zeros(0, np.uint8), *parts])
    rows = joined[: len(joined) // 16 * 16].reshape(-1, 16)
    return rows[rows.any(1)].reshape(-1)


def _like_float32(words: np.ndarray) -> float:
    """Return the share of non-zero 32-bit `words` that, as floats, have a size that samples do."""
    exponents = words[words << 1 != 0] << 1 >> 24
    return float(np.mean((exponents > 60) & (exponents < 160))) if len(exponents) else 1.0


def _holds_floats(excerpt: np.ndarray, kind: SampleType, share: float = 0.8) -> bool:
    order = kind.rail.str[0]
    low, high = excerpt.view(f"{order}u4").reshape(-1, 2).T[:: 1 if order == "<" else -1]
    if kind.rail.itemsize == 4:
        return min(_like_float32(low), _like_float32(high)) >= share
    # The high half of a double passes for a float; its low half does so only by chance.
    two_floats = _like_float32(low) > 0.99 and len(np.unique(low)) > 32
    return _like_float32(high) >= share and not two_floats


def _surely_floats(excerpt: np.ndarray, kind: SampleType) -> bool:
    """A float's low bytes are spread evenly over all values, which no radio's I samples are."""
    halves = excerpt.view("<i2").reshape(-1, kind.rail.itemsize // 2)
    below_exponent = halves[:, -2 if kind.rail.str[0] == "<" else 1]
    return abs(below_exponent.std() / _UNIFORM_STD - 1) < 0.05 and _holds_floats(
        excerpt, kind, 0.99
    )


def _bits_a_byte(excerpt: np.ndarray, kind: SampleType) -> float:
    """Return what a Gaussian code spends on each byte. The right type is the cheapest."""
    values = excerpt.view(kind.rail).astype(np.int64)
    spread = values.std() / max(np.gcd.reduce(values), 1) if len(values) else 0.0
    return float(np.log2(1 + (2 * np.pi * np.e) ** 0.5 * spread)) / kind.rail.itemsize


def _likelier_integers(excerpt: np.ndarray, kind: SampleType) -> SampleType:
    # A few exact points, or a rail that never moves, say nothing of their type.
    if len(np.unique(excerpt.view("u2"))) < 64 or not excerpt.reshape(-1, 2).std(0).all():
        return kind
    best = min(_INTEGERS, key=lambda each: _bits_a_byte(excerpt, each))
    # A constant envelope at full scale is 0.7 bit cheaper with the wrong sign convention.
    margin = 1.0 if best.rail.itemsize == kind.rail.itemsize == 1 else 0.5
    return best if _bits_a_byte(excerpt, best) < _bits_a_byte(excerpt, kind) - margin else kind

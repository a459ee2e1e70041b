"""Bit labels: a message's index is its bits, most significant first."""

import numpy as np

from e2ephy.errors import E2EError


def has_bits(messages: int) -> bool:
    """Return whether `messages` is a power of two."""
    return messages & (messages - 1) == 0


def bits_per_message(messages: int) -> int:
    """Return log2 of `messages`, which must be a power of two."""
    if not has_bits(messages):
        raise E2EError(f"{messages} messages cannot carry bits: the count must be a power of two")
    return messages.bit_length() - 1


def label_bits(messages: int) -> np.ndarray:
    """Return each message's bits, shaped (M, log2 M), as uint8."""
    shifts = np.arange(bits_per_message(messages))[::-1]
    return ((np.arange(messages)[:, None] >> shifts) & 1).astype(np.uint8)


def share_out(bits: int, parts: int) -> list[int]:
    """Return how many of `bits` each of `parts` gets, as evenly as can be, the most first."""
    return [bits // parts + (index < bits % parts) for index in range(parts)]


def gray_positions(count: int) -> np.ndarray:
    """Return the place of each label along a line on which neighbours differ in one bit."""
    places = np.arange(count)
    return np.argsort(places ^ (places >> 1))

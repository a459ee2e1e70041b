"""Which models can take the place of the one that an end of a link has."""

from typing import Literal

from e2ephy.errors import E2EError
from e2ephy.model.labels import bits_per_message

Sizes = Literal["any", "bits", "same"]
"""Those of any size, those whose messages are whole bits, or those of the same M and n."""


def check_size(takes: Sizes, shape: tuple[int, ...], present: tuple[int, ...]) -> None:
    """Raise unless a codebook of `shape` can follow one whose shape is `present`."""
    if takes == "bits":
        bits_per_message(shape[0])
    elif takes == "same" and shape != present:
        raise E2EError(
            "the model has {} messages of length {}, and the flowgraph was built for {} of "
            "length {}".format(*shape, *present)
        )

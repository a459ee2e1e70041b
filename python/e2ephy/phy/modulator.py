"""From a header and a payload to a frame's samples."""

import numpy as np

from e2ephy.dsp.pulse import transmit_filter
from e2ephy.phy.header import DRIVES_DB, Header


def frame_samples(header: Header, payload: np.ndarray, sps: int) -> np.ndarray:
    """Return `length * sps` samples. The symbol at position k peaks at sample (k + GUARD) * sps."""
    layout = header.format
    body = np.empty(layout.body, np.complex64)
    body[layout.known_positions] = header.known_symbols()
    layout.payload_of(body)[:] = payload.reshape(layout.segments, layout.segment)
    if header.drive:
        body *= np.float32(10 ** (DRIVES_DB[header.drive] / 20))
    return transmit_filter(body, sps)

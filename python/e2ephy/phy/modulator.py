"""From a header and a payload to a frame's samples."""

import numpy as np

from e2ephy.dsp.pulse import TX_RMS, transmit_filter
from e2ephy.model.stage import Stage
from e2ephy.phy.header import DRIVES_DB, Header


def frame_samples(
    header: Header, payload: np.ndarray, sps: int, stage: Stage | None = None
) -> np.ndarray:
    """Return `length * sps` samples. The symbol at position k peaks at sample (k + GUARD) * sps.

    No `stage` can raise the frame's mean power above both its own and full drive.
    """
    layout = header.format
    body = np.empty(layout.body, np.complex64)
    body[layout.known_positions] = header.known_symbols()
    layout.payload_of(body)[:] = payload.reshape(layout.segments, layout.segment)
    if header.drive:
        body *= np.float32(10 ** (DRIVES_DB[header.drive] / 20))
    samples = transmit_filter(body, sps)
    if stage is None:
        return samples
    staged = stage(samples)
    if (power := _power(staged)) > (most := max(_power(samples), TX_RMS**2)):
        staged *= np.float32((most / power) ** 0.5)
    return staged


def _power(samples: np.ndarray) -> float:
    rails = samples.view(np.float32)
    return float(np.einsum("n,n", rails, rails)) / len(samples)  # BLAS would wake its threads

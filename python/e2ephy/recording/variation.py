"""Whether the noise is the same all through a capture."""

import numpy as np

from e2ephy.recording.aligned import Aligned

_CELLS, _LEAST_CELL = 1024, 256
_LEAST_DB = 2.0
_MOST_CHANGES = 8


def noise_changes(pairs: Aligned, equalised: np.ndarray) -> list[str]:
    """Return a finding for each place where the SNR of `equalised`, (N,), moves to a new level."""
    x, y, times = pairs.x[pairs.inner], equalised[pairs.inner], pairs.times[pairs.inner]
    size = max(_LEAST_CELL, len(x) // _CELLS)
    count = len(x) // size
    if count < 8:
        return []
    x, y = (each[: count * size].reshape(count, size)[:, :_LEAST_CELL] for each in (x, y))
    # Each cell has its own gain and curve, so that neither fading nor distortion counts as noise.
    error, amplitude = y - y.mean(1, keepdims=True), abs(x)
    basis: list[np.ndarray] = []
    ramp = np.linspace(-1, 1, _LEAST_CELL, dtype=np.float32)
    for term in (x, *(x * each**k for each in (ramp, amplitude) for k in (1, 2, 3))):
        term = term - term.mean(1, keepdims=True)
        for unit in basis:
            term = term - unit * np.sum(unit.conj() * term, 1, keepdims=True)
        basis.append(term / (np.linalg.norm(term, axis=1, keepdims=True) + np.float32(1e-3)))
        error = error - basis[-1] * np.sum(basis[-1].conj() * error, 1, keepdims=True)
    heard = np.flatnonzero(np.mean(amplitude**2, 1) > 0.05)
    noise = np.mean(abs(error[heard]) ** 2, 1) + 1e-6
    gain = abs(pairs.carrier[pairs.inner][: count * size : size][heard]) ** 2
    edges = _splits(10 * np.log10(noise), _MOST_CHANGES)
    snr_db, stored_db, sent_db = (
        -10 * np.log10([each.mean() for each in np.split(series, edges)])
        for series in (noise, noise * gain, np.mean(amplitude[heard] ** 4, 1))
    )
    findings = []
    for k, edge in enumerate(edges):
        change, stored, sent = (each[k + 1] - each[k] for each in (snr_db, stored_db, sent_db))
        # A fade leaves the receiver's noise as it is, and clipping follows the sent peaks.
        if abs(change) > _LEAST_DB + 5 * abs(sent) and (abs(stored) > _LEAST_DB or pairs.breaks):
            findings.append(
                f"Noise change: the SNR {'falls' if change < 0 else 'rises'} from {snr_db[k]:.0f} "
                f"to {snr_db[k + 1]:.0f} dB near received sample "
                f"{_place(times, heard[edge] * size, size):,}; the figures span both."
            )
    return findings


def _place(times: np.ndarray, row: int, size: int) -> int:
    """Return the time of `row`, or the middle of any unread samples next to it."""
    return int(times[row - size] + times[min(row + size, len(times) - 1)]) // 2


def _splits(levels_db: np.ndarray, most: int) -> list[int]:
    """Return the places at which `levels_db` changes for good, by binary segmentation."""
    count = len(levels_db)
    if count < 8 or most < 1:
        return []
    left = np.arange(4, count - 3)
    sums = np.cumsum(levels_db - levels_db.mean())[left - 1]
    scores = abs(sums) * np.sqrt(count / (left * (count - left)))
    at = int(left[scores.argmax()])
    before, after = levels_db[:at], levels_db[at:]
    scatter = np.median(abs(np.diff(levels_db))) + 0.05
    if scores.max() < 8 * scatter:
        return []
    inner = _splits(before, most // 2), [at + each for each in _splits(after, most // 2)]
    low, high = max([0, *inner[0]]), min([count, *inner[1]])
    clear = abs(np.median(levels_db[low:at]) - np.median(levels_db[at:high])) > _LEAST_DB
    return [*inner[0], *[at] * bool(clear), *inner[1]]

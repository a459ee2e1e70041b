"""Line up a sent and a received recording, sample for sample."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from e2ephy.dsp.resampling import Resampler
from e2ephy.errors import E2EError
from e2ephy.recording.columns import Column
from e2ephy.recording.correlation import MIN_OVERLAP, Match, centred, fine_peak, matches, swap, tone

MAX_PAIRS = 2**20  # the rest of a longer capture is not used
_MIN_STRENGTH = 0.025  # an SNR of -16 dB
_SKEWED_SAMPLES = 0.25
_BLOCK_SNR = 400.0  # of the correlation over one block


@dataclass(frozen=True)
class Aligned:
    """Pairs in which `y` is `x` plus whatever the link added.

    Attributes:
        x: Sent samples, at unit mean power.
        y: Received samples, with the delay and the carrier taken out.
        carrier: What was taken out: `y * carrier` is as received, once I and Q are put right.
        delay_samples: How far the received recording lags.
        gain: Received over sent, in the files' units, with the phase at the first received sample.
        frequency_offset: In cycles a sample.
        clipped: The share of the received samples that lie on a rail's extreme value.
    """

    x: np.ndarray
    y: np.ndarray
    carrier: np.ndarray
    gain: complex = 1 + 0j
    delay_samples: float = 0.0
    frequency_offset: float = 0.0
    clock_ppm: float = 0.0
    swapped: bool = False
    repeats: float = 1.0
    clipped: float = 0.0
    dropped: int = 0

    def __getitem__(self, rows: slice | np.ndarray) -> "Aligned":
        return replace(self, x=self.x[rows], y=self.y[rows], carrier=self.carrier[rows])

    def mirror(self) -> np.ndarray:
        """Return the conjugate of what was received, with the same carrier taken out as for `y`."""
        return (self.y * self.carrier).conj() / self.carrier


def align(sent: Column, received: Column) -> Aligned:
    """Return the aligned pairs, or raise if the recordings have nothing in common."""
    for role, column in (("sent", sent), ("received", received)):
        if column.size < MIN_OVERLAP:
            raise E2EError(
                f"the {role} recording has {column.size} samples; aligning needs {MIN_OVERLAP}"
            )
    for match in matches(received, sent):
        if match.strength > _MIN_STRENGTH and (aligned := _follow(sent, received, match)):
            return aligned
    raise E2EError(
        "the recordings are unrelated: the sent waveform is nowhere in the received one, "
        "down to an "
        "SNR of about -14 dB; check the files, and that their sample rates are the same"
    )


def _cyclic(column: Column, start: int, stop: int) -> np.ndarray:
    """Read `column` as if it were played in a loop."""
    if column.size <= MAX_PAIRS:
        return column.head(MAX_PAIRS).take(np.arange(start, stop), mode="wrap")
    start, stop = start % column.size, start % column.size + stop - start
    pieces = [column.read(start, min(stop, column.size))]
    return np.concatenate(
        pieces + ([column.read(0, stop - column.size)] if stop > column.size else [])
    )


def _blocks(product: np.ndarray, size: int) -> np.ndarray:
    return np.add.reduceat(
        product, np.arange(0, max(1, len(product) - size // 2), size), dtype=complex
    )


def _follow(sent: Column, received: Column, match: Match) -> Aligned | None:
    """Grow `match` over all of the stretch for which it holds."""
    anchor = match.anchor + match.lag
    first = max(0, anchor - MAX_PAIRS // 4)
    raw = received.read(first, min(received.size, first + MAX_PAIRS))
    raw = swap(raw) if match.swapped else raw
    x = _cyclic(sent, first - match.lag, first - match.lag + len(raw))
    good = np.isfinite(x) & np.isfinite(raw)
    x, raw = np.where(good, x, 0), np.where(good, raw, 0)
    turn = _phasors(match.frequency * np.arange(len(raw)))
    size = int(np.clip(_BLOCK_SNR / match.strength, 4096, 2**15))
    size = min(size, max(MIN_OVERLAP, min(sent.size, len(raw)) // 2))
    blocks, lags = _track(
        centred(raw) * turn.conj(), centred(x), size, anchor - first, match.strength
    )
    if not len(blocks):
        return None
    start, stop = (
        blocks[0] * size,
        len(raw) if (blocks[-1] + 2) * size > len(raw) else (blocks[-1] + 1) * size,
    )
    # Unless the file was looped, the stretch ends where the file does.
    origin, slack = match.lag - first, 1.25 * size
    edges = origin + sent.size * np.arange(
        (start - origin) // sent.size - 1, (stop - origin) // sent.size + 3
    )
    start = next(
        (e for e in edges if abs(e - start) < slack and e >= 0 and (start or e < sent.size / 2)),
        start,
    )
    stop = next((e for e in edges[::-1] if abs(e - stop) < slack and start < e <= len(raw)), stop)
    # Two transmissions may share a preamble and nothing else.
    overlap = min(len(raw), origin + sent.size) - max(origin, 0)
    if match.strength < 0.25 and stop - start < min(overlap / 2, 8 * size):
        return None
    drift, offset = _line(lags, (blocks + 0.5) * size)
    if drift:
        raw = np.resize(Resampler([-offset], [1], 1 + drift)(np.pad(raw, (0, 4096))), len(raw))
    begins = max(e for e in edges if e <= start)
    if begins < start and (stop - start) > 1.05 * sent.size:
        begins += sent.size  # a looped file's delay is to its first whole playing
    rows = slice(start, stop)
    delay = first + begins + (offset + drift * begins if drift else 0)
    aligned = _settle(x[rows], raw[rows], first + start, match, size)
    aligned = replace(
        aligned,
        delay_samples=float(delay + aligned.delay_samples),
        clock_ppm=drift * 1e6,
        repeats=(stop - start) / sent.size,
        dropped=int((~good[rows]).sum()),
    )[good[rows]]
    return aligned if np.mean(abs(aligned.y - aligned.y.mean()) ** 2) < 1 / _MIN_STRENGTH else None


def _phasors(turns: np.ndarray) -> np.ndarray:
    angles = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
    return np.cos(angles) + np.complex64(1j) * np.sin(angles)


def _track(
    y: np.ndarray, x: np.ndarray, size: int, anchor: int, strength: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the unbroken run of blocks around `anchor` that agree, and the lag in each."""
    count, padded = len(y) // size, np.pad(y, 4096)
    found: dict[int, float] = {}

    def look(block: int, guess: float) -> float | None:
        whole, own = int(np.clip(round(guess), -4096, 4096)), x[block * size : (block + 1) * size]
        seen = padded[4096 + block * size + whole :][:size]
        lag, gain = fine_peak(seen, own, 3 + size // 4096)
        power, energy = float(np.vdot(own, own).real), float(np.vdot(seen, seen).real)
        if power < 0.01 * size:  # a pause in the sent file says nothing either way
            return guess
        return (
            whole + lag if abs(gain) ** 2 * power > max(strength / 6, 12 / size) * energy else None
        )

    near = range(min(anchor // size, count - 1), min((anchor + 2**15) // size + 1, count))
    centre = next((block for block in near if look(block, 0.0) is not None), None)
    if centre is not None:
        for onward in (range(centre, count), range(centre, -1, -1)):
            lag: float | None = found.get(centre, 0.0)
            for block in onward:
                if (lag := look(block, lag or 0.0)) is None:
                    break
                found[block] = lag
    return np.array(sorted(found), int), np.array([found[block] for block in sorted(found)])


def _line(values: np.ndarray, times: np.ndarray) -> tuple[float, float]:
    """Return the slope and offset of `values`, or zeros if the slope is small or unsure."""
    if len(values) < 4:
        return 0.0, 0.0
    (slope, offset), covariance = np.polyfit(times, values, 1, cov=True)
    clear = abs(slope) > 5 * covariance[0, 0] ** 0.5 and abs(slope) * np.ptp(times) > 0.05
    return (float(slope), float(offset)) if clear else (0.0, 0.0)


def _settle(x: np.ndarray, raw: np.ndarray, first: int, match: Match, size: int) -> Aligned:
    """Take out the carrier, fractional delay and gain. `raw` starts at sample `first`."""
    level = float(np.sqrt(np.mean(abs(x) ** 2, dtype=float)))
    x, time = x / np.float32(level), np.arange(len(x))
    steady = raw - np.complex64(raw.mean(dtype=complex))
    product = steady * (x - x.mean()).conj() * _phasors(-match.frequency * time)
    step = max(1, len(x) // 2**14)
    frequency = match.frequency + tone(_blocks(product, step))[0] / step
    frequency = frequency if abs(frequency) * len(x) > 0.01 else 0.0
    turn = _phasors(frequency * time)
    sums = _blocks(steady * x.conj() * turn.conj(), size)
    wander = np.unwrap(np.angle(sums * sums.sum().conjugate()))
    if len(sums) > 3 and wander.std() > max(0.03, 2 * np.diff(wander).std()):
        turn *= _phasors(np.interp(time, (np.arange(len(sums)) + 0.5) * size, wander) / (2 * np.pi))
    rows, y = slice(2**17), raw * turn.conj()
    plain = (steady * turn.conj())[rows]
    lag, rails = (
        fine_peak(plain, x[rows])[0],
        [fine_peak(plain, rail[rows])[0] for rail in (x.real, x.imag)],
    )
    # If I and Q have different delays, no fraction is the delay of both.
    if abs(lag) < 0.02 or (abs(rails[0] - rails[1]) > _SKEWED_SAMPLES and match.strength > 0.2):
        lag = max(range(-3, 4), key=lambda whole: abs(np.vdot(x[rows], np.roll(plain, -whole))))
    rails_seen = abs(raw.view(np.float32))
    clipped = float(np.mean(rails_seen >= 0.999 * rails_seen.max()))
    if lag:
        count = fft.next_fast_len(len(y) + 64)
        y = fft.ifft(fft.fft(y, count) * _phasors(fft.fftfreq(count) * lag))[: len(y)]
        turn *= np.complex64(np.exp(2j * np.pi * frequency * lag))
    spread = x - x.mean()
    gain = complex(np.sum(spread.conj() * y, dtype=complex) / np.sum(abs(spread) ** 2, dtype=float))
    at_start = gain / level * np.exp(-2j * np.pi * frequency * first)
    return Aligned(
        x,
        y / np.complex64(gain),
        turn * np.complex64(gain),
        complex(at_start),
        lag,
        float(frequency),
        swapped=match.swapped,
        clipped=clipped,
    )

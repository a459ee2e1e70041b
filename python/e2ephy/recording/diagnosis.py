"""What a link does to a signal, measured on aligned pairs and put in plain words."""

import math
from dataclasses import dataclass, field

import numpy as np

from e2ephy.recording.aligned import REACH, Aligned
from e2ephy.recording.correlation import correlate, fine_peak
from e2ephy.recording.forward import explain, studied, studied_rows
from e2ephy.recording.variation import noise_changes

_BINS, _BIN_SAMPLES = 24, 12
_AUDIBLE_DB = -35.0  # anything weaker, relative to the signal, is not worth a finding
_FAR_ECHO = 2048
_NAMED_BREAKS = 100


def _db(power: float) -> float:
    return 10 * math.log10(max(power, 1e-12))


@dataclass
class Diagnosis:
    """Levels are in dB relative to the received signal. `curve` is (amplitude, gain) for AM/AM."""

    figures: dict[str, float | bool | None] = field(default_factory=dict)
    findings: list[str] = field(default_factory=list)
    curve: tuple[np.ndarray, np.ndarray] = (np.zeros(0), np.zeros(0))


def diagnose(pairs: Aligned, equalised: np.ndarray) -> Diagnosis:
    """Study `pairs`, whose `y` gives `equalised` once its linear memory is removed."""
    result = Diagnosis()
    result.figures = {
        "delay_samples": round(pairs.delay_samples, 2),
        "gain_db": _db(abs(pairs.gain) ** 2),
        "phase_deg": math.degrees(np.angle(pairs.gain)),
        "frequency_offset": pairs.frequency_offset,
        "clock_ppm": pairs.clock_ppm,
        "swapped_iq": pairs.swapped,
    }
    say = result.findings.append
    if pairs.swapped:
        say("Swapped I and Q: the received rails are exchanged.")
    if pairs.frequency_offset:
        say(f"Frequency offset: {pairs.frequency_offset:.3g} cycles a sample.")
    if pairs.clock_ppm:
        say(f"Clock offset: {pairs.clock_ppm:.1f} ppm.")
    if pairs.repeats > 1.05:
        say(f"Looped: the sent file plays {pairs.repeats:.1f} times.")
    if pairs.dropped:
        say(f"Not finite: {pairs.dropped} samples were dropped.")
    result.figures["breaks"] = len(pairs.breaks)
    result.findings += changes(pairs, equalised)
    _linear_faults(pairs, result)
    _amplifier(pairs[pairs.inner], equalised[pairs.inner], result)
    return result


def changes(pairs: Aligned, equalised: np.ndarray) -> list[str]:
    """Return a finding for each break in the capture, and for each change in its noise."""
    more = len(pairs.breaks) - _NAMED_BREAKS
    rest = [f"Break: {more:,} more follow."] if more > 0 else []
    return [*pairs.breaks[:_NAMED_BREAKS], *rest, *noise_changes(pairs, equalised)]


def _linear_faults(whole: Aligned, result: Diagnosis) -> None:
    """See how much of y each kind of fault explains."""
    pairs, rows = studied(whole)
    levels, error = explain(pairs, rows)
    x, noise = pairs.x[rows], float(np.mean(abs(error) ** 2))
    # An echo may come from samples that lie before those that were studied.
    errors = np.zeros(len(whole.x), np.complex64)
    errors[studied_rows(whole)[rows]] = error
    echoes = abs(correlate(errors, whole.x) / len(x)) ** 2
    # In an oversampled signal, neighbouring errors are alike, so chance explains more.
    chance = max(noise / len(x), float(echoes[_FAR_ECHO // 8 : _FAR_ECHO // 4].mean()))
    found = {
        name: _db(level)
        for name, (level, taps, left) in levels.items()
        if level > (2 * taps + 15) * max(chance, left / len(x)) and _db(level) > _AUDIBLE_DB
    }
    signal = sum(levels[name][0] for name in ("signal", "image", "memory"))
    result.figures |= {"snr_db": _db(signal / max(noise, 1e-9))}
    result.figures |= {f"{name}_db": found.get(name) for name in levels if name != "signal"}
    if "dc" in found:
        result.findings.append(f"DC offset: at {found['dc']:.0f} dB.")
    _rails(pairs, "image" in found, result)
    if "memory" in found:
        result.findings.append(
            f"Memory: echoes or filtering at {found['memory']:.0f} dB, which the equaliser removes."
        )
    echoes = echoes[: min(_FAR_ECHO, len(x) // 2)]
    if echoes.max() > max(25 * chance, 10 ** (_AUDIBLE_DB / 10)) and echoes.argmax() > REACH:
        result.findings.append(
            f"Echo: at {_db(echoes.max()):.0f} dB, {echoes.argmax()} samples late, beyond the "
            "equaliser's reach."
        )


def _q_over_i(rails: list[tuple[float, complex]], bias: complex) -> tuple[float, complex]:
    """Return Q's lag and gain relative to I's, given each rail's own and their `bias` by chance."""
    (i_lag, i_gain), (q_lag, q_gain) = rails
    return q_lag - i_lag, q_gain / (i_gain or 1e-9) * (1 + bias) / (1.000001 - bias)


def _rails(pairs: Aligned, has_image: bool, result: Diagnosis) -> None:
    """Compare the paths of I and of Q, at whichever end they differ more."""
    result.figures |= {"iq_gain_db": 0.0, "iq_phase_deg": 0.0, "iq_skew_samples": 0.0}
    if not has_image or min(pairs.x.real.std(), pairs.x.imag.std()) < 0.1:
        return
    raw, sent = pairs.y * pairs.carrier, pairs.x * pairs.carrier
    at_sender = [fine_peak(pairs.y, rail) for rail in (pairs.x.real + 0j, 1j * pairs.x.imag)]
    at_receiver = [fine_peak(rail - rail.mean(), sent) for rail in (raw.real + 0j, 1j * raw.imag)]
    # By chance, a finite stretch of I is slightly like its Q. Each end sees that in its own way.
    likeness = [np.mean(each**2) / np.mean(abs(each) ** 2) for each in (pairs.x, sent)]
    views = _q_over_i(at_sender, 1j * likeness[0].imag), _q_over_i(at_receiver, likeness[1].conj())
    skew, ratio = max(views, key=lambda view: abs(view[0]) + abs(view[1] - 1) / abs(view[1] + 1))
    gain_db, phase_deg = _db(abs(ratio) ** 2), math.degrees(np.angle(ratio))
    result.figures |= {"iq_gain_db": gain_db, "iq_phase_deg": phase_deg, "iq_skew_samples": skew}
    if abs(skew) > 0.05:
        result.findings.append(
            f"I/Q skew: Q {'lags' if skew > 0 else 'leads'} I by {abs(skew):.2f} samples."
        )
    if abs(skew) <= 0.05 or abs(gain_db) > 0.3 or abs(phase_deg) > 2:
        result.findings.append(f"I/Q imbalance: {gain_db:+.1f} dB and {phase_deg:+.1f}°.")


def _amplifier(pairs: Aligned, y: np.ndarray, result: Diagnosis) -> None:
    """Measure the gain in bins of the sent amplitude."""
    amplitude = abs(pairs.x)
    bins = np.minimum((amplitude * _BINS / amplitude.max()).astype(int), _BINS - 1)
    product = y * pairs.x.conj()
    count, power, real, imag, energy = (
        np.bincount(bins, values, _BINS)
        for values in (None, amplitude**2, product.real, product.imag, abs(y) ** 2)
    )
    full = (count >= _BIN_SAMPLES) & (power > 0)
    count, power, energy = count[full], power[full], energy[full]
    gain = (real + 1j * imag)[full] / power
    doubt = np.sqrt(np.maximum(energy - abs(gain) ** 2 * power, 0) / count / power)
    small = np.cumsum(count) <= max(count[0], count.sum() / 2)
    gain /= np.average(gain[small], weights=power[small])
    result.curve = np.sqrt(power / count), gain
    # The highest amplitude at which the gain is known well enough to speak of.
    top = max(np.flatnonzero(doubt < 0.03), default=None)
    loudest = 1 if top is None else gain[top]
    compression_db, turn_deg = _db(abs(loudest) ** -2), math.degrees(np.angle(loudest))
    result.figures |= {
        "compression_db": compression_db,
        "am_pm_deg": turn_deg,
        "clipped_share": pairs.clipped,
    }
    if top is None:
        return
    where = f"at {result.curve[0][top]:.1f} times the rms"
    margin = 3 * math.hypot(doubt[top], doubt[small].min())
    if abs(compression_db) > 0.3 and abs(abs(gain[top]) - 1) > margin:
        name, verb = ("Compression", "falls") if compression_db > 0 else ("Expansion", "rises")
        result.findings.append(
            f"{name} (AM/AM): the gain {verb} by {abs(compression_db):.1f} dB {where}."
        )
    if abs(turn_deg) > 2 and abs(math.radians(turn_deg)) > margin:
        result.findings.append(f"AM/PM: the phase moves by {turn_deg:+.1f}° {where}.")
    if pairs.clipped * len(y) > 10 and pairs.clipped > 1e-3 and compression_db > 0.1:
        result.findings.append(
            f"Clipping: {pairs.clipped:.1%} of the received values lie at the limit; lower "
            "the receive gain."
        )

"""GNU Radio's own radio blocks, set up from what each device says that it accepts.

The drivers log a frequency or a gain that they cannot have, and carry on with another. Here that is
an error. The package does not import this module, so gr-uhd and gr-soapy stay optional.
"""

import math
from collections.abc import Sequence
from typing import Any
from weakref import WeakValueDictionary

from e2ephy.errors import E2EError

_MISTUNED = 1e-3  # of the sample rate; a USRP's digital mixer is far finer
_hackrfs: WeakValueDictionary[str, Any] = WeakValueDictionary()  # open blocks, by their arguments


def tune_usrp(usrp: Any, freq: float, side: int) -> None:
    """Centre a USRP source or sink on `freq`, with its local oscillator (LO) out of band if it can.

    The LO goes up to a sample rate above `freq`, or below it if `side` is -1. A digital mixer makes
    up the difference, and only has room within the master clock and the analogue filter. A B200
    above 15.36 MS/s has none, and gets no offset. Set the sample rate first.

    Raises:
        E2EError: If the device cannot tune to `freq`.
    """
    from gnuradio import uhd  # type: ignore[attr-defined]

    rate = usrp.get_samp_rate()
    room = (min(usrp.get_clock_rate(0), usrp.get_bandwidth(0)) - rate) / 2
    for offset in (min(rate, room), 0) if room >= rate / 2 else (0,):
        usrp.set_center_freq(uhd.tune_request(freq, side * offset), 0)
        if abs(usrp.get_center_freq(0) - freq) < _MISTUNED * rate:
            return
    raise E2EError(
        f"freq is {freq:,.0f}; the nearest on this USRP is {usrp.get_center_freq(0):,.0f}"
    )


def soapy_sink(
    driver: str, device: str, samp_rate: float, freq: float, gain: float, antenna: str = ""
) -> Any:
    """Return gr-soapy's sink for complex64 samples, with an analogue filter that passes them.

    Args:
        driver: SoapySDR's name for it, such as "plutosdr" or "hackrf".
        device: Arguments that pick one, such as "serial=1234" or "hostname=pluto.local".
        samp_rate: Samples a second.
        freq: In hertz.
        gain: Overall, in decibels on the driver's own scale.
        antenna: The port. If empty, the driver's default.

    Raises:
        E2EError: If there is no such device, it cannot send, or it refuses a setting. The text
            lists what it accepts.
    """
    return _open("sink", driver, device, samp_rate, freq, gain, antenna)


def soapy_source(
    driver: str, device: str, samp_rate: float, freq: float, gain: float, antenna: str = ""
) -> Any:
    """Return gr-soapy's source, with automatic gain control off. See `soapy_sink`."""
    return _open("source", driver, device, samp_rate, freq, gain, antenna)


def set_soapy_freq(radio: Any, freq: float) -> None:
    """Tune a gr-soapy block, or raise `E2EError` if `freq` is out of its range."""
    radio.set_frequency(0, _accepted("freq", freq, radio.get_frequency_range(0)))


def set_soapy_gain(radio: Any, gain: float) -> None:
    """Set a gr-soapy block's overall gain, or raise `E2EError` if that is out of its range."""
    radio.set_gain(0, _accepted("the gain", gain, [radio.get_gain_range(0)]))


def _open(
    kind: str, driver: str, device: str, samp_rate: float, freq: float, gain: float, antenna: str
) -> Any:
    from gnuradio import soapy  # type: ignore[attr-defined]

    try:
        radio = getattr(soapy, kind)(f"driver={driver}", "fc32", 1, device, "", [""], [""])
    except (RuntimeError, ValueError) as error:
        if "number of channels" in str(error):
            verb = "transmit" if kind == "sink" else "receive"
            raise E2EError(f"the {driver} device cannot {verb}") from None
        raise E2EError(
            f"cannot open the {driver} device ({error}); 'gr-e2e doctor --devices' lists radios"
        ) from None
    is_hackrf = "hackrf" in driver  # gr-soapy cannot ask whether a device is full duplex
    if is_hackrf and device in _hackrfs:
        raise E2EError(
            "one HackRF cannot send and receive at once; give each direction its own radio, by "
            "its driver or with serial=... in its device arguments"
        )
    if antenna and antenna not in (ports := radio.list_antennas(0)):
        raise E2EError(f"the antenna is {antenna!r}; the {driver} device has {', '.join(ports)}")
    if antenna:
        radio.set_antenna(0, antenna)
    rates = radio.get_sample_rate_range(0)
    radio.set_sample_rate(0, _accepted("samp_rate", samp_rate, rates))
    if filters := radio.get_bandwidth_range(0):  # 0 is not automatic: a Pluto takes it for 200 kHz
        wide = [max(each.minimum(), samp_rate) for each in filters if each.maximum() >= samp_rate]
        radio.set_bandwidth(0, min(wide, default=samp_rate))
    set_soapy_freq(radio, freq)
    if radio.has_gain_mode(0):
        radio.set_gain_mode(0, False)
    set_soapy_gain(radio, gain)
    if is_hackrf:
        _hackrfs[device] = radio
    return radio


def _accepted(name: str, value: float, ranges: Sequence[Any]) -> float:
    spans = [(each.minimum(), each.maximum()) for each in ranges] or [(-math.inf, math.inf)]
    if any(low <= value <= high for low, high in spans):
        return value
    nearest = sorted(sorted(spans, key=lambda span: min(abs(end - value) for end in span))[:2])
    listed = (" to ".join(f"{end:,.10g}" for end in dict.fromkeys(span)) for span in nearest)
    raise E2EError(
        f"{name} is {value:,.10g}; the radio takes {' or '.join(listed)}"
        + (", among others" if spans[2:] else "")
    )

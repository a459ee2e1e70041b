"""The description of a simulated channel."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from e2ephy.channels.profiles import PROFILES
from e2ephy.errors import E2EError
from e2ephy.validation import Settings
from e2ephy.yamlfile import read_settings

_LONGEST_PATH = 1000  # symbols


def _as_complex(value: Any) -> Any:
    """Take a complex number as people write one: 0.1+0.2j, "0.1 + 0.2i" or a real number."""
    try:
        number = complex(str(value).replace(" ", "").replace("i", "j"))
    except (TypeError, ValueError):
        raise ValueError("expected a complex number such as 0.1+0.2j") from None
    if not abs(number) <= 1e3:
        raise ValueError("expected a magnitude of at most 1000")
    return number


def _as_profile(value: Any) -> str | None:
    """Take a profile's name in any case, such as tdl_a or TDLA."""
    names = {name.replace("-", ""): name for name in PROFILES} | {"": None, "NONE": None}
    if (name := "".join(filter(str.isalnum, str(value).upper()))) not in names:
        raise ValueError(f"expected one of {', '.join(PROFILES)}")
    return names[name]


def _as_pairs(value: Any) -> Any:
    return list(value.items()) if isinstance(value, Mapping) else value


def _by_offset(pairs: tuple[tuple[float, float], ...]) -> tuple[tuple[float, float], ...]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("expected each offset once")
    return tuple(sorted(pairs))


def _as_list(value: Any) -> Any:
    return value.strip("[]() ").split(",") if isinstance(value, str) else value


def _passing_the_carrier(taps: tuple[complex, ...]) -> tuple[complex, ...]:
    if taps and not abs(sum(taps)) > 0.01 * sum(map(abs, taps)):
        raise ValueError("expected taps whose sum, the gain at the carrier, is not near 0")
    return taps


Level = tuple[Annotated[float, Field(ge=1e-3, le=1e12)], Annotated[float, Field(ge=-300, le=30)]]
Spectrum = Annotated[tuple[Level, ...], BeforeValidator(_as_pairs), AfterValidator(_by_offset)]
Complex = Annotated[Any, BeforeValidator(_as_complex)]
Echo = tuple[Annotated[float, Field(ge=0, le=64)], Complex]
Taps = Annotated[
    tuple[Complex, ...],
    Field(max_length=32),
    BeforeValidator(_as_list),
    AfterValidator(_passing_the_carrier),
]


class ChannelSettings(Settings):
    """Impairments, in the order in which they act. The defaults leave the signal as it is.

    Levels are relative to the rms of a signal at full drive, before the amplifier. Frequencies are
    in cycles a symbol, which is hertz over the symbol rate, unless their names say otherwise.
    """

    taps_before: Taps = Field((), description="A filter at the sample rate, before the amplifier")
    saturation: float | None = Field(
        None, gt=0, description="Rapp amplifier's output limit, in rms"
    )
    smoothness: float = Field(2.0, ge=0.1, le=20, description="Rapp amplifier's p")
    am_pm_rad: float = Field(0.0, description="Amplifier's phase shift, deep in saturation")
    taps_after: Taps = Field((), description="A filter at the sample rate, after the amplifier")
    phase_noise_rad: float = Field(0.0, ge=0, description="Rms phase, drawn afresh for each symbol")
    phase_walk_rad: float = Field(0.0, ge=0, description="Rms step of the phase in each symbol")
    phase_noise_dbc_hz: Spectrum = Field((), description="(offset in Hz, dBc/Hz) pairs")
    profile: Annotated[str | None, BeforeValidator(_as_profile)] = Field(
        None, description="Paths that each fade: EPA, EVA, ETU, or TDL-A to TDL-E"
    )
    delay_spread_ns: float | None = Field(
        None, gt=0, description="The profile's, rms; by default its own, or 100 for a TDL"
    )
    symbol_rate_hz: float = Field(
        1e7, ge=1, le=1e12, description="Scales the profile's delays and the phase noise's offsets"
    )
    delay_samples: float = Field(0.0, ge=0, le=1e7, description="Delay, whole or fractional")
    clock_ppm: float = Field(0.0, ge=-1e3, le=1e3, description="How fast the receiver's clock runs")
    echoes: tuple[Echo, ...] = Field(
        (), max_length=16, description="(delay in symbols, gain) pairs"
    )
    frequency_offset: float = Field(0.0, ge=-0.5, le=0.5, description="Carrier offset")
    phase_rad: float = Field(0.0, description="Carrier phase")
    doppler: float = Field(0.0, ge=0, le=0.5, description="Largest Doppler shift of the fading")
    rice_k_db: float = Field(10.0, ge=-100, le=100, description="Flat fading's Rice factor")
    interferer_db: float | None = Field(None, le=60, description="Power of a tone")
    interferer_frequency: float = Field(0.1234, description="Frequency of that tone")
    esn0_db: float | None = Field(None, ge=-60, le=300, description="Es/N0 at full drive")
    iq_skew_samples: float = Field(0.0, ge=-4, le=4, description="How far Q lags I")
    iq_gain_db: float = Field(0.0, ge=-20, le=20, description="Gain of Q over I")
    iq_phase_deg: float = Field(0.0, ge=-45, le=45, description="Q's error from a right angle")
    dc: Complex = Field(0j, description="DC offset, in rms")
    swap_iq: bool = Field(False, description="Exchange I and Q")
    gain_db: float = Field(0.0, ge=-200, le=200, description="Gain on signal and noise")
    adc_bits: int | None = Field(None, ge=1, le=24, description="Quantise and clip to ±1")
    seed: int = Field(0, ge=0, description="Seed of all that is random")

    @model_validator(mode="after")
    def _paths_fit(self) -> "ChannelSettings":
        if self.delay_spread_ns and not self.profile:
            raise ValueError("delay_spread_ns needs a profile, such as TDL-A")
        last_ns = (
            PROFILES[self.profile].delays_ns(self.delay_spread_ns).max() if self.profile else 0
        )
        if (symbols := last_ns * 1e-9 * self.symbol_rate_hz) > _LONGEST_PATH:
            raise ValueError(
                f"{self.profile}'s last path is {symbols:.0f} symbols late, and the limit is "
                f"{_LONGEST_PATH}; lower symbol_rate_hz or delay_spread_ns"
            )
        return self


PRESETS: dict[str, dict[str, Any]] = {
    "awgn": {},
    "amplifier": {"saturation": 1.6, "am_pm_rad": 0.5},
    "phase_noise": {"phase_noise_rad": 0.05},
    "interferer": {"interferer_db": -14.0},
    "oscillator": {"phase_noise_dbc_hz": {1e3: -75, 1e5: -85, 1e6: -110, 1e7: -130}},
    "rayleigh": {"doppler": 2e-5, "rice_k_db": -100},
    "rician": {"doppler": 2e-5},
    # At 10 million symbols a second, these have TS 36.104's Doppler shifts of 5, 70 and 300 Hz.
    "epa": {"profile": "EPA", "doppler": 5e-7},
    "eva": {"profile": "EVA", "doppler": 7e-6},
    "etu": {"profile": "ETU", "doppler": 3e-5},
    **{f"tdl_{each}": {"profile": f"TDL-{each}", "doppler": 7e-6} for each in "abcde"},
}

ChannelSource = str | os.PathLike[str] | Mapping[str, Any] | ChannelSettings


def channel_settings(source: ChannelSource, **changes: Any) -> ChannelSettings:
    """Return the settings of a preset's name, a YAML file or a mapping, with `changes` made."""
    if isinstance(source, ChannelSettings):
        values = source.model_dump()
    elif isinstance(source, Mapping):
        values = dict(source)
    elif (name := os.fspath(source).lower().replace("-", "_")) in PRESETS:
        values = PRESETS[name]
    elif (path := Path(source).expanduser()).is_file():
        values = read_settings(path)
    else:
        raise E2EError(
            f"the channel {os.fspath(source)!r} is neither a YAML file nor one of "
            f"{', '.join(PRESETS)}"
        )
    return ChannelSettings(**values | changes)


def amplifier_alone(settings: ChannelSettings, **changes: Any) -> ChannelSettings:
    """Return the amplifier of `settings` with its filters, no other impairment, and `changes`."""
    names = {"taps_before", "saturation", "smoothness", "am_pm_rad", "taps_after"}
    return channel_settings(settings.model_dump(include=names), **changes)

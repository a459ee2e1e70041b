"""The description of a simulated channel."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from e2ephy.errors import E2EError
from e2ephy.validation import Settings
from e2ephy.yamlfile import read_settings


def _as_complex(value: Any) -> Any:
    """Take a complex number as people write one: 0.1+0.2j, "0.1 + 0.2i" or a real number."""
    try:
        number = complex(str(value).replace(" ", "").replace("i", "j"))
    except (TypeError, ValueError):
        raise ValueError("expected a complex number such as 0.1+0.2j") from None
    if not abs(number) <= 1e3:
        raise ValueError("expected a magnitude of at most 1000")
    return number


Complex = Annotated[Any, BeforeValidator(_as_complex)]
Echo = tuple[Annotated[float, Field(ge=0, le=64)], Complex]


class ChannelSettings(Settings):
    """Impairments, in the order in which they act. The defaults leave the signal as it is.

    Levels are relative to the rms of a signal at full drive, before the amplifier. Frequencies are
    in cycles a symbol: hertz over the symbol rate.
    """

    saturation: float | None = Field(
        None, gt=0, description="Rapp amplifier's output limit, in rms"
    )
    smoothness: float = Field(2.0, ge=0.1, le=20, description="Rapp amplifier's p")
    am_pm_rad: float = Field(0.0, description="Amplifier's phase shift, deep in saturation")
    phase_noise_rad: float = Field(0.0, ge=0, description="Rms phase, drawn afresh for each symbol")
    phase_walk_rad: float = Field(0.0, ge=0, description="Rms step of the phase in each symbol")
    delay_samples: float = Field(0.0, ge=0, le=1e7, description="Delay, whole or fractional")
    clock_ppm: float = Field(0.0, ge=-1e3, le=1e3, description="How fast the receiver's clock runs")
    echoes: tuple[Echo, ...] = Field(
        (), max_length=16, description="(delay in symbols, gain) pairs"
    )
    frequency_offset: float = Field(0.0, ge=-0.5, le=0.5, description="Carrier offset")
    phase_rad: float = Field(0.0, description="Carrier phase")
    doppler: float = Field(0.0, ge=0, le=0.5, description="Largest Doppler shift of flat fading")
    rice_k_db: float = Field(10.0, ge=-100, le=100, description="Direct over scattered power")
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


PRESETS: dict[str, dict[str, Any]] = {
    "awgn": {},
    "amplifier": {"saturation": 1.6, "am_pm_rad": 0.5},
    "phase_noise": {"phase_noise_rad": 0.05},
    "interferer": {"interferer_db": -14.0},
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

"""The simulated channel, for the block and for symbol-level studies alike."""

import math

import numpy as np

from e2ephy.channels import impairments
from e2ephy.channels.amplifier import Amplifier
from e2ephy.channels.fading import FADING_STEP, RAYS, SelectiveFading
from e2ephy.channels.oscillators import Oscillator, SymbolPhase
from e2ephy.channels.profiles import PROFILES
from e2ephy.channels.settings import ChannelSettings, channel_settings
from e2ephy.dsp.phasors import phasors
from e2ephy.dsp.pulse import TX_RMS
from e2ephy.dsp.resampling import Resampler
from e2ephy.errors import E2EError


class Simulator:
    """A stream through the impairments of `settings`. Its output does not depend on the splits.

    Args:
        sps: Samples a symbol. Sample 0 is taken to be the centre of a symbol.
        level: The rms of the input at full drive. By default, 1 for symbols (sps = 1) and the
            transmitter's level for samples.
    """

    def __init__(self, settings: ChannelSettings, sps: int = 1, level: float | None = None) -> None:
        if sps not in range(1, 65):
            raise E2EError(
                f"sps is {sps!r}; expected a whole number of samples a symbol from 1 to 64"
            )
        if level is not None and not 0 < level < math.inf:
            raise E2EError(f"level is {level!r}; expected the input's rms, above 0")
        self._settings, self._sps = settings, int(sps)
        self._level = level or (1.0 if sps == 1 else TX_RMS)
        self._amplifier = Amplifier(settings, self._level)
        seeds = np.random.SeedSequence(settings.seed).spawn(5)
        rngs = (np.random.Generator(np.random.SFC64(seed)) for seed in seeds)
        self._noise, jitter, walk, rays, oscillator = rngs
        kinds = (settings.phase_noise_rad, False, jitter), (settings.phase_walk_rad, True, walk)
        self._phases: list[SymbolPhase | Oscillator] = [
            SymbolPhase(rms, walks, self._sps, rng) for rms, walks, rng in kinds if rms
        ]
        rate_hz = settings.symbol_rate_hz * sps
        if settings.phase_noise_dbc_hz:
            self._phases.append(Oscillator(settings.phase_noise_dbc_hz, rate_hz, oscillator))
        self._fading = None
        if settings.profile:
            profile = PROFILES[settings.profile]
            lags = profile.delays_ns(settings.delay_spread_ns) * 1e-9 * rate_hz
            self._fading = SelectiveFading(profile, lags, settings.doppler / sps, rays)
        self._paths = None
        if settings.delay_samples or settings.clock_ppm or settings.echoes:
            paths = [(0.0, 1 + 0j), *settings.echoes]
            delays = [settings.delay_samples + symbols * sps for symbols, _ in paths]
            step = 1 / (1 + settings.clock_ppm * 1e-6)
            self._paths = Resampler(delays, [gain for _, gain in paths], step)
        # Each rail is delayed by at least 0, so that both come out at the same pace.
        skew = settings.iq_skew_samples
        self._rails = [Resampler([max(0, d), 0], [1, 0]) for d in (-skew, skew)] if skew else None
        bearings = 2 * np.pi * (np.arange(RAYS) + rays.random()) / RAYS
        self._ray_shifts = settings.doppler * np.cos(bearings)
        self._ray_phases = rays.random(RAYS)
        self._mixing = self._mixing_matrix()
        self._mixes = not np.array_equal(self._mixing, np.eye(2, 3))
        self._elapsed = 0

    @property
    def keeps_time(self) -> bool:
        """Whether each input sample gives exactly one output sample, at once."""
        return not (self._paths or self._fading or self._rails)

    def change(self, **values: float | None) -> None:
        """Change the noise, amplifier, carrier or interferer from the next sample on."""
        self._settings = channel_settings(self._settings, **values)

    def __call__(self, samples: np.ndarray) -> np.ndarray:
        """Return what arrives. Words (N, n) keep their shape if it `keeps_time`."""
        s, level = self._settings, self._level
        x = self._amplifier(np.array(samples, np.complex64).ravel(), s)
        if self._phases:
            x *= phasors(sum(phase.take(len(x)) for phase in self._phases) / (2 * np.pi))
        if self._fading:
            x = self._fading(x)
        if self._paths:
            x = self._paths(x)
        self._radiate(x)
        if s.esn0_db is not None:
            impairments.add_noise(x, level**2 * self._sps * 10 ** (-s.esn0_db / 10), self._noise)
        if self._rails:
            x = (self._rails[0](x.real) + 1j * self._rails[1](x.imag)).astype(np.complex64)
        if s.adc_bits or self._mixes:
            impairments.receive(x, self._mixing, 2.0 ** (s.adc_bits - 1) if s.adc_bits else 0.0)
        return x.reshape(np.shape(samples)) if self.keeps_time else x

    def _radiate(self, x: np.ndarray) -> None:
        """Apply the carrier, flat fading and the interferer, which follow the receiver's clock."""
        s, first = self._settings, self._elapsed
        self._elapsed += len(x)
        fades = s.doppler and not s.profile
        acts = s.frequency_offset or s.phase_rad or fades or s.interferer_db is not None
        if not (acts and len(x)):
            return
        time = np.arange(first, self._elapsed) / self._sps
        x *= phasors(s.frequency_offset * time + s.phase_rad / (2 * np.pi))
        if fades:
            step = max(FADING_STEP / s.doppler, 1 / self._sps)
            knots = np.arange(int(time[0] / step), int(time[-1] / step) + 2) * step
            rays = phasors((np.outer(knots, self._ray_shifts) + self._ray_phases).ravel())
            k = 10 ** (s.rice_k_db / 10)
            fading = (k**0.5 + rays.reshape(-1, RAYS).sum(1) / RAYS**0.5) / (1 + k) ** 0.5
            x *= np.interp(time, knots, fading)
        if s.interferer_db is not None:
            amplitude = np.float32(self._level * 10 ** (s.interferer_db / 20))
            x += amplitude * phasors(s.interferer_frequency * time)

    def _mixing_matrix(self) -> np.ndarray:
        s = self._settings
        gain, angle = 10 ** (s.iq_gain_db / 20), math.radians(s.iq_phase_deg)
        dc = s.dc * self._level
        q_row = [gain * math.sin(angle), gain * math.cos(angle), dc.imag]
        rows = np.array([[1, 0, dc.real], q_row])
        return 10 ** (s.gain_db / 20) * (rows[::-1] if s.swap_iq else rows)

id: e2e_channel
label: E2E Simulated Channel
category: '[Learned Modulation]'
flags:
- python
parameters:
- id: sps
  label: Samples a symbol
  dtype: int
  default: '2'
- id: level
  label: Input rms at full drive
  dtype: raw
  default: None
  hide: ${ 'part' if level == None else 'none' }
- id: esn0_db
  label: Es/N0 (dB)
  dtype: raw
  default: None
  hide: ${ 'part' if esn0_db == None else 'none' }
- id: symbol_rate_hz
  label: Symbol rate (Hz)
  dtype: real
  default: '10e6'
  hide: ${ 'none' if profile or phase_noise_dbc_hz else 'part' }
- id: seed
  label: Seed
  dtype: int
  default: '0'
  hide: ${ 'part' if seed == 0 else 'none' }
- id: saturation
  label: Saturation (x rms)
  dtype: raw
  default: None
  hide: ${ 'part' if saturation == None else 'none' }
  category: Amplifier
- id: smoothness
  label: Rapp p
  dtype: real
  default: '2.0'
  hide: ${ 'part' if smoothness == 2.0 else 'none' }
  category: Amplifier
- id: am_pm_rad
  label: AM/PM (rad)
  dtype: real
  default: '0.0'
  hide: ${ 'part' if am_pm_rad == 0.0 else 'none' }
  category: Amplifier
- id: taps_before
  label: Filter before (taps)
  dtype: raw
  default: ()
  hide: ${ 'part' if taps_before == () else 'none' }
  category: Amplifier
- id: taps_after
  label: Filter after (taps)
  dtype: raw
  default: ()
  hide: ${ 'part' if taps_after == () else 'none' }
  category: Amplifier
- id: frequency_offset
  label: Offset (cycles/symbol)
  dtype: real
  default: '0.0'
  hide: ${ 'part' if frequency_offset == 0.0 else 'none' }
  category: Oscillators
- id: phase_rad
  label: Phase (rad)
  dtype: real
  default: '0.0'
  hide: ${ 'part' if phase_rad == 0.0 else 'none' }
  category: Oscillators
- id: phase_noise_rad
  label: Phase noise (rad)
  dtype: real
  default: '0.0'
  hide: ${ 'part' if phase_noise_rad == 0.0 else 'none' }
  category: Oscillators
- id: phase_walk_rad
  label: Phase walk (rad/symbol)
  dtype: real
  default: '0.0'
  hide: ${ 'part' if phase_walk_rad == 0.0 else 'none' }
  category: Oscillators
- id: phase_noise_dbc_hz
  label: Spectrum (Hz, dBc/Hz)
  dtype: raw
  default: ()
  hide: ${ 'part' if phase_noise_dbc_hz == () else 'none' }
  category: Oscillators
- id: clock_ppm
  label: Clock offset (ppm)
  dtype: real
  default: '0.0'
  hide: ${ 'part' if clock_ppm == 0.0 else 'none' }
  category: Oscillators
- id: delay_samples
  label: Delay (samples)
  dtype: real
  default: '0.0'
  hide: ${ 'part' if delay_samples == 0.0 else 'none' }
  category: Path
- id: echoes
  label: Echoes (symbols, gain)
  dtype: raw
  default: ()
  hide: ${ 'part' if echoes == () else 'none' }
  category: Path
- id: profile
  label: Fading profile
  dtype: raw
  default: None
  options: [None, '"EPA"', '"EVA"', '"ETU"', '"TDL-A"', '"TDL-B"', '"TDL-C"', '"TDL-D"', '"TDL-E"']
  option_labels: [Flat, EPA, EVA, ETU, TDL-A, TDL-B, TDL-C, TDL-D, TDL-E]
  hide: ${ 'none' if profile else 'part' }
  category: Path
- id: delay_spread_ns
  label: Delay spread (ns)
  dtype: raw
  default: None
  hide: ${ 'part' if delay_spread_ns == None else 'none' }
  category: Path
- id: doppler
  label: Doppler (cycles/symbol)
  dtype: real
  default: '0.0'
  hide: ${ 'part' if doppler == 0.0 else 'none' }
  category: Path
- id: rice_k_db
  label: Rice K (dB)
  dtype: real
  default: '10.0'
  hide: ${ 'part' if rice_k_db == 10.0 else 'none' }
  category: Path
- id: interferer_db
  label: Interferer (dB)
  dtype: raw
  default: None
  hide: ${ 'part' if interferer_db == None else 'none' }
  category: Path
- id: interferer_frequency
  label: Interferer (cycles/symbol)
  dtype: real
  default: '0.1234'
  hide: ${ 'part' if interferer_frequency == 0.1234 else 'none' }
  category: Path
- id: iq_gain_db
  label: I/Q gain (dB)
  dtype: real
  default: '0.0'
  hide: ${ 'part' if iq_gain_db == 0.0 else 'none' }
  category: Front end
- id: iq_phase_deg
  label: I/Q phase (deg)
  dtype: real
  default: '0.0'
  hide: ${ 'part' if iq_phase_deg == 0.0 else 'none' }
  category: Front end
- id: iq_skew_samples
  label: I/Q skew (samples)
  dtype: real
  default: '0.0'
  hide: ${ 'part' if iq_skew_samples == 0.0 else 'none' }
  category: Front end
- id: dc
  label: DC (x rms)
  dtype: complex
  default: 0j
  hide: ${ 'part' if dc == 0j else 'none' }
  category: Front end
- id: swap_iq
  label: Swap I and Q
  dtype: bool
  default: 'False'
  hide: ${ 'part' if swap_iq == False else 'none' }
  category: Front end
- id: gain_db
  label: Gain (dB)
  dtype: real
  default: '0.0'
  hide: ${ 'part' if gain_db == 0.0 else 'none' }
  category: Front end
- id: adc_bits
  label: ADC (bits)
  dtype: raw
  default: None
  hide: ${ 'part' if adc_bits == None else 'none' }
  category: Front end
inputs:
- domain: stream
  dtype: complex
  label: in
outputs:
- domain: stream
  dtype: complex
  label: out
asserts:
- ${ sps >= 1 }
templates:
  imports: from gnuradio import e2e
  make: |-
    e2e.channel(
        sps=${sps},
        level=${level},
        esn0_db=${esn0_db},
        symbol_rate_hz=${symbol_rate_hz},
        seed=${seed},
        saturation=${saturation},
        smoothness=${smoothness},
        am_pm_rad=${am_pm_rad},
        taps_before=${taps_before},
        taps_after=${taps_after},
        frequency_offset=${frequency_offset},
        phase_rad=${phase_rad},
        phase_noise_rad=${phase_noise_rad},
        phase_walk_rad=${phase_walk_rad},
        phase_noise_dbc_hz=${phase_noise_dbc_hz},
        clock_ppm=${clock_ppm},
        delay_samples=${delay_samples},
        echoes=${echoes},
        profile=${profile},
        delay_spread_ns=${delay_spread_ns},
        doppler=${doppler},
        rice_k_db=${rice_k_db},
        interferer_db=${interferer_db},
        interferer_frequency=${interferer_frequency},
        iq_gain_db=${iq_gain_db},
        iq_phase_deg=${iq_phase_deg},
        iq_skew_samples=${iq_skew_samples},
        dc=${dc},
        swap_iq=${swap_iq},
        gain_db=${gain_db},
        adc_bits=${adc_bits})
  callbacks:
  - set_esn0_db(${esn0_db})
  - set_amplifier(${saturation}, ${am_pm_rad})
documentation: |-
  A simulated channel with true Gaussian noise. The defaults change nothing; None turns a part
  off.

  in: samples, or symbols if Samples a symbol is 1. out: what arrives.

  Levels are relative to the input's rms at full drive, before the amplifier: by default the
  Transmitter's, or 1 for symbols. A frequency in cycles a symbol is hertz over the symbol
  rate. Echoes is a list such as [(1.5, 0.2j)]. The filters before and after the amplifier give
  it memory. Each is a list of taps at the sample rate, such as [1, 0.25j, -0.1], and is scaled
  to unit gain at the carrier.

  A fading profile gives paths that each fade with the Doppler shift; at a shift of 0 they stay
  as they were drawn. Spectrum is the oscillator's phase noise, such as [(1e3, -75), (1e6, -110)].
  Symbol rate scales both.
file_format: 1

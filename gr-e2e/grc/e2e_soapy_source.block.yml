id: e2e_soapy_source
label: E2E Soapy Source
category: '[Learned Modulation]'
flags: [python, throttle]
parameters:
- {id: driver, label: Driver, dtype: string, default: plutosdr}
- {id: device, label: Device arguments, dtype: string, default: ''}
- {id: samp_rate, label: Sample rate (Hz), dtype: real, default: samp_rate}
- {id: freq, label: Frequency (Hz), dtype: real, default: 915e6}
- {id: gain, label: Gain (dB), dtype: real, default: '20'}
- {id: antenna, label: Antenna, dtype: string, default: '', hide: part}
outputs:
- {domain: stream, dtype: complex}
templates:
  imports: from gnuradio.e2e import radios
  make: radios.soapy_source(${driver}, ${device}, ${samp_rate}, ${freq}, ${gain}, ${antenna})
  callbacks:
  - radios.set_soapy_freq(self.${id}, ${freq})
  - radios.set_soapy_gain(self.${id}, ${gain})
documentation: |-
  GNU Radio's own SoapySDR source, with an analogue filter that suits the sample rate. A setting that
  the device lacks is an error, which names what it accepts. Automatic gain control is off.

  Driver: such as plutosdr, hackrf or rtlsdr. Device arguments: such as serial=1234.

  Antenna: leave it empty for the driver's default.
file_format: 1

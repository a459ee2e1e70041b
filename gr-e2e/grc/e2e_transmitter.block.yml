id: e2e_transmitter
label: E2E Transmitter
category: '[Learned Modulation]'
flags:
- python
parameters:
- id: model
  label: Model
  dtype: string
  default: qam64
- id: sps
  label: Samples a symbol
  dtype: int
  default: '2'
- id: code
  label: Code
  dtype: raw
  default: '''none'''
  options:
  - '''none'''
  - '''convolutional'''
  - '''ldpc'''
  option_labels:
  - None
  - Convolutional, rate 1/2
  - LDPC
  hide: ${ 'part' if model == 'auto' else 'none' }
- id: code_rate
  label: LDPC code rate
  dtype: raw
  default: None
  hide: ${ 'none' if code == 'ldpc' and model != 'auto' else 'part' }
- id: endpoint
  label: Collector endpoint
  dtype: string
  default: ''
- id: keys
  label: Keys folder
  dtype: string
  default: ''
  hide: part
- id: probe_share
  label: Probe share (0 to 1)
  dtype: real
  default: '0.25'
  hide: part
- id: burst
  label: Bursts (UHD tags)
  dtype: bool
  default: 'False'
  hide: part
- id: sample_rate
  label: Radio's sample rate
  dtype: raw
  default: None
  hide: ${ 'none' if sample_rate else 'part' }
inputs:
- domain: stream
  dtype: byte
  label: bytes
  optional: true
- domain: message
  id: pdus
  optional: true
- domain: message
  id: async_msgs
  optional: true
outputs:
- domain: stream
  dtype: complex
  label: out
- domain: message
  id: status
  optional: true
asserts:
- ${ 2 <= sps <= 8 }
- ${ 0 < probe_share < 1 }
- ${ code in ('none', 'convolutional', 'ldpc') }
- ${ model != 'auto' or (code != 'convolutional' and code_rate is None) }
- ${ code_rate is None or code == 'ldpc' }
- ${ isinstance(code_rate, (str, type(None))) or 0.2 <= code_rate <= 0.93 }
templates:
  imports: from gnuradio import e2e
  make: |-
    e2e.transmitter(
        model=${model},
        sps=${sps},
        code=${code},
        code_rate=${code_rate},
        endpoint=${endpoint},
        keys=${keys},
        probe_share=${probe_share},
        burst=${burst},
        sample_rate=${sample_rate})
  callbacks:
  - set_model(${model})
documentation: |-
  A complete transmitter: frames, checksums, pulse shaping and probes.

  bytes: a stream of data. pdus: packets of data. out: samples at an rms of 0.15, which never
  reach full scale. Idle frames fill any silence; with Bursts on, it stops instead and tags
  tx_sob and tx_eob. async_msgs: from a USRP Sink, to count its underruns. status: the mode, and
  counts of frames, retransmissions and underruns.

  Model: auto, a model file, or a classical design such as qam64, psk8 or apsk32. With auto, the
  link chooses its points, shaping and LDPC code rate from the receiver's reports, and sends
  failed frames again. That takes a collector; with none, it stays at its most robust rate.

  Code: for a model other than auto. LDPC code rate: from 0.2 to 0.93; None means 0.75.

  Collector endpoint: where 'gr-e2e collect' listens, by default tcp://127.0.0.1:5750. Leave
  it empty for no feedback, no learning and no socket.

  Keys folder: from 'gr-e2e keys'; needed off loopback.

  Probe share: the most frames that the trainer may take from waiting data.

  Radio's sample rate: with it, the output buffer holds 50 ms, and underruns are counted on radios
  that do not report them.
file_format: 1

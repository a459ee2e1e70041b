id: e2e_receiver
label: E2E Receiver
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
- id: endpoint
  label: Collector endpoint
  dtype: string
  default: ''
- id: keys
  label: Keys folder
  dtype: string
  default: ''
  hide: part
- id: sample_rate
  label: Radio's sample rate
  dtype: raw
  default: None
  hide: ${ 'none' if sample_rate else 'part' }
inputs:
- domain: stream
  dtype: complex
  label: in
outputs:
- domain: stream
  dtype: byte
  label: bytes
  optional: true
- domain: stream
  dtype: float
  label: soft
  optional: true
- domain: message
  id: pdus
  optional: true
- domain: message
  id: status
  optional: true
- domain: message
  id: symbols
  optional: true
asserts:
- ${ 2 <= sps <= 8 }
templates:
  imports: from gnuradio import e2e
  make: |-
    e2e.receiver(
        model=${model},
        sps=${sps},
        endpoint=${endpoint},
        keys=${keys},
        sample_rate=${sample_rate})
  callbacks:
  - set_model(${model})
documentation: |-
  A complete receiver: detection, timing, carrier, equaliser and decoder. It needs no gain
  control.

  in: samples. bytes: the data of frames that pass their checksum, in order. The first byte after
  a loss has an e2e_gap tag: the count of missing bytes, or -1 if that is unknown. soft: the soft
  bits of every data frame, positive for 1, tagged packet_len, packet_num and payload_ok; connect
  bytes as well. pdus: packets. status: goodput, mode, retransmissions, counts of frames, SNR and
  offsets. symbols: equalised symbols for a constellation display.

  Model: auto, a model file, or a classical design such as qam64, psk8 or apsk32. Each frame
  names its own code, and auto also knows the classical designs.

  Collector endpoint: where 'gr-e2e collect' listens, by default tcp://127.0.0.1:5750. Leave
  it empty for no feedback, no learning and no socket.

  Keys folder: from 'gr-e2e keys'; needed off loopback.

  Radio's sample rate: with it, the input buffer holds at least 100 ms, and overflows are counted
  on radios that do not report them.
file_format: 1

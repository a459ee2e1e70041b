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
        keys=${keys})
  callbacks:
  - set_model(${model})
documentation: |-
  A complete receiver: detection, timing, carrier, equaliser and decoder. It needs no gain
  control.

  in: samples. bytes: the data of frames that pass their checksum, with an e2e_gap tag after
  any that did not. soft: the soft bits of
  every data frame, positive for 1, tagged packet_len, packet_num and payload_ok; connect
  bytes as well. pdus: packets. status: counts of frames, SNR and offsets. symbols: equalised
  symbols for a constellation display.

  Model: a model file, or a classical design such as qam64, psk8 or apsk32.

  Collector endpoint: where 'gr-e2e collect' listens, by default tcp://127.0.0.1:5750. Leave
  it empty for no learning and no socket.

  Keys folder: from 'gr-e2e keys'; needed off loopback.
file_format: 1

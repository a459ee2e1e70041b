id: e2e_received_tap
label: E2E Received Tap
category: '[Learned Modulation]'
flags:
- python
parameters:
- id: model
  label: Model
  dtype: string
  default: qam64
- id: endpoint
  label: Collector endpoint
  dtype: string
  default: ''
- id: keys
  label: Keys folder
  dtype: string
  default: ''
  hide: part
- id: inline
  label: Identity in symbols
  dtype: bool
  default: 'False'
inputs:
- domain: stream
  dtype: complex
  label: in
outputs:
- domain: stream
  dtype: complex
  label: out
- domain: message
  id: model
  optional: true
templates:
  imports: from gnuradio import e2e
  make: |-
    e2e.received_tap(
        model=${model},
        endpoint=${endpoint},
        keys=${keys},
        inline=${inline})
documentation: |-
  The Sent Tap's partner. Put it before the Decoder.

  in: packets of equalised symbols with packet_len, packet_num and e2e_model tags. out: the
  packets of data; probes go to the collector. model: to the Decoder's model port.

  Collector endpoint: where 'gr-e2e collect' listens, by default tcp://127.0.0.1:5750. Leave
  it empty for no learning and no socket.

  Keys folder: from 'gr-e2e keys'; needed off loopback.
file_format: 1

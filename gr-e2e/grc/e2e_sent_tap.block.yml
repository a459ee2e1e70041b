id: e2e_sent_tap
label: E2E Sent Tap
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
- id: probe_symbols
  label: Probe packet (symbols)
  dtype: int
  default: '1024'
- id: probe_share
  label: Probe share (0 to 1)
  dtype: real
  default: '0.25'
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
asserts:
- ${ 0 < probe_share < 1 }
templates:
  imports: from gnuradio import e2e
  make: |-
    e2e.sent_tap(
        model=${model},
        endpoint=${endpoint},
        keys=${keys},
        probe_symbols=${probe_symbols},
        probe_share=${probe_share},
        inline=${inline})
documentation: |-
  Lets your own packet modem learn. Put it after the Encoder.

  in: packets of symbols with packet_len tags. out: the same, with packets of probes between
  them, each tagged packet_num and e2e_model. model: to the Encoder's model port.

  Your modem must carry the two tags across. If it cannot, set Identity in symbols on both
  taps, which adds 225 symbols to each packet.

  Collector endpoint: where 'gr-e2e collect' listens, by default tcp://127.0.0.1:5750. Leave
  it empty for no learning and no socket.

  Keys folder: from 'gr-e2e keys'; needed off loopback.
file_format: 1

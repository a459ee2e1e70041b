id: e2e_encoder
label: E2E Encoder
category: '[Learned Modulation]'
flags:
- python
parameters:
- id: model
  label: Model
  dtype: string
  default: qam64
- id: type
  label: Message type
  dtype: enum
  default: byte
  options:
  - byte
  - short
  option_labels:
  - Byte (M up to 256)
  - Short (M above 256)
  hide: part
inputs:
- domain: stream
  dtype: ${ type }
  label: in
- domain: message
  id: model
  optional: true
outputs:
- domain: stream
  dtype: complex
  label: out
templates:
  imports: from gnuradio import e2e
  make: |-
    e2e.encoder(
        model=${model})
  callbacks:
  - set_model(${model})
documentation: |-
  Maps each message to its n symbols.

  in: messages from 0 to M - 1. model: new models from a Sent Tap; one takes over at the next
  packet, marked by an e2e_model tag. out: symbols.

  Model: a model file, or a classical design such as qam64, psk8 or apsk32.
file_format: 1

id: e2e_decoder
label: E2E Decoder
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
  dtype: complex
  label: in
- domain: message
  id: model
  optional: true
outputs:
- domain: stream
  dtype: ${ type }
  label: out
templates:
  imports: from gnuradio import e2e
  make: |-
    e2e.decoder(
        model=${model})
  callbacks:
  - set_model(${model})
documentation: |-
  Gives the most probable message for each n symbols.

  in: equalised symbols. model: models from a Received Tap, used where an e2e_model tag names
  them. out: messages.

  Model: a model file, or a classical design such as qam64, psk8 or apsk32.
file_format: 1

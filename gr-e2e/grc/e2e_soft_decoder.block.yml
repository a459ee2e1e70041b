id: e2e_soft_decoder
label: E2E Soft Decoder
category: '[Learned Modulation]'
flags:
- python
parameters:
- id: model
  label: Model
  dtype: string
  default: qam64
- id: n0
  label: Noise variance N0
  dtype: raw
  default: None
inputs:
- domain: stream
  dtype: complex
  label: in
- domain: message
  id: model
  optional: true
outputs:
- domain: stream
  dtype: float
  label: out
templates:
  imports: from gnuradio import e2e
  make: |-
    e2e.soft_decoder(
        model=${model},
        n0=${n0})
  callbacks:
  - set_model(${model})
documentation: |-
  Gives log2 M soft bits for each n symbols, as gr-fec's decoders take them.

  in: equalised symbols. model: models from a Received Tap. out: log P(1)/P(0), most
  significant bit first.

  Model: a model file, or a classical design such as qam64, psk8 or apsk32.

  Noise variance: of a symbol. With None, the block estimates it from the symbols, and follows
  it as it changes.
file_format: 1

id: e2e_predistorter
label: E2E Predistorter
category: '[Learned Modulation]'
flags:
- python
parameters:
- id: model
  label: Model
  dtype: file_open
- id: level
  label: Input rms
  dtype: raw
  default: None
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
  dtype: complex
  label: out
templates:
  imports: from gnuradio import e2e
  make: |-
    e2e.predistorter(
        model=${model},
        level=${level})
  callbacks:
  - set_model(${model})
documentation: |-
  Puts your own waveform through a learned stage: a filter, crest-factor reduction and predistortion.
  The E2E Transmitter runs its model's stage itself, and needs no such block.

  in: samples, at the rate that the stage was learned at. model: new models; one takes over at once.
  out: as many samples, for the radio, with the tags where they were.

  Model: a model file with a stage, as from 'gr-e2e train --aclr-db'.
  Input rms: that of your waveform, if the modem learned the stage and it is not 0.15.
file_format: 1

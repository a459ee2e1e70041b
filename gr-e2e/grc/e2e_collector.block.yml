id: variable_e2e_collector
label: E2E Collector
category: '[Learned Modulation]'
flags: [show_id, python]
parameters:
- id: endpoint
  label: Outside collector
  dtype: string
  default: ''
value: ${ endpoint or 'tcp://127.0.0.1:0' }
templates:
  imports: from gnuradio import e2e
  var_make: self.${id} = ${id} = e2e.collector(${endpoint})
documentation: |-
  Gives an adaptive link its feedback when both ends are in this flowgraph. Put this block's ID in
  the Collector endpoint of the Transmitter and of the Receiver.

  Outside collector: leave it empty to run a collector in the flowgraph, on a free loopback port.
  To train as well, give the endpoint of 'gr-e2e collect'.
file_format: 1

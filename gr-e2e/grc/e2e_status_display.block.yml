id: e2e_status_display
label: E2E Status Display
category: '[Learned Modulation]'
flags: [python, need_qt_gui]
parameters:
- id: gui_hint
  label: GUI Hint
  dtype: gui_hint
  hide: part
inputs:
- domain: message
  id: status
templates:
  imports: from gnuradio.e2e.status_display import status_display
  make: |-
    status_display()
    ${gui_hint() % ('self.%s.widget' % id)}
documentation: |-
  Shows the goodput, the mode, the share of the measured GMI (generalised mutual information)
  that is delivered, retransmissions, frames, the SNR and the offsets in a Qt flowgraph.

  status: from the Receiver's status port and, for underruns, the Transmitter's too.
file_format: 1

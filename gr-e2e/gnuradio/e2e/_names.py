"""The keys of the tags and ports that more than one block uses."""

import pmt

MODEL_PORT = pmt.intern("model")
PDU_PORT = pmt.intern("pdus")
STATUS_PORT = pmt.intern("status")
REPORT_SECONDS = 0.2  # between messages on a status port

LENGTH_TAG = pmt.intern("packet_len")
BURST_END_TAG = pmt.intern("tx_eob")
NUMBER_TAG = pmt.intern("packet_num")
MODEL_TAG = pmt.intern("e2e_model")

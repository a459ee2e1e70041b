"""The keys of the tags and ports that more than one block uses."""

import pmt

MODEL_PORT = pmt.intern("model")
PDU_PORT = pmt.intern("pdus")

LENGTH_TAG = pmt.intern("packet_len")
NUMBER_TAG = pmt.intern("packet_num")
MODEL_TAG = pmt.intern("e2e_model")

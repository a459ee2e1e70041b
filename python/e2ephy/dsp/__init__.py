"""The frame format and the signal processing of the modem."""

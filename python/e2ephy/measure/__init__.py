"""The one way to send a model through a channel and count what arrives."""

"""Codebooks, decoders, classical designs and the model file."""

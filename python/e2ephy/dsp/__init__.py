"""Pulses, filters and resampling."""

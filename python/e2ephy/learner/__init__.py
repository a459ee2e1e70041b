"""The learning method: arrays in, a model out."""

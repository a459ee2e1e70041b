"""The learner. This is the only package that imports PyTorch."""

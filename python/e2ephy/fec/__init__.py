"""Forward error correction."""

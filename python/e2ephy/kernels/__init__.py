"""How Numba compiles, and the SIMD types."""

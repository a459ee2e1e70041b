"""Standard errors of means."""

import numpy as np

_BLOCKS = 32


def standard_error(values: np.ndarray) -> float:
    """Return the standard error of the mean of independent `values`."""
    return float(np.std(values, ddof=1) / len(values) ** 0.5)


def serial_error(terms: np.ndarray) -> float:
    """Return the standard error of the mean of `terms`, allowing for correlated neighbours."""
    blocks = [block.mean() for block in np.array_split(terms, min(_BLOCKS, len(terms)))]
    return max(standard_error(terms), standard_error(np.array(blocks)))

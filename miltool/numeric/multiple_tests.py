"""The correction of p-values for the number of tests."""

import numpy as np


def holm(p: np.ndarray, n_tests: int = 0) -> np.ndarray:
    """Return Holm's step-down adjustment of p-values, which may be only some of `n_tests`."""
    order = np.argsort(p)
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * (max(n_tests, len(p)) - np.arange(len(p))))
    return np.minimum(adjusted, 1)

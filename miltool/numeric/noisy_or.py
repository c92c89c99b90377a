"""Numerically stable formulas for the noisy-or model.

In that model each instance is positive independently of the others, and a bag is positive unless
all of its instances are negative.
"""

import numpy as np

from miltool.core.bags import Floats


def log_complement(log_probability: Floats) -> Floats:
    """Return log(1 − p) from log(p), accurately for p near 0 and near 1."""
    near_one = np.log(-np.expm1(log_probability))
    near_zero = np.log1p(-np.exp(np.minimum(log_probability, -1)))
    return np.where(log_probability > -1, near_one, near_zero)


def noisy_or_log_odds(log_all_negative: Floats) -> Floats:
    """Return a bag's log odds, from the log probability that all its instances are negative."""
    return log_complement(log_all_negative) - log_all_negative


def leave_one_out_sums(values: Floats) -> Floats:
    """Return, for each value, the sum of all the others.

    Subtracting the largest value from the total instead would lose the others to rounding.
    """
    before, after = np.cumsum(values[:-1]), np.cumsum(values[:0:-1])[::-1]
    return np.append(0, before) + np.append(after, 0)

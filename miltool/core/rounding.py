"""Rounds what a model keeps of a feature's range, so that no end of it is one patient's value."""

import numpy as np

from miltool.core.bags import Floats

_STEPS = 32  # at least so many in a range


def rounded(values: Floats, span: Floats, how: np.ufunc = np.rint) -> Floats:
    """Round to a small part of the `span`. Values whose span is 0 or unknown stay as they are."""
    with np.errstate(all="ignore"):
        step = np.exp2(np.floor(np.log2(span / _STEPS)))
        coarse = how(values / step) * step
    return np.where(np.isfinite(coarse), coarse, values)


def widened(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Round the ends of each range outwards."""
    with np.errstate(all="ignore"):
        span = high - low
    return rounded(low, span, np.floor), rounded(high, span, np.ceil)

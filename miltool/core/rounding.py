"""Round the feature ranges that a model stores, so that no bound reveals one patient's value."""

import numpy as np

from miltool.core.bags import Floats

_MIN_STEPS = 32  # of the rounding grid, across a span


def round_within_span(values: Floats, span: Floats, rounding: np.ufunc = np.rint) -> Floats:
    """Round values to multiples of a power of two that is at most 1/32 of their `span`.

    `span` has the width of each value's range. Values whose span is 0 or NaN stay as they are.
    """
    with np.errstate(all="ignore"):
        step = np.exp2(np.floor(np.log2(span / _MIN_STEPS)))
        coarse = rounding(values / step) * step
    return np.where(np.isfinite(coarse), coarse, values)


def round_outwards(low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Return the ranges with `low` rounded down and `high` rounded up."""
    with np.errstate(all="ignore"):
        span = high - low
    return round_within_span(low, span, np.floor), round_within_span(high, span, np.ceil)

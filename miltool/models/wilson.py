"""Widen a metric's 95% interval near the metric's bounds, by Wilson's interval for a proportion.

There the test bags' own spread says too little. Forty bags without a mistake have no spread at
all, yet a method that errs on one bag in twenty gives them one time in eight.
"""

import math
from collections.abc import Sequence

from miltool.core.metrics import Metric

_Z_95 = 1.959963984540054
_FEW_ERRORS = 10  # or successes; with fewer, an interval is at least as wide as Wilson's


def widen_near_bounds(
    metric: Metric,
    value: float,
    low: float,
    high: float,
    counts: Sequence[int],
    n_groups: int | None,
    bag_weight: float = 1,
) -> tuple[float, float]:
    """Return the interval from `low` to `high` around `value`, widened where it is too narrow.

    All three are in the units that tables show. The interval of an unbounded metric is unchanged.
    `counts` has the number of test bags of each class, or of all if there are no classes; for
    precision it is by predicted class. `n_groups` is the number of independent groups of bags, if
    known. Each bag counts as `bag_weight` of an independent one.
    """
    has_no_width = math.isclose(low, high, abs_tol=1e-9)
    needs_no_widening = metric.is_pooled and not (has_no_width or metric.trials)
    if metric.bounds is None or math.isnan(value + low) or needs_no_widening:
        return low, high
    minimum = metric.bounds[0] * metric.scale
    span = (metric.bounds[1] - metric.bounds[0]) * metric.scale
    proportion = min((value - minimum) / span, 1)
    n_trials = max(bag_weight * _effective_sample_size(metric, counts), 1)
    # No result is surer than a perfect one would be, were the bags of a group all alike.
    n_independent = n_trials * (n_groups or sum(counts)) / sum(counts)
    lowest, highest = wilson_interval(1, n_independent)[0], wilson_interval(0, n_independent)[1]
    if has_no_width or (metric.trials and n_trials * min(proportion, 1 - proportion) < _FEW_ERRORS):
        wilson_low, wilson_high = wilson_interval(proportion, n_trials)
        lowest, highest = min(lowest, wilson_low), max(highest, wilson_high)
    return min(low, minimum + span * lowest), max(high, minimum + span * highest)


def _effective_sample_size(metric: Metric, counts: Sequence[int]) -> float:
    """Return the number of bags on which accuracy would be as uncertain as this metric is.

    That depends on which bags the metric is a proportion of, which is `Metric.trials`.
    """
    if len(counts) <= 2 and metric.trials in ("positive", "called", "negative"):
        return counts[0] if metric.trials == "negative" else sum(counts[1:])
    counts = [count for count in counts if count]
    if metric.trials == "positives" and len(counts) == 2:
        return min(2 * counts[1], sum(counts))
    if metric.trials in (None, "bags", "negative"):
        return sum(counts)
    return len(counts) ** 2 / sum(1 / count for count in counts)  # for a mean over the classes


def wilson_interval(proportion: float, n_trials: float) -> tuple[float, float]:
    """Return Wilson's (1927) 95% score interval for an observed proportion of successes."""
    shrinkage = _Z_95**2 / n_trials
    margin = math.sqrt(shrinkage * proportion * (1 - proportion) + shrinkage**2 / 4)
    centre = proportion + shrinkage / 2
    return max((centre - margin) / (1 + shrinkage), 0), min((centre + margin) / (1 + shrinkage), 1)

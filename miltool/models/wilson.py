"""Widen a metric's 95% interval near the metric's bounds, by Wilson's interval for a proportion.

Near a bound, the spread of the test bags understates the uncertainty. Forty bags without a mistake
have no spread at all, yet a method that errs on one bag in twenty gets that result one time in
eight.

A `Metric` has `bounds`, its least and greatest values, and a `scale` by which tables multiply it.
It `is_pooled` if it is computed once from the bags of all folds. If it is a proportion, `trials`
says of which bags: "bags" (all), "classes" (all, with the classes weighted alike), "positives"
(mostly the positive bags, as for F1), "positive" or "negative" (only those), or "called" (those
predicted to be positive).
"""

import math
from collections.abc import Sequence

from miltool.core.metrics import Metric

Z_95 = 1.959963984540054  # the 97.5% quantile of the standard normal distribution
_FEW_ERRORS = 10  # with fewer errors or successes, an interval is widened to contain Wilson's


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
    `counts` has the number of test bags in each class (for precision, in each predicted class), or
    only their total if there are no classes. `n_groups` is the number of independent groups of
    bags, if known. Each bag counts as the fraction `bag_weight` of an independent bag.

    The interval always reaches at least as far from each bound as Wilson's interval would for a
    result at that bound, with one trial for each group.
    """
    has_no_width = math.isclose(low, high, abs_tol=1e-9)
    needs_no_widening = metric.is_pooled and not (has_no_width or metric.trials)
    if metric.bounds is None or math.isnan(value + low) or needs_no_widening:
        return low, high
    minimum = metric.bounds[0] * metric.scale
    span = (metric.bounds[1] - metric.bounds[0]) * metric.scale
    proportion = min((value - minimum) / span, 1)
    n_trials = max(bag_weight * _effective_sample_size(metric, counts), 1)
    n_independent = n_trials * (n_groups or sum(counts)) / sum(counts)
    lowest, highest = wilson_interval(1, n_independent)[0], wilson_interval(0, n_independent)[1]
    if has_no_width or (metric.trials and n_trials * min(proportion, 1 - proportion) < _FEW_ERRORS):
        wilson_low, wilson_high = wilson_interval(proportion, n_trials)
        lowest, highest = min(lowest, wilson_low), max(highest, wilson_high)
    return min(low, minimum + span * lowest), max(high, minimum + span * highest)


def _effective_sample_size(metric: Metric, counts: Sequence[int]) -> float:
    """Return the number of bags on which accuracy would be as uncertain as this metric is."""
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
    shrinkage = Z_95**2 / n_trials
    margin = math.sqrt(shrinkage * proportion * (1 - proportion) + shrinkage**2 / 4)
    centre = proportion + shrinkage / 2
    return max((centre - margin) / (1 + shrinkage), 0), min((centre + margin) / (1 + shrinkage), 1)

"""Widens an interval near the ends of its metric, where the bags' own spread says too little.

Forty bags without a mistake have no spread at all, yet a method that errs on one bag in twenty
gives them one time in eight.
"""

import math
from collections.abc import Sequence

from miltool.core.metrics import Metric

_Z = 1.959963984540054
_FEW = 10  # mistakes, or successes


def widened(
    metric: Metric,
    value: float,
    low: float,
    high: float,
    counts: Sequence[int],
    groups: int | None,
    worth: float = 1,
) -> tuple[float, float]:
    """In the units that tables show. `counts` are the tested bags of each class, or of no class;
    for a metric that counts those `called` so, it is by the predicted class. Each bag is
    `worth` so much of an independent one."""
    is_point = math.isclose(low, high, abs_tol=1e-9)
    if (
        metric.ends is None
        or math.isnan(value + low)
        or (metric.is_pooled and not (is_point or metric.counts))
    ):
        return low, high
    least, span = metric.ends[0] * metric.scale, (metric.ends[1] - metric.ends[0]) * metric.scale
    share, trials = min((value - least) / span, 1), max(worth * _trials(metric, counts), 1)
    # No result is surer than a flawless one would be, were the bags of a group all alike.
    independent = trials * (groups or sum(counts)) / sum(counts)
    lowest, highest = wilson(1, independent)[0], wilson(0, independent)[1]
    if is_point or (metric.counts and trials * min(share, 1 - share) < _FEW):
        below, above = wilson(share, trials)
        lowest, highest = min(lowest, below), max(highest, above)
    return min(low, least + span * lowest), max(high, least + span * highest)


def _trials(metric: Metric, counts: Sequence[int]) -> float:
    """The number of bags on which accuracy would be as uncertain as this metric is."""
    if len(counts) <= 2 and metric.counts in ("positive", "called", "negative"):
        return counts[0] if metric.counts == "negative" else sum(counts[1:])
    counts = [count for count in counts if count]
    if metric.counts == "positives" and len(counts) == 2:
        return min(2 * counts[1], sum(counts))
    if metric.counts in (None, "bags", "negative"):
        return sum(counts)
    return len(counts) ** 2 / sum(1 / count for count in counts)


def wilson(share: float, trials: float) -> tuple[float, float]:
    """Wilson's (1927) score interval."""
    added = _Z**2 / trials
    reach = math.sqrt(added * share * (1 - share) + added**2 / 4)
    centre = share + added / 2
    return max((centre - reach) / (1 + added), 0), min((centre + reach) / (1 + added), 1)

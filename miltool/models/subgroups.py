"""Score each subgroup of the test bags, and find the subgroups on which a method is clearly worse.

A subgroup is the bags that have one value, its *level*, in a metadata column, such as site=B.
Metric values are in the units that tables show, as `scaled_metrics` gives them: a metric whose
`scale` is 100 is in per cent.

`Predictions.unit_codes()` numbers each bag's group, or each bag if there are no groups. A metric
whose `trials` is "classes" is a mean over the classes, as balanced accuracy is.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special

from miltool.core.metrics import METRICS, Array, Predictions, scaled_metrics
from miltool.core.tasks import Task
from miltool.models.intervals import Interval, bootstrap_intervals
from miltool.models.jackknife import jackknife_metrics, standard_error

Subgroup = tuple[str, str]  # a column, and one of its values
WITHIN_LEVEL = "(within)"  # in place of a value: over the pairs of bags that share any one

_FAMILYWISE_ALPHA = 0.01  # at most this chance of a warning if all subgroups are alike
_MIN_GROUPS = 5  # the fewest groups (or else bags) that a test needs on either side
_JACKKNIFE_BLOCKS = 40  # the jackknife leaves out one of so many blocks of bags at a time
_UNDEFINED = Interval(np.nan, np.nan, np.nan)


class SubgroupScore(NamedTuple):
    """One metric's value on one subgroup, with its 95% interval. `bags` is the subgroup's size."""

    column: str
    level: str
    bags: int
    metric: str
    value: float
    low: float
    high: float


class Shortfall(NamedTuple):
    """A subgroup that is clearly worse: its `value` of a metric, and that of all the other bags."""

    subgroup: Subgroup
    metric: str
    value: float
    others_value: float

    def __str__(self) -> str:
        metric = METRICS[self.metric]
        digits = 1 if metric.scale == 100 else metric.decimals_for(self.others_value)
        return f"{metric.title} {self.value:.{digits}f} against {self.others_value:.{digits}f}"


def score_subgroups(
    task: Task, metrics: Sequence[str], masks: dict[Subgroup, Array], *repeats: Predictions
) -> tuple[list[SubgroupScore], list[Shortfall]]:
    """Return the value of each metric on each subgroup, and the subgroups that are clearly worse.

    `masks` marks each subgroup's bags, and `repeats` has the predictions of each repeat of a
    cross-validation, for the same bags in the same order. A subgroup is judged by the task's
    `main_metrics`, and only on the classes that occur both in and outside it. So a site that has
    only negative bags is compared with the other negative bags, by accuracy.
    """
    rows: list[SubgroupScore] = []
    shortfalls: list[Shortfall] = []
    labels = repeats[0].y_true if task.has_classes else np.zeros(len(repeats[0].y_true), int)
    alpha = _FAMILYWISE_ALPHA / (len(masks) * len(task.main_metrics))  # Bonferroni's correction
    for subgroup, mask in masks.items():
        inside, share = [repeat.subset(mask) for repeat in repeats], float(mask.mean())
        intervals = bootstrap_intervals(task, metrics, *inside, test_share=share) if metrics else {}
        if task.has_classes and not np.ptp(labels[mask]):  # a mean over classes needs two
            intervals |= {name: _UNDEFINED for name in metrics if METRICS[name].trials == "classes"}
        for name in metrics:
            rows.append(SubgroupScore(*subgroup, int(mask.sum()), name, *intervals[name]))
        is_comparable = np.isin(labels, np.intersect1d(labels[mask], labels[~mask]))
        inside = [repeat.subset(mask & is_comparable) for repeat in repeats]
        outside = [repeat.subset(~mask & is_comparable) for repeat in repeats]
        reusable = intervals if is_comparable[mask].all() else {}
        if worse := _first_worse_metric(task, inside, outside, reusable, alpha, share):
            shortfalls.append(Shortfall(subgroup, *worse))
    return rows, shortfalls


def shortfall_message(subgroup: Subgroup, details: str) -> str:
    """Return the text of the warning about a subgroup that is clearly worse."""
    return f"the bags with {subgroup[0]}={subgroup[1]} fare clearly worse than the rest: {details}."


def _first_worse_metric(
    task: Task,
    inside: list[Predictions],
    outside: list[Predictions],
    intervals: dict[str, Interval],
    alpha: float,
    test_share: float,
) -> tuple[str, float, float] | None:
    """Return the first metric that is significantly worse inside a subgroup, with both values.

    The test is a one-sided t-test at level `alpha`. The subgroup's standard error comes from its
    bootstrap `intervals`, which are computed here if they are lacking. The standard error of the
    bags outside comes from the jackknife. `test_share` is the subgroup's fraction of all the bags.
    Dividing a 95% interval's margin by the normal quantile `ndtri(0.975)` gives a standard error.
    """
    n_groups = min(len(np.unique(side[0].unit_codes())) for side in (inside, outside))
    if n_groups < _MIN_GROUPS:
        return None
    is_one_class = task.has_classes and not np.ptp(inside[0].y_true)
    metrics = ("accuracy",) if is_one_class else task.main_metrics
    if not intervals.keys() >= {*metrics}:
        intervals = bootstrap_intervals(task, metrics, *inside, test_share=test_share)
    critical_t = special.stdtrit(n_groups - 1, 1 - alpha)  # the quantile of Student's t
    outside_values = _values_outside(metrics, inside[0], outside)
    outside_errors = standard_error(jackknife_metrics(metrics, outside[0], _JACKKNIFE_BLOCKS))
    for name, other, other_error in zip(metrics, outside_values, outside_errors, strict=True):
        value, low, high = intervals[name]
        if METRICS[name].lower_is_better:
            deficit, margin = value - other, value - low
        else:
            deficit, margin = other - value, high - value
        if deficit > critical_t * np.hypot(margin / special.ndtri(0.975), other_error):
            return name, value, float(other)
    return None


def _values_outside(
    metrics: Sequence[str], inside: Predictions, outside: list[Predictions]
) -> Array:
    """Return the metrics of the bags outside a subgroup, as means over the repeats.

    If the subgroup is a site that predicts the outcome, the other sites taken together would get
    credit for being told apart. So each is then scored alone, and they are averaged by their sizes.
    """
    strata = outside[0].strata
    if strata is None or inside.strata is None or np.isin(strata, inside.strata).any():
        return _mean_values(metrics, outside)
    codes, sizes = np.unique(strata, return_counts=True)
    sites = ([repeat.subset(strata == code) for repeat in outside] for code in codes)
    values = np.ma.masked_invalid([_mean_values(metrics, site) for site in sites])
    return np.ma.filled(np.ma.average(values, axis=0, weights=sizes), np.nan)


def _mean_values(metrics: Sequence[str], repeats: list[Predictions]) -> Array:
    return np.mean([scaled_metrics(metrics, repeat) for repeat in repeats], axis=0)

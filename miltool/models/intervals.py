"""95% intervals of metrics on held-out bags, the confusion matrix, and figures by class."""

from collections.abc import Sequence
from itertools import cycle, islice
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from miltool.core.metrics import METRICS, Predictions, shown
from miltool.core.scores import winners
from miltool.core.tasks import Task
from miltool.models.ceiling import widened
from miltool.models.jackknife import overlap
from miltool.models.small_classes import reach_by_class, without_excess
from miltool.models.tails import upper_end, with_an_outlier

_RESAMPLES, _FEWER_RESAMPLES, _MANY = 1000, 200, 50_000  # fewer for many bags or instances
_FEW_RIGHT = 3  # bags of one class


class Interval(NamedTuple):
    """In the units that tables show. What the data cannot give is NaN."""

    value: float
    low: float
    high: float


def bootstrap_intervals(
    task: Task, names: Sequence[str], *repeats: Predictions, share: float = 1
) -> dict[str, Interval]:
    """Percentile intervals, from resampling the bags, or whole groups if there are any.

    Several `repeats` are about the same bags, in one order: the value is their mean, and the
    resamples take them in turn. A repeat or resample that lacks a metric is passed over. Near a
    metric's ends the interval is `widened`, and that of a target's errors allows for a long tail.
    Bags that several folds tested are this `share` of all the bags.
    """
    first, units = repeats[0], repeats[0].units()
    n_units, random = units.max() + 1, np.random.default_rng(0)

    def resample(evidence: Predictions) -> list[float]:
        draws = np.bincount(random.integers(n_units, size=n_units), minlength=n_units)
        return shown(names, evidence.repeated(draws[units]))

    is_large = len(first.y if first.instance_scores is None else first.instance_scores) > _MANY
    turns = islice(cycle(repeats), _FEWER_RESAMPLES if is_large else _RESAMPLES)
    resampled = pd.DataFrame(map(resample, turns))
    if n_units < 2:  # every resample is then the same, which says nothing of the spread
        resampled *= np.nan
    ends = resampled.quantile([0.025, 0.975]).to_numpy().T.tolist()
    values = pd.DataFrame([shown(names, evidence) for evidence in repeats]).mean().tolist()
    stretch, outlying = overlap(first, share), with_an_outlier(task, *repeats)
    intervals = {}
    for name, value, pair, centre in zip(names, values, ends, resampled.mean(), strict=True):
        metric = METRICS[name]
        low, high = (metric.clipped(value + stretch * (end - value)) for end in pair)
        counted = winners(first.scores) if metric.counts == "called" else task.strata(first.y)
        counts = np.bincount(counted, minlength=first.scores[0].size).tolist()
        worth = 1 / stretch**2
        if metric.ranks and first.folds is not None:
            worth *= _share_compared(name, first)
        is_sparse = metric.counts == "classes" and not metric.ranks and _is_sparse(first)
        if is_sparse or metric.counts in ("positive", "negative"):  # then at least Wilson's
            least = widened(metric, value, value, value, counts, n_units, worth)
            low, high = min(low, least[0]), max(high, least[1])
        if name in ("precision", "f1") and _is_sparse(first):
            below, above = reach_by_class(name, first, worth * n_units / len(units))
            low, high = min(low, max(value - below, 0)), max(high, min(value + above, 100))
        if name == "average_precision" and not np.isnan(low):
            low = max(low - max(centre - value, 0), 0)  # the resamples' own bias
            if first.folds is None:  # within folds, the metric itself allows for the excess
                low = without_excess(low, np.array(counts), len(units))
        low, high = widened(metric, value, low, high, counts, n_units, worth)
        intervals[name] = Interval(value, low, upper_end(name, value, high, outlying, n_units))
    return intervals


def _is_sparse(evidence: Predictions) -> bool:
    """Whether hardly a bag of some class is classed rightly, which resampling cannot make up."""
    right = np.bincount(evidence.y, winners(evidence.scores) == evidence.y)
    return bool(right[np.unique(evidence.y)].min() < _FEW_RIGHT)


def _share_compared(name: str, evidence: Predictions) -> float:
    """Of the bags, in the folds that give the metric. A fold's first bag has none to be set
    against, so it does not count."""
    folds: Any = evidence.folds
    parts = (evidence.of(folds == fold) for fold in np.flatnonzero(np.bincount(folds) > 1))
    counts = [len(one.y) - 1 for one in parts if not np.isnan(shown([name], one)[0])]
    return sum(counts) / len(folds)


def confusion_matrix(labels: Any, predictions: Any, classes: Sequence[str]) -> pd.DataFrame:
    """The number of bags: a row for each true one of the `classes`, a column for each predicted."""
    names = pd.Index(classes)
    shape = len(names), len(names)
    cells = np.ravel_multi_index([names.get_indexer(one) for one in (labels, predictions)], shape)
    return pd.DataFrame(np.bincount(cells, minlength=len(names) ** 2).reshape(shape), names, names)


def class_figures(confusion: pd.DataFrame) -> pd.DataFrame:
    """From a confusion matrix, a row for each class against the rest, in per cent."""
    counts = confusion.to_numpy()
    true, said, right = counts.sum(axis=1), counts.sum(axis=0), counts.diagonal()
    with np.errstate(invalid="ignore"):
        figures = {
            "bags": true,
            "sensitivity": 100 * right / true,
            "specificity": 100 - 100 * (said - right) / (true.sum() - true),
            "precision": 100 * right / said,
            "f1": 200 * right / (true + said),
        }
    return pd.DataFrame(figures, confusion.index.rename("class"))

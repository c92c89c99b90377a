"""95% intervals of metrics on held-out bags, and the confusion matrix."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from miltool.core.metrics import METRICS, Array, Evidence, measure
from miltool.core.tasks import Task
from miltool.models.ceiling import widened

_RESAMPLES, _FEWER_RESAMPLES, _MANY = 1000, 200, 50_000  # fewer for many bags or instances


class Interval(NamedTuple):
    """In the units that tables show. What the data cannot give is NaN."""

    value: float
    low: float
    high: float


def bootstrap_intervals(
    task: Task, names: Sequence[str], evidence: Evidence
) -> dict[str, Interval]:
    """Percentile intervals, from resampling the bags, or whole groups if there are any.

    A resample that lacks a metric is passed over. Near a metric's ends the interval is `widened`.
    """
    y, groups = evidence.y, evidence.groups
    units = np.arange(len(y)) if groups is None else pd.factorize(groups, use_na_sentinel=False)[0]
    n_units = units.max() + 1

    def measured(draws: Array) -> list[float]:
        values = measure(names, evidence.repeated(draws[units]))
        return [METRICS[name].scale * values[name] for name in names]

    random = np.random.default_rng(0)
    is_large = len(y if evidence.instance_scores is None else evidence.instance_scores) > _MANY
    resampled = pd.DataFrame(
        measured(np.bincount(random.integers(n_units, size=n_units), minlength=n_units))
        for _ in range(_FEWER_RESAMPLES if is_large else _RESAMPLES)
    )
    if n_units < 2:  # every resample is then the same, which says nothing of the spread
        resampled *= np.nan
    low, high = resampled.quantile([0.025, 0.975]).to_numpy().tolist()
    counts = np.bincount(task.strata(y)).tolist()
    return {
        name: Interval(value, *widened(METRICS[name], value, below, above, counts, n_units))
        for name, value, below, above in zip(
            names, measured(np.ones(n_units, int)), low, high, strict=True
        )
    }


def confusion_matrix(
    labels: Iterable[object], predictions: Iterable[object], classes: Sequence[object] = ()
) -> pd.DataFrame:
    """The number of bags: a row a true class, a column a predicted one. `classes` come first."""
    counts = pd.crosstab(pd.Series(list(labels)), pd.Series(list(predictions)))
    order = list(dict.fromkeys([*classes, *counts.index, *counts.columns]))
    return counts.reindex(index=order, columns=order, fill_value=0)

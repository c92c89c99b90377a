"""95% intervals of metrics on held-out bags, and the confusion matrix."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from miltool.core.metrics import METRICS, Array, measure
from miltool.models.ceiling import widened

_RESAMPLES, _FEWER_RESAMPLES, _MANY = 1000, 200, 50_000  # fewer for many bags or instances


class Interval(NamedTuple):
    """In the units that tables show. What the data cannot give is NaN."""

    value: float
    low: float
    high: float


def bootstrap_intervals(
    names: Iterable[str],
    y: Array,
    scores: Array,
    proba: Array | None = None,
    groups: Array | None = None,
    instance_truth: Array | None = None,
    instance_scores: Array | None = None,
    sizes: Array | None = None,
    seed: int = 0,
) -> dict[str, Interval]:
    """Percentile intervals, from resampling the bags, or whole groups if there are any.

    `y`, `scores` and `proba` are as for `measure`. The instances' truth and scores are flat, bag
    after bag, with `sizes` instances in each. A resample that lacks a metric is passed over.
    Near a metric's ends the interval is `widened`.
    """
    names = list(names)
    units = np.arange(len(y)) if groups is None else pd.factorize(groups, use_na_sentinel=False)[0]
    n_units = units.max() + 1

    def measured(draws: Array) -> list[float]:
        bags = np.repeat(np.arange(len(y)), draws[units])
        values = measure(names, y[bags], scores[bags], None if proba is None else proba[bags])
        if "instance_auc" in values and instance_truth is not None and instance_scores is not None:
            copies = np.repeat(draws[units], np.asarray(sizes))
            drawn = instance_truth.repeat(copies), instance_scores.repeat(copies)
            values["instance_auc"] = METRICS["instance_auc"].function(*drawn)
        return [METRICS[name].scale * values[name] for name in names]

    random = np.random.default_rng(seed)
    is_large = len(y if instance_truth is None else instance_truth) > _MANY
    resampled = pd.DataFrame(
        measured(np.bincount(random.integers(n_units, size=n_units), minlength=n_units))
        for _ in range(_FEWER_RESAMPLES if is_large else _RESAMPLES)
    )
    if n_units < 2:  # every resample is then the same, which says nothing of the spread
        resampled *= np.nan
    low, high = resampled.quantile([0.025, 0.975]).to_numpy().tolist()
    has_classes = any(METRICS[name].counts for name in names)
    counts = np.bincount(y).tolist() if has_classes else [len(y)]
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

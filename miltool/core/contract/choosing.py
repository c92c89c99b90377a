"""Chooses among settings of a method, by cross-validation inside the training bags."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from miltool.core.bags import Bags, Floats
from miltool.core.errors import blaming
from miltool.core.folds import inner_folds
from miltool.core.metrics import METRICS, Metric
from miltool.core.sharing import sharing

INNER_FOLDS = 5
_MAX_SHARING = 50  # what is shared stays in memory until the inner fold ends


def best_of(
    candidates: Sequence[tuple[str, Any]],
    bags: Bags,
    y: NDArray[Any],
    weights: Floats,
    n_folds: int = INNER_FOLDS,
    metric_name: str | None = None,
) -> tuple[str, Any]:
    """Each candidate is a setting in words and its bag method. The first of equals wins."""
    task = candidates[0][1]._task
    metric = METRICS[metric_name or task.tuned_by]
    folds = inner_folds(task, y, bags.groups, n_folds)
    answers: list[list[Floats]] = [[] for _ in candidates]
    for train, test in folds:
        seen, unseen = bags[train], bags[test]
        with sharing(len(candidates) <= _MAX_SHARING):
            for own, (setting, method) in zip(answers, candidates, strict=True):
                with blaming(f"tuning failed at {setting}"):
                    model = clone(method).fit(seen, y[train], weights[train])
                    hook = model._all_proba if metric.reads == "proba" else model._all_scores
                    own.append(model._ask(hook, unseen))
    quality = np.array([_quality(metric, [y[test] for _, test in folds], a) for a in answers])
    return candidates[np.isclose(quality, quality.max(), rtol=1e-12, atol=0).argmax()]


def _quality(metric: Metric, truths: list[NDArray[Any]], answers: list[Floats]) -> float:
    """Over the inner folds; higher is better."""
    if any(np.isnan(fold).any() for fold in answers):  # or it would pass for a fold without an AUC
        return -np.inf
    if metric.is_pooled:
        truths, answers = [np.concatenate(truths)], [np.concatenate(answers)]
    value = float(np.nansum(list(map(metric.function, truths, answers))))
    return -value if metric.lower_is_better else value

"""Cross-validation inside the training bags: held-out scores, and the choice among settings."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.errors import blaming
from miltool.core.folds import inner_folds
from miltool.core.metrics import METRICS, Metric, Predictions, fold_codes, measure
from miltool.core.sharing import sharing

INNER_FOLDS = 5
QUICK_FOLDS = 3  # where more would be slow
_MAX_SHARING = 50  # what is shared stays in memory until the inner fold ends


def held_out_scores(
    method: Any, bags: Bags, y: NDArray[Any], weights: Floats, folds: int
) -> tuple[Ints, Floats]:
    """The bags that inner folds hold out, and a row of the bag method's scores for each.

    The scores are without the shift for a threshold's aim, so that none depends on the aim.
    """
    parts, tests = [], []
    for train, test in inner_folds(method._task, y, bags.groups, folds):
        with sharing():
            model = clone(method).fit(bags[train], y[train], weights[train])
            scores = model._bag_scores(bags[test]) + model._thresholds()
            parts.append(scores.reshape(len(test), -1))
        tests.append(test)
    return np.concatenate(tests), np.vstack(parts)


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
    answers: list[list[Predictions]] = [[] for _ in candidates]
    for train, test in folds:
        seen, unseen = bags[train], bags[test]
        with sharing(len(candidates) <= _MAX_SHARING):
            for own, (setting, method) in zip(answers, candidates, strict=True):
                with blaming(f"tuning failed at {setting}"):
                    model = clone(method).fit(seen, y[train], weights[train])
                    scores = model._ask(model._all_scores, unseen)
                    needs_proba = metric.reads == "proba" or (metric.ranks and scores.ndim > 1)
                    proba = model._ask(model._all_proba, unseen) if needs_proba else None
                    own.append(Predictions(y[test], scores, proba))
    quality = np.array([_quality(metric, own) for own in answers])
    return candidates[np.isclose(quality, quality.max(), rtol=1e-12, atol=0).argmax()]


def _quality(metric: Metric, folds: list[Predictions]) -> float:
    """Over the inner folds; higher is better."""
    if any(np.isnan(getattr(fold, metric.reads)).any() for fold in folds):
        return -np.inf  # or it would pass for a fold without an AUC
    if metric.is_pooled:
        y, scores = zip(*((fold.y, fold.scores) for fold in folds), strict=True)
        codes = fold_codes(list(map(len, y)))
        folds = [Predictions(np.concatenate(y), np.concatenate(scores), folds=codes)]
    value = float(np.nansum([measure([metric.name], fold)[metric.name] for fold in folds]))
    return -value if metric.lower_is_better else value

"""The baselines that need no model: the majority class, the training mean, and chance.

Results and evaluations have a note wherever a method is worse than its baseline.

Of the tasks, only survival `is_relative`: its risks only order the bags, so any constant will do. A
metric's `scale` is the factor by which tables show it, 100 for a percentage, and
`decimals_for(value)` is the number of decimals that they print.
"""

from collections.abc import Mapping

import numpy as np

from miltool.core.errors import quoted_list
from miltool.core.metrics import METRICS, Array, Predictions, scaled_metrics
from miltool.core.tasks import Task

BELOW_BASELINE = "Worse than no model"  # begins such a note
_BASELINE_BY_METRIC = {
    "accuracy": "the majority class",
    "auc": "chance",
    "rmse": "the training mean",
    "c_index": "chance",
}


def constant_prediction(task: Task, y_train: Array) -> float:
    """Return the constant prediction: the majority class's code, the mean target, or risk 0."""
    if task.has_classes:
        return float(np.bincount(y_train).argmax())
    return 0.0 if task.is_relative else float(y_train.mean())


def baseline_scores(task: Task, y_true: Array, y_pred: float | Array | None) -> dict[str, float]:
    """Return the baselines' scores on these test bags by metric, in the units that tables show.

    `y_pred` is the constant prediction or, if the bags are from several folds, that of each bag's
    fold. If it is None, only the scores of chance are returned.
    """
    by_chance = [name for name in task.metrics if _BASELINE_BY_METRIC.get(name) == "chance"]
    scores = {name: METRICS[name].scale / 2 for name in by_chance}
    if y_pred is not None and task.has_classes:
        scores["accuracy"] = 100 * float(np.mean(y_true == y_pred))
    elif y_pred is not None and "rmse" in task.metrics:
        predictions = Predictions(y_true, np.broadcast_to(y_pred, len(y_true)))
        scores["rmse"] = scaled_metrics(["rmse"], predictions)[0]  # times the metric's `scale`
    return scores


def scores_below_baseline(
    metric_name: str, score_by_method: Mapping[str, float], baseline: float
) -> dict[str, float]:
    """Return the scores, by method, that are worse than the baseline as both are printed."""
    metric = METRICS[metric_name]
    digits, sign = metric.decimals_for(baseline), -1 if metric.lower_is_better else 1
    return {
        method: score
        for method, score in score_by_method.items()
        if sign * round(score, digits) < sign * round(baseline, digits)  # never for NaN
    }


def below_baseline_note(metric_name: str, worse: Mapping[str, float], baseline: float) -> str:
    """Return the note on these scores below the baseline. It names at most 3 of their methods."""
    metric = METRICS[metric_name]
    digits = metric.decimals_for(baseline)
    lowest, highest = f"{min(worse.values()):.{digits}f}", f"{max(worse.values()):.{digits}f}"
    span = lowest if lowest == highest else f"{lowest} to {highest}"
    return (
        f"{BELOW_BASELINE}: {metric.title} {span} for {quoted_list(worse, 3)}, "
        f"against {baseline:.{digits}f} for {_BASELINE_BY_METRIC[metric_name]}."
    )

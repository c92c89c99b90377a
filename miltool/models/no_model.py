"""What bags score without a model: by the training mean, the majority class, or chance."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from miltool.core.errors import listing
from miltool.core.metrics import METRICS, Array, Predictions, shown
from miltool.core.tasks import Task

_RIVALS = {
    "accuracy": "the majority class",
    "auc": "chance",
    "rmse": "the training mean",
    "c_index": "chance",
}
_MOST_NAMED = 3


def usual_answer(task: Task, y: Array) -> float:
    """From the training bags: the code of the commonest class, the mean target, or no risk."""
    if task.has_classes:
        return float(np.bincount(y).argmax())
    return 0.0 if task.is_relative else float(y.mean())


def no_model_figures(task: Task, y: Array, usual: float | Array | None) -> dict[str, float]:
    """What these test bags score if each gets the `usual` answer. Chance is known without it."""
    figures = {
        name: METRICS[name].scale / 2 for name in task.metrics if _RIVALS.get(name) == "chance"
    }
    if usual is not None and task.has_classes:
        figures["accuracy"] = 100 * float(np.mean(y == usual))
    elif usual is not None and "rmse" in task.metrics:
        (figures["rmse"],) = shown(["rmse"], Predictions(y, np.broadcast_to(usual, len(y))))
    return figures


def worse_than_no_model(name: str, values: Mapping[str, float], rival: float) -> list[str]:
    """A sentence, if any of the methods' `values` of the metric is behind the `rival` as shown."""
    metric = METRICS[name]
    digits, sign = metric.decimals_for(rival), -1 if metric.lower_is_better else 1
    worse = {
        label: value
        for label, value in values.items()
        if not math.isnan(value) and sign * round(value, digits) < sign * round(rival, digits)
    }
    if not worse:
        return []
    return [
        f"Worse than no model: {metric.title} {_span(list(worse.values()), digits)} for "
        f"{listing(worse, _MOST_NAMED)}, against {rival:.{digits}f} for {_RIVALS[name]}."
    ]


def _span(values: Sequence[float], digits: int) -> str:
    return " to ".join(dict.fromkeys(f"{end:.{digits}f}" for end in (min(values), max(values))))

"""The task of predicting a number, the target, for each bag."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from miltool.core.bags import Floats
from miltool.core.labels import numeric_targets
from miltool.core.tasks.base import Classes, Task


class Regression(Task):
    """Regression, in which y holds floats. `Task` documents the attributes and methods."""

    name, estimator_type, mixin = "regression", "regressor", "RegressorMixin"
    options = ("target",)
    metrics = run_metrics = compare_metrics = ("rmse", "mae", "r2", "spearman")
    tuning_metric = "rmse"
    main_metrics = ("rmse",)
    plot = "scatter"

    def encode_outcome(
        self, labels: NDArray[Any], positive: object = None, default_positive: object = None
    ) -> tuple[Classes, Floats]:
        return (), numeric_targets(labels)

    def standardised(self, y: Floats) -> tuple[Floats, float, float]:
        centre, scale = float(y.mean()), float(y.std())
        return (y - centre) / (scale or 1), centre, scale

    def describe_outcome(self, y: Floats, column_names: Mapping[str, str]) -> dict[str, Any]:
        statistics = {"min": y.min(), "max": y.max(), "mean": y.mean(), "std": y.std()}
        return {"target": {"name": column_names.get("target", "target"), **statistics}}

"""The task of predicting a number, the target, for each bag."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from miltool.core.bags import Floats
from miltool.core.labels import numeric_targets
from miltool.core.tasks.base import Classes, Task


class Regression(Task):
    """Regression, in which y holds floats. The attributes and methods override those of `Task`.

    `estimator_type` and `mixin` are scikit-learn's tag and base class for regressors. Every run
    computes `metrics`, and the commands `run` and `compare` show `run_metrics` and
    `compare_metrics` by default.
    """

    name, estimator_type, mixin = "regression", "regressor", "RegressorMixin"
    options = ("target",)  # the option of `load_dataset` that names the column of y
    metrics = run_metrics = compare_metrics = ("rmse", "mae", "r2", "spearman")
    tuning_metric = "rmse"  # what tuning optimises by default
    main_metrics = ("rmse",)  # by which subgroups and feature importance are judged
    ranking_metric = "spearman"
    plot = "scatter"  # which plot of the predictions the report draws

    def encode_outcome(
        self, labels: NDArray[Any], positive: object = None, default_positive: object = None
    ) -> tuple[Classes, Floats]:
        """Return no class names, and the labels as validated floats. No class is positive here."""
        return (), numeric_targets(labels)

    def standardised(self, y: Floats) -> tuple[Floats, float, float]:
        """Return y with mean 0 and variance 1, and its original mean and standard deviation."""
        centre, scale = float(y.mean()), float(y.std())
        return (y - centre) / (scale or 1), centre, scale

    def describe_outcome(self, y: Floats, column_names: Mapping[str, str]) -> dict[str, Any]:
        """Return the statistics of y for `miltool info`. `column_names` is keyed by option."""
        statistics = {"min": y.min(), "max": y.max(), "mean": y.mean(), "std": y.std()}
        return {"target": {"name": column_names.get("target", "target"), **statistics}}

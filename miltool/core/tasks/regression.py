"""A number for each bag."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import NDArray

from miltool.core.bags import Floats
from miltool.core.labels import numeric_targets
from miltool.core.tasks.base import Classes, Task


class Regression(Task):
    name, estimator_type, mixin = "regression", "regressor", "RegressorMixin"
    options = ("target",)
    metrics = shown_by_run = shown_by_compare = ("rmse", "mae", "r2", "spearman")
    tuned_by = "rmse"
    judged_by = ("rmse",)
    plot = "scatter"

    def checked(
        self, labels: NDArray[Any], positive: object = None, loaded_with: object = None
    ) -> tuple[Classes, Floats]:
        return (), numeric_targets(labels)

    def facts(self, y: Floats, names: Mapping[str, str]) -> dict[str, Any]:
        figures = {"min": y.min(), "max": y.max(), "mean": y.mean(), "std": y.std()}
        return {"target": {"name": names.get("target", "target"), **figures}}

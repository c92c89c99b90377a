"""A number for each bag."""

from typing import Any

from numpy.typing import NDArray

from miltool.core.bags import Floats
from miltool.core.errors import flag
from miltool.core.labels import numeric_targets
from miltool.core.tasks.base import Classes, Task


class Regression(Task):
    name, estimator_type = "regression", "regressor"
    metrics = shown_by_run = shown_by_compare = ("rmse", "mae", "r2", "spearman")
    tuned_by = "rmse"
    judged_by = ("rmse",)
    plot = "scatter"

    def asked_by(self) -> str:
        return flag("target")

    def checked(
        self, labels: NDArray[Any], positive: object = None, loaded_with: str | None = None
    ) -> tuple[Classes, Floats]:
        return (), numeric_targets(labels)

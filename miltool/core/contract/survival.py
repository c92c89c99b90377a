"""The base of every method for the time to an event."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from miltool.core.bags import Bags, Floats
from miltool.core.contract.regressor import NumberPredictor
from miltool.core.errors import DataError
from miltool.core.survival import Records, concordance
from miltool.core.tasks import SURVIVAL


class SurvivalAnalysisMixin:
    """For methods and learners whose `predict` gives a risk."""

    def score(self, X: Any, y: ArrayLike) -> float:
        """Harrell's concordance of the risks with the records in y: 0.5 is chance, 1 is perfect."""
        known, risks = SURVIVAL.checked(np.asarray(y))[1], self.predict(X)  # type: ignore[attr-defined]
        if len(known) != len(risks):
            raise DataError(f"expected {len(risks)} records in y, not {len(known)}.")
        return float(concordance(known, risks))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.estimator_type, tags.target_tags.required = SURVIVAL.estimator_type, True
        return tags


class BagSurvival(SurvivalAnalysisMixin, NumberPredictor):
    """A model of the time to an event for bags, and the base of your own.

    As in scikit-survival, y is a structured array of shape (n_bags,): first whether the event was
    seen, then the time to it or to the end of follow-up. `predict` gives a risk, which is higher
    for an earlier event. The built-in methods give a shrunken log hazard ratio to an average bag.

    A subclass writes `_fit(bags, y, weights)`, where y has the fields "event" and "time", and
    `_scores(bags)`, which gives the risks in shape (n_bags,). The rest is as for `BagClassifier`.
    """

    _task = SURVIVAL
    rest_: tuple[str, ...] | None = None  # as `Dataset.rest`

    def _fitting(self, X: Bags, y: ArrayLike, sample_weight: ArrayLike | None) -> Any:
        known, self.rest_ = SURVIVAL.checked(np.asarray(y))[1], X._rest
        return super()._fitting(X, known, sample_weight)

    def _learn_from(self, bags: Bags, y: Records, weights: Floats) -> None:
        if not y["event"].any():
            raise DataError("no training bag has an event, so there is nothing to learn.")
        super()._learn_from(bags, y, weights)

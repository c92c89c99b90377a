"""The base class of all survival models of bags, which predict the risk of an event.

`SURVIVAL.encode_outcome` validates y, and returns a pair: the classes, of which there are none, and
the *records* of "event" and "time". `NumberPredictor` is the base class that regressors share.
`rest_labels`, of bags that were read from a file, are the event values that meant censoring.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from miltool.core.bags import Bags, Floats
from miltool.core.contract.regressor import NumberPredictor
from miltool.core.errors import DataError
from miltool.core.survival import SurvivalRecords, concordance
from miltool.core.tasks import SURVIVAL


class SurvivalAnalysisMixin:
    """A mixin for methods and learners whose `predict` returns a risk, as in scikit-survival."""

    def score(self, X: Any, y: ArrayLike) -> float:
        """Return Harrell's concordance index of the predicted risks.

        Parameters
        ----------
        X : what `predict` takes
        y : structured array of shape (n_samples,)
            Whether the event was observed, and the time to it or to the end of follow-up.

        Returns
        -------
        float
            0.5 is chance, and 1 is a perfect order.
        """
        records, risks = SURVIVAL.encode_outcome(np.asarray(y))[1], self.predict(X)  # type: ignore[attr-defined]
        if len(records) != len(risks):
            raise DataError(f"expected {len(risks)} records in y, not {len(records)}.")
        return float(concordance(records, risks))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.estimator_type, tags.target_tags.required = SURVIVAL.estimator_type, True
        return tags


class BagSurvival(SurvivalAnalysisMixin, NumberPredictor):
    """The base class of survival models of bags, and of your own.

    As in scikit-survival, y is a structured array of shape (n_bags,): first whether the event was
    observed, then the time to it or to the end of follow-up. `predict` gives a risk, higher for an
    earlier event. For the built-in methods it is the log hazard ratio against an average bag,
    shrunk towards 0.

    A subclass writes `_fit(bags, y, weights)`, where y has the fields "event" and "time", and
    `_scores(bags)`, which gives the risks in the shape (n_bags,). The rest is as for
    `BagClassifier`.

    Attributes
    ----------
    rest_ : tuple of str
        The values of the event column that meant censoring, in the file that the bags came from.
    n_features_in_ : int
        The number of features of the training instances.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if they had any.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> class MeanRisk(miltool.BagSurvival):
    ...     def _fit(self, bags, y, weights):
    ...         self.centre_ = bags.instances.mean()
    ...
    ...     def _scores(self, bags):
    ...         return bags.mean(bags.instances[:, 0]) - self.centre_
    >>> bags = [[[5.0], [7.0]], [[3.0]], [[1.0], [0.0]]]
    >>> y = np.rec.fromarrays([[True, True, False], [2.0, 6.0, 9.0]], names="event,time")
    >>> MeanRisk().fit(bags, y).score(bags, y)
    1.0
    """

    task_type = SURVIVAL

    def _fitting(self, X: Bags, y: ArrayLike, sample_weight: ArrayLike | None) -> Any:
        """Validate y, set `rest_`, and return the base's context manager that prepares a fit."""
        records, self.rest_ = SURVIVAL.encode_outcome(np.asarray(y))[1], X.rest_labels
        return super()._fitting(X, records, sample_weight)

    def _fit_with_covariates(self, bags: Bags, y: SurvivalRecords, weights: Floats) -> None:
        """Refuse bags without any event. Then fit the method, and a model of any covariates.

        A *covariate* describes a whole bag, as a patient's age does.
        """
        if not y["event"].any():
            raise DataError("no training bag has an event, so there is nothing to learn.")
        super()._fit_with_covariates(bags, y, weights)

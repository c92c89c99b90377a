"""The baseline that predicts from the covariates alone, and ignores the instances.

Covariates are values that describe a whole bag, such as a patient's age. An experiment that has
them adds this baseline to its table, to show what the methods gain from the instances.
`init_from_fields` writes an `__init__` from the annotated fields.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from miltool.core.bags import Bags, Floats
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.covariate_model import CovariateModel
from miltool.core.contract.predictor import BagPredictor
from miltool.core.contract.regressor import BagRegressor
from miltool.core.contract.survival import BagSurvival
from miltool.core.params import init_from_fields
from miltool.core.scores import Objective, scores_to_proba


class _CovariatesAlone(BagPredictor):
    """A penalised linear model of the covariates, stored in `model_`.

    Other methods use the same `CovariateModel` to combine the covariates with their own score. Here
    it gets no score. So a method and this baseline differ only in that score.
    """

    _multiclass = True  # it fits all classes at once, and not one against the rest
    _streams = True  # it accepts bags that do not fit in memory
    _takes_covariates = True  # it uses them itself, so the base class does not add them

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        """Fit the model on the covariates, with None in place of a method's scores."""
        table, groups = _covariate_table(bags), bags.groups
        objective = self.threshold_objective()  # the metric that the threshold is set for
        self.model_ = CovariateModel(self.task_type, table, None, y, weights, groups, objective)

    def _scores(self, bags: Bags) -> Floats:
        """Return the model's scores, with 0 in place of a method's score for each bag."""
        table = bags.covariates if self.known_covariates_.names else None
        return self.model_.scores(table, np.zeros(len(bags)))

    def _instance_scores(self, bags: Bags) -> Floats:
        """Return zeros, since no instance affects a prediction."""
        return np.zeros(bags.n_instances)


@init_from_fields
class CovariatesAlone(_CovariatesAlone, BagClassifier):
    """The covariates-only baseline for classification.

    Parameters
    ----------
    objective : {"accuracy", "balanced_accuracy", "f1"}, default=None
        The metric that the decision threshold is set for. None means accuracy.
    """

    _revision = 2  # raised when the output changes, so that stored results are not reused

    objective: Objective | None = None

    def _proba(self, bags: Bags) -> Floats:
        """Return the probabilities, which do not depend on the decision threshold."""
        return scores_to_proba(self._scores(bags) + self._method_thresholds())

    def _method_thresholds(self) -> Floats | float:
        """Return the decision threshold, which `_scores` has subtracted from the log odds."""
        return self.model_.thresholds

    def threshold_objective(self) -> Objective:
        """Return the metric that the decision threshold is set for."""
        return self.objective or "accuracy"


class CovariatesAloneRegressor(_CovariatesAlone, BagRegressor):
    """The covariates-only baseline for a numeric target."""


class CovariatesAloneSurvival(_CovariatesAlone, BagSurvival):
    """The covariates-only baseline for the time to an event."""


def _covariate_table(bags: Bags) -> pd.DataFrame:
    """Return the covariates, or a constant column if this data set of the experiment has none."""
    return pd.DataFrame(np.zeros(len(bags))) if bags.covariates is None else bags.covariates

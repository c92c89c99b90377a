"""The row that an experiment with covariates adds: what they tell without any instance."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from miltool.core.bags import Bags, Floats
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.covariates import CovariateModel
from miltool.core.contract.predictor import BagPredictor
from miltool.core.contract.regressor import BagRegressor
from miltool.core.contract.survival import BagSurvival
from miltool.core.params import with_constructor
from miltool.core.scores import Objective, scores_to_proba


class _CovariatesAlone(BagPredictor):
    """The very model that joins them to a method's score, so the two differ only in that score."""

    _multiclass = True
    _streams = True
    _takes_covariates = True

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        aim = self._threshold_aim()
        self.model_ = CovariateModel(self._task, _table(bags), None, y, weights, bags.groups, aim)

    def _scores(self, bags: Bags) -> Floats:
        return self.model_.scores(_table(bags), np.zeros(len(bags)))

    def _instance_scores(self, bags: Bags) -> Floats:
        return np.zeros(bags.n_instances)


@with_constructor
class CovariatesAlone(_CovariatesAlone, BagClassifier):
    _revision = 2

    objective: Objective | None = None

    def _proba(self, bags: Bags) -> Floats:
        return scores_to_proba(self._scores(bags) + self._own_thresholds())

    def _own_thresholds(self) -> Floats | float:
        return self.model_.thresholds

    def _threshold_aim(self) -> Objective:
        return self.objective or "accuracy"


class CovariatesAloneRegressor(_CovariatesAlone, BagRegressor):
    pass


class CovariatesAloneSurvival(_CovariatesAlone, BagSurvival):
    pass


def _table(bags: Bags) -> pd.DataFrame:
    """One data set of an experiment may have no covariates, and then all its bags look alike."""
    return pd.DataFrame(np.zeros(len(bags))) if bags.covariates is None else bags.covariates

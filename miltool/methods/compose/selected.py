"""Feature selection in front of a bag method."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Bags, Floats
from miltool.core.contract.calibration import SelfCalibrating, calibrates_itself, uncalibrated
from miltool.core.contract.predictor import Method
from miltool.core.contract.regressor import BagRegressor
from miltool.core.contract.survival import BagSurvival
from miltool.core.scores import Objective
from miltool.core.sharing import shared
from miltool.methods.compose.members import Wrapper, fit_member
from miltool.selection.attributes import fit_selector
from miltool.selection.mrmr import MRMR


class _Selected(Wrapper):
    """A method that sees only the attributes that mRMR selects from its training bags.

    For the selection each instance takes its bag's label and an equal share of its bag's weight.
    Missing values are filled in first, and each category of a nominal attribute is a feature.
    """

    _streams = False

    def __init__(self, selector: MRMR, estimator: Method) -> None:
        self.selector = selector
        self.estimator = estimator

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        self.selector_ = fit_selector(self._task, self.selector, bags, y, weights)
        self.estimator_ = fit_member(self._task, self._member(), self._view(bags), y, weights)

    def _member(self) -> Method:
        return self.estimator

    def _feature_scores(self, bags: Bags) -> Floats | None:
        if (kept := super()._feature_scores(bags)) is None:
            return None
        scores = np.zeros((len(bags), bags.n_features))
        scores[:, self.selector_.get_support()] = kept
        return scores

    def _view(self, bags: Bags) -> Bags:
        """Equal selections get the same object, so that they share their embeddings too."""
        columns = np.sort(self.selector_.ranking_)
        features = None if bags.features is None else [bags.features[kept] for kept in columns]
        return shared(
            bags,
            (_Selected, columns.tobytes()),
            lambda: bags.with_instances(bags.instances.take(columns, axis=1), features),
        )


class SelectedFeatures(_Selected, SelfCalibrating):
    """It calibrates in its method's stead, as the selection has seen that one's held-out bags."""

    @property
    def _calibrates(self) -> bool:
        return calibrates_itself(self.estimator)

    def _member(self) -> Method:
        return uncalibrated(self.estimator) if self._calibrates else self.estimator

    def _own_thresholds(self) -> Floats | float:
        return super()._own_thresholds() if self.thresholds_ is None else self.thresholds_

    def _threshold_aim(self) -> Objective | None:
        member: Any = self.estimator
        return member._threshold_aim() if self._calibrates else super()._threshold_aim()


class SelectedFeaturesRegressor(_Selected, BagRegressor):
    pass


class SelectedFeaturesSurvival(_Selected, BagSurvival):
    pass

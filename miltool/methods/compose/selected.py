"""The meta-estimators that put feature selection in front of a bag method.

They are what a method becomes when its config has `select`. The selector is mRMR (minimum
redundancy, maximum relevance).

The base class `Wrapper` passes each prediction on to `estimator_`, with the bags that
`_transform_bags` returns. `SelfCalibrating` can fit a curve from out-of-fold scores to log odds. It
then also sets `thresholds_`, the decision thresholds in log odds, which are otherwise None.

`cached(owner, key, compute)` computes a value once for each owner and key within a fold. A method's
`task_type` is classification, regression or survival, and `fit_member` returns a fitted copy of a
method.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from miltool.core.bags import Bags, Floats
from miltool.core.caching import cached
from miltool.core.contract.calibration import SelfCalibrating, calibrates_itself, uncalibrated
from miltool.core.contract.predictor import Method
from miltool.core.contract.regressor import BagRegressor
from miltool.core.contract.survival import BagSurvival
from miltool.core.scores import Objective
from miltool.methods.compose.members import Wrapper, fit_member
from miltool.selection.mrmr import MRMR
from miltool.selection.on_bags import fit_selector


class _Selected(Wrapper):
    """A bag method that sees only the features that mRMR selects from its training bags.

    For the selection each instance takes its bag's label and an equal part of its bag's weight.
    Missing values are imputed first, and each category of a categorical feature is a feature.

    Parameters
    ----------
    selector : MRMR
        The feature selector. Its fitted copy is `selector_`.
    estimator : estimator
        The bag method. Its fitted copy is `estimator_`.
    """

    _streams = False  # the selection needs all the instances in memory

    def __init__(self, selector: MRMR, estimator: Method) -> None:
        self.selector = selector
        self.estimator = estimator

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        """Select the features, and fit the method on those."""
        self.selector_ = fit_selector(self.task_type, self.selector, bags, y, weights)
        method = self.estimator
        if calibrates_itself(method):  # then `SelectedFeatures` calibrates in its place
            method = uncalibrated(method)
        self.estimator_ = fit_member(self.task_type, method, self._transform_bags(bags), y, weights)

    def _feature_scores(self, bags: Bags) -> Floats | None:
        """Return what each feature adds to each bag's score: 0 for one that was not selected."""
        if (selected_scores := super()._feature_scores(bags)) is None:
            return None
        scores = np.zeros((len(bags), bags.n_features))
        scores[:, self.selector_.get_support()] = selected_scores
        return scores

    def _transform_bags(self, bags: Bags) -> Bags:
        """Return the bags with only the selected features.

        Within a fold, wrappers that select the same features get the very same `Bags` object.
        Caches go by identity, so the wrapped methods can then share their embeddings too.

        `bags.features` describes the columns, and `with_instances` gives the same bags with other
        columns.
        """
        columns = np.sort(self.selector_.ranking_)  # the indices of the selected features
        features = None if bags.features is None else [bags.features[j] for j in columns]
        X, key = bags.instances, (_Selected, columns.tobytes())
        return cached(bags, key, lambda: bags.with_instances(X.take(columns, axis=1), features))


class SelectedFeatures(_Selected, SelfCalibrating):
    """A classifier of bags behind feature selection.

    If the classifier would calibrate itself, this wrapper does so in its place, and repeats the
    selection in each inner fold. The classifier's own out-of-fold scores would be optimistic, since
    the selection has seen all the training bags.
    """

    calibrate = None  # a parameter of the base class, unused here because `estimator` decides

    @property
    def will_calibrate(self) -> bool:
        """Whether this wrapper fits a calibration curve."""
        return calibrates_itself(self.estimator)

    def _method_thresholds(self) -> Floats | float:
        """Return the decision threshold in log odds: this wrapper's, or else the classifier's."""
        return super()._method_thresholds() if self.thresholds_ is None else self.thresholds_

    def threshold_objective(self) -> Objective | None:
        """Return the metric for which the classifier wants its decision threshold to be chosen.

        If this wrapper calibrates, it asks `estimator`, since `estimator_` has calibration off.
        """
        classifier: Any = self.estimator if self.will_calibrate else self.estimator_
        return classifier.threshold_objective()


class SelectedFeaturesRegressor(_Selected, BagRegressor):
    """A regressor of bags behind feature selection."""


class SelectedFeaturesSurvival(_Selected, BagSurvival):
    """A survival model of bags behind feature selection."""

"""Feature selection in front of a single-instance learner."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from miltool.core.bags import Floats
from miltool.core.contract.survival import SurvivalAnalysisMixin
from miltool.core.params import check_params
from miltool.core.tasks import CLASSIFICATION, task_of_estimator
from miltool.learners.interface import Learner, fit_learner
from miltool.selection.mrmr import MRMR, as_table


class _SelectedLearner(BaseEstimator):
    """A learner that sees only the columns that mRMR selects from its training data.

    Unlike a Pipeline, it passes sample weights to both steps.

    Parameters
    ----------
    selector : MRMR
    estimator : learner

    Attributes
    ----------
    selector_ : MRMR
    estimator_ : learner
    """

    def __init__(self, selector: MRMR, estimator: Learner) -> None:
        self.selector = selector
        self.estimator = estimator

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: Any = None
    ) -> Self:
        """Learn from X of shape (n_samples, n_features). Inner folds keep `groups` whole."""
        check_params(self)
        table = as_table(X)
        validate_data(self, X, y, skip_check_array=True)
        labels = column_or_1d(y, warn=True)
        task = task_of_estimator(self) or CLASSIFICATION
        self.selector_ = clone(self.selector).fit(
            table, labels, sample_weight, groups=groups, numeric=not task.has_classes
        )
        weights = np.ones(len(table)) if sample_weight is None else np.asarray(sample_weight, float)
        selected = table[:, self.selector_.get_support()]
        self.estimator_ = fit_learner(task, self.estimator, selected, labels, weights, groups)
        if hasattr(self.estimator_, "classes_"):
            self.classes_ = self.estimator_.classes_
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Shape (n_samples,)."""
        selected = self._selected(X)
        return self.estimator_.predict(selected)

    @available_if(lambda self: hasattr(self._learner(), "decision_function"))
    def decision_function(self, X: Any) -> Floats:
        """As the learner gives it."""
        selected = self._selected(X)
        return self.estimator_.decision_function(selected)

    @available_if(lambda self: hasattr(self._learner(), "predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        """Shape (n_samples, n_classes)."""
        selected = self._selected(X)
        return self.estimator_.predict_proba(selected)

    def _learner(self) -> Any:
        return getattr(self, "estimator_", self.estimator)

    def _selected(self, X: Any) -> Floats:
        check_is_fitted(self)
        table = as_table(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        return table[:, self.selector_.get_support()]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = get_tags(self.estimator).input_tags.allow_nan
        return tags


class SelectedLearner(ClassifierMixin, _SelectedLearner):
    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # it is only as good as k features allow
        return tags


class SelectedRegressor(RegressorMixin, _SelectedLearner):
    pass


class SelectedSurvival(SurvivalAnalysisMixin, _SelectedLearner):
    pass

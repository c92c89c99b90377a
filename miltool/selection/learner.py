"""A pipeline of mRMR feature selection and a learner of single rows, for each task.

mRMR ranks features by minimum redundancy and maximum relevance. A learner that has the key `select`
in a config is built as one of these classes. `init_from_fields` writes an `__init__` from the
annotated fields, `as_table` validates X as a 2-D array of numbers, and `fit_learner` returns a
fitted copy of a learner. `check_params` raises if a parameter's annotation forbids its value.
"""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.utils import Tags, get_tags
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from miltool.core.bags import Floats
from miltool.core.contract.survival import SurvivalAnalysisMixin
from miltool.core.params import check_params, init_from_fields
from miltool.core.tasks import CLASSIFICATION, task_of_estimator
from miltool.learners.fitting import Learner, fit_learner
from miltool.selection.mrmr import MRMR, as_table


@init_from_fields
class _SelectedLearner(BaseEstimator):
    """A learner that sees only the columns that mRMR selects from its training data.

    Unlike a Pipeline, it passes sample weights to both steps.

    Parameters
    ----------
    selector : MRMR
        The unfitted feature selector.
    estimator : learner
        The unfitted learner.

    Attributes
    ----------
    selector_ : MRMR
        The fitted copy of the selector.
    estimator_ : learner
        The copy of the learner that is fitted on the selected columns.
    """

    selector: MRMR
    estimator: Learner

    def fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: Any = None
    ) -> Self:
        """Fit both steps on X of shape (n_samples, n_features). Inner folds keep `groups` whole.

        `task` is classification, regression or survival. The selector's keyword `numeric` says that
        y is a numeric target, and holds no classes.
        """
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
        """Return the learner's predictions, of shape (n_samples,)."""
        selected = self._select_columns(X)
        return self.estimator_.predict(selected)

    @available_if(lambda self: hasattr(self._current_learner(), "decision_function"))
    def decision_function(self, X: Any) -> Floats:
        """Return the learner's scores, of shape (n_samples,) or (n_samples, n_classes)."""
        selected = self._select_columns(X)
        return self.estimator_.decision_function(selected)

    @available_if(lambda self: hasattr(self._current_learner(), "predict_proba"))
    def predict_proba(self, X: Any) -> Floats:
        """Return the learner's probabilities, of shape (n_samples, n_classes)."""
        selected = self._select_columns(X)
        return self.estimator_.predict_proba(selected)

    def _current_learner(self) -> Any:
        """Return the fitted learner if there is one, and else the unfitted one."""
        return getattr(self, "estimator_", self.estimator)

    def _select_columns(self, X: Any) -> Floats:
        """Validate X, and return its selected columns."""
        check_is_fitted(self)
        table = as_table(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        return table[:, self.selector_.get_support()]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = get_tags(self.estimator).input_tags.allow_nan
        return tags


class SelectedLearner(ClassifierMixin, _SelectedLearner):
    """A classifier that sees only the columns that mRMR selects from its training data."""

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # it may select too few features to do well
        return tags


class SelectedRegressor(RegressorMixin, _SelectedLearner):
    """A regressor that sees only the columns that mRMR selects from its training data."""


class SelectedSurvival(SurvivalAnalysisMixin, _SelectedLearner):
    """A survival model that sees only the columns that mRMR selects from its training data."""

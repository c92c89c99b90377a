"""Stacking, in which a final estimator learns to combine the predictions of several bag methods.

The bag methods are called the members. `Committee`, the base class in `vote.py`, fits them and
supplies the default ones. `task_type.has_classes` tells classification from regression.
`init_from_fields` writes an `__init__` from the annotated fields, and `fit_learner` returns a
fitted copy of an estimator of single rows. MICCLLR (class-conditional log-likelihood ratios), MINB
(naive Bayes), MILES and MInD are among miltool's bag methods.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LinearRegression, LogisticRegression

from miltool.core.bags import Bags, Floats
from miltool.core.caching import cache_scope
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.regressor import BagRegressor
from miltool.core.errors import DataError
from miltool.core.folds import inner_folds
from miltool.core.params import FoldCount, Seed, init_from_fields
from miltool.learners.fitting import Learner, fit_learner, predict_probabilities, predict_scores
from miltool.methods.ensemble.vote import Committee, Members, mean_instance_scores
from miltool.numeric.scaling import standardise_targets


@init_from_fields
class _Stacking(Committee):
    """The parameters and the training that `Stacking` and `StackingRegressor` share."""

    _streams = True  # it can read bags that are too large for memory a chunk at a time

    estimators: Members = None
    final_estimator: Learner | None = None
    folds: FoldCount = 5
    random_state: Seed = 0

    def _default_learner(self) -> Learner:
        """Return the final estimator for `final_estimator=None`."""
        if self.task_type.has_classes:
            return LogisticRegression()
        return LinearRegression(positive=True)

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        """Fit the final estimator on out-of-fold predictions, then the members on all the bags."""
        folds = inner_folds(self.task_type, y, bags.groups, self.folds, self.random_state)
        fold_features = []
        for train, test in folds:
            with cache_scope():  # lets the members reuse each other's embeddings
                members = self._fit_members(bags[train], y[train], weights[train])
                fold_features.append(self._meta_features(members, bags[test]))
        tested = [index for _, test in folds for index in test]  # in the order of those features
        if self.task_type.has_classes and len(np.unique(y[tested])) < 2:
            raise DataError("the groups leave too few inner folds for stacking; use vote.")
        learner = self._default_learner() if self.final_estimator is None else self.final_estimator
        X, groups = np.vstack(fold_features), None if bags.groups is None else bags.groups[tested]
        self.final_ = fit_learner(self.task_type, learner, X, y[tested], weights[tested], groups)
        super()._fit(bags, y, weights)

    def _meta_features(self, members: list[Any], bags: Bags) -> Floats:
        """Return the final estimator's input: the predictions, of shape (n_bags, n_members)."""
        return np.column_stack([member.predict(bags) for member in members])

    def _scores(self, bags: Bags) -> Floats:
        """Return the final estimator's score on the members' predictions for each bag."""
        return predict_scores(self.final_, self._meta_features(self.estimators_, bags))


class Stacking(_Stacking, BagClassifier):
    """A classifier that learns to combine several bag methods from their out-of-fold predictions.

    This is the stacked generalization of Wolpert [1]_. The MICCLLR paper proposes it as the step
    after its vote.

    Parameters
    ----------
    estimators : list of estimators, default=None
        The members, which are classifiers of bags. None means those of `BagVote`: `MICCLLR` over
        each of `Logistic()`, `C45()`, `ADTree()`, `SVM(kernel="linear")` and `SVM(kernel="puk")`.
    final_estimator : estimator, default=None
        The classifier of the members' probabilities, which have shape (n_bags, n_members). None
        means `LogisticRegression(C=1.0)`, with an L2 penalty.
    folds : int, default=5
        The number of inner folds. There are fewer if a class is small.
    random_state : int, default=0
        The seed for the inner folds.

    Attributes
    ----------
    estimators_ : list of estimators
        The members, fitted on all the training bags.
    final_ : estimator
        The final estimator, fitted on the members' out-of-fold predictions.
    per_class_ : sequence of Stacking
        With more than two classes, the one-vs-rest model of each class, which then holds the
        attributes above. It is empty for two classes.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] Wolpert, "Stacked generalization", Neural Networks 1992.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.normal(5 * label, size=(4, 2)) for label in y]
    >>> model = miltool.Stacking([miltool.MINB(), miltool.MILES()], folds=3).fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    """

    _revision = 2  # raised when predictions change, so that stored results are not reused

    def _meta_features(self, members: list[Any], bags: Bags) -> Floats:
        """Return each member's probability of the positive class: (n_bags, n_members)."""
        return np.column_stack([member.predict_proba(bags)[:, 1] for member in members])

    def _proba(self, bags: Bags) -> Floats:
        return predict_probabilities(self.final_, self._meta_features(self.estimators_, bags))

    def _instance_scores(self, bags: Bags) -> Floats:
        """Return the mean of the members' scores for each instance, without the final estimator."""
        return mean_instance_scores(self.estimators_, bags)


class StackingRegressor(_Stacking, BagRegressor):
    """A regressor that learns to combine several bag methods from their out-of-fold predictions.

    This is `Stacking` [1]_ for a numeric target.

    Parameters
    ----------
    estimators : list of estimators, default=None
        The members, which are regressors of bags. None means `BagStatisticsRegressor()`,
        `MInDRegressor()` and `MIWrapperRegressor()`.
    final_estimator : estimator, default=None
        The regressor of the members' predictions, which have shape (n_bags, n_members). None means
        `LinearRegression(positive=True)`, which gives each member a weight of 0 or more. Any other
        regressor gets the predictions minus the target's median, divided by its standard deviation.
    folds : int, default=5
        The number of inner folds. There are fewer if there are few bags or groups.
    random_state : int, default=0
        The seed for the inner folds.

    Attributes
    ----------
    estimators_ : list of estimators
        The members, fitted on all the training bags.
    final_ : estimator
        The final estimator, fitted on the members' out-of-fold predictions.
    centre_ : float
        What is subtracted from the members' predictions: 0 for the default final estimator.
    spread_ : float
        What they are then divided by: 1 for the default final estimator.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] Wolpert, "Stacked generalization", Neural Networks 1992.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([1.0, 2.0, 3.0], 9)
    >>> bags = [rng.normal(target, 0.1, size=(4, 2)) for target in y]
    >>> members = [miltool.MInDRegressor(), miltool.MILESRegressor()]
    >>> model = miltool.StackingRegressor(members).fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).round().tolist()
    [1.0, 2.0, 3.0]
    """

    _revision = 3  # raised when predictions change, so that stored results are not reused

    def _fit(self, bags: Bags, y: Floats, weights: Floats) -> None:
        """Choose the scaling of the members' predictions, and fit."""
        self.centre_, self.spread_ = 0.0, 1.0
        if self.final_estimator is not None:
            _, self.centre_, self.spread_ = standardise_targets(y)  # scaled y, median, std
        super()._fit(bags, y, weights)

    def _meta_features(self, members: list[Any], bags: Bags) -> Floats:
        """Return the members' predictions, centred and scaled."""
        return (super()._meta_features(members, bags) - self.centre_) / self.spread_

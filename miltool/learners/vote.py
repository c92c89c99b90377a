"""Voting among several classifiers of the same rows.

The default voters include `C45`, a decision tree, and `ADTree`, an alternating decision tree; "puk"
is the Pearson VII universal kernel. `validate_fit_args` sets `classes_`, gives the labels as
indices into it, and drops the rows of weight 0.
"""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field
from sklearn.base import ClassifierMixin

from miltool.core.bags import Floats
from miltool.core.params import CachedParamsEstimator, init_from_fields
from miltool.core.tasks import CLASSIFICATION
from miltool.learners.adtree import ADTree
from miltool.learners.c45.tree import C45
from miltool.learners.fitting import Learner, fit_learner, predict_probabilities
from miltool.learners.logistic import Logistic
from miltool.learners.svm import SVM
from miltool.learners.validation import validate_fit_args, validate_rows

VoteRule = Literal["average", "majority"]


def default_voters() -> list[Learner]:
    """Return the five classifiers that vote by default, as in the study that miltool reproduces."""
    return [Logistic(), C45(), ADTree(), SVM("linear"), SVM("puk")]


def combine_votes(member_probas: list[Floats], rule: VoteRule) -> Floats:
    """Combine the members' probabilities, each of shape (n_rows, n_classes), by the rule."""
    stacked = np.array(member_probas)
    mean = stacked.mean(axis=0)
    if rule == "average":
        return mean
    votes = (stacked == stacked.max(axis=2, keepdims=True)).sum(axis=0)
    shares = votes + mean / 2  # less than one vote: the mean only settles ties
    return shares / shares.sum(axis=1, keepdims=True)


@init_from_fields
class Vote(ClassifierMixin, CachedParamsEstimator):
    """A classifier that combines the probabilities or the votes of several, as WEKA's Vote.

    It classifies single rows.

    Parameters
    ----------
    estimators : list of learners, default=None
        The members. By default they are logistic, c45, adtree, and the svm with a linear and with a
        Puk kernel.
    rule : {"average", "majority"}, default="average"
        Average the probabilities, or count the votes and settle a tie by that average.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        The number of features seen in `fit`.
    estimators_ : list of learners
        The fitted members.

    References
    ----------
    Kittler, Hatef, Duin and Matas, "On combining classifiers", 1998.

    Examples
    --------
    >>> import miltool
    >>> X = [[0], [1], [2], [3], [10], [11], [12], [13]]
    >>> y = [0, 0, 0, 0, 1, 1, 1, 1]
    >>> vote = miltool.Vote([miltool.Stump(), miltool.Logistic(), miltool.SVM()], rule="majority")
    >>> vote.fit(X, y).predict([[2], [12]])
    array([0, 1])
    """

    _revision = 2  # raised when predictions change, so that stored results are not reused

    estimators: Annotated[Sequence[Learner], Field(min_length=1)] | None = None
    rule: VoteRule = "average"

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: Any = None
    ) -> Self:
        """Fit a copy of each member.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows.
        y : array-like of shape (n_samples,)
            The class labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The weights of the rows, by default all 1. Rows of weight 0 are left out.
        groups : array-like of shape (n_samples,), default=None
            A member that makes inner folds keeps the rows of a group together.

        Returns
        -------
        self : object
            The fitted estimator.
        """
        rows, codes, weights = validate_fit_args(self, X, y, sample_weight)
        if groups is not None and sample_weight is not None:
            groups = np.asarray(groups)[np.asarray(sample_weight) > 0]
        members = self.estimators or default_voters()
        self.estimators_ = [
            fit_learner(CLASSIFICATION, member, rows, codes, weights, groups) for member in members
        ]
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Combine the members' class probabilities, or their votes, by `rule`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict for.

        Returns
        -------
        y_proba : ndarray of shape (n_samples, n_classes)
            The probabilities, in the order of `classes_`.
        """
        rows = validate_rows(self, X)
        member_probas = [predict_probabilities(member, rows) for member in self.estimators_]
        return combine_votes(member_probas, self.rule)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Predict the class that wins the vote for each row.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows to predict for.

        Returns
        -------
        y_pred : ndarray of shape (n_samples,)
            The predicted labels.
        """
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

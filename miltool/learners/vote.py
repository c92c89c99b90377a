"""Several learners on the same rows."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field
from sklearn.base import ClassifierMixin

from miltool.core.bags import Floats
from miltool.core.params import QuickEstimator, with_constructor
from miltool.core.tasks import CLASSIFICATION
from miltool.learners.adtree import ADTree
from miltool.learners.c45.tree import C45
from miltool.learners.checking import checked_rows, training_rows
from miltool.learners.interface import Learner, fit_learner, proba_of
from miltool.learners.logistic import Logistic
from miltool.learners.svm import SVM

VoteRule = Literal["average", "majority"]


def papers_members() -> list[Learner]:
    return [Logistic(), C45(), ADTree(), SVM("linear"), SVM("puk")]


def combine(probas: list[Floats], rule: VoteRule) -> Floats:
    """The members' joint verdict, shape (n, n_classes), from their probabilities."""
    stacked = np.array(probas)
    mean = stacked.mean(axis=0)
    if rule == "average":
        return mean
    votes = (stacked == stacked.max(axis=2, keepdims=True)).sum(axis=0)
    shares = votes + mean / 2  # less than one vote: the mean only settles ties
    return shares / shares.sum(axis=1, keepdims=True)


@with_constructor
class Vote(ClassifierMixin, QuickEstimator):
    """Several learners' joint verdict, as WEKA's Vote.

    X has shape (n_rows, n_features).

    Kittler, Hatef, Duin and Matas, "On combining classifiers", 1998.

    Parameters
    ----------
    estimators : list of learners
        By default logistic, c45, adtree, and the svm with a linear and with a Puk kernel.
    rule : average or majority
        Average the probabilities, or count the votes and settle a tie by that average.
    """

    _revision = 2

    estimators: Annotated[Sequence[Learner], Field(min_length=1)] | None = None
    rule: VoteRule = "average"

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: Any = None
    ) -> Self:
        """Learn from X of shape (n_rows, n_features). `groups` is for members' inner folds."""
        rows, codes, weights = training_rows(self, X, y, sample_weight)
        if groups is not None and sample_weight is not None:
            groups = np.asarray(groups)[np.asarray(sample_weight) > 0]
        members = self.estimators or papers_members()
        self.estimators_ = [
            fit_learner(CLASSIFICATION, member, rows, codes, weights, groups) for member in members
        ]
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        rows = checked_rows(self, X)
        return combine([proba_of(member, rows) for member in self.estimators_], self.rule)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        codes = self.predict_proba(X).argmax(axis=1)
        return self.classes_[codes]

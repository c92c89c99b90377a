"""The base classes of the methods that embed each bag as one vector, and fit a learner on those.

The embedding is a `BagTransformer`, and the learner is an ordinary estimator of single rows. Within
one fold of an experiment, methods with equal embeddings share the fitted embedding and its vectors,
through the cache in `core/caching.py`.

`BagPredictor` calls the hooks, such as `_fit` and `_scores`, with *clean* bags, which are numeric
and have nothing missing. Its `task_type` is classification, regression or survival. `bags.groups`
marks the bags that must stay on one side of any split, such as a patient's. `fit_learner` returns a
fitted copy of a learner, and passes the groups on for any inner folds.
"""

from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.model_selection import PredefinedSplit
from sklearn.svm import LinearSVC

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.caching import cached, cached_fit, ensure_cache_scope
from miltool.core.contract.calibration import SelfCalibrating
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.predictor import BagPredictor
from miltool.core.contract.survival import BagSurvival
from miltool.core.contract.transformer import BagTransformer
from miltool.core.folds import inner_folds, round_robin_folds
from miltool.core.params import init_annotations
from miltool.learners.cox import Cox
from miltool.learners.fitting import Learner, fit_learner, predict_probabilities, predict_scores

AnyEmbedding = TypeVar("AnyEmbedding", bound=BagTransformer)


class EmbeddingMethod(BagPredictor):
    """A bag method that is an embedding followed by a learner, for any task.

    A subclass has the parameter `estimator`, and overrides `_default_learner` to say what None
    means there. It either sets `_embedding_class`, which is then constructed from the method's
    parameters of the same names, or overrides `_make_embedding`. Fitting sets `embedding_` and
    `estimator_`.
    """

    _embedding_class: type[BagTransformer]
    estimator: Learner | None

    def _make_embedding(self) -> BagTransformer:
        """Return the unfitted embedding. `init_annotations` has its constructor's parameters."""
        cls: Any = self._embedding_class
        return cls(**{name: getattr(self, name) for name in init_annotations(cls)})

    def _default_learner(self) -> Learner:
        """Return the learner for `estimator=None`. This default is for regression."""
        return RidgeCV(np.logspace(-4, 2, 13))

    def _learner_or_default(self) -> Learner:
        return self._default_learner() if self.estimator is None else self.estimator

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        """Fit the embedding, and then the learner on the bags' vectors."""
        self.embedding_ = fit_embedding(self, self._make_embedding(), bags, y, weights)
        vectors = embed(self.embedding_, bags)
        learner, groups = self._learner_or_default(), bags.groups
        if self.estimator is None and isinstance(learner, RidgeCV) and groups is not None:
            learner, groups = _with_group_folds(learner, groups, y), None
        self.estimator_ = fit_learner(self.task_type, learner, vectors, y, weights, groups)

    def _fit_sample(self, bags: Bags, y: Ints, draws: Ints) -> Floats:
        """Fit on `bags[draws]`, a round of boosting, and return the scores of all the bags."""
        self.embedding_ = self._make_embedding()
        self.embedding_._fit_sample(bags, y, draws)  # fits the embedding on bags[draws]
        X = embed(self.embedding_, bags)  # once, for the drawn bags and the others alike
        groups = draws if bags.groups is None else bags.groups[draws]  # keeps copies together
        learner, ones = self._learner_or_default(), np.ones(len(draws))
        self.estimator_ = fit_learner(self.task_type, learner, X[draws], y[draws], ones, groups)
        return predict_scores(self.estimator_, X)

    def _scores(self, bags: Bags) -> Floats:
        """Return the learner's score for each bag's vector."""
        return predict_scores(self.estimator_, embed(self.embedding_, bags))

    def _bag_embedding(self, bags: Bags) -> pd.DataFrame:
        """Return the bags' vectors, with named columns."""
        names = self.embedding_._output_names(bags[:1])  # any one bag tells the features' names
        return pd.DataFrame(embed(self.embedding_, bags), columns=names)

    def _leave_one_out_scores(self, bag: Bags) -> Floats | None:
        """Return one bag's score with each instance left out, or None if there is no shortcut."""
        vectors = self.embedding_._leave_one_out_vectors(bag)
        return None if vectors is None else predict_scores(self.estimator_, vectors)


class EmbeddingClassifier(EmbeddingMethod, BagClassifier):
    """An embedding followed by a classifier, whose probabilities are the method's."""

    def _default_learner(self) -> Learner:
        return LogisticRegression()

    def _proba(self, bags: Bags) -> Floats:
        return predict_probabilities(self.estimator_, embed(self.embedding_, bags))


class CalibratedEmbeddingClassifier(EmbeddingClassifier, SelfCalibrating):
    """An embedding classifier that calibrates its scores without refitting the embedding.

    Calibration needs out-of-fold scores, which `SelfCalibrating` gets from `_calibration_scores`.
    Here only the learner is refitted in each inner fold. That is valid only if the embedding uses
    the labels for nothing but stratified sampling. With a given `estimator`, or `calibrate=True`,
    the embedding is refitted too.
    """

    def _fit_combined(self, tuned: Self, bags: Bags, y: Ints, weights: Floats) -> None:
        """Fit the method combined from its parts: any one-vs-rest models, and the calibration.

        `tuned` is this method with the values that any tuning chose.
        """
        with ensure_cache_scope():  # so that the bags are embedded once
            super()._fit_combined(tuned, bags, y, weights)

    def _calibration_scores(
        self, tuned: Self, bags: Bags, y: Ints, weights: Floats
    ) -> tuple[Ints, Floats]:
        """Return the indices of the bags that inner folds test, and a row of scores for each."""
        if self.estimator is not None:  # the shortcut is for the default learner only
            return super()._calibration_scores(tuned, bags, y, weights)
        vectors, fold_scores = embed(self.embedding_, bags), []
        folds = inner_folds(self.task_type, y, bags.groups, self._n_folds(bags))
        for train, test in folds:
            X = vectors[:, self._columns_for_fold(y, train)]
            scores = self._score_fold(X[train], y[train], weights[train], X[test])
            fold_scores.append(scores.reshape(len(test), -1))
        return np.concatenate([test for _, test in folds]), np.vstack(fold_scores)

    def _columns_for_fold(self, y: Ints, train: Ints) -> Ints | slice:
        """Return the embedding's columns that an inner fold with these training bags may use.

        By default that is all of them. A subclass leaves out any that would give away the fold's
        test bags.
        """
        return slice(None)

    def _score_fold(self, X: Floats, y: Ints, weights: Floats, X_test: Floats) -> Floats:
        """Fit the default learner on an inner fold's training vectors, and score `X_test`."""
        model = fit_learner(self.task_type, self._default_learner(), X, y, weights)
        return predict_scores(model, X_test)


class EmbeddingSurvival(EmbeddingMethod, BagSurvival):
    """An embedding whose columns share one scale, and a learner: by default a ridge Cox model."""

    def _default_learner(self) -> Learner:
        return Cox(standardise=False)


class KernelSVM(EmbeddingClassifier):
    """A kernel SVM on bags: a linear SVM on their coordinates in the kernel's feature space."""

    def _default_learner(self) -> Learner:
        return LinearSVC(C=10, dual=False)


def _with_group_folds(ridge: RidgeCV, groups: NDArray[Any], y: Floats) -> RidgeCV:
    """Make `ridge` choose its penalty by folds that keep each group whole, and return it.

    Its usual leave-one-out would test on one bag of a group and train on the others, which rewards
    memorising the groups. `round_robin_folds` deals the groups out to ten folds, in order of y.
    """
    if not 1 < len(np.unique(groups)) < len(groups):
        return ridge
    folds = PredefinedSplit(round_robin_folds(groups, y, 10))
    return ridge.set_params(cv=list(folds.split()), scoring="neg_mean_squared_error")


def fit_embedding(
    method: BagPredictor, embedding: AnyEmbedding, bags: Bags, y: NDArray[Any], weights: Floats
) -> AnyEmbedding:
    """Return a fitted copy of the embedding, or the cached copy of an equal embedding.

    The copy will get the bags as `method` has cleaned them. So the copy's `huge_value_policy` is
    set to the cleaner's `outlier_policy`. Both say how to treat values that dwarf the rest of their
    feature. `fit_for_task` is `fit` with the task given, and not guessed from y.
    """

    def fit() -> AnyEmbedding:
        copy = clone(embedding)
        copy.huge_value_policy = method.cleaner_.outlier_policy
        return copy.fit_for_task(method.task_type, bags, y, weights)

    return cached_fit(embedding, bags, y, weights, fit)


def embed(embedding: BagTransformer, bags: Bags) -> Floats:
    """Return the vectors, of shape (n_bags, n_columns), of bags that are already cleaned.

    The result may be shared with other methods of the fold, so it must not be modified.
    """
    return cached(bags, embedding, lambda: embedding.transform_clean(bags))

"""The shape of most methods: an embedding of the bags, then an ordinary learner."""

from typing import Any, Self, TypeVar

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import PredefinedSplit
from sklearn.svm import LinearSVC

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.calibration import SelfCalibrating
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.predictor import BagPredictor
from miltool.core.contract.survival import BagSurvival
from miltool.core.contract.transformer import BagTransformer
from miltool.core.folds import dealt_folds, inner_folds
from miltool.core.params import annotations
from miltool.core.sharing import shared, shared_fit, sharing_anyway
from miltool.learners.cox import Cox
from miltool.learners.interface import Learner, fit_learner, proba_of, scores_of

AnyEmbedding = TypeVar("AnyEmbedding", bound=BagTransformer)


class EmbeddingMethod(BagPredictor):
    """A subclass says which embedding, and which learner stands in for `estimator=None`."""

    _kind: type[BagTransformer]  # it gets the method's parameters of the same names
    estimator: Learner | None

    def _embedding(self) -> BagTransformer:
        kind: Any = self._kind
        return kind(**{name: getattr(self, name) for name in annotations(kind)})

    def _default_learner(self) -> Learner:
        return RidgeCV(np.logspace(-4, 2, 13))

    def _learner(self) -> Learner:
        return self._default_learner() if self.estimator is None else self.estimator

    def _fit(self, bags: Bags, y: NDArray[Any], weights: Floats) -> None:
        self.embedding_ = fit_embedding(self, self._embedding(), bags, y, weights)
        vectors = embed(self.embedding_, bags)
        learner, groups = self._learner(), bags.groups
        if self.estimator is None and isinstance(learner, RidgeCV) and groups is not None:
            learner, groups = _with_group_folds(learner, groups, y), None
        self.estimator_ = fit_learner(self._task, learner, vectors, y, weights, groups)

    def _fit_sample(self, bags: Bags, y: Ints, draws: Ints) -> Floats:
        self.embedding_ = self._embedding()
        self.embedding_._fit_sample(bags, y, draws)
        vectors = embed(self.embedding_, bags)  # once, for the sample and the rest alike
        groups = draws if bags.groups is None else bags.groups[draws]
        self.estimator_ = fit_learner(
            self._task, self._learner(), vectors[draws], y[draws], np.ones(len(draws)), groups
        )
        return scores_of(self.estimator_, vectors)

    def _scores(self, bags: Bags) -> Floats:
        return scores_of(self.estimator_, embed(self.embedding_, bags))

    def _bag_embedding(self, bags: Bags) -> pd.DataFrame:
        names = self.embedding_._output_names(bags[:1])
        return pd.DataFrame(embed(self.embedding_, bags), columns=names)

    def _scores_without_each(self, bag: Bags) -> Floats | None:
        vectors = self.embedding_._without_each(bag)
        return None if vectors is None else scores_of(self.estimator_, vectors)


class EmbeddingClassifier(EmbeddingMethod, BagClassifier):
    def _proba(self, bags: Bags) -> Floats:
        return proba_of(self.estimator_, embed(self.embedding_, bags))


class CalibratedEmbeddingClassifier(EmbeddingClassifier, SelfCalibrating):
    """For an embedding that uses labels at most to sample by, so inner folds need not refit it."""

    def _fit_all(self, settled: Self, bags: Bags, y: Ints, weights: Floats) -> None:
        with sharing_anyway():  # so that the bags are embedded once
            super()._fit_all(settled, bags, y, weights)

    def _calibration_scores(
        self, settled: Self, bags: Bags, y: Ints, weights: Floats
    ) -> tuple[Ints, Floats]:
        if self.estimator is not None:
            return super()._calibration_scores(settled, bags, y, weights)
        vectors, parts = embed(self.embedding_, bags), []
        folds = inner_folds(self._task, y, bags.groups, self._n_folds(bags))
        for train, test in folds:
            X = vectors[:, self._usable_columns(y, train)]
            scores = self._inner_scores(X[train], y[train], weights[train], X[test])
            parts.append(scores.reshape(len(test), -1))
        return np.concatenate([test for _, test in folds]), np.vstack(parts)

    def _usable_columns(self, y: Ints, train: Ints) -> Ints | slice:
        return slice(None)

    def _inner_scores(self, X: Floats, y: Ints, weights: Floats, X_test: Floats) -> Floats:
        return scores_of(fit_learner(self._task, self._default_learner(), X, y, weights), X_test)


class EmbeddingSurvival(EmbeddingMethod, BagSurvival):
    """For an embedding whose columns share one scale."""

    def _default_learner(self) -> Learner:
        return Cox(standardise=False)


class KernelSVM(EmbeddingClassifier):
    """For an embedding that gives the bags' coordinates in a kernel's feature space."""

    def _default_learner(self) -> Learner:
        return LinearSVC(C=10, dual=False)


def _with_group_folds(ridge: RidgeCV, groups: NDArray[Any], y: Floats) -> RidgeCV:
    """Leaving out one bag of a group would reward learning the group by heart."""
    if not 1 < len(np.unique(groups)) < len(groups):
        return ridge
    folds = PredefinedSplit(dealt_folds(groups, y, 10))
    return ridge.set_params(cv=list(folds.split()), scoring="neg_mean_squared_error")


def fit_embedding(
    method: BagPredictor, embedding: AnyEmbedding, bags: Bags, y: NDArray[Any], weights: Floats
) -> AnyEmbedding:
    """A fitted copy, which the methods of a fold share if their embeddings are equal.

    It treats huge values as its method does, as it will get that method's bags.
    """

    def fit() -> AnyEmbedding:
        copy = clone(embedding)
        copy._huge_values = method.cleaner_.taming
        return copy._fit_for(method._task, bags, y, weights)

    return shared_fit(embedding, bags, y, weights, fit)


def embed(embedding: BagTransformer, bags: Bags) -> Floats:
    """The vectors of bags that are clean already."""
    return shared(bags, embedding, lambda: embedding._vectors(bags))

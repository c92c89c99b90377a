"""The paper's method: the CCLLR embedding under any learner."""

from copy import copy

import numpy as np

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.calibration import SelfCalibrating
from miltool.core.labels import unit_mean_weights
from miltool.core.params import with_constructor
from miltool.core.scores import Objective
from miltool.embeddings.ccllr import CCLLR, Aggregation, Bins, Density, Floor
from miltool.embeddings.docstrings import other_parameters_as_in
from miltool.learners.base import SortingLearner
from miltool.learners.c45.tree import C45
from miltool.learners.interface import Learner, fit_learner, scores_of
from miltool.learners.stump import Stump
from miltool.learners.svm import SVM
from miltool.methods.embedded.base import EmbeddingClassifier, embed


@other_parameters_as_in(CCLLR, SelfCalibrating)
@with_constructor
class MICCLLR(EmbeddingClassifier, SelfCalibrating):
    """Turns each bag into one vector of log likelihood ratios, and trains a learner on those.

    X is a list of n_bags arrays of shape (n_instances, n_features).

    EL-Manzalawy and Honavar, "MICCLLR: Multiple-instance learning using class conditional log
    likelihood ratio", 2009.

    Parameters
    ----------
    estimator : learner
        By default the linear svm, with its margins calibrated.
    """

    _streams = True
    _is_steady = True
    _revision = 2

    estimator: Learner | None = None
    density: Density = "normal"
    aggregation: Aggregation = "mean_log"
    bins: Bins = 10
    floor: Floor = 1e-75
    calibrate: bool | None = None
    objective: Objective | None = None

    def _embedding(self) -> CCLLR:
        return CCLLR(self.density, self.aggregation, self.bins, self.floor)

    def _default_learner(self) -> Learner:
        return SVM()

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        super()._fit(bags, y, weights)
        self.typical_vector_ = embed(self.embedding_, bags).mean(axis=0)

    def _fit_sample(self, bags: Bags, y: Ints, draws: Ints) -> Floats:
        if not self._has_shortcut(bags):
            return super()._fit_sample(bags, y, draws)
        return self._boost(bags, y, np.ones(len(draws)), draws)

    def _fit_weighted(self, bags: Bags, y: Ints, weights: Floats) -> Floats:
        if not self._has_shortcut(bags):
            return super()._fit_weighted(bags, y, weights)
        return self._boost(bags, y, weights, np.arange(len(bags)))

    def _has_shortcut(self, bags: Bags) -> bool:
        is_summed = self.aggregation in ("sum_log", "mean_log")
        return self.density == "normal" and is_summed and not bags.is_large

    def _boost(self, bags: Bags, y: Ints, weights: Floats, draws: Ints) -> Floats:
        """Fit on `bags[draws]`, with a weight for each draw, and score all the bags."""
        self.embedding_, learner = self._embedding(), self._learner()
        vectors = self.embedding_._boost(bags, y, unit_mean_weights(weights, len(draws)), draws)
        if isinstance(learner, SortingLearner):
            self.estimator_ = copy(learner).fit_drawn(vectors, y, weights, draws)
        else:
            groups = draws if bags.groups is None else bags.groups[draws]
            self.estimator_ = fit_learner(
                self._task, learner, vectors[draws], y[draws], weights, groups
            )
        return scores_of(self.estimator_, vectors)

    def _scores(self, bags: Bags) -> Floats:
        if isinstance(self.estimator_, C45 | Stump) and self._has_shortcut(bags):
            tested = np.unique(self.estimator_.feature_)
            return scores_of(self.estimator_, self.embedding_._transform_only(bags, tested))
        return super()._scores(bags)

    def _feature_scores(self, bags: Bags) -> Floats:
        """How far the score falls when a meta-feature is set to its training mean."""
        vectors = embed(self.embedding_, bags)
        scores = self._calibrated(scores_of(self.estimator_, vectors))
        falls, changed = np.empty_like(vectors), vectors.copy()
        for column, typical in enumerate(self.typical_vector_):
            changed[:, column] = typical
            falls[:, column] = scores - self._calibrated(scores_of(self.estimator_, changed))
            changed[:, column] = vectors[:, column]
        return falls

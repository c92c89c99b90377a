"""MInD: multiple-instance learning with bag dissimilarities."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.calibration import SelfCalibrating
from miltool.core.contract.regressor import BagRegressor
from miltool.core.params import Count, Seed, with_constructor, with_more_parameters
from miltool.core.scores import Objective
from miltool.embeddings.docstrings import other_parameters_as_in
from miltool.embeddings.mind import DissimilarityEmbedding
from miltool.learners.interface import Learner, with_cost
from miltool.methods.embedded.base import (
    CalibratedEmbeddingClassifier,
    EmbeddingMethod,
    EmbeddingSurvival,
)
from miltool.numeric.prototypes import even_sample


@other_parameters_as_in(DissimilarityEmbedding)
@with_constructor
class _MInD(EmbeddingMethod):
    """Describe a bag by its dissimilarity to each training bag, and learn from that vector.

    Cheplygina, Tax and Loog, "Multiple instance learning with bag dissimilarities", Pattern
    Recognition 2015. The dissimilarity is their "meanmin": the mean, over the bag's instances, of
    the squared distance to the prototype's nearest instance. Here the features are scaled
    and the distances divided by their number. The two limits are ours; they keep the cost linear.

    Parameters
    ----------
    estimator : learner, optional
        Fitted on shape (n_bags, n_prototypes). By default logistic regression with an L2 penalty.
    """

    _kind = DissimilarityEmbedding
    _multiclass = True
    _streams = True
    _revision = 2

    estimator: Learner | None = None
    max_prototypes: Count = 500
    max_instances: Count = 4000
    random_state: Seed = 0


@other_parameters_as_in(SelfCalibrating)
@with_more_parameters
class MInD(_MInD, CalibratedEmbeddingClassifier):
    __doc__ = _MInD.__doc__

    calibrate: bool | None = None
    objective: Objective | None = None

    def _default_learner(self) -> Learner:
        # The columns are nearly collinear, which first-order solvers are slow on.
        return with_cost(LogisticRegression(solver="newton-cg"), 100)

    def _usable_columns(self, y: Ints, train: Ints) -> Ints:
        """Leave out the held-out bags' own columns, which no new bag has.

        The sample is that of `prototype_bags`.
        """
        most = len(self.embedding_.prototypes_)
        is_trained = np.isin(even_sample(y, most, self.random_state), train)
        return np.flatnonzero(is_trained) if is_trained.any() else np.arange(most)


class MInDRegressor(_MInD, BagRegressor):
    """`MInD` for a numeric target, with the same parameters; by default over ridge regression.

    Squared distances grow without bound, so a new value that lies further outside the training
    range than that is wide counts as the middle of the range.
    """

    _revision = 3

    def _fit(self, bags: Bags, y: Floats, weights: Floats) -> None:
        lows, highs = bags._extremes
        self.range_ = lows.min(axis=0), highs.max(axis=0)
        super()._fit(bags, y, weights)

    def _scores(self, bags: Bags) -> Floats:
        return super()._scores(self._within_reach(bags))

    def _scores_without_each(self, bag: Bags) -> Floats | None:
        return super()._scores_without_each(self._within_reach(bag))

    def _within_reach(self, bags: Bags) -> Bags:
        low, high = self.range_
        return bags._capped(2 * low - high, 2 * high - low, *[(low + high) / 2] * 2)


class MInDSurvival(_MInD, EmbeddingSurvival):
    """`MInD` for survival, with the same parameters; by default over ridge Cox regression."""

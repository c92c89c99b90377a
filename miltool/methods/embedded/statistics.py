"""Bag statistics: the simplest way from bags to an ordinary learner."""

from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from miltool.core.bags import Floats, Ints
from miltool.core.contract.calibration import SelfCalibrating
from miltool.core.contract.regressor import BagRegressor
from miltool.core.contract.survival import BagSurvival
from miltool.core.params import Seed, with_constructor, with_more_parameters
from miltool.core.scores import Objective
from miltool.embeddings.docstrings import other_parameters_as_in
from miltool.embeddings.statistics import Statistics, StatisticsEmbedding
from miltool.learners.cox import Cox
from miltool.learners.extra_trees import extra_trees_scores
from miltool.learners.interface import Learner
from miltool.methods.embedded.base import (
    CalibratedEmbeddingClassifier,
    EmbeddingMethod,
)


@with_constructor
class _Statistics(EmbeddingMethod):
    """Summarise each feature over the bag, and learn from the summaries.

    Gärtner, Flach, Kowalczyk and Smola, "Multi-instance kernels", ICML 2002. Their minimax kernel
    is `statistics=("min", "max")` with a polynomial SVM; the default here needs no tuning.

    Parameters
    ----------
    estimator : learner, optional
        Fitted on shape (n_bags, n_statistics × n_features). By default 100 extra trees.
    statistics : sequence of "min", "mean", "max", "median", "std", "sum"
    random_state : int
        Seeds the default learner.
    """

    _multiclass = True
    _streams = True

    estimator: Learner | None = None
    statistics: Statistics = ("min", "mean", "max")
    random_state: Seed = 0

    def _embedding(self) -> StatisticsEmbedding:
        return StatisticsEmbedding(tuple(self.statistics))


@other_parameters_as_in(SelfCalibrating)
@with_more_parameters
class BagStatistics(_Statistics, CalibratedEmbeddingClassifier):
    __doc__ = _Statistics.__doc__

    _is_steady = True

    calibrate: bool | None = None
    objective: Objective | None = None

    def _default_learner(self) -> Learner:
        return ExtraTreesClassifier(random_state=self.random_state)

    def _inner_scores(self, X: Floats, y: Ints, weights: Floats, X_test: Floats) -> Floats:
        """Grow our own trees, as setting up scikit-learn's for each fold would be slow."""
        return extra_trees_scores(X, y, weights, X_test, self.random_state)


class BagStatisticsRegressor(_Statistics, BagRegressor):
    """`BagStatistics` for a numeric target, with the same parameters."""

    _revision = 2

    def _default_learner(self) -> Learner:
        return ExtraTreesRegressor(max_features=1 / 3, random_state=self.random_state)


class BagStatisticsSurvival(_Statistics, BagSurvival):
    """`BagStatistics` for survival, with the same parameters; by default over `Cox`."""

    def _default_learner(self) -> Learner:
        return Cox()

"""Bag statistics: the simplest way from bags to an ordinary learner."""

from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from miltool.core.contract.regressor import BagRegressor
from miltool.core.contract.survival import BagSurvival
from miltool.core.params import Seed, with_constructor
from miltool.embeddings.statistics import Statistics, StatisticsEmbedding
from miltool.learners.cox import Cox
from miltool.learners.interface import Learner
from miltool.methods.embedded.base import EmbeddingClassifier, EmbeddingMethod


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


class BagStatistics(_Statistics, EmbeddingClassifier):
    __doc__ = _Statistics.__doc__

    def _default_learner(self) -> Learner:
        return ExtraTreesClassifier(random_state=self.random_state)


class BagStatisticsRegressor(_Statistics, BagRegressor):
    """`BagStatistics` for a numeric target, with the same parameters."""

    _revision = 2

    def _default_learner(self) -> Learner:
        return ExtraTreesRegressor(max_features=1 / 3, random_state=self.random_state)


class BagStatisticsSurvival(_Statistics, BagSurvival):
    """`BagStatistics` for survival, with the same parameters; by default over `Cox`."""

    def _default_learner(self) -> Learner:
        return Cox()

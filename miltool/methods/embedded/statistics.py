"""Methods that summarise each feature over a bag's instances, for each of the three tasks.

The summaries, such as the minimum, mean and maximum, make one vector for each bag, on which an
ordinary learner is fitted. It is the simplest way to apply such a learner to bags.
"""

from sklearn.ensemble import ExtraTreesClassifier, ExtraTreesRegressor

from miltool.core.bags import Floats, Ints
from miltool.core.contract.regressor import BagRegressor
from miltool.core.contract.survival import BagSurvival
from miltool.core.params import Seed, init_from_fields, with_more_parameters
from miltool.core.scores import Objective
from miltool.embeddings.statistics import Statistics, StatisticsEmbedding
from miltool.learners.cox import Cox
from miltool.learners.extra_trees import extra_trees_scores
from miltool.learners.fitting import Learner
from miltool.methods.embedded.base import CalibratedEmbeddingClassifier, EmbeddingMethod


@init_from_fields
class _Statistics(EmbeddingMethod):
    """The parameters and the embedding that the three bag-statistics estimators share.

    `EmbeddingMethod` turns each bag into a vector with the transformer from `_make_embedding`, and
    fits `estimator` on the vectors, or `_default_learner()` if that is None. `init_from_fields`
    writes an `__init__` from the annotated fields, and `with_more_parameters` appends a subclass's
    fields to it.
    """

    _multiclass = True  # one model takes any number of classes, without one-vs-rest
    _streams = True  # it can read bags that are too large for memory, a chunk at a time

    estimator: Learner | None = None  # an ordinary estimator of single rows
    statistics: Statistics = ("min", "mean", "max")
    random_state: Seed = 0

    def _make_embedding(self) -> StatisticsEmbedding:
        return StatisticsEmbedding(tuple(self.statistics))


@with_more_parameters
class BagStatistics(_Statistics, CalibratedEmbeddingClassifier):
    """A classifier of summary statistics of each feature over the bag's instances.

    The minimax kernel of Gärtner et al. [1]_ is `statistics=("min", "max")` with a polynomial SVM.
    The default learner here needs no tuning.

    Parameters
    ----------
    estimator : estimator, default=None
        The classifier of vectors of shape (n_bags, n_statistics × n_features). None means
        `ExtraTreesClassifier(n_estimators=100)`.
    statistics : sequence of str, default=("min", "mean", "max")
        The statistics of each feature: any of "min", "mean", "max", "median", "std" and "sum".
    random_state : int, default=0
        The seed for the default learner.
    calibrate : bool, default=None
        Whether to turn the scores into log odds by an increasing curve that is fitted to
        out-of-fold scores (Platt scaling). None means True, unless `estimator` is given without an
        `objective`. False gives the method as published.
    objective : {"accuracy", "balanced_accuracy", "f1"}, default=None
        The metric that the decision threshold of the calibrated scores is set for. None means
        accuracy or, in an experiment, its first metric. It does not change the probabilities.

    Attributes
    ----------
    embedding_ : StatisticsEmbedding
        The fitted transformer from a bag to a vector.
    estimator_ : estimator
        The learner, fitted on those vectors.
    sigmoid_ : Sigmoid or None
        The calibration curve, or None if the model is not calibrated.
    thresholds_ : ndarray or None
        The decision threshold in log odds (with more than two classes, one for each class), or
        None if the model is not calibrated.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] Gärtner, Flach, Kowalczyk and Smola, "Multi-instance kernels", ICML 2002.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.normal(size=(4, 2)) for _ in y]
    >>> for bag in bags[1::2]:  # each positive bag gets one key instance
    ...     bag[0] = rng.normal(8, 0.5, size=2)
    >>> model = miltool.BagStatistics().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    """

    _needs_few_folds = True  # calibrate on 3 folds, not 5: less data hardly changes the scores

    calibrate: bool | None = None
    objective: Objective | None = None

    def _default_learner(self) -> Learner:
        return ExtraTreesClassifier(random_state=self.random_state)

    def _score_fold(self, X: Floats, y: Ints, weights: Floats, X_test: Floats) -> Floats:
        """Fit extra trees on the training part of a calibration fold, and score `X_test`.

        These are miltool's own trees, since setting up scikit-learn's for each fold would be slow.
        """
        return extra_trees_scores(X, y, weights, X_test, self.random_state)


class BagStatisticsRegressor(_Statistics, BagRegressor):
    """A regressor of summary statistics of each feature over the bag's instances.

    This is `BagStatistics` [1]_ for a numeric target.

    Parameters
    ----------
    estimator : estimator, default=None
        The regressor of vectors of shape (n_bags, n_statistics × n_features). None means
        `ExtraTreesRegressor(n_estimators=100, max_features=1/3)`.
    statistics : sequence of str, default=("min", "mean", "max")
        The statistics of each feature: any of "min", "mean", "max", "median", "std" and "sum".
    random_state : int, default=0
        The seed for the default learner.

    Attributes
    ----------
    embedding_ : StatisticsEmbedding
        The fitted transformer from a bag to a vector.
    estimator_ : estimator
        The learner, fitted on those vectors.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] Gärtner, Flach, Kowalczyk and Smola, "Multi-instance kernels", ICML 2002.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([1.0, 2.0, 3.0], 9)
    >>> bags = [rng.normal(target, 0.1, size=(4, 2)) for target in y]
    >>> model = miltool.BagStatisticsRegressor().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).round().tolist()
    [1.0, 2.0, 3.0]
    """

    _revision = 2  # raised when the predictions change, so that stored results are not reused

    def _default_learner(self) -> Learner:
        return ExtraTreesRegressor(max_features=1 / 3, random_state=self.random_state)


class BagStatisticsSurvival(_Statistics, BagSurvival):
    """A survival model of summary statistics of each feature over the bag's instances.

    This is `BagStatistics` [1]_ for the time to an event. `predict` gives a risk, which is higher
    for an earlier event.

    Parameters
    ----------
    estimator : estimator, default=None
        The survival model of vectors of shape (n_bags, n_statistics × n_features). None means
        `Cox(standardise=True)`, whose ridge penalty is chosen by cross-validation.
    statistics : sequence of str, default=("min", "mean", "max")
        The statistics of each feature: any of "min", "mean", "max", "median", "std" and "sum".
    random_state : int, default=0
        It has no effect, since the default learner takes no seed. It is there so that one config
        serves every task.

    Attributes
    ----------
    embedding_ : StatisticsEmbedding
        The fitted transformer from a bag to a vector.
    estimator_ : estimator
        The learner, fitted on those vectors.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] Gärtner, Flach, Kowalczyk and Smola, "Multi-instance kernels", ICML 2002.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> times = np.tile([1.0, 2.0, 3.0], 9)
    >>> y = np.array([(True, time) for time in times], dtype=[("event", bool), ("time", float)])
    >>> bags = [rng.normal(time, 0.1, size=(4, 2)) for time in times]
    >>> model = miltool.BagStatisticsSurvival().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).argsort().tolist()  # the later the event, the lower the risk
    [2, 1, 0]
    """

    def _default_learner(self) -> Learner:
        return Cox()

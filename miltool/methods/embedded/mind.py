"""MInD, multiple-instance learning with bag dissimilarities, for each of the three tasks.

Some or all of the training bags serve as prototypes. `DissimilarityEmbedding` turns a bag into the
vector of its dissimilarities to them, and an ordinary learner is fitted on those vectors.

`init_from_fields` writes an `__init__` from the annotated fields, as for a dataclass, and
`with_more_parameters` adds a subclass's fields to those of its base. `base.EmbeddingMethod` fits an
`_embedding_class`, built from the parameters of the same names, and then `estimator` on its
vectors.
"""

import numpy as np
from sklearn.linear_model import LogisticRegression

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.regressor import BagRegressor
from miltool.core.params import PositiveInt, Seed, init_from_fields, with_more_parameters
from miltool.core.scores import Objective
from miltool.embeddings.mind import DissimilarityEmbedding
from miltool.learners.fitting import Learner, set_logistic_c
from miltool.methods.embedded import base
from miltool.numeric.prototypes import balanced_sample


@init_from_fields
class _MInD(base.EmbeddingMethod):
    """The parameters and the embedding that the three MInD estimators share."""

    _embedding_class = DissimilarityEmbedding
    _multiclass = True  # one model handles all the classes, with no one-vs-rest copies
    _streams = True  # it can read bags that are too large for memory a chunk at a time
    _revision = 3  # raised when predictions change, so that stored results are not reused

    estimator: Learner | None = None
    max_prototypes: PositiveInt = 500
    max_instances: PositiveInt = 4000
    random_state: Seed = 0


@with_more_parameters
class MInD(_MInD, base.CalibratedEmbeddingClassifier):
    """MInD: a classifier of each bag's vector of dissimilarities to the training bags.

    This is the method of Cheplygina et al. [1]_, in which the training bags are the prototypes. The
    dissimilarity is their "meanmin": the mean, over the bag's instances, of the squared distance to
    the prototype's nearest instance. Unlike in the paper, the features are scaled, the distances
    are divided by the number of features, and two limits keep the cost linear.

    Parameters
    ----------
    estimator : estimator, default=None
        The classifier of vectors of shape (n_bags, n_prototypes). None means
        `LogisticRegression(C=100, solver="newton-cg")`, with an L2 penalty.
    max_prototypes : int, default=500
        The maximum number of training bags that serve as prototypes. Beyond it, they are sampled
        evenly from the classes.
    max_instances : int, default=4000
        The maximum number of instances in all the prototypes together. Beyond it, the largest
        prototypes are subsampled. If the training data has over 2²⁶ values, the limit is a quarter
        of this, and the prototypes are held in single precision.
    random_state : int, default=0
        The seed for sampling the prototypes and their instances.
    calibrate : bool, default=None
        Whether to turn the scores into log odds by an increasing curve that is fitted to
        out-of-fold scores (Platt scaling). None means True, unless `estimator` is given without an
        `objective`. False gives the method as published.
    objective : {"accuracy", "balanced_accuracy", "f1"}, default=None
        The metric that the decision threshold of the calibrated scores is set for. None means an
        experiment's first metric, and otherwise accuracy. It does not change the probabilities.

    Attributes
    ----------
    embedding_ : DissimilarityEmbedding
        The fitted transformer from a bag to a vector.
    estimator_ : estimator
        The learner, fitted on those vectors.
    sigmoid_ : Sigmoid or None
        The calibration curve, or None if the model is not calibrated.
    thresholds_ : ndarray or None
        The decision threshold in log odds (with more than two classes, one for each), or None if
        the model is not calibrated.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] Cheplygina, Tax and Loog, "Multiple instance learning with bag dissimilarities", Pattern
       Recognition 2015.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.normal(5 * label, size=(4, 2)) for label in y]
    >>> model = miltool.MInD().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    """

    calibrate: bool | None = None
    objective: Objective | None = None

    def _default_learner(self) -> Learner:
        """Return the learner for `estimator=None`: a logistic regression with C=100.

        It uses Newton's method, as first-order solvers are slow on these nearly collinear columns.
        """
        return set_logistic_c(LogisticRegression(solver="newton-cg"), 100)

    def _columns_for_fold(self, y: Ints, train: Ints) -> Ints:
        """Return the columns whose prototypes are among an inner fold's training bags, `train`.

        In the folds that calibrate the scores, a test bag would otherwise be at distance 0 from its
        own prototype, which never happens to a new bag. If no prototype is in `train`, all the
        columns are kept. The embedding's draw of prototypes, `balanced_sample`, is repeated here to
        find the bag of each column.
        """
        n_prototypes = len(self.embedding_.prototypes_)
        in_train = np.isin(balanced_sample(y, n_prototypes, self.random_state), train)
        return np.flatnonzero(in_train) if in_train.any() else np.arange(n_prototypes)


class MInDRegressor(_MInD, BagRegressor):
    """MInD for a numeric target: regression on each bag's dissimilarities to the training bags.

    The dissimilarities are those of `MInD` [1]_. Squared distances grow without bound. So a new
    value that lies outside its feature's training range, by more than the width of that range, is
    replaced by the middle of the range.

    Parameters
    ----------
    estimator : estimator, default=None
        The regressor of vectors of shape (n_bags, n_prototypes). None means
        `RidgeCV(alphas=np.logspace(-4, 2, 13))`.
    max_prototypes : int, default=500
        The maximum number of training bags that serve as prototypes. Beyond it, they are sampled.
    max_instances : int, default=4000
        The maximum number of instances in all the prototypes together. Beyond it, the largest
        prototypes are subsampled. If the training data has over 2²⁶ values, the limit is a quarter
        of this, and the prototypes are held in single precision.
    random_state : int, default=0
        The seed for sampling the prototypes and their instances.

    Attributes
    ----------
    embedding_ : DissimilarityEmbedding
        The fitted transformer from a bag to a vector.
    estimator_ : estimator
        The learner, fitted on those vectors.
    range_ : tuple of two ndarrays of shape (n_features,)
        The lowest and the highest training value of each feature.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] Cheplygina, Tax and Loog, "Multiple instance learning with bag dissimilarities", Pattern
       Recognition 2015.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([1.0, 2.0, 3.0], 9)
    >>> bags = [rng.normal(target, 0.1, size=(4, 2)) for target in y]
    >>> model = miltool.MInDRegressor().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).round().tolist()
    [1.0, 2.0, 3.0]
    """

    _revision = 4  # raised when predictions change, so that stored results are not reused

    def _fit(self, bags: Bags, y: Floats, weights: Floats) -> None:
        """Record the range of each feature, and fit."""
        lows, highs = bags.min_max  # each bag's, of shape (n_bags, n_features)
        self.range_ = lows.min(axis=0), highs.max(axis=0)
        super()._fit(bags, y, weights)

    def _scores(self, bags: Bags) -> Floats:
        return super()._scores(self._replace_outliers(bags))

    def _leave_one_out_scores(self, bag: Bags) -> Floats | None:
        """Return one bag's prediction with each of its instances left out in turn."""
        return super()._leave_one_out_scores(self._replace_outliers(bag))

    def _replace_outliers(self, bags: Bags) -> Bags:
        """Return the bags with each value far outside its training range set to the range's middle.

        `with_caps` takes a lower and an upper limit, and then the values that replace those below
        and those above the limits.
        """
        low, high = self.range_
        middle = (low + high) / 2
        return bags.with_caps(2 * low - high, 2 * high - low, middle, middle)


class MInDSurvival(_MInD, base.EmbeddingSurvival):
    """MInD for the time to an event: Cox regression on dissimilarities to the training bags.

    The dissimilarities are those of `MInD` [1]_. `predict` gives a risk, which is higher for an
    earlier event.

    Parameters
    ----------
    estimator : estimator, default=None
        The survival model of vectors of shape (n_bags, n_prototypes). None means
        `Cox(standardise=False)`, whose ridge penalty is chosen by cross-validation.
    max_prototypes : int, default=500
        The maximum number of training bags that serve as prototypes. Beyond it, they are sampled.
    max_instances : int, default=4000
        The maximum number of instances in all the prototypes together. Beyond it, the largest
        prototypes are subsampled. If the training data has over 2²⁶ values, the limit is a quarter
        of this, and the prototypes are held in single precision.
    random_state : int, default=0
        The seed for sampling the prototypes and their instances.

    Attributes
    ----------
    embedding_ : DissimilarityEmbedding
        The fitted transformer from a bag to a vector.
    estimator_ : estimator
        The learner, fitted on those vectors.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] Cheplygina, Tax and Loog, "Multiple instance learning with bag dissimilarities", Pattern
       Recognition 2015.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> times = np.tile([1.0, 2.0, 3.0], 9)
    >>> y = np.array([(True, time) for time in times], dtype=[("event", bool), ("time", float)])
    >>> bags = [rng.normal(time, 0.1, size=(4, 2)) for time in times]
    >>> model = miltool.MInDSurvival().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).argsort().tolist()  # the later the event, the lower the risk
    [2, 1, 0]
    """

"""MICCLLR, multiple-instance learning with class-conditional log likelihood ratios (CCLLR).

The `CCLLR` embedding gives a bag one value for each feature: how much more likely the bag's values
of that feature are in the positive class than in the negative one. An ordinary classifier is fitted
on those vectors. Much of this module is a fast path for the boosting method `AdaBoostM1`, which
refits MICCLLR in every round.
"""

from copy import copy

import numpy as np

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.calibration import SelfCalibrating
from miltool.core.labels import unit_mean_weights
from miltool.core.params import init_from_fields
from miltool.core.scores import Objective
from miltool.embeddings.ccllr import CCLLR, Aggregation, Bins, Density, Floor
from miltool.learners.base import PresortedLearner
from miltool.learners.c45.tree import C45
from miltool.learners.fitting import Learner, fit_learner, predict_scores
from miltool.learners.stump import Stump
from miltool.learners.svm import SVM
from miltool.methods.embedded.base import EmbeddingClassifier, embed


@init_from_fields
class MICCLLR(EmbeddingClassifier, SelfCalibrating):
    """MICCLLR: a classifier of each bag's vector of log likelihood ratios, one for each feature.

    This is the method of EL-Manzalawy and Honavar [1]_. The density of each feature in each class
    is estimated from the instances, which take their bag's label. It streams large bags from disk.

    Parameters
    ----------
    estimator : estimator, default=None
        The classifier of vectors of shape (n_bags, n_features). None means `SVM(kernel="linear",
        C=1.0)`, with its margins calibrated.
    density : {"normal", "equal_width", "equal_frequency", "kernel"}, default="normal"
        How the distribution of each feature in each class is estimated: as a normal distribution,
        by a histogram with one of two kinds of bins, or by a kernel density estimate.
    aggregation : {"mean_log", "sum_log", "printed", "bounded"}, default="mean_log"
        How the likelihood ratios r of a bag's m instances make one value. Respectively: the mean of
        ln r; the sum of ln r, which reproduces the paper's results; the paper's Equation 8 as
        printed, (ln Σ r)/m; or the mean of r/(1 + r).
    bins : int, default=10
        The number of bins of the two histogram densities.
    floor : float, default=1e-75
        The smallest probability that a value can be given.
    calibrate : bool, default=None
        Whether to turn the scores into log odds by an increasing curve that is fitted to
        out-of-fold scores (Platt scaling). None means True, unless `estimator` is given without an
        `objective`. False gives the method as published.
    objective : {"accuracy", "balanced_accuracy", "f1"}, default=None
        The metric that the decision threshold of the calibrated scores is set for. None means an
        experiment's first metric, and otherwise accuracy. It does not change the probabilities.

    Attributes
    ----------
    embedding_ : CCLLR
        The fitted transformer from a bag to a vector.
    estimator_ : estimator
        The learner, fitted on those vectors.
    typical_vector_ : ndarray of shape (n_features,)
        The mean of the training bags' vectors, the baseline for explaining a score by feature.
    sigmoid_ : Sigmoid or None
        The calibration curve, or None if the model is not calibrated.
    thresholds_ : ndarray or None
        The decision threshold in log odds (with more than two classes, one for each), or None if
        the model is not calibrated.
    per_class_ : sequence of MICCLLR
        With more than two classes, the one-vs-rest model of each class, which then holds the
        attributes above. It is empty for two classes.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] EL-Manzalawy and Honavar, "MICCLLR: Multiple-instance learning using class conditional
       log likelihood ratio", 2009.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.normal(5 * label, size=(4, 2)) for label in y]
    >>> model = miltool.MICCLLR().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    """

    _streams = True  # it can read bags that are too large for memory a chunk at a time
    _needs_few_folds = True  # calibrate on three folds; fewer bags hardly change the scores
    _revision = 2  # raised when predictions change, so that stored results are not reused

    estimator: Learner | None = None
    density: Density = "normal"
    aggregation: Aggregation = "mean_log"
    bins: Bins = 10
    floor: Floor = 1e-75
    calibrate: bool | None = None
    objective: Objective | None = None

    def _make_embedding(self) -> CCLLR:
        return CCLLR(self.density, self.aggregation, self.bins, self.floor)

    def _default_learner(self) -> Learner:
        return SVM()

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        """Fit, and record the mean vector for `_feature_scores`."""
        super()._fit(bags, y, weights)
        self.typical_vector_ = embed(self.embedding_, bags).mean(axis=0)

    def _fit_sample(self, bags: Bags, y: Ints, draws: Ints) -> Floats:
        """Fit on `bags[draws]`, a round of boosting by resampling, and score all the bags."""
        if not self._has_fast_path(bags):
            return super()._fit_sample(bags, y, draws)
        return self._fit_round_fast(bags, y, np.ones(len(draws)), draws)

    def _fit_weighted(self, bags: Bags, y: Ints, weights: Floats) -> Floats:
        """Fit on weighted bags, a round of boosting by reweighting, and score them."""
        if not self._has_fast_path(bags):
            return super()._fit_weighted(bags, y, weights)
        return self._fit_round_fast(bags, y, weights, np.arange(len(bags)))

    def _has_fast_path(self, bags: Bags) -> bool:
        """Return whether the vectors are sums of normal log ratios, of bags that fit in memory."""
        sums_logs = self.aggregation in ("sum_log", "mean_log")
        return self.density == "normal" and sums_logs and not bags.is_large

    def _fit_round_fast(self, bags: Bags, y: Ints, weights: Floats, draws: Ints) -> Floats:
        """Fit on `bags[draws]`, weighted but not copied, and return the scores of all the bags.

        `draws` are indices of bags, which may repeat, and `weights` has one weight for each draw.
        `fit_boosting_round` fits the embedding on the draws, and returns the vectors of all the
        bags, drawn or not.
        """
        self.embedding_, learner = self._make_embedding(), self._learner_or_default()
        scaled_weights = unit_mean_weights(weights, len(draws))
        X = self.embedding_.fit_boosting_round(bags, y, scaled_weights, draws)
        if isinstance(learner, PresortedLearner):  # miltool's trees need no copies of the draws
            model = copy(learner).fit_resampled(X, y, weights, draws)
        else:
            groups = draws if bags.groups is None else bags.groups[draws]
            model = fit_learner(self.task_type, learner, X[draws], y[draws], weights, groups)
        self.estimator_ = model
        return predict_scores(model, X)

    def _scores(self, bags: Bags) -> Floats:
        """Return the learner's scores. For a tree, only the features it splits on are embedded.

        A fitted tree's `feature_` holds the features of its splits. The other columns of X are
        meaningless.
        """
        if isinstance(self.estimator_, C45 | Stump) and self._has_fast_path(bags):
            X = self.embedding_.transform_features(bags, np.unique(self.estimator_.feature_))
            return predict_scores(self.estimator_, X)
        return super()._scores(bags)

    def _feature_scores(self, bags: Bags) -> Floats:
        """Return how far each bag's score falls when each ratio is set to its training mean.

        `calibrate_scores` turns the learner's scores into those that the user sees.
        """
        vectors = embed(self.embedding_, bags)
        scores = self.calibrate_scores(predict_scores(self.estimator_, vectors))
        drops, ablated = np.empty_like(vectors), vectors.copy()
        for column, training_mean in enumerate(self.typical_vector_):
            ablated[:, column] = training_mean
            ablated_scores = self.calibrate_scores(predict_scores(self.estimator_, ablated))
            drops[:, column] = scores - ablated_scores
            ablated[:, column] = vectors[:, column]
        return drops

"""AdaBoost.M1 with whole bags as its examples, and any classifier of bags as its weak learner.

It reproduces AdaBoostM1 of the Java library WEKA exactly. So it uses Java's random numbers, sums
weights from left to right, and takes numbers within `WEKA_EPS` of each other as equal.

`BagClassifier` validates the input, and then calls the hooks `_fit`, `_scores` and `_proba`, in
which y is 0 or 1 and a score above 0 means class 1. Its `_fit_sample` and `_fit_weighted` fit a
classifier on drawn or on weighted bags, and return the scores of all the bags.
"""

import math
from copy import copy
from typing import Literal

import numpy as np
from sklearn.base import clone

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.caching import cache_scope, cached
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.predictor import Method
from miltool.core.errors import ConfigError
from miltool.core.params import PositiveInt, Seed, init_from_fields
from miltool.learners.base import WEKA_EPS
from miltool.learners.c45.tree import C45
from miltool.methods.compose.members import as_method
from miltool.methods.embedded.miccllr import MICCLLR
from miltool.numeric.java_random import JavaRandom
from miltool.numeric.resampling import sequential_sum, weighted_sample

_MAX_RESAMPLING_TRIES = 10


@init_from_fields  # writes `__init__` from the annotated fields
class AdaBoostM1(BagClassifier):
    """AdaBoost.M1 over any classifier of bags, as WEKA's, down to the bags that it draws.

    This is the algorithm of Freund and Schapire [1]_. Each round raises the weights of the bags
    that the last classifier got wrong. The rounds' classifiers are not calibrated.

    Parameters
    ----------
    estimator : estimator, default=None
        The classifier of bags to boost. None means `MICCLLR(C45())`, a decision tree on the bags'
        class-conditional log likelihood ratios.
    n_estimators : int, default=10
        The maximum number of rounds. Boosting ends early at a training error of 0, or of a half or
        more.
    mode : {"resample", "reweight"}, default="resample"
        Whether to train each round on bags drawn by weight, or to pass the weights to the
        classifier.
    random_state : int, default=1
        The seed for the draws. 1 is WEKA's default.

    Attributes
    ----------
    estimators_ : list of estimators
        The fitted classifier of each round.
    votes_ : list of float
        The weight of each classifier in the vote, as scikit-learn's `estimator_weights_`.
    per_class_ : sequence of AdaBoostM1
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
    .. [1] Freund and Schapire, "Experiments with a new boosting algorithm", 1996.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.normal(5 * label, size=(4, 2)) for label in y]
    >>> model = miltool.AdaBoostM1().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    """

    estimator: Method | None = None
    n_estimators: PositiveInt = 10
    mode: Literal["resample", "reweight"] = "resample"
    random_state: Seed = 1

    def _default_learner(self) -> Method:
        return MICCLLR(C45())

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        """Run the rounds of boosting, starting from the sample weights.

        For speed the rounds bypass `fit`. Each round's model is therefore a copy of a template
        that has what `fit` would have set: the classes, whether the positive class is the first
        (`flipped_`), the order that breaks ties between classes, the preprocessing (`cleaner_`) and
        the number of features.
        """
        estimator = self._default_learner() if self.estimator is None else self.estimator
        template = clone(as_method(estimator, self.task_type))  # wraps a foreign classifier
        template.check_settings()
        for name in ("classes_", "flipped_", "tie_order_", "cleaner_", "n_features_in_"):
            setattr(template, name, getattr(self, name, None))
        if self.mode == "reweight" and not template.bag_tags().takes_weights:
            raise ConfigError(f"{type(template).__name__} takes no weights; use mode: resample.")
        rng = JavaRandom(int(self.random_state))
        if self.mode == "resample":
            weights = weights / sequential_sum(weights)
        self.estimators_: list[BagClassifier] = []
        self.votes_: list[float] = []
        for _ in range(self.n_estimators):
            with cache_scope(False):  # no cache, as no other method has this round's sample
                model, is_wrong = self._fit_round(template, bags, y, weights, rng)
            error = sequential_sum(weights * is_wrong) / sequential_sum(weights)
            if error < WEKA_EPS or 0.5 - error < WEKA_EPS:
                if not self.estimators_:
                    self.estimators_, self.votes_ = [model], [1.0]
                break
            self.estimators_.append(model)
            self.votes_.append(math.log((1 - error) / error))
            new_weights = np.where(is_wrong, weights * ((1 - error) / error), weights)
            weights = new_weights * sequential_sum(weights) / sequential_sum(new_weights)

    def _fit_round(
        self, template: BagClassifier, bags: Bags, y: Ints, weights: Floats, rng: JavaRandom
    ) -> tuple[BagClassifier, Ints]:
        """Return a fitted copy of `template`, and a mask of the bags that it misclassifies.

        A sample is drawn again if it has too few bags of a class. As in WEKA, it is also drawn
        again if its model makes no errors, which would end the boosting.
        """
        model, is_wrong = copy(template), None
        if self.mode == "resample":
            min_per_class = min(2, np.bincount(y).min())  # inner folds need two bags of each class
            for _ in range(_MAX_RESAMPLING_TRIES):
                draws = weighted_sample(weights, rng)  # bag indices, drawn with replacement
                distinct_draws = np.bincount(draws).nonzero()
                if np.bincount(y[distinct_draws], minlength=2).min() >= min_per_class:
                    is_wrong = (model._fit_sample(bags, y, draws) > 0) != y
                    if weights[is_wrong].sum() >= WEKA_EPS:
                        break
        if is_wrong is None:  # the mode is "reweight", or a class was too rare to be drawn
            is_wrong = (model._fit_weighted(bags, y, weights / weights.mean()) > 0) != y
        return model, is_wrong

    def _scores(self, bags: Bags) -> Floats:
        """Return the weighted sum of the models' votes, each ±1, or a lone model's own scores.

        The votes are cached, since an experiment asks for the scores and then the probabilities.
        The key of the cache is the bags and the models.
        """
        if len(self.estimators_) == 1:
            return self.estimators_[0]._scores(bags)
        models = tuple(self.estimators_)
        y_pred = cached(bags, models, lambda: np.array([m._scores(bags) > 0 for m in models]))
        return np.array(self.votes_) @ (2.0 * y_pred - 1)

    def _proba(self, bags: Bags) -> Floats:
        """Return a lone model's own probabilities, or else read the scores as log odds."""
        if len(self.estimators_) == 1:
            return self.estimators_[0]._proba(bags)
        return super()._proba(bags)

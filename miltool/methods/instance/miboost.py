"""MIBoost, which boosts a classifier of instances by its error rate within each bag.

Every instance takes its bag's label, and a bag's error rate is the fraction of its instances that
are misclassified.

`bags.spread` repeats each bag's value for its instances, and `bags.mean` averages the instances'
values bag by bag. The inherited `_fit_on_instances` fits a copy of `estimator`, giving every
instance the label and the weight that are passed for its bag. WEKA is the Java library whose
MIBoost this reproduces.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.classifier import BagClassifier
from miltool.core.params import PositiveInt
from miltool.learners.base import WEKA_EPS
from miltool.learners.fitting import Learner
from miltool.methods.instance.instance_level import InstanceLearnerMethod, instance_scores


class MIBoost(InstanceLearnerMethod, BagClassifier):
    """Boosting of an instance classifier, where every instance counts equally for its bag's label.

    This is the boosting method of Xu and Frank [1]_. As in WEKA, sample weights are ignored, and
    boosting ends once most instances of every bag are classified correctly. With the decision tree
    `C45`, that is often after one round.

    Parameters
    ----------
    estimator : estimator, default=None
        The weak classifier of instances, which must accept sample weights. None means `Stump()`.
    n_estimators : int, default=10
        The maximum number of boosting rounds.

    Attributes
    ----------
    estimators_ : list of estimators
        The fitted weak classifiers.
    votes_ : list of float
        The weight of each classifier in the vote, as scikit-learn's `estimator_weights_`.
    per_class_ : sequence of MIBoost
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
    .. [1] Xu and Frank, "Logistic regression and boosting for labeled bags of instances", 2004.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.normal(5 * label, size=(4, 2)) for label in y]
    >>> model = miltool.MIBoost().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    """

    _takes_weights = False  # `fit` ignores `sample_weight`, so `_fit` gets weights of 1

    def __init__(self, estimator: Learner | None = None, n_estimators: PositiveInt = 10) -> None:
        self.estimator = estimator
        self.n_estimators = n_estimators

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        """Add weak classifiers while they help, raising the weights of the bags they get wrong."""
        self.estimators_: list[Learner] = []
        self.votes_: list[float] = []
        for _ in range(self.n_estimators):
            weights = weights * (bags.n_instances / weights.sum())
            model = self._fit_on_instances(bags, y, weights / bags.sizes)
            is_wrong = (instance_scores(model, bags) > 0) != bags.spread(y)
            signed_errors = 2 * bags.mean(is_wrong) - 1  # from −1 (all correct) to 1 (all wrong)
            estimator_weight = _best_estimator_weight(weights, signed_errors)
            if estimator_weight < WEKA_EPS:  # WEKA's tolerance for 0
                if not self.estimators_:
                    self.estimators_, self.votes_ = [model], [1.0]
                break
            self.estimators_.append(model)
            self.votes_.append(estimator_weight)
            weights = weights * np.exp(estimator_weight * signed_errors)

    def _scores(self, bags: Bags) -> Floats:
        """Return the mean of the instance scores in each bag.

        It is computed from counts of instances, so that an evenly split bag scores exactly 0.
        """
        return np.array(self.votes_) @ (2 * bags.mean(self._weak_predictions(bags)) - 1).T

    def _instance_scores(self, bags: Bags) -> Floats:
        """Return the weighted sum of the weak classifiers' votes, each ±1, for each instance."""
        return (2.0 * self._weak_predictions(bags) - 1) @ self.votes_

    def _weak_predictions(self, bags: Bags) -> NDArray[np.bool_]:
        """Return whether each instance (row) is called positive by each classifier (column)."""
        return np.array([instance_scores(model, bags) > 0 for model in self.estimators_]).T


def _best_estimator_weight(bag_weights: Floats, signed_errors: Floats) -> float:
    """Return the c > 0 that minimises Σ bag_weights·exp(c·signed_errors), or 0 if there is none."""
    if not (signed_errors[bag_weights > 0] > 0).any() or bag_weights @ signed_errors >= 0:
        return 0.0

    def scaled_derivative(c: float) -> float:
        factors = np.exp(c * signed_errors - c * max_error)  # shifted, so as not to overflow
        return float((bag_weights * (factors / factors.sum())) @ signed_errors)

    upper, max_error = 1.0, signed_errors.max()
    while scaled_derivative(upper) < 0:
        upper *= 2
    return float(brentq(scaled_derivative, 0, upper))

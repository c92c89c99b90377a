"""The meta-estimator that calibrates the probabilities of any classifier of bags.

It is what a method becomes when its config has `calibrate: true`.
"""

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.calibration import Sigmoid
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.inner_cv import out_of_fold_scores
from miltool.core.contract.predictor import Method
from miltool.core.params import FoldCount
from miltool.core.scores import Objective, best_thresholds, log_odds_to_proba
from miltool.methods.compose.members import Wrapper, as_method, fit_member


class Calibrated(Wrapper, BagClassifier):
    """A classifier of bags whose scores are turned into log odds by Platt scaling (1999).

    The curve is fitted to out-of-fold scores, and applied to a model of all the training bags. It
    is increasing, so the ranking of the bags stays. Predictions follow the probabilities, unless
    the classifier has an `objective`: a metric that its decision threshold is to be set for.

    Parameters
    ----------
    estimator : estimator
        The classifier of bags.
    folds : int, default=5
        The number of inner folds.

    Attributes
    ----------
    estimator_ : estimator
        The classifier, fitted on all the training bags.
    spread_, slopes_, intercepts_, bounds_
        The fields of the fitted curve, a `Sigmoid`: the scale of the scores, the slope and the
        intercept for each column of scores, and the lower and upper bounds on the log odds.
    thresholds_ : ndarray of shape (1,) or (n_classes,)
        The decision threshold, in log odds.
    """

    _takes_covariates = True  # the bags' covariates, such as an age, go on to `estimator`
    _revision = 2  # increased when predictions change, so that stored results are not reused

    def __init__(self, estimator: Method, folds: FoldCount = 5) -> None:
        self.estimator = estimator
        self.folds = folds

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        """Fit the curve and the threshold on out-of-fold scores, and the classifier on all bags.

        `as_method` gives `estimator` the interface of miltool's own methods, if it lacks that.
        `fit_member` returns a fitted copy of `estimator`. `indices` are those of the bags that the
        inner folds test.
        """
        method = as_method(self.estimator, self.task_type)
        indices, scores = out_of_fold_scores(method, bags, y, weights, self.folds)
        sigmoid = Sigmoid.fit(scores, y[indices], weights[indices])
        self.spread_, self.slopes_, self.intercepts_, *self.bounds_ = sigmoid
        self.estimator_ = fit_member(self.task_type, self.estimator, bags, y, weights)
        objective, log_odds = self.threshold_objective(), sigmoid.log_odds(scores)
        self.thresholds_ = best_thresholds(objective, log_odds, y[indices], weights[indices])

    def _scores(self, bags: Bags) -> Floats:
        """Return the calibrated log odds less the decision threshold.

        The base `Wrapper` gives the scores of `estimator_`. That classifier has subtracted its own
        decision threshold, which is added back, since the curve was fitted to unshifted scores.
        """
        sigmoid = Sigmoid(self.spread_, self.slopes_, self.intercepts_, *self.bounds_)
        scores = super()._scores(bags) + self.estimator_.decision_thresholds()
        return sigmoid.log_odds(scores) - self.thresholds_

    def _proba(self, bags: Bags) -> Floats:
        """Return the calibrated probabilities, which do not depend on the threshold."""
        return log_odds_to_proba(self._scores(bags) + self.thresholds_)

    def _method_thresholds(self) -> Floats | float:
        """Return the decision threshold, which `_scores` has subtracted from the log odds."""
        return self.thresholds_

    def threshold_objective(self) -> Objective:
        """Return the metric that the decision threshold is set for."""
        return super().threshold_objective() or "accuracy"

"""Calibrate any classifier."""

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.calibration import Sigmoid
from miltool.core.contract.choosing import held_out_scores
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.predictor import Method
from miltool.core.params import Folds
from miltool.core.scores import Objective, log_odds_to_proba, thresholds_for
from miltool.methods.compose.members import Wrapper, as_method, fit_member


class Calibrated(Wrapper, BagClassifier):
    """What a spec with `calibrate: true` becomes: Platt scaling (1999) on held-out training bags.

    The curve is fitted to the scores of inner folds, and applied to a model of all the training
    bags. It always rises, so the order of the bags stays. Predictions follow the probabilities,
    unless the method has an `objective`.
    """

    _takes_covariates = True
    _revision = 2
    thresholds_: Floats  # in log odds

    def __init__(self, estimator: Method, folds: Folds = 5) -> None:
        self.estimator = estimator
        self.folds = folds

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        method = as_method(self.estimator, self._task)
        rows, scores = held_out_scores(method, bags, y, weights, self.folds)
        sigmoid = Sigmoid.fit(scores, y[rows], weights[rows])
        self.spread_, self.slopes_, self.intercepts_, *self.bounds_ = sigmoid
        self.estimator_ = fit_member(self._task, self.estimator, bags, y, weights)
        log_odds = sigmoid.log_odds(scores)
        self.thresholds_ = thresholds_for(self._threshold_aim(), log_odds, y[rows], weights[rows])

    def _scores(self, bags: Bags) -> Floats:
        sigmoid = Sigmoid(self.spread_, self.slopes_, self.intercepts_, *self.bounds_)
        scores = super()._scores(bags) + self.estimator_._thresholds()
        return sigmoid.log_odds(scores) - self.thresholds_

    def _proba(self, bags: Bags) -> Floats:
        return log_odds_to_proba(self._scores(bags) + self.thresholds_)

    def _own_thresholds(self) -> Floats | float:
        return self.thresholds_

    def _threshold_aim(self) -> Objective:
        return super()._threshold_aim() or "accuracy"

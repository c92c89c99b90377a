"""Calibrate a classifier's scores into probabilities, by Platt scaling (Platt 1999).

The curve is fitted on out-of-fold scores of the training bags. A calibrated score is the log odds
less a decision threshold, which is chosen for an *objective* such as balanced accuracy. So the
objective moves the predictions, and never the probabilities.

A *hook* is a private method, such as `_fit` or `_scores`, that a subclass writes. The methods named
`combined` wrap the hooks, and join the one-vs-rest models in `per_class_` if there are any. `tuned`
is an estimator to clone for further fits, whose parameters need no more tuning.
"""

from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.base import clone

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.caching import cached_by_model
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.inner_cv import INNER_FOLDS, QUICK_FOLDS, out_of_fold_scores
from miltool.core.errors import ConfigError
from miltool.core.folds import rarest_stratum
from miltool.core.scores import Objective, best_thresholds, log_odds_to_proba

_MIN_CLASS_SIZE = 3  # in bags or groups; with a smaller class, the curve is fitted in-sample
_MIN_BOUND = logit(0.9)  # in log odds: the curve never levels off below a probability of 0.9
_TAIL_SLOPE = 0.2  # past a bound, the log odds grow by this times a logarithm


class Sigmoid(NamedTuple):
    """An increasing curve from a score to the log odds; for more than two classes, one for each.

    Scores are first squashed by arcsinh, as those of some methods run into the thousands. The curve
    almost levels off at the log odds that the labels of the most extreme-scoring bags justify.

    Attributes
    ----------
    spread : float
        The typical magnitude of the scores, by which they are divided before the squashing.
    slopes, intercepts : ndarray of shape (n_curves,)
        The straight line from the squashed score to the log odds.
    lows, highs : ndarray of shape (n_curves,)
        The log odds past which the curve levels off.
    """

    spread: float
    slopes: Floats
    intercepts: Floats
    lows: Floats | float = -np.inf
    highs: Floats | float = np.inf

    @classmethod
    def fit(cls, scores: Floats, y: Ints, weights: Floats) -> Self:
        """Fit the curves to scores of shape (n_bags, 1) or (n_bags, n_classes)."""
        spread = float(np.median(np.abs(scores)) or scores.std() or 1)
        codes = [1] if scores.shape[1] == 1 else range(scores.shape[1])  # the class of each column
        curves = []
        for column, code in zip(scores.T, codes, strict=True):
            slope, intercept = _fit_platt(np.arcsinh(column / spread), y == code, weights)
            low, high = -_max_log_odds(-column, y != code), _max_log_odds(column, y == code)
            curves.append([slope, intercept, low, high])
        return cls(spread, *np.transpose(curves))

    def log_odds(self, scores: Floats) -> Floats:
        """Return the calibrated log odds of these scores, in their shape."""
        linear = np.arcsinh(scores / self.spread) * self.slopes + self.intercepts
        bounded = linear.clip(self.lows, self.highs)
        excess = linear - bounded
        return bounded + np.sign(excess) * _TAIL_SLOPE * np.log1p(np.abs(excess) / _TAIL_SLOPE)


class SelfCalibrating(BagClassifier):
    """A classifier that calibrates its own scores, unless its parameter `estimator` is given.

    A subclass may set `_needs_few_folds` if it scores much the same when fitted on a third fewer
    bags. It is then calibrated with three folds in place of five.

    Parameters
    ----------
    calibrate : bool, default=None
        Whether to turn the scores into log odds by an increasing curve, fitted on out-of-fold
        scores. None means True, unless `estimator` is given without an `objective`. False gives
        the method as published.
    objective : {"accuracy", "balanced_accuracy", "f1"}, default=None
        The metric for which the threshold of the calibrated scores is chosen. None means an
        experiment's metric, and otherwise accuracy. It does not change the probabilities.

    Attributes
    ----------
    sigmoid_ : Sigmoid or None
        The calibration curve.
    thresholds_ : ndarray of shape (1,) or (n_classes,), or None
        The decision thresholds, in log odds.
    """

    calibrate: bool | None
    objective: Objective | None = None  # the value for a subclass that lacks this parameter
    sigmoid_: Sigmoid | None = None
    thresholds_: Floats | None = None
    _needs_few_folds: ClassVar[bool] = False

    @property
    def will_calibrate(self) -> bool:
        """Whether `fit` will calibrate, given the parameters."""
        if "calibrate" not in self._get_param_names():  # then clones could not switch it off
            return False
        if self.calibrate is None:
            return self.objective is not None or getattr(self, "estimator", None) is None
        return self.calibrate

    def check_settings(self) -> None:
        super().check_settings()
        if self.objective is not None and not self.will_calibrate:
            raise ConfigError("with an objective it calibrates; drop `calibrate`.")

    def effective_params(self) -> dict[str, Any]:
        """Return the parameters that identify the method, less those that have no effect."""
        parameters = self.get_params(deep=False)
        unused = () if self.will_calibrate else ("calibrate", "objective")
        return {name: value for name, value in parameters.items() if name not in unused}

    def _fit_combined(self, tuned: Self, bags: Bags, y: Ints, weights: Floats) -> None:
        """Fit the method, and then the curve and the thresholds.

        An explicit `calibrate=True` always makes five inner folds, without the shortcuts of
        `_calibration_scores`. If every bag gets out-of-fold log odds, they are kept in
        `out_of_fold_scores_`, from which the base class fits its model of any covariates.
        `rarest_stratum` gives the number of bags or groups in the smallest class, and that class.
        """
        self.sigmoid_ = self.thresholds_ = self.out_of_fold_scores_ = None
        super()._fit_combined(tuned, bags, y, weights)
        if not self.will_calibrate:
            return
        if self.per_class_:  # each one-vs-rest model has calibrated itself
            self.thresholds_ = np.hstack([vars(model)["thresholds_"] for model in self.per_class_])
            return
        is_out_of_fold = rarest_stratum(self.task_type, y, bags.groups)[0] >= _MIN_CLASS_SIZE
        if not is_out_of_fold:  # with so few bags, Platt's smoothed targets keep the curve flat
            rows, scores = np.arange(len(bags)), self.combined_scores(bags).reshape(len(bags), -1)
        elif self.calibrate:
            rows, scores = out_of_fold_scores(uncalibrated(tuned), bags, y, weights, INNER_FOLDS)
        else:
            rows, scores = self._calibration_scores(tuned, bags, y, weights)
        self.sigmoid_ = Sigmoid.fit(scores, y[rows], weights[rows])
        log_odds = self.sigmoid_.log_odds(scores)
        objective = self.threshold_objective() or "accuracy"
        self.thresholds_ = best_thresholds(objective, log_odds, y[rows], weights[rows])
        if is_out_of_fold and len(rows) == len(y):
            self.out_of_fold_scores_ = log_odds[np.argsort(rows)]

    def _calibration_scores(
        self, tuned: Self, bags: Bags, y: Ints, weights: Floats
    ) -> tuple[Ints, Floats]:
        """Return the indices of some training bags, and their out-of-fold scores.

        It is called after `_fit`, so a subclass may override it to reuse that work.
        """
        return out_of_fold_scores(uncalibrated(tuned), bags, y, weights, self._n_folds(bags))

    def _n_folds(self, bags: Bags) -> int:
        """Return the number of inner folds: three if they suffice or the data is large, or five.

        `exceeds_load_limit` goes by the number of values alone, whether or not they are in memory.
        """
        return QUICK_FOLDS if self._needs_few_folds or bags.exceeds_load_limit else INNER_FOLDS

    def calibrate_scores(self, scores: Floats) -> Floats:
        """Return the log odds of raw scores, less the thresholds; or, uncalibrated, the scores."""
        if self.sigmoid_ is None or self.thresholds_ is None:
            return scores
        return self.sigmoid_.log_odds(scores) - self.thresholds_

    def combined_scores(self, bags: Bags) -> Floats:
        """Return the calibrated scores.

        They are cached, as an experiment asks for the scores and then for the probabilities. The
        array `thresholds_` is new after each fit, so it serves as the cache's key for this model.
        """
        if self.thresholds_ is None:
            return super().combined_scores(bags)
        compute = partial(super().combined_scores, bags)
        return cached_by_model(self.thresholds_, bags, compute).copy()

    def combined_proba(self, bags: Bags) -> Floats:
        if self.thresholds_ is None:
            return super().combined_proba(bags)
        return log_odds_to_proba(self.combined_scores(bags) + self.thresholds_)

    def _method_thresholds(self) -> Floats | float:
        """Return what `combined_scores` has subtracted from the log odds."""
        return 0.0 if self.thresholds_ is None else self.thresholds_

    def threshold_objective(self) -> Objective | None:
        return (self.objective or "accuracy") if self.will_calibrate else None

    def fit_remarks(self) -> list[str]:
        """Return the sentences that tell the user what the fit chose."""
        if not self.will_calibrate or self.threshold_objective() == "accuracy":
            return super().fit_remarks()
        return [*super().fit_remarks(), f"Its threshold is set for {self.threshold_objective()}."]


def calibrates_itself(method: Any) -> bool:
    """Return whether this is a method that will calibrate its own scores."""
    return isinstance(method, SelfCalibrating) and method.will_calibrate


def uncalibrated(method: Any) -> Any:
    """Return a clone of the method in which no part calibrates itself."""
    method = clone(method)
    for part in method.all_estimators():  # itself and those nested in it
        if calibrates_itself(part):
            part.calibrate, part.objective = False, None
    return method


def _max_log_odds(scores: Floats, is_positive: Ints) -> float:
    """Return the highest log odds of being positive among the bags above any cut of the scores.

    The estimate is Laplace's rule of succession, with one more negative bag counted because the
    best cut is chosen. It is at least `_MIN_BOUND`.
    """
    order = np.lexsort([is_positive, -scores])  # among equal scores, negative bags come first
    n_positive = np.cumsum(is_positive[order])
    n_negative = np.arange(1, len(order) + 1) - n_positive
    return max(float(np.log((n_positive + 1) / (n_negative + 2)).max()), _MIN_BOUND)


def min_platt_slope(scores: Floats, is_positive: Ints, weights: Floats) -> float:
    """Return the lower bound of a calibration curve's slope: its standard error on noise.

    The bags cannot show that the curve is any flatter. A flatter curve would predict the majority
    class of training even where that class leads by one bag. Under leave-one-out, that prediction
    is always wrong. Constant scores carry no information, and get the bound 1.
    """
    prevalence = np.average(is_positive, weights=weights)
    information = len(scores) * prevalence * (1 - prevalence) * scores.var()
    return float(1 / np.sqrt(information)) if information > 1e-18 else 1.0


def _fit_platt(scores: Floats, is_positive: Ints, weights: Floats) -> Floats:
    """Return a slope and an intercept. Smoothed targets keep both finite on separable scores."""
    n_positive, n_negative = is_positive.sum(), len(scores) - is_positive.sum()
    targets = np.where(is_positive, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
    design = np.column_stack([scores, np.ones(len(scores))])

    def loss(coefs: Floats) -> tuple[float, Floats]:
        log_odds = design @ coefs
        value = weights @ (np.logaddexp(0, log_odds) - targets * log_odds)
        return float(value), (weights * (expit(log_odds) - targets)) @ design

    min_slope = min_platt_slope(scores, is_positive, weights)
    bounds = [(min_slope, None), (None, None)]
    return minimize(loss, [max(1, min_slope), 0], jac=True, bounds=bounds).x

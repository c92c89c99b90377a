"""Turn a classifier's scores into probabilities that can be believed, by Platt scaling (1999)."""

from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.base import clone

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.choosing import INNER_FOLDS, QUICK_FOLDS, held_out_scores
from miltool.core.contract.classifier import BagClassifier
from miltool.core.errors import ConfigError
from miltool.core.folds import scarcest
from miltool.core.scores import Objective, log_odds_to_proba, thresholds_for
from miltool.core.sharing import shared_answer

_FEWEST_TO_HOLD_OUT = 3  # bags, or groups, of the rarest class
_LEAST_BOUND = logit(0.9)
_SLACK = 0.2  # past a bound, the log odds grow by this times a logarithm


class Sigmoid(NamedTuple):
    """A rising curve from a score to the log odds; of more than two classes, one for each.

    Scores are first squashed by asinh, as some methods' run into the thousands. The curve
    all but levels off at the certainty that the bags with the most extreme scores bear out.
    """

    spread: float
    slopes: Floats
    intercepts: Floats
    lows: Floats | float = -np.inf
    highs: Floats | float = np.inf

    @classmethod
    def fit(cls, scores: Floats, y: Ints, weights: Floats) -> Self:
        """Fit to scores of shape (n_bags, 1) or (n_bags, n_classes)."""
        spread = float(np.median(np.abs(scores)) or scores.std() or 1)
        codes = [1] if scores.shape[1] == 1 else range(scores.shape[1])
        curves = []
        for column, code in zip(scores.T, codes, strict=True):
            slope, intercept = _platt(np.arcsinh(column / spread), y == code, weights)
            low, high = -_most_certain(-column, y != code), _most_certain(column, y == code)
            curves.append([slope, intercept, low, high])
        return cls(spread, *np.transpose(curves))

    def log_odds(self, scores: Floats) -> Floats:
        line = np.arcsinh(scores / self.spread) * self.slopes + self.intercepts
        bounded = line.clip(self.lows, self.highs)
        excess = line - bounded
        return bounded + np.sign(excess) * _SLACK * np.log1p(np.abs(excess) / _SLACK)


class SelfCalibrating(BagClassifier):
    """A classifier that calibrates the scores of its hooks, unless it is given a learner.

    Parameters
    ----------
    calibrate : bool, optional
        Whether to turn the scores into log odds by a rising curve, fitted on held-out training
        bags. By default it does, unless it is given a learner. False is the method as published.
    objective : "accuracy", "balanced_accuracy" or "f1", optional
        What the threshold of the calibrated scores aims at. By default an experiment's metric, and
        else accuracy. It does not change the probabilities.
    """

    calibrate: bool | None
    objective: Objective | None = None  # also of a subclass that lacks this parameter
    sigmoid_: Sigmoid | None = None
    thresholds_: Floats | None = None  # in log odds
    _is_steady: ClassVar[bool] = False  # whether it scores much the same with a third fewer bags

    @property
    def _calibrates(self) -> bool:
        if "calibrate" not in self._get_param_names():  # then no copy could be told not to
            return False
        if self.calibrate is None:
            return self.objective is not None or getattr(self, "estimator", None) is None
        return self.calibrate

    def _check_settings(self) -> None:
        super()._check_settings()
        if self.objective is not None and not self._calibrates:
            raise ConfigError("with an objective it calibrates; drop `calibrate`.")

    def _identity(self) -> dict[str, Any]:
        """Describe an uncalibrated method without the two parameters that do nothing for it."""
        parameters = self.get_params(deep=False)
        unused = () if self._calibrates else ("calibrate", "objective")
        return {name: value for name, value in parameters.items() if name not in unused}

    def _fit_all(self, settled: Self, bags: Bags, y: Ints, weights: Floats) -> None:
        self.sigmoid_ = self.thresholds_ = self._out_of_fold = None
        super()._fit_all(settled, bags, y, weights)
        if not self._calibrates:
            return
        if self.per_class_:  # each has calibrated itself
            self.thresholds_ = np.hstack([vars(model)["thresholds_"] for model in self.per_class_])
            return
        is_held_out = scarcest(self._task, y, bags.groups)[0] >= _FEWEST_TO_HOLD_OUT
        if not is_held_out:
            rows, scores = self._training_scores(bags)
        elif self.calibrate:
            rows, scores = held_out_scores(uncalibrated(settled), bags, y, weights, INNER_FOLDS)
        else:
            rows, scores = self._calibration_scores(settled, bags, y, weights)
        self.sigmoid_ = Sigmoid.fit(scores, y[rows], weights[rows])
        log_odds, aim = self.sigmoid_.log_odds(scores), self._threshold_aim() or "accuracy"
        self.thresholds_ = thresholds_for(aim, log_odds, y[rows], weights[rows])
        if is_held_out and len(rows) == len(y):
            self._out_of_fold = log_odds[np.argsort(rows)]

    def _calibration_scores(
        self, settled: Self, bags: Bags, y: Ints, weights: Floats
    ) -> tuple[Ints, Floats]:
        """Give some bags and their held-out scores. It follows `_fit`, and may reuse its work."""
        return held_out_scores(uncalibrated(settled), bags, y, weights, self._n_folds(bags))

    def _n_folds(self, bags: Bags) -> int:
        return QUICK_FOLDS if self._is_steady or bags._is_many else INNER_FOLDS

    def _training_scores(self, bags: Bags) -> tuple[Ints, Floats]:
        """Stand in for held-out scores. Platt's softened targets keep a few bags' curve flat."""
        return np.arange(len(bags)), self._all_scores(bags).reshape(len(bags), -1)

    def _calibrated(self, scores: Floats) -> Floats:
        if self.sigmoid_ is None or self.thresholds_ is None:
            return scores
        return self.sigmoid_.log_odds(scores) - self.thresholds_

    def _all_scores(self, bags: Bags) -> Floats:
        if self.thresholds_ is None:
            return super()._all_scores(bags)
        # An experiment asks for the scores, and then for the probabilities.
        return shared_answer(self.thresholds_, bags, partial(super()._all_scores, bags)).copy()

    def _all_proba(self, bags: Bags) -> Floats:
        if self.thresholds_ is None:
            return super()._all_proba(bags)
        return log_odds_to_proba(self._all_scores(bags) + self.thresholds_)

    def _own_thresholds(self) -> Floats | float:
        return 0.0 if self.thresholds_ is None else self.thresholds_

    def _threshold_aim(self) -> Objective | None:
        return (self.objective or "accuracy") if self._calibrates else None

    def _all_remarks(self) -> list[str]:
        aim = self._threshold_aim() if self._calibrates else "accuracy"
        own = [] if aim == "accuracy" else [f"Its threshold is set for {aim}."]
        return [*super()._all_remarks(), *own]


def calibrates_itself(method: Any) -> bool:
    return isinstance(method, SelfCalibrating) and method._calibrates


def uncalibrated(method: Any) -> Any:
    """Copy a method, so that no part of it calibrates itself."""
    method = clone(method)
    for part in method._with_nested():
        if calibrates_itself(part):
            part.calibrate, part.objective = False, None
    return method


def _most_certain(scores: Floats, is_positive: Ints) -> float:
    """Give the highest log odds of the bags from any score upwards, by Laplace's rule.

    One more mistake allows for the choice of the best score.
    """
    order = np.lexsort([is_positive, -scores])  # among equal scores, the mistakes count first
    hits = np.cumsum(is_positive[order])
    misses = np.arange(1, len(order) + 1) - hits
    return max(float(np.log((hits + 1) / (misses + 2)).max()), _LEAST_BOUND)


def least_slope(scores: Floats, is_positive: Ints, weights: Floats) -> float:
    """Give a slope's standard error on noise, as the bags cannot show that it is any flatter.

    A flatter curve would answer the training majority even where that leads by one bag. Under
    leave-one-out, that is always the wrong class.
    """
    rate = np.average(is_positive, weights=weights)
    information = len(scores) * rate * (1 - rate) * scores.var()
    return float(1 / np.sqrt(information)) if information > 1e-18 else 1.0


def _platt(scores: Floats, is_positive: Ints, weights: Floats) -> Floats:
    """Fit a slope and an intercept. Softened targets keep both finite on separable scores."""
    positives, negatives = is_positive.sum(), len(scores) - is_positive.sum()
    targets = np.where(is_positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    design = np.column_stack([scores, np.ones(len(scores))])

    def loss(line: Floats) -> tuple[float, Floats]:
        log_odds = design @ line
        value = weights @ (np.logaddexp(0, log_odds) - targets * log_odds)
        return float(value), (weights * (expit(log_odds) - targets)) @ design

    least = least_slope(scores, is_positive, weights)
    return minimize(loss, [max(1, least), 0], jac=True, bounds=[(least, None), (None, None)]).x

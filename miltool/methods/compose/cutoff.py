"""The meta-estimator that sets a classifier's threshold for a target sensitivity or specificity.

It is what a method becomes when its config has, for example, `cutoff: {sensitivity: 0.9}`.

The base class `Wrapper` passes all predictions on to `estimator_`, and `BagClassifier` calls the
hooks `_fit`, `_scores` and `_remarks`. `fit_member` returns a fitted copy of a bag method, and
`as_method` wraps an estimator that is not built on miltool's base classes. A fitted method
subtracts its `decision_thresholds()` from its scores, whereas the scores from `out_of_fold_scores`
lack that shift.
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.calibration import calibrates_itself, uncalibrated
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.inner_cv import out_of_fold_scores
from miltool.core.contract.predictor import Method
from miltool.core.errors import ConfigError, DataError, flag, warn
from miltool.core.params import FoldCount, init_from_fields
from miltool.methods.compose.members import Wrapper, as_method, fit_member

Rate = Annotated[float, Field(gt=0, le=1)]


@init_from_fields
class Cutoff(Wrapper, BagClassifier):
    """A binary classifier of bags whose decision threshold meets a sensitivity or a specificity.

    The threshold is set on out-of-fold scores, and applied to a model of all the training bags. The
    scores are shifted so that it lies at 0. The probabilities stay as they are.

    Parameters
    ----------
    estimator : estimator
        The classifier of bags.
    sensitivity : float, default=None
        The fraction of new positive bags that should be called positive.
    specificity : float, default=None
        The fraction of new negative bags that should be called negative. Exactly one of the two
        must be given.
    folds : int, default=5
        The number of inner folds.

    Attributes
    ----------
    estimator_ : estimator
        The classifier, fitted on all the training bags.
    threshold_ : float
        What is subtracted from its scores.
    """

    _takes_covariates = True  # values of whole bags, such as the age, go on to `estimator`

    estimator: Method
    sensitivity: Rate | None = None
    specificity: Rate | None = None
    folds: FoldCount = 5

    def check_settings(self) -> None:
        """Raise ConfigError unless exactly one of the two targets is given."""
        super().check_settings()
        if (self.sensitivity is None) == (self.specificity is None):
            raise ConfigError("give one of sensitivity and specificity, as in {sensitivity: 0.9}.")

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        """Fit the classifier, and put the threshold at a quantile of one class's scores.

        A new bag of the class falls under the k-th lowest of n scores with the probability k / (n +
        1), which gives the `rank` of the lowest score that must be recalled. The threshold lies
        midway between that score and the next lower one of the other class, since a threshold in
        that gap misclassifies no further bag of the other class. If there is no lower score, the
        threshold lies just below.
        """
        if y.max() > 1:  # y holds class codes from 0
            raise DataError(f"a cutoff takes two classes; set one apart with {flag('positive')}.")
        self.estimator_ = fit_member(self.task_type, self.estimator, bags, y, weights)
        indices, scores = self._out_of_fold_scores(bags, y, weights)
        metric, target = self._metric_and_target()
        sign = 1 if metric == "sensitivity" else -1  # so that the class to be recalled scores high
        scores, in_class = sign * scores[:, 0], y[indices] == (sign > 0)
        class_scores, other_scores = np.sort(scores[in_class]), scores[~in_class]
        rank = int((len(class_scores) + 1) * (1 - target) + 1e-9)  # 1e-9 absorbs rounding error
        if rank < 1:
            label = "positive" if sign > 0 else "negative"
            warn(f"there are too few {label} training bags to assure a {metric} of {target:g}.")
        lowest_recalled = class_scores[np.clip(rank, 1, len(class_scores)) - 1]
        scores_below = other_scores[other_scores < lowest_recalled]
        next_below = scores_below.max() if len(scores_below) else lowest_recalled - 1e-6
        self.threshold_ = sign * (lowest_recalled + next_below) / 2

    def _out_of_fold_scores(self, bags: Bags, y: Ints, weights: Floats) -> tuple[Ints, Floats]:
        """Return the indices of the bags that inner folds test, and a column of their scores.

        The scores are on the scale of `estimator_`, which must be fitted already.

        If the method calibrates itself, each inner fold's calibration curve would put its scores on
        a scale of their own. So, unless there are covariates, the folds give raw scores, and the
        curve of `estimator_` is applied to them all.
        """
        method = as_method(self.estimator, self.task_type)
        if not calibrates_itself(method) or bags.covariates is not None:
            indices, scores = out_of_fold_scores(method, bags, y, weights, self.folds)
            return indices, scores - self.estimator_.decision_thresholds()
        indices, scores = out_of_fold_scores(uncalibrated(method), bags, y, weights, self.folds)
        return indices, self.estimator_.calibrate_scores(scores)

    def _scores(self, bags: Bags) -> Floats:
        """Return the classifier's scores, shifted so that the threshold lies at 0."""
        return super()._scores(bags) - self.threshold_

    def _remarks(self) -> list[str]:
        """Return the sentences that tell the user what the fit chose."""
        metric, target = self._metric_and_target()
        shift = -self.threshold_
        remark = f"The cutoff for a {metric} of {target:g} moved the scores by {shift:+.3g}."
        return [*super()._remarks(), remark]

    def _metric_and_target(self) -> tuple[str, float]:
        """Return "sensitivity" or "specificity", whichever was given, and its value."""
        metric = "specificity" if self.sensitivity is None else "sensitivity"
        return metric, getattr(self, metric)

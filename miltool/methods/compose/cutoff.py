"""Moves a classifier's threshold to a wanted sensitivity or specificity."""

from typing import Annotated

import numpy as np
from pydantic import Field

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.calibration import calibrates_itself, uncalibrated
from miltool.core.contract.choosing import held_out_scores
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.predictor import Method
from miltool.core.errors import ConfigError, DataError, flag, warn
from miltool.core.params import Folds, with_constructor
from miltool.methods.compose.members import Wrapper, as_method, fit_member

Share = Annotated[float, Field(gt=0, le=1)]


@with_constructor
class Cutoff(Wrapper, BagClassifier):
    """What a spec with `cutoff` becomes. Inner folds set the threshold, for a model of all the
    training bags. Scores are shifted so that it lies at 0; the probabilities stay as they are."""

    _takes_covariates = True

    estimator: Method
    sensitivity: Share | None = None
    specificity: Share | None = None
    folds: Folds = 5

    def _check_settings(self) -> None:
        super()._check_settings()
        if (self.sensitivity is None) == (self.specificity is None):
            raise ConfigError("give one of sensitivity and specificity, as in {sensitivity: 0.9}.")

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        if y.max() > 1:
            raise DataError(f"a cutoff takes two classes; set one apart with {flag('positive')}.")
        self.estimator_ = fit_member(self._task, self.estimator, bags, y, weights)
        held_out, scores = self._held_out_scores(bags, y, weights)
        name, wanted = self._aim()
        sign = 1 if name == "sensitivity" else -1  # so that the class to be caught scores high
        scores, is_aimed = sign * scores[:, 0], y[held_out] == (sign > 0)
        caught, others = np.sort(scores[is_aimed]), scores[~is_aimed]
        # A new bag falls under the k-th lowest of n with the chance k / (n + 1).
        rank = int((len(caught) + 1) * (1 - wanted) + 1e-9)
        if rank < 1:
            kind = "positive" if sign > 0 else "negative"
            warn(f"there are too few {kind} training bags to assure a {name} of {wanted:g}.")
        lowest = caught[np.clip(rank, 1, len(caught)) - 1]
        # Down to the next bag of the other class, catching more costs nothing.
        below = others[others < lowest]
        self.threshold_ = sign * (lowest + (below.max() if len(below) else lowest - 1e-6)) / 2

    def _held_out_scores(self, bags: Bags, y: Ints, weights: Floats) -> tuple[Ints, Floats]:
        """Give them on the scale of the model of all the bags."""
        method = as_method(self.estimator, self._task)
        if not calibrates_itself(method) or bags.covariates is not None:
            rows, scores = held_out_scores(method, bags, y, weights, self.folds)
            return rows, scores - self.estimator_._thresholds()
        # Each inner fold's own curve would put its scores on a scale of their own.
        rows, scores = held_out_scores(uncalibrated(method), bags, y, weights, self.folds)
        return rows, self.estimator_._calibrated(scores)

    def _scores(self, bags: Bags) -> Floats:
        return super()._scores(bags) - self.threshold_

    def _remarks(self) -> list[str]:
        name, wanted = self._aim()
        own = f"The cutoff for a {name} of {wanted:g} moved the scores by {-self.threshold_:+.3g}."
        return [*super()._remarks(), own]

    def _aim(self) -> tuple[str, float]:
        name = "specificity" if self.sensitivity is None else "sensitivity"
        return name, getattr(self, name)

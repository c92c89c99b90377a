"""AdaBoost.M1 over whole bags."""

import math
from copy import copy
from typing import Literal

import numpy as np
from sklearn.base import clone

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.predictor import Method
from miltool.core.errors import ConfigError
from miltool.core.params import Count, Seed, with_constructor
from miltool.core.sharing import shared, sharing
from miltool.learners.base import TAU
from miltool.learners.c45.tree import C45
from miltool.methods.compose.members import as_method
from miltool.methods.embedded.miccllr import MICCLLR
from miltool.numeric.java_random import JavaRandom
from miltool.numeric.resampling import total, weighted_sample

_TRIES = 10


@with_constructor
class AdaBoostM1(BagClassifier):
    """Boosts any bag method, as WEKA's AdaBoostM1, down to the bags that it draws.

    X is a list of n_bags arrays of shape (n_instances, n_features).

    Freund and Schapire, "Experiments with a new boosting algorithm", 1996.

    Parameters
    ----------
    estimator : bag method
        By default miccllr over c45.
    n_estimators : int
        The most rounds. Boosting ends early at a training error of 0, or of a half or more.
    mode : resample or reweight
        Train each round on bags drawn by weight, or pass the weights to the method.
    random_state : int
        The seed of the draws; 1 is WEKA's default.
    """

    estimator: Method | None = None
    n_estimators: Count = 10
    mode: Literal["resample", "reweight"] = "resample"
    random_state: Seed = 1

    def _default_learner(self) -> Method:
        return MICCLLR(C45())

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        chosen = self._default_learner() if self.estimator is None else self.estimator
        template = clone(as_method(chosen, self._task))
        template._check_settings()
        # The rounds call the hooks alone; with these a member also predicts as a fitted model does.
        for name in ("classes_", "flipped_", "cleaner_", "n_features_in_"):
            setattr(template, name, getattr(self, name, None))
        if self.mode == "reweight" and not template.bag_tags().takes_weights:
            raise ConfigError(f"{type(template).__name__} takes no weights; use mode: resample.")
        generator = JavaRandom(int(self.random_state))
        if self.mode == "resample":
            weights = weights / total(weights)
        self.estimators_: list[BagClassifier] = []
        self.votes_: list[float] = []
        for _ in range(self.n_estimators):
            with sharing(False):  # no other method has this round's bags and weights
                model, wrong = self._round(template, bags, y, weights, generator)
            error = total(weights * wrong) / total(weights)
            if error < TAU or 0.5 - error < TAU:
                if not self.estimators_:
                    self.estimators_, self.votes_ = [model], [1.0]
                break
            self.estimators_.append(model)
            self.votes_.append(math.log((1 - error) / error))
            raised = np.where(wrong, weights * ((1 - error) / error), weights)
            weights = raised * total(weights) / total(raised)

    def _round(
        self, template: BagClassifier, bags: Bags, y: Ints, weights: Floats, generator: JavaRandom
    ) -> tuple[BagClassifier, Ints]:
        """A new model, and a mask of the bags that it gets wrong."""
        model, wrong = copy(template), None
        if self.mode == "resample":
            needed = min(2, np.bincount(y).min())  # inner folds take two bags of each class
            for _ in range(_TRIES):  # a flawless model would end boosting, so WEKA draws again
                draws = weighted_sample(weights, generator)
                if np.bincount(y[np.bincount(draws).nonzero()], minlength=2).min() >= needed:
                    wrong = (model._fit_sample(bags, y, draws) > 0) != y
                    if weights[wrong].sum() >= TAU:
                        break
        if wrong is None:  # reweighting, or a class too rare to be drawn
            wrong = (model._fit_weighted(bags, y, weights / weights.mean()) > 0) != y
        return model, wrong

    def _scores(self, bags: Bags) -> Floats:
        if len(self.estimators_) == 1:
            return self.estimators_[0]._scores(bags)
        models = tuple(self.estimators_)  # an experiment asks for scores, then for probabilities
        verdicts = shared(bags, models, lambda: np.array([one._scores(bags) > 0 for one in models]))
        return np.array(self.votes_) @ (2.0 * verdicts - 1)

    def _proba(self, bags: Bags) -> Floats:
        if len(self.estimators_) == 1:
            return self.estimators_[0]._proba(bags)
        return super()._proba(bags)

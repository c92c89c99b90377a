"""The default method: one fixed recipe, for every task."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from miltool.core import limits
from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.instance_scores import of_predicted
from miltool.core.contract.predictor import BagPredictor
from miltool.core.contract.regressor import BagRegressor
from miltool.core.contract.survival import BagSurvival
from miltool.core.errors import DataError
from miltool.core.folds import dealt_folds
from miltool.core.params import Seed
from miltool.core.scores import Objective, log_odds_to_proba, thresholds_for
from miltool.core.sharing import shared_answer
from miltool.core.survival import Records, RiskSets
from miltool.core.tasks import REGRESSION
from miltool.embeddings.similarities import (
    AdditiveSimilarities,
    SetSimilarities,
    Similarities,
    SteadySimilarities,
    SummarySimilarities,
)
from miltool.embeddings.statistics import StatisticsEmbedding
from miltool.methods.ensemble.auto.blending import blend, each_column, log_hazard_slope, log_odds
from miltool.methods.ensemble.auto.instance_members import (
    LANDMARKS,
    POOLINGS,
    InstanceForest,
    InstanceMember,
    KernelWitnessSearch,
    ScaledWitnessSearch,
    WitnessCount,
    WitnessSearch,
)
from miltool.methods.ensemble.auto.members import ForestMember
from miltool.methods.ensemble.auto.ridges import fit_ridges, ridge_scores
from miltool.numeric.scaling import standard_targets

_TRUST = 20  # how many bags the blend's prior counts as
_TRUST_IN_SURVIVAL = 100  # as a censored time tells little


class _Auto(BagPredictor):
    """A subclass's `_fit` chooses `by_instances_`, and blends the held-out scores into a line."""

    _streams = True
    _revision = 6
    random_state: int
    slopes_: Floats
    intercepts_: Floats
    by_instances_: Similarities | None
    instance_members_: Sequence[InstanceMember]

    def _folds(self, bags: Bags, y: Any, count: int) -> Ints:
        if len(bags) < 2:
            raise DataError("auto needs at least 2 training bags, as it holds some out.")
        return dealt_folds(bags.groups, y, count, int(self.random_state))

    def _comparers(self, bags: Bags) -> tuple[Bags, list[tuple[Similarities, Bags]]]:
        """The bags' summaries; and all that gives views, each with the form of them it takes."""
        summaries, extremes = _summaries(bags)
        pairs = [
            (self.by_extremes_, extremes),
            (self.by_summaries_, summaries),
            (self.by_instances_, bags),
        ]
        return summaries, [(comparer, form) for comparer, form in pairs if comparer]

    def _held_out(
        self, bags: Bags, y: Any, strata: Ints, weights: Floats, evened: Floats, folds: Ints
    ) -> dict[Any, Floats]:
        """Fits the members, for each one's held-out scores, of shape (*y.shape, n_scores).

        Of more than two classes, y has a column for each. `evened` weighs all classes alike.
        """
        seed = int(self.random_state)
        self.forest_, self.instance_members_ = ForestMember(), self._instance_members(bags)
        self.by_extremes_, self.by_summaries_ = SummarySimilarities(), AdditiveSimilarities()
        summaries, comparers = self._comparers(bags)
        single: dict[Any, Floats] = {}
        single[self.forest_] = self.forest_.fit(summaries, y, evened, folds, seed)
        of_groups = None if bags.groups is None else folds
        for comparer, form in comparers:
            passes = comparer.fit(form, strata, seed)
            single |= fit_ridges(passes, comparer.bases(), y, weights, of_groups)
        self.ridges_ = list(single)[1:]
        scores = {member: own[..., None] for member, own in single.items()}
        for member in self.instance_members_:
            scores[member] = member.fit(bags, y, evened, folds, seed)
        pooled = _joined(scores[member] for member in self.instance_members_)
        columns = each_column(y, evened, pooled)
        shares = [blend(labels, mass, own, folds, _TRUST)[0] for labels, mass, own in columns]
        by_member = np.reshape(shares, (*y.shape[1:], -1, len(POOLINGS))).sum(axis=-1)
        # Never quite 0, so that instances are ranked even if no model of them was of any use.
        self.instance_shares_ = by_member + 1e-3
        return scores

    def _instance_members(self, bags: Bags) -> list[Any]:
        """The forest, and then the searches."""
        forest = InstanceForest(is_noisy=self._task is not REGRESSION)
        if bags._is_many:
            return [forest, WitnessSearch()]
        if bags.n_instances * LANDMARKS > limits.MAX_LOADED_CELLS:
            return [forest, ScaledWitnessSearch()]
        return [forest, ScaledWitnessSearch(), KernelWitnessSearch()]

    def _scores(self, bags: Bags) -> Floats:
        summaries, comparers = self._comparers(bags)
        scores, ridges = [self.forest_.scores(summaries)[..., None]], iter(self.ridges_)
        for comparer, form in comparers:
            scores.append(ridge_scores(comparer, form, ridges))
        scores += [member.scores(bags) for member in self.instance_members_]
        return np.mean(_joined(scores) * self.slopes_ + self.intercepts_, axis=-1)

    def _instance_scores(self, bags: Bags) -> Floats:
        scores = self._instance_scores_by_class(bags)
        return scores if scores.ndim == 1 else of_predicted(scores, bags, self._scores(bags))

    def _instance_scores_by_class(self, bags: Bags) -> Floats:
        scores = np.stack([one.instance_scores(bags) for one in self.instance_members_], axis=-1)
        return np.sum(scores * self.instance_shares_, axis=-1)


class Auto(_Auto, BagClassifier):
    """A blend of many views of a bag, with nothing to tune.

    X is a list of n_bags arrays of shape (n_instances, n_features). The views are extra trees and
    ridge regression on each feature's minimum, mean and maximum (Gärtner et al. 2002); ridge
    regression on the set kernel and on comparisons after MInD (Cheplygina, Tax and Loog 2015) and
    MILES (Chen, Bi and Wang 2006); and models of single instances, pooled. Held-out training bags
    set each view's weight and the threshold. On large data it keeps to the views that stream.

    Parameters
    ----------
    random_state : int
        Seeds the inner folds, the trees and the samples.
    objective : "accuracy", "balanced_accuracy" or "f1", optional
        What the threshold aims at. By default an experiment's metric, and else accuracy. It does
        not change the probabilities.
    """

    _multiclass = True
    thresholds_: Floats  # in log odds

    def __init__(self, random_state: Seed = 0, objective: Objective | None = None) -> None:
        self.random_state = random_state
        self.objective = objective

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        totals, folds = np.bincount(y, weights), self._folds(bags, y, 5)
        evened = weights * len(y) / (len(totals) * totals[y])
        marks = y if len(totals) == 2 else np.eye(len(totals))[y]
        self.by_instances_ = None if bags._is_many else SetSimilarities()
        scores, lines = self._held_out(bags, marks, y, weights, evened, folds), []
        for labels, mass, held_out in each_column(marks, evened, _joined(scores.values())):
            shares, blended = blend(labels, mass, held_out, folds, _TRUST)
            slope, level = log_odds(blended, labels, weights)
            lines.append((*_line(held_out, mass, slope * shares, level), slope * blended + level))
        parts = (np.reshape(part, (*marks.shape[1:], -1)) for part in zip(*lines, strict=True))
        self.slopes_, intercepts, out_of_fold = parts
        columns = out_of_fold.T.reshape(len(y), -1)
        self.thresholds_ = thresholds_for(self._threshold_aim(), columns, y, weights)
        self.intercepts_ = intercepts - self.thresholds_.reshape(*marks.shape[1:], 1)
        self._out_of_fold = out_of_fold.T

    def _scores(self, bags: Bags) -> Floats:
        # An experiment asks for the scores, and then for the probabilities.
        return shared_answer(self.slopes_, bags, partial(super()._scores, bags)).copy()

    def _proba(self, bags: Bags) -> Floats:
        return log_odds_to_proba(self._scores(bags) + self.thresholds_)

    def _own_thresholds(self) -> Floats | float:
        return self.thresholds_

    def _threshold_aim(self) -> Objective:
        return self.objective or "accuracy"

    def _remarks(self) -> list[str]:
        return [f"auto set its threshold for {self._threshold_aim()}."]


class AutoRegressor(_Auto, BagRegressor):
    """`Auto` for a numeric target. A kernel on the bags' means replaces those on their instances.

    X is a list of n_bags arrays of shape (n_instances, n_features), and y has shape (n_bags,).

    Parameters
    ----------
    random_state : int
        Seeds the inner folds, the trees and the samples.
    """

    def __init__(self, random_state: Seed = 0) -> None:
        self.random_state = random_state

    def _fit(self, bags: Bags, y: Floats, weights: Floats) -> None:
        folds, (targets, _, spread) = self._folds(bags, y, 10), standard_targets(y)
        self.by_instances_ = SteadySimilarities()
        scores = self._held_out(bags, targets, self._task.strata(y), weights, weights, folds)
        # The blend leans on the kernel on means, and on the mean of the instances' forest: a few
        # hundred targets are too few to find as good a mix among so many similar members.
        steady, forest = self.ridges_[-1], self.instance_members_[0]
        leaning = {steady: 1 / 3, forest: 2 / 3 * (np.array(POOLINGS) == "mean")}
        prior = np.hstack([leaning.get(member, 0 * own[0]) for member, own in scores.items()])
        held_out = _joined(scores.values())
        shares, blended = blend(targets, weights, held_out, folds, 2 * _TRUST, prior)
        level = float(np.average(y, weights=weights))
        self.slopes_, self.intercepts_ = _line(held_out, weights, spread * shares, level)
        self._out_of_fold = spread * blended + level


class AutoSurvival(_Auto, BagSurvival):
    """`Auto` for survival. It also counts each bag's key instances.

    X is a list of n_bags arrays of shape (n_instances, n_features), and y is as for `BagSurvival`.
    The views learn the martingale residuals (Therneau, Grambsch and Fleming 1990), and Cox
    regression turns their blend into a log hazard ratio.

    Parameters
    ----------
    random_state : int
        Seeds the inner folds, the trees and the samples.
    """

    def __init__(self, random_state: Seed = 0) -> None:
        self.random_state = random_state

    def _instance_members(self, bags: Bags) -> list[Any]:
        forest, linear, *others = super()._instance_members(bags)
        return [forest, linear, *others, WitnessCount(linear)]  # they are fitted in this order

    def _fit(self, bags: Bags, y: Records, weights: Floats) -> None:
        folds, strata = self._folds(bags, y, 5), self._task.strata(y)
        residuals = RiskSets(y, weights).residuals()
        self.by_instances_ = None if bags._is_many else SetSimilarities()
        scores = self._held_out(bags, residuals, strata, weights, weights, folds)
        held_out = _joined(scores.values())
        shares, blended = blend(residuals, weights, held_out, folds, _TRUST_IN_SURVIVAL)
        slope = log_hazard_slope(blended, y, weights)
        self.slopes_, self.intercepts_ = _line(held_out, weights, slope * shares, 0)
        self._out_of_fold = slope * blended


def _joined(scores: Iterable[Floats]) -> Floats:
    return np.concatenate(list(scores), axis=-1)


def _line(held_out: Floats, weights: Floats, shares: Floats, level: float) -> tuple[Floats, Floats]:
    """Each score's slope and intercept. A bag that is average to every member gets `level`."""
    slopes = shares * len(shares)
    return slopes, level - slopes * np.average(held_out, axis=0, weights=weights)


def _summaries(bags: Bags) -> tuple[Bags, Bags]:
    """Each bag as one instance: each feature's minimum, mean and maximum; and less the means."""
    vectors = StatisticsEmbedding()._vectors(bags)
    lows, _, highs = np.hsplit(vectors, 3)
    ones, extremes = np.ones(len(bags)), np.hstack([lows, highs])
    return Bags(vectors, ones, groups=bags.groups), Bags(extremes, ones, groups=bags.groups)

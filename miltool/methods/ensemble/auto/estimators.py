"""`auto`, the default method, for classification, regression and survival.

It is a stacked ensemble with nothing to tune. Its models, called members, are of three kinds:

- extra trees on each bag's summary, which is every feature's minimum, mean and maximum;
- a ridge regression on each view, which is one kernel or dissimilarity between a bag and some
  prototypes (a `Similarities` object computes one or more views);
- models of single instances, whose scores are pooled into several scores for the bag.

Each member scores the training bags out of fold. The blend is a non-negative linear combination of
the members' scores, fitted on those out-of-fold scores. `blend` returns its coefficients, and each
bag's blended score out of fold. `members.POOLINGS` names the poolings: mean, soft maximum, maximum.
A witness is the instance that decides its bag, and a witness search is a model that looks for it.

`bags.exceeds_load_limit` means over `MAX_LOADED_CELLS` values (instances × features). A task's
`strata` are integer codes of y, on which samples are balanced.
"""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from miltool.core import limits
from miltool.core.bags import Bags, Floats, Ints
from miltool.core.caching import cached_by_model
from miltool.core.contract.classifier import BagClassifier
from miltool.core.contract.instance_scores import of_predicted_class
from miltool.core.contract.predictor import BagPredictor
from miltool.core.contract.regressor import BagRegressor
from miltool.core.contract.survival import BagSurvival
from miltool.core.errors import DataError
from miltool.core.folds import round_robin_folds
from miltool.core.params import Seed
from miltool.core.scores import Objective, best_thresholds, log_odds_to_proba
from miltool.core.survival import RiskSets, SurvivalRecords
from miltool.core.tasks import REGRESSION
from miltool.embeddings.similarities import (
    AdditiveSimilarities,
    SetSimilarities,
    Similarities,
    SummarySimilarities,
    WhitenedMeanSimilarities,
)
from miltool.embeddings.statistics import StatisticsEmbedding
from miltool.learners.cox import Cox
from miltool.methods.ensemble.auto import members, witness_search
from miltool.methods.ensemble.auto.blending import blend, one_vs_rest, platt_scaling
from miltool.methods.ensemble.auto.ridges import fit_ridges, ridge_scores
from miltool.numeric.scaling import standardise_targets

_PRIOR_STRENGTH = 20  # the number of bags that the blend's prior counts as
_SURVIVAL_PRIOR_STRENGTH = 100  # higher, since a censored time carries little information
_MIN_HAZARD_SLOPE = 0.05  # above 0, since any ranking is better than none


class _Auto(BagPredictor):
    """The members and the prediction that the three `auto` estimators share.

    A subclass's `_fit` sets `by_instances_`, the views that depend on the task. It then calls
    `_fit_members`, and blends the out-of-fold scores into `slopes_` and `intercepts_`.
    """

    _streams = True  # it can read bags that are too large for memory a chunk at a time
    _revision = 7  # raised when predictions change, so that stored results are not reused
    slopes_: Floats
    intercepts_: Floats
    by_instances_: Similarities | None
    instance_members_: Sequence[members.InstanceMember]

    def __init__(self, random_state: Seed = 0) -> None:
        self.random_state = random_state

    def _assign_folds(self, bags: Bags, y: Any, n_folds: int) -> Ints:
        """Return the inner fold of each bag. The bags of one group share a fold."""
        if len(bags) < 2:
            raise DataError("auto needs at least 2 training bags, as it holds some out.")
        return round_robin_folds(bags.groups, y, n_folds, int(self.random_state))

    def _member_inputs(self, bags: Bags) -> tuple[Bags, list[tuple[Similarities, Bags]]]:
        """Return the bags' summaries, and each `Similarities` paired with the input it takes."""
        summaries, extremes = _summaries_and_extremes(bags)
        all_similarities = self.by_extremes_, self.by_summaries_, self.by_instances_
        pairs = zip(all_similarities, (extremes, summaries, bags), strict=True)
        return summaries, [(similarities, X) for similarities, X in pairs if similarities]

    def _fit_members(
        self, bags: Bags, y: Any, strata: Ints, weights: Floats, balanced: Floats, fold_ids: Ints
    ) -> dict[Any, Floats]:
        """Fit the members, and map each to its out-of-fold scores, of shape (*y.shape, n_scores).

        `y` is what they regress on: shape (n_bags,) or, with more than two classes, one-hot.
        Prototypes are drawn evenly from the `strata`. The ridge regressions use the sample
        `weights`. The other members use `balanced`, which for classification is those weights
        rescaled to the same total in each class.

        `similarities.bases()` has a matrix for each view, which turns the view into the features of
        its ridge regression.

        The instance members are also blended alone, to weigh them in `instance_scores`. Each such
        weight is raised by 1e-3, so that instances are ranked even if the blend uses none of them.
        """
        seed = int(self.random_state)
        self.forest_ = members.ForestMember()
        self.instance_members_ = self._make_instance_members(bags)
        self.by_extremes_, self.by_summaries_ = SummarySimilarities(), AdditiveSimilarities()
        summaries, view_inputs = self._member_inputs(bags)
        scores: dict[Any, Floats] = {}
        scores[self.forest_] = self.forest_.fit(summaries, y, balanced, fold_ids, seed)
        ridge_folds = None if bags.groups is None else fold_ids  # None is leave-one-out
        for similarities, X in view_inputs:
            iterate_views = similarities.fit(X, strata, seed)
            scores |= fit_ridges(iterate_views, similarities.bases(), y, weights, ridge_folds)
        self.ridges_ = list(scores)[1:]  # all members so far but the forest
        scores = {member: only_score[..., None] for member, only_score in scores.items()}
        for member in self.instance_members_:
            scores[member] = member.fit(bags, y, balanced, fold_ids, seed)
        pooled = _concatenate(scores[member] for member in self.instance_members_)
        coefs = [
            blend(y_binary, binary_weight, class_scores, fold_ids, _PRIOR_STRENGTH)[0]
            for y_binary, binary_weight, class_scores in one_vs_rest(y, balanced, pooled)
        ]
        member_weights = np.reshape(coefs, (*y.shape[1:], -1, len(members.POOLINGS))).sum(axis=-1)
        self.instance_shares_ = member_weights + 1e-3
        return scores

    def _make_instance_members(self, bags: Bags) -> list[Any]:
        """Return the unfitted models of instances: a forest, then the witness searches.

        The targets of classification and survival are *noisy* for an instance, which gives the
        forest larger leaves. The scaled and the kernel search copy the instances, and the kernel
        search also holds `N_LANDMARKS` kernel values for each instance. So large data does without
        those searches.
        """
        forest = members.InstanceForest(is_noisy=self.task_type is not REGRESSION)
        if bags.exceeds_load_limit:
            return [forest, witness_search.WitnessSearch()]
        if bags.n_instances * witness_search.N_LANDMARKS > limits.MAX_LOADED_CELLS:
            return [forest, witness_search.ScaledWitnessSearch()]
        return [forest, witness_search.ScaledWitnessSearch(), witness_search.KernelWitnessSearch()]

    def _scores(self, bags: Bags) -> Floats:
        """Return the blend of the members' scores, taken in the order of `_fit_members`."""
        summaries, view_inputs = self._member_inputs(bags)
        scores, ridges = [self.forest_.scores(summaries)[..., None]], iter(self.ridges_)
        scores += [ridge_scores(similarities, X, ridges) for similarities, X in view_inputs]
        scores += [member.scores(bags) for member in self.instance_members_]
        return np.mean(_concatenate(scores) * self.slopes_ + self.intercepts_, axis=-1)

    def _instance_scores(self, bags: Bags) -> Floats:
        """Return each instance's score; with over two classes, for its bag's predicted class."""
        scores = self._instance_scores_by_class(bags)
        return scores if scores.ndim == 1 else of_predicted_class(scores, bags, self._scores(bags))

    def _instance_scores_by_class(self, bags: Bags) -> Floats:
        """Blend the instance members' scores; with over two classes, in a column for each."""
        scores = [member.instance_scores(bags) for member in self.instance_members_]
        return np.sum(np.stack(scores, axis=-1) * self.instance_shares_, axis=-1)


class Auto(_Auto, BagClassifier):
    """The default classifier of bags: a blend of many cheap models, with nothing to tune.

    The models are extra trees and ridge regression on each feature's minimum, mean and maximum
    [1]_; ridge regression on the set kernel [1]_ and on comparisons after MInD [2]_ and MILES [3]_;
    and models of single instances, pooled. Out-of-fold scores set each model's weight, the
    calibration of the probabilities and the decision threshold. On large data it keeps to the
    models that can stream bags from disk.

    Parameters
    ----------
    random_state : int, default=0
        The seed for the inner folds, the trees and the sampling.
    objective : {"accuracy", "balanced_accuracy", "f1"}, default=None
        The metric that the decision threshold is set for. None means an experiment's first metric,
        and otherwise accuracy. It does not change the probabilities.

    Attributes
    ----------
    forest_ : ForestMember
        The extra trees on the bags' summaries: each feature's minimum, mean and maximum.
    by_extremes_ : SummarySimilarities
        A Gaussian kernel on the bags' minima and maxima.
    by_summaries_ : AdditiveSimilarities
        A Laplacian and a linear kernel on the bags' summaries.
    by_instances_ : SetSimilarities or None
        The kernels and dissimilarities that compare bags by their instances, or None on large data.
    ridges_ : list of RidgeMember
        A ridge regression for each kernel and dissimilarity above, in that order.
    instance_members_ : list of InstanceMember
        The models of single instances.
    instance_shares_ : ndarray of shape (n_instance_members,) or (n_classes, n_instance_members)
        The weight of each of those in `instance_scores`.
    slopes_ : ndarray of shape (n_scores,) or (n_classes, n_scores)
        The slope of each of the members' scores in the blend.
    intercepts_ : ndarray of shape (n_scores,) or (n_classes, n_scores)
        The intercept of each. A bag's score is the mean of slope × score + intercept.
    thresholds_ : ndarray of shape (1,) or (n_classes,)
        The decision threshold, in log odds. It is already subtracted from `intercepts_`.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] Gärtner, Flach, Kowalczyk and Smola, "Multi-instance kernels", ICML 2002.
    .. [2] Cheplygina, Tax and Loog, "Multiple instance learning with bag dissimilarities", Pattern
       Recognition 2015.
    .. [3] Chen, Bi and Wang, "MILES: multiple-instance learning via embedded instance selection",
       IEEE TPAMI 2006.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.normal(size=(4, 2)) for _ in y]
    >>> for bag in bags[1::2]:  # each positive bag gets one key instance
    ...     bag[0] = rng.normal(8, 0.5, size=2)
    >>> model = miltool.Auto().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    >>> int(model.instance_scores(bags[-1:])[0].argmax())  # it finds the key instance
    0
    """

    _multiclass = True  # one model handles all the classes, with no one-vs-rest copies

    def __init__(self, random_state: Seed = 0, objective: Objective | None = None) -> None:
        self.random_state = random_state
        self.objective = objective

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        """Fit the members, then blend and calibrate their scores, one class against the rest."""
        class_totals, fold_ids = np.bincount(y, weights), self._assign_folds(bags, y, 5)
        balanced_weight = weights * len(y) / (len(class_totals) * class_totals[y])
        y_onehot = y if len(class_totals) == 2 else np.eye(len(class_totals))[y]
        self.by_instances_ = None if bags.exceeds_load_limit else SetSimilarities()
        by_member = self._fit_members(bags, y_onehot, y, weights, balanced_weight, fold_ids)
        all_scores, fits = _concatenate(by_member.values()), []
        for y_binary, binary_weight, scores in one_vs_rest(y_onehot, balanced_weight, all_scores):
            coefs, blended = blend(y_binary, binary_weight, scores, fold_ids, _PRIOR_STRENGTH)
            slope, offset = platt_scaling(blended, y_binary, weights)
            slopes, intercepts = _linear_terms(scores, binary_weight, slope * coefs, offset)
            fits.append((slopes, intercepts, slope * blended + offset))
        class_axis = y_onehot.shape[1:]  # () for two classes, and otherwise (n_classes,)
        stacked = [np.reshape(arrays, (*class_axis, -1)) for arrays in zip(*fits, strict=True)]
        self.slopes_, intercepts, log_odds = stacked
        log_odds_columns = log_odds.T.reshape(len(y), -1)
        self.thresholds_ = best_thresholds(self.threshold_objective(), log_odds_columns, y, weights)
        self.intercepts_ = intercepts - self.thresholds_.reshape(*class_axis, 1)
        self.out_of_fold_scores_ = log_odds.T

    def _scores(self, bags: Bags) -> Floats:
        """Return the log odds less the decision threshold.

        The result is cached, since an experiment asks for the scores and then the probabilities.
        `slopes_`, which each fit creates anew, stands for this model in the cache's key.
        """
        return cached_by_model(self.slopes_, bags, partial(super()._scores, bags)).copy()

    def _proba(self, bags: Bags) -> Floats:
        return log_odds_to_proba(self._scores(bags) + self.thresholds_)

    def _method_thresholds(self) -> Floats | float:
        """Return the decision threshold, which `_scores` has subtracted from the log odds."""
        return self.thresholds_

    def threshold_objective(self) -> Objective:
        """Return the metric that the decision threshold is set for."""
        return self.objective or "accuracy"

    def _remarks(self) -> list[str]:
        """Return the sentences that tell the user what the fit chose."""
        return [f"auto set its threshold for {self.threshold_objective()}."]


class AutoRegressor(_Auto, BagRegressor):
    """The default regressor of bags: a blend of many cheap models, with nothing to tune.

    This is `Auto` for a numeric target, whose docstring lists the models and their papers. A kernel
    on the bags' means replaces those that compare bags by their instances.

    Parameters
    ----------
    random_state : int, default=0
        The seed for the inner folds, the trees and the sampling.

    Attributes
    ----------
    forest_ : ForestMember
        The extra trees on the bags' summaries: each feature's minimum, mean and maximum.
    by_extremes_ : SummarySimilarities
        A Gaussian kernel on the bags' minima and maxima.
    by_summaries_ : AdditiveSimilarities
        A Laplacian and a linear kernel on the bags' summaries.
    by_instances_ : WhitenedMeanSimilarities
        A kernel on the bags' means, which discounts the directions that vary within a bag.
    ridges_ : list of RidgeMember
        A ridge regression for each kernel and dissimilarity above, in that order.
    instance_members_ : list of InstanceMember
        The models of single instances.
    instance_shares_ : ndarray of shape (n_instance_members,)
        The weight of each of those in `instance_scores`.
    slopes_ : ndarray of shape (n_scores,)
        The slope of each of the members' scores in the blend.
    intercepts_ : ndarray of shape (n_scores,)
        The intercept of each. A bag's score is the mean of slope × score + intercept.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([1.0, 2.0, 3.0], 9)
    >>> bags = [rng.normal(target, 0.1, size=(4, 2)) for target in y]
    >>> model = miltool.AutoRegressor().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).round().tolist()
    [1.0, 2.0, 3.0]
    """

    def _fit(self, bags: Bags, y: Floats, weights: Floats) -> None:
        """Fit and blend the members on the standardised target, then restore its unit.

        The blend is shrunk towards a prior that favours the kernel on the means (the last ridge)
        and the mean-pooled forest of instances. A few hundred targets are too few to find as good a
        mix among so many similar members.
        """
        fold_ids, strata = self._assign_folds(bags, y, 10), self.task_type.strata(y)
        y_scaled, _y_median, y_std = standardise_targets(y)
        self.by_instances_ = WhitenedMeanSimilarities()
        by_member = self._fit_members(bags, y_scaled, strata, weights, weights, fold_ids)
        priors = {member: np.zeros(scores.shape[1]) for member, scores in by_member.items()}
        priors[self.ridges_[-1]][0] = 1 / 3
        priors[self.instance_members_[0]][members.POOLINGS.index("mean")] = 2 / 3
        scores, prior = _concatenate(by_member.values()), _concatenate(priors.values())
        coefs, blended = blend(y_scaled, weights, scores, fold_ids, 2 * _PRIOR_STRENGTH, prior)
        y_mean = float(np.average(y, weights=weights))
        self.slopes_, self.intercepts_ = _linear_terms(scores, weights, y_std * coefs, y_mean)
        self.out_of_fold_scores_ = y_std * blended + y_mean


class AutoSurvival(_Auto, BagSurvival):
    """The default survival model of bags: a blend of many cheap models, with nothing to tune.

    This is `Auto` for the time to an event, with one more model, which counts each bag's key
    instances. The models learn the martingale residuals [1]_, and Cox regression turns their blend
    into a log hazard ratio, which `predict` gives.

    Parameters
    ----------
    random_state : int, default=0
        The seed for the inner folds, the trees and the sampling.

    Attributes
    ----------
    forest_ : ForestMember
        The extra trees on the bags' summaries: each feature's minimum, mean and maximum.
    by_extremes_ : SummarySimilarities
        A Gaussian kernel on the bags' minima and maxima.
    by_summaries_ : AdditiveSimilarities
        A Laplacian and a linear kernel on the bags' summaries.
    by_instances_ : SetSimilarities or None
        The kernels and dissimilarities that compare bags by their instances, or None on large data.
    ridges_ : list of RidgeMember
        A ridge regression for each kernel and dissimilarity above, in that order.
    instance_members_ : list of InstanceMember
        The models of single instances.
    instance_shares_ : ndarray of shape (n_instance_members,)
        The weight of each of those in `instance_scores`.
    slopes_ : ndarray of shape (n_scores,)
        The slope of each of the members' scores in the blend.
    intercepts_ : ndarray of shape (n_scores,)
        The intercept of each. A bag's score is the mean of slope × score + intercept.
    n_features_in_ : int
        The number of features seen during `fit`.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those features. It is defined only if the training bags had names.

    References
    ----------
    .. [1] Therneau, Grambsch and Fleming, 1990.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> times = np.tile([1.0, 2.0, 3.0], 9)
    >>> y = np.array([(True, time) for time in times], dtype=[("event", bool), ("time", float)])
    >>> bags = [rng.normal(time, 0.1, size=(4, 2)) for time in times]
    >>> model = miltool.AutoSurvival().fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).argsort().tolist()  # the later the event, the lower the risk
    [2, 1, 0]
    """

    def _make_instance_members(self, bags: Bags) -> list[Any]:
        """Add a count of witnesses. It comes last, as the linear search must be fitted first."""
        forest, linear_search, *others = super()._make_instance_members(bags)
        return [forest, linear_search, *others, witness_search.WitnessCount(linear_search)]

    def _fit(self, bags: Bags, y: SurvivalRecords, weights: Floats) -> None:
        """Fit and blend the members on the martingale residuals, then scale to log hazards."""
        fold_ids, strata = self._assign_folds(bags, y, 5), self.task_type.strata(y)
        residuals = RiskSets(y, weights).residuals()
        self.by_instances_ = None if bags.exceeds_load_limit else SetSimilarities()
        by_member = self._fit_members(bags, residuals, strata, weights, weights, fold_ids)
        scores = _concatenate(by_member.values())
        coefs, blended = blend(residuals, weights, scores, fold_ids, _SURVIVAL_PRIOR_STRENGTH)
        cox = Cox(alpha=1).fit(blended[:, None], y, weights)
        slope = max(cox.coef_.item(), _MIN_HAZARD_SLOPE)
        self.slopes_, self.intercepts_ = _linear_terms(scores, weights, slope * coefs, 0)
        self.out_of_fold_scores_ = slope * blended


def _concatenate(scores: Iterable[Floats]) -> Floats:
    """Join the members' arrays along their last axis, which has one entry for each score."""
    return np.concatenate(list(scores), axis=-1)


def _linear_terms(
    scores: Floats, sample_weight: Floats, coefs: Floats, offset: float
) -> tuple[Floats, Floats]:
    """Return a slope and an intercept for each column of the training `scores`.

    The mean of slope × score + intercept over the columns equals `offset` + the centred scores @
    `coefs`. So a bag that is average to every member gets `offset`.
    """
    slopes = coefs * len(coefs)
    return slopes, offset - slopes * np.average(scores, axis=0, weights=sample_weight)


def _summaries_and_extremes(bags: Bags) -> tuple[Bags, Bags]:
    """Return two versions of the bags, in each of which a bag has a single instance.

    In the first it holds every feature's minimum, mean and maximum. In the second it holds only the
    minima and the maxima.
    """
    vectors = StatisticsEmbedding().transform_clean(bags)  # skips validation and imputation
    minima, _means, maxima = np.hsplit(vectors, 3)
    sizes, extremes = np.ones(len(bags)), np.hstack([minima, maxima])
    return Bags(vectors, sizes, groups=bags.groups), Bags(extremes, sizes, groups=bags.groups)

"""MILBoost, gradient boosting of a classifier of instances under the noisy-or model.

Under the noisy-or, each instance is positive independently of the others, and a bag is positive
unless all of its instances are negative.

`Bags.instances` has the instances of all bags. `pool` reduces their values within each bag, and
`spread` repeats a bag's value for each of its instances. The base classes call `_fit` and the
scoring methods with two classes only, coded as 0 and 1. `noisy_or_log_odds` gives a bag's log odds
from the log probability that all its instances are negative.
"""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from miltool.core.bags import Bags, Floats, Ints
from miltool.core.contract.classifier import BagClassifier
from miltool.core.params import PositiveFloat, PositiveInt, init_from_fields
from miltool.learners.fitting import Learner
from miltool.methods.instance.instance_level import InstanceLearnerMethod, instance_votes
from miltool.numeric.noisy_or import leave_one_out_sums, log_complement, noisy_or_log_odds

_MIN_LOG_ODDS = -500  # above it, no probability rounds to 0


@init_from_fields
class MILBoost(InstanceLearnerMethod, BagClassifier):
    """Boosting of an instance classifier, so that only positive bags have a likely instance.

    This is the noisy-or form of the method of Viola et al. [1]_. Each round weights the instances
    by the gradient of the bags' log likelihood, fits a weak classifier, and finds its step size by
    a line search. Unlike in the paper, the step size is bounded, and an intercept is optimised with
    it: starting from odds of 1, every large bag would seem surely positive and teach nothing.

    Parameters
    ----------
    estimator : estimator, default=None
        The weak classifier, which is fitted on weighted instances. Only its predicted labels are
        used. None means `Stump()`.
    n_estimators : int, default=100
        The maximum number of boosting rounds.
    max_step : float, default=0.5
        The most that one round may add to, or take from, an instance's log odds.

    Attributes
    ----------
    estimators_ : list of estimators
        The fitted weak classifiers.
    steps_ : list of float
        The step size of each: what its vote adds to, or takes from, an instance's log odds.
    intercept_ : float
        The constant in an instance's log odds.
    per_class_ : sequence of MILBoost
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
    .. [1] Viola, Platt and Zhang, "Multiple instance boosting for object detection", NIPS 2005.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> y = np.tile([0, 1], 14)
    >>> bags = [rng.integers(3, size=(4, 2)) for _ in y]
    >>> for bag in bags[1::2]:  # each positive bag gets one key instance
    ...     bag[0] = 8
    >>> model = miltool.MILBoost(n_estimators=20).fit(bags[:24], y[:24])
    >>> model.predict(bags[24:]).tolist()
    [0, 1, 0, 1]
    >>> int(model.instance_scores(bags[-1:])[0].argmax())  # it finds the key instance
    0
    """

    estimator: Learner | None = None
    n_estimators: PositiveInt = 100
    max_step: PositiveFloat = 0.5

    def _fit(self, bags: Bags, y: Ints, weights: Floats) -> None:
        """Add weak classifiers until one no longer raises the likelihood.

        `_fit_on_instances` fits a copy of `estimator`, but takes one weight for each bag, so each
        instance is passed as a bag of its own. A weak classifier's `votes` are 1 or −1. The first
        line search allows no step, and so fits only the intercept.
        """
        groups = bags.spread(np.arange(len(bags)) if bags.groups is None else bags.groups)
        singletons = Bags(bags.instances, np.ones(bags.n_instances), groups=groups)
        likelihood = _NoisyOrLikelihood(bags, y, weights)
        scores = np.zeros(bags.n_instances)  # the log odds so far, without the intercept
        self.estimators_, self.steps_ = [], []
        _, intercept = likelihood.line_search(scores, scores, -np.log(bags.sizes.mean()), 0)
        for _ in range(self.n_estimators):
            _, gradient = likelihood.loss(scores + intercept)  # the loss itself is not needed
            sample_weight = np.abs(gradient).clip(min=1e-12)  # so that no weight is 0
            sample_weight /= sample_weight.mean()
            model = self._fit_on_instances(singletons, bags.spread(y), sample_weight)
            votes = instance_votes(model, bags)
            step, intercept = likelihood.line_search(scores, votes, intercept, self.max_step)
            if step < 1e-6:  # in effect 0
                break
            scores += step * votes
            self.estimators_.append(model)
            self.steps_.append(step)
        self.intercept_ = intercept

    def _instance_scores(self, bags: Bags) -> Floats:
        """Return each instance's log odds of being positive."""
        log_odds = np.full(bags.n_instances, self.intercept_)
        for model, step in zip(self.estimators_, self.steps_, strict=True):
            log_odds += step * instance_votes(model, bags)
        return log_odds

    def _scores(self, bags: Bags) -> Floats:
        """Return the log odds that at least one instance of each bag is positive."""
        return noisy_or_log_odds(bags.pool(np.add, _log_p_negative(self._instance_scores(bags))))

    def _leave_one_out_scores(self, bag: Bags) -> Floats:
        """Return one bag's score with each of its instances left out in turn."""
        return noisy_or_log_odds(leave_one_out_sums(_log_p_negative(self._instance_scores(bag))))


class _NoisyOrLikelihood:
    """The weighted likelihood of the bags' labels, as a function of the instances' log odds."""

    def __init__(self, bags: Bags, y: Ints, sample_weight: Floats) -> None:
        self.bags, self.is_positive, self.sample_weight = bags, y == 1, sample_weight

    def loss(self, log_odds: Floats) -> tuple[float, Floats]:
        """Return the negative log likelihood, and its gradient, of shape (n_instances,)."""
        log_p_neg = self.bags.pool(np.add, _log_p_negative(log_odds))
        log_p_pos = log_complement(log_p_neg)  # log(1 − p) from log(p)
        loss = -self.sample_weight @ np.where(self.is_positive, log_p_pos, log_p_neg)
        bag_factors = np.where(self.is_positive, -np.exp(log_p_neg - log_p_pos), 1)
        return float(loss), self.bags.spread(self.sample_weight * bag_factors) * expit(log_odds)

    def line_search(
        self, scores: Floats, votes: Floats, intercept: float, max_step: float
    ) -> tuple[float, float]:
        """Return the step and intercept that minimise the loss of scores + step·votes + intercept.

        The step lies between 0 and `max_step`. The search starts from the `intercept` given. With a
        `max_step` of 0 the votes play no part, and only the intercept is fitted.
        """

        def objective(parameters: Floats) -> tuple[float, Floats]:
            loss, gradient = self.loss(scores + parameters[0] * votes + parameters[1])
            return loss, np.array([gradient @ votes, gradient.sum()])

        best = minimize(objective, [0, intercept], jac=True, bounds=[(0, max_step), (None, None)]).x
        return float(best[0]), float(best[1])


def _log_p_negative(log_odds: Floats) -> Floats:
    """Return the log probability of being negative, given the log odds of being positive."""
    return -np.logaddexp(0, log_odds.clip(min=_MIN_LOG_ODDS))

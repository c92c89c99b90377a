"""The base class of all survival models of bags, which predict the risk of an event.

`SURVIVAL.encode_outcome` validates y, and returns a pair: the classes, of which there are none, and
the *records* of "event" and "time". `NumberPredictor` is the base class that regressors share.
`rest_labels`, of bags that were read from a file, are the event values that meant censoring.

A model's risks only rank bags. Two things are fitted after it: the cut between low and high risks,
and the baseline hazard that turns a risk into a survival curve. Only an *outermost* `fit`, one that
is neither a member's nor a fold's, spends time on them unasked.
"""

import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from miltool.core.bags import Bags, Floats
from miltool.core.baseline_hazard import BaselineHazard, SurvivalFunction
from miltool.core.caching import cache_scope
from miltool.core.contract import held_out_risks
from miltool.core.contract.estimator import inner_estimator_scope, is_outermost
from miltool.core.contract.inner_cv import FittedFold
from miltool.core.contract.regressor import NumberPredictor
from miltool.core.errors import DataError, warn
from miltool.core.folds import rarest_stratum
from miltool.core.inputs import as_bags
from miltool.core.labels import unit_mean_weights
from miltool.core.survival import SurvivalRecords, concordance
from miltool.core.tasks import SURVIVAL

FLAT_CURVES = (
    "Its risks did not predict survival in cross-validation on the training bags, so every bag "
    "gets the same survival curve. Try another method, or more patients."
)


class SurvivalAnalysisMixin:
    """A mixin for methods and learners whose `predict` returns a risk, as in scikit-survival."""

    def score(self, X: Any, y: ArrayLike) -> float:
        """Return Harrell's concordance index of the predicted risks.

        Parameters
        ----------
        X : what `predict` takes
        y : structured array of shape (n_samples,)
            For each sample, whether the event was observed, and the time until the event or until
            the end of follow-up.

        Returns
        -------
        float
            The concordance index. Random risks give 0.5, and perfectly ordered risks give 1.
        """
        records, risks = SURVIVAL.encode_outcome(np.asarray(y))[1], self.predict(X)  # type: ignore[attr-defined]
        if len(records) != len(risks):
            raise DataError(f"expected {len(risks)} records in y, not {len(records)}.")
        return float(concordance(records, risks))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.estimator_type, tags.target_tags.required = SURVIVAL.estimator_type, True
        return tags


class BagSurvival(SurvivalAnalysisMixin, NumberPredictor):
    """The base class for survival models of bags, including those that you write.

    As in scikit-survival, `y` is a structured array of shape (n_bags,). Its first field says
    whether the event was observed. Its second field is the time until the event or until the end of
    follow-up.

    `predict` returns a risk, and a higher risk means an earlier event. For the built-in methods,
    the risk is the log hazard ratio relative to an average bag, shrunk towards 0.
    `predict_survival_function` turns the risk into a survival curve, and `predict_risk_group`
    classifies the risk as "low" or "high".

    To write a survival model, implement `_fit(bags, y, weights)` and `_scores(bags)`. In `_fit`,
    `y` has the fields "event" and "time". `_scores` returns the risks as an array of shape
    (n_bags,). Everything else works as in `BagClassifier`.

    Attributes
    ----------
    baseline_hazard_ : BaselineHazard or None
        The baseline hazard. Its method `survival(risks, times)` turns risks into survival curves,
        and its attribute `end` is the time at which follow-up ends. It is None if the model was
        fitted inside another method, or by a release of miltool without survival curves.
    unique_times_ : ndarray of shape (n_times,) or None
        The times at which the survival curves step down (at most 1000), followed by the end of
        follow-up.
    risk_cut_ : float or None
        The threshold above which a risk counts as high. It is the median risk of the training bags.
        If several bags have exactly the median risk, the threshold lies just above or just below
        it, whichever makes the two risk groups more equal in size.
    instances_baseline_hazard_, instances_risk_cut_
        The baseline hazard and the risk threshold of the model without covariates, which
        `instances_alone()` returns.
    rest_ : tuple of str
        The values in the data file's event column that meant censoring.
    n_features_in_ : int
        The number of features of the training instances.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of the features seen during `fit`, if they had names.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> class MeanRisk(miltool.BagSurvival):
    ...     def _fit(self, bags, y, weights):
    ...         self.centre_ = bags.instances.mean()
    ...
    ...     def _scores(self, bags):
    ...         return bags.mean(bags.instances[:, 0]) - self.centre_
    >>> bags = [[[5.0], [7.0]], [[3.0]], [[1.0], [0.0]]]
    >>> y = np.rec.fromarrays([[True, True, False], [2.0, 6.0, 9.0]], names="event,time")
    >>> MeanRisk().fit(bags, y).score(bags, y)
    1.0
    """

    task_type = SURVIVAL
    risk_cut_: float | None
    instances_risk_cut_: float | None
    baseline_hazard_: BaselineHazard | None
    instances_baseline_hazard_: BaselineHazard | None
    _fitted_folds: list[FittedFold] | None = None  # kept until the hazard is fitted

    def predict_survival_function(
        self, X: Any, times: ArrayLike | None = None, *, return_array: bool = False
    ) -> NDArray[Any]:
        """Predict each bag's survival curve, the probability of no event up to each time.

        The curves are computed from a baseline hazard and a coefficient for the risk. Both were
        fitted to out-of-fold risks of the training bags. If those risks carry no information about
        survival, every bag gets the survival curve of the whole training set.

        Parameters
        ----------
        X : Bags, or list of n_bags arrays or data frames
        times : array-like of shape (n_times,), default=None
            The times at which to evaluate the curves. They must lie between 0 and the end of
            follow-up in the training data, which is `unique_times_[-1]`.
        return_array : bool, default=False
            If True, the probabilities at `unique_times_` are returned instead of step functions.
            This has no effect if `times` is given.

        Returns
        -------
        ndarray of shape (n_bags, n_times) or (n_bags,)
            The survival probabilities, if `times` is given or `return_array` is True. Otherwise,
            one step function per bag, as in scikit-survival. Call a step function with times to
            evaluate it. Its attributes `x` and `y` hold its steps.

        Examples
        --------
        >>> import miltool
        >>> import numpy as np
        >>> rng = np.random.default_rng(0)
        >>> bags = rng.normal(size=(100, 1, 1))
        >>> y = np.rec.fromarrays([[True] * 100, rng.exponential(np.exp(-bags.ravel()))])
        >>> model = miltool.BagStatisticsSurvival().fit(bags, y)
        >>> low, high = model.predict_survival_function([[[-1.0]], [[1.0]]], times=[0.5, 1])
        >>> (low > high).tolist()
        [True, True]
        >>> curve = model.predict_survival_function(bags)[0]
        >>> float(curve(0))
        1.0
        """
        hazard = self._fitted_attribute("baseline_hazard_", "survival curves")
        survival = hazard.survival(self.predict(X), hazard.times if times is None else times)
        if return_array or times is not None:
            return survival
        steps = hazard.times.copy()
        return np.array([SurvivalFunction(steps, curve) for curve in survival])

    def predict_risk_group(self, X: Any) -> NDArray[np.str_]:
        """Classify each bag's risk as "low" or "high", using the threshold learnt in training.

        Parameters
        ----------
        X : Bags, or list of n_bags arrays or data frames

        Returns
        -------
        ndarray of shape (n_bags,)
            "high" where the risk is above `risk_cut_`, and otherwise "low".

        Examples
        --------
        >>> import miltool
        >>> import numpy as np
        >>> bags = np.arange(20.0).reshape(20, 1, 1)
        >>> y = np.rec.fromarrays([[True] * 20, 20 - bags.ravel()])
        >>> model = miltool.BagStatisticsSurvival().fit(bags, y)
        >>> model.predict_risk_group([[[3.0]], [[15.0]]]).tolist()
        ['low', 'high']
        """
        cut = self._fitted_attribute("risk_cut_", "risk groups")
        return np.where(self.predict(X) > cut, "high", "low")

    @property
    def unique_times_(self) -> Floats | None:
        """The times at which the survival curves step down, followed by the end of follow-up."""
        return None if self.baseline_hazard_ is None else self.baseline_hazard_.times.copy()

    def fit_remarks(self) -> list[str]:
        """Return sentences on what the fit chose, and say if the curves ignore the risk."""
        is_flat = self.baseline_hazard_ is not None and self.baseline_hazard_.slope == 0
        return super().fit_remarks() + ([FLAT_CURVES] if is_flat else [])

    def fit_risk_cut(self, X: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Set `risk_cut_`, as an outermost `fit` does. The arguments are those that `fit` got."""
        bags = self._check_covariates(X)
        has_weight = unit_mean_weights(sample_weight, len(bags)) > 0
        bags = bags if has_weight.all() else bags[has_weight]
        with _quietly():
            risks = alone = self.call_hook(self.combined_scores, bags)
            if self._covariate_model and self._has_covariate_effect:
                risks = self._covariate_model.scores(bags.covariates, alone)
            elif self._takes_covariates:
                alone = self.instances_alone().score_new_bags(bags)
        self.risk_cut_, self.instances_risk_cut_ = _median_cut(risks), _median_cut(alone)
        return self

    def fit_baseline_hazard(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Set `baseline_hazard_`, as an outermost `fit` does. The arguments are those it got."""
        check_is_fitted(self)
        records = SURVIVAL.encode_outcome(np.asarray(y))[1]
        with _quietly():
            bags, records, weights = self._weighted_bags(as_bags(X), records, sample_weight)
        risks = alone = np.zeros(len(bags))  # which give all bags one curve
        if rarest_stratum(SURVIVAL, records, bags.groups)[0] > 1:
            try:
                with _quietly():
                    risks, alone = self._held_out_risks(bags, records, weights)
            except Exception as error:  # a method may need more bags than a fold has
                warn(f"all bags get the same survival curve, as an inner fold failed: {error}")
        self._fitted_folds = None
        self.baseline_hazard_ = hazard = BaselineHazard.fit(records, risks, weights)
        self.instances_baseline_hazard_ = (
            hazard if alone is risks else BaselineHazard.fit(records, alone, weights)
        )
        return self

    def __getstate__(self) -> dict[str, Any]:
        """Return the state without the inner folds, which only the baseline hazard needs."""
        return {
            name: value for name, value in super().__getstate__().items() if name != "_fitted_folds"
        }

    @contextmanager
    def _fitting(
        self, X: Bags, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> Iterator[tuple[Bags, NDArray[Any], Floats]]:
        """Validate y and prepare a fit. After an outermost one, fit the cut and the hazard."""
        records = SURVIVAL.encode_outcome(np.asarray(y))[1]
        with super()._fitting(X, records, sample_weight) as training_set:
            self.rest_, self._fitted_folds = X.rest_labels, None
            self.risk_cut_ = self.instances_risk_cut_ = None
            self.baseline_hazard_ = self.instances_baseline_hazard_ = None
            yield training_set
        if is_outermost():
            self.fit_risk_cut(X, sample_weight).fit_baseline_hazard(X, records, sample_weight)

    def _fit_with_covariates(self, bags: Bags, y: SurvivalRecords, weights: Floats) -> None:
        """Refuse bags without any event. Then fit the method, and a model of any covariates.

        A *covariate* describes a whole bag, as a patient's age does.
        """
        if not y["event"].any():
            raise DataError("no training bag has an event, so there is nothing to learn.")
        super()._fit_with_covariates(bags, y, weights)

    def _fit_inner_folds(
        self, bags: Bags, y: SurvivalRecords, weights: Floats
    ) -> Iterable[FittedFold]:
        """Fit the inner folds once, for both the covariate model and the baseline hazard."""
        if self._fitted_folds is None:
            self._fitted_folds = list(super()._fit_inner_folds(bags, y, weights))
        return self._fitted_folds

    def _held_out_risks(
        self, bags: Bags, y: SurvivalRecords, weights: Floats
    ) -> tuple[Floats, Floats]:
        """Return held-out risks of the uncleaned training bags, with covariates and without."""
        risks = self.out_of_fold_scores_
        if risks is None:
            clean = self.cleaner_.clean(bags)
            clean = clean if self._takes_covariates else clean.with_covariates(None)
            folds = self._fit_inner_folds(clean, y, weights)
            final_risks = self.call_hook(self.combined_scores, bags)
            risks = held_out_risks.on_final_scale(folds, clean, final_risks, weights)
        if not np.isfinite(risks).all():
            raise DataError("some risks are not finite.")
        if self._covariate_model and self._has_covariate_effect:
            joined = held_out_risks.with_covariates(self._covariate_model, risks, bags, y, weights)
            return joined, risks
        return risks, np.zeros(len(bags)) if self._takes_covariates else risks

    def _without_covariates(self) -> "BagSurvival":
        """Return a copy without covariates, with the cut and the hazard that suit its risks."""
        alone = cast(BagSurvival, super()._without_covariates())
        alone.risk_cut_ = self.instances_risk_cut_
        alone.baseline_hazard_ = self.instances_baseline_hazard_
        return alone

    def _fitted_attribute(self, attribute: str, purpose: str) -> Any:
        """Return a fitted attribute, or raise if this model lacks it."""
        check_is_fitted(self)
        if (value := getattr(self, attribute)) is None:
            raise DataError(
                f"this model has no {purpose}, as it is from an earlier release or was fitted "
                "inside another method; fit it again."
            )
        return value


@contextmanager
def _quietly() -> Iterator[None]:
    """Go over the training bags again, without the fit's warnings and without keeping results."""
    with warnings.catch_warnings(action="ignore"), inner_estimator_scope(), cache_scope(False):
        yield


def _median_cut(risks: Floats) -> float:
    """Return the median or, if several risks equal it, the cut beside them that is more even.

    Otherwise no bag would be of high risk where most share the highest, as by a binary covariate.
    """
    median = float(np.median(risks))
    below, above = risks[risks < median], risks[risks > median]
    if len(risks) - len(below) - len(above) < 2 or not (len(below) or len(above)):
        return median
    return float(median + (below.max() if len(below) > len(above) else above.min())) / 2

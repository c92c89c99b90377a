"""Minimum-redundancy maximum-relevance (mRMR) feature selection, as a scikit-learn selector.

Within one fold of a run, `cached(owner, key, compute)` computes a value once and hands it to all
that ask with the same owner and key. So selectors that differ only in k, say, share their work.
Outside a run it just calls `compute`. `cached_by_params(estimator, owner, key, compute)` also keys
on an estimator's parameters.

A `Task` is classification, regression or survival, and `has_classes` only for the first. Its
`encode_outcome` returns the classes and the validated y. With `by_fractions`, `task_of_labels`
takes floats for a numeric target if any has a fractional part.
"""

from functools import partial
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.linear_model import Ridge
from sklearn.naive_bayes import GaussianNB
from sklearn.utils import Tags, check_array, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from miltool.core.bags import Floats, Mask
from miltool.core.caching import cached, cached_by_params
from miltool.core.errors import ConfigError, DataError
from miltool.core.labels import unit_mean_weights
from miltool.core.params import PositiveFloat, PositiveInt, check_params, init_from_fields
from miltool.core.tasks import CLASSIFICATION, REGRESSION, task_of_labels
from miltool.learners.fitting import Learner
from miltool.selection.dependence import Correlation, MutualInformation
from miltool.selection.discretisation import MAX_STATES, Scheme, TrainingData
from miltool.selection.greedy import Criterion, GreedySearch, RankedFeature
from miltool.selection.wrappers import Direction, WrapperSearch

CORRELATION_CRITERIA = ("fcd", "fcq")


@init_from_fields
class MRMR(SelectorMixin, BaseEstimator):
    """A selector of features that say much about the target and little about each other (mRMR).

    The most relevant feature comes first, then each step adds the one with the best score. A tie
    goes to the more relevant feature, then to the earlier one, and constant features come last.
    Time is O(k × n_features × n_samples).

    Parameters
    ----------
    k : int, default=10
        How many features to keep.
    criterion : {"mid", "miq", "fcd", "fcq", "maxrel", "maxdep"}, default="mid"
        Relevance less (`mid`, `fcd`) or over (`miq`, `fcq`) the mean redundancy with the features
        so far. `mid` and `miq` measure both by mutual information; `fcd` and `fcq` use the F
        statistic and the absolute correlation. `maxrel` ranks by information alone. `maxdep` takes
        the joint information of the whole set, which can be estimated only for a few features.
    discretisation : {"sigma", "binary", "quantile"}, default="sigma"
        For mutual information: three states cut at mean ± threshold·σ, two cut at the mean, or bins
        of equal weight. A column is left alone if it has no more values than that, or only whole
        numbers and at most ten of them. A missing value is a state of its own; `fcd` and `fcq` read
        it as the mean.
    threshold : float, default=1.0
        For `sigma`, the distance of the cuts from the mean, in standard deviations.
    bins : int, default=5
        For `quantile`, the number of bins.
    wrapper : {"forward", "backward"}, default=None
        If given, rank `pool` features, then add or drop one at a time, by the accuracy of
        `estimator` in 5 folds of the training data, until there are k.
    pool : int, default=30
        How many features the wrapper chooses among.
    estimator : learner, default=None
        The wrapper's learner; by default Gaussian naive Bayes, or ridge regression for a numeric
        target.

    Attributes
    ----------
    ranking_ : ndarray of shape (k,)
        The selected columns, in order of selection. `transform` keeps their order in X.
    relevance_ : ndarray of shape (k,)
        The relevance of each. Information is in bits.
    redundancy_ : ndarray of shape (k,)
        The mean redundancy of each with the features that mRMR ranked before it.
    scores_ : ndarray of shape (k,)
        The criterion's value for each.
    n_features_in_ : int
        The number of features seen in `fit`.

    References
    ----------
    Ding and Peng 2005.

    Peng, Long and Ding 2005.

    Examples
    --------
    Column 1 copies column 0, so the less relevant column 2 is taken before it.

    >>> import miltool
    >>> X = [[0, 0, 0], [0, 0, 0], [0, 0, 0], [0, 0, 1], [1, 1, 0], [1, 1, 0], [1, 1, 1], [0, 0, 1]]
    >>> y = [0, 0, 0, 0, 1, 1, 1, 1]
    >>> selector = miltool.MRMR(k=2).fit(X, y)
    >>> selector.ranking_
    array([0, 2])
    >>> selector.transform(X).shape
    (8, 2)
    """

    k: PositiveInt = 10
    criterion: Criterion = "mid"
    discretisation: Scheme = "sigma"
    threshold: PositiveFloat = 1.0
    bins: Annotated[int, Field(ge=2, le=MAX_STATES)] = 5
    wrapper: Direction | None = None
    pool: PositiveInt = 30
    estimator: Learner | None = None

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        nominal: ArrayLike = (),
        numeric: bool | None = None,
    ) -> Self:
        """Rank the features.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows. NaN is a missing value.
        y : array-like of shape (n_samples,)
            Labels, numeric targets or survival records. Of records, the martingale residuals are
            taken as a numeric target.
        sample_weight : array-like of shape (n_samples,), default=None
            The weights of the samples. Only their proportions matter.
        groups : array-like of shape (n_samples,), default=None
            Samples of one group, such as a bag, stay together in the wrapper's folds.
        nominal : array-like of int, default=()
            The columns that hold codes of categories, and so are never discretised.
        numeric : bool, default=None
            Whether y is a numeric target; by default, if it holds fractions or too many different
            numbers to be classes. `fcd` and `fcq` then take the F statistic of a regression, and
            the others cut y into five equal parts.

        Returns
        -------
        self : object
            The fitted selector.
        """
        check_params(self)  # against their annotations
        table = as_table(X)
        validate_data(self, X, y, skip_check_array=True)
        self._check_sizes()
        labels = column_or_1d(y, warn=True)
        weights = unit_mean_weights(sample_weight, len(table))
        if labels.dtype.names:  # survival records, which are replaced by their residuals
            task, numeric = task_of_labels(labels), True
            labels = task.selection_target(task.encode_outcome(labels)[1], weights)
        task = REGRESSION if numeric else CLASSIFICATION
        if numeric is None:
            task = task_of_labels(labels, by_fractions=True)
        if task.has_classes:
            check_classification_targets(labels)
        groups = np.arange(len(table)) if groups is None else np.asarray(groups)
        check_consistent_length(table, labels, groups)
        codes = np.unique(labels, return_inverse=True)[1]
        targets = codes if task.has_classes else labels.astype(float)
        is_nominal = np.zeros(table.shape[1], dtype=bool)
        is_nominal[np.asarray(nominal, dtype=np.intp)] = True
        arrays = (targets, weights, np.unique(groups, return_inverse=True)[1], is_nominal)
        key = (TrainingData, *(array.tobytes() for array in arrays))
        ranked = self._search(cached(table, key, lambda: TrainingData(task, table, *arrays)))
        fields = map(np.array, zip(*ranked, strict=True))
        self.ranking_, self.relevance_, self.redundancy_, self.scores_ = fields
        return self

    def _check_sizes(self) -> None:
        """Raise if k is too large for the data or the pool, or if `estimator` would go unused."""
        if self.k > self.n_features_in_:
            raise DataError(
                f"cannot select {self.k} features from only {self.n_features_in_} feature(s); "
                "choose a smaller k."
            )
        if self.wrapper and self.k > self.pool:
            raise ConfigError(
                f"the wrapper cannot keep k={self.k} features of a pool of {self.pool}; "
                "choose a larger pool."
            )
        if self.estimator is not None and not self.wrapper:
            raise ConfigError(
                "the estimator of MRMR serves its wrapper; set wrapper to forward or backward."
            )

    def _search(self, data: TrainingData) -> list[RankedFeature]:
        """Return the k selected features. Each stage is shared with the fold's other selectors.

        The stages are the measure of relevance and redundancy, the greedy ranking, and any wrapper.
        `measure.varies` is the mask of the features that are not constant. A `RankedFeature` has
        the column's index, `feature`, and then its relevance, redundancy and score.
        """
        measure: Correlation | MutualInformation
        if self.criterion in CORRELATION_CRITERIA:
            measure = cached(data, Correlation, lambda: Correlation(data))
        else:
            scheme = (self.discretisation, self.threshold, self.bins)
            measure = cached(data, scheme, lambda: MutualInformation(data, *scheme))
        greedy = cached(measure, self.criterion, lambda: GreedySearch(measure, self.criterion))
        if not self.wrapper:
            return greedy.top(self.k)
        pool = greedy.top(min(self.pool, max(self.k, measure.varies.sum())))
        default = GaussianNB() if data.task.has_classes else Ridge()
        learner = default if self.estimator is None else self.estimator
        build = partial(WrapperSearch, data, self.wrapper, learner, [top.feature for top in pool])
        wrapper = cached_by_params(learner, greedy, (self.wrapper, len(pool)), build)
        return [pool[position] for position in wrapper.best(self.k)]

    def _get_support_mask(self) -> Mask:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), self.ranking_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def as_table(X: Any) -> Floats:
    """Return X as a 2-D array of numbers or NaN, validated once for all the methods of a fold."""
    return cached(
        X, as_table, lambda: check_array(X, dtype=np.float64, ensure_all_finite="allow-nan")
    )

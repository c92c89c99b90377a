"""The base class of all methods and transformers of bags, which validates and cleans their input.

An estimator is *inner* while another one calls it, as an ensemble calls its members. It *streams*
if it can read bags that are too large for memory a chunk at a time. Such bags are
called *large*. A *hook* is a method that a subclass writes and this class calls. A *cache scope*
lets estimators share intermediate results; one is active while an experiment or a tuning evaluates
a fold.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from miltool.core.bags import Bags, Floats
from miltool.core.caching import cache_scope, in_cache_scope
from miltool.core.cleaning import fit_cleaner
from miltool.core.contract.hooks import check_hooks
from miltool.core.errors import DataError, quoted_list, warn
from miltool.core.familiarity import Familiarity
from miltool.core.group_leaks import check_test_bags, note_training_bags
from miltool.core.identity import is_fingerprintable, library_of
from miltool.core.inputs import as_bags, has_meaningful_names
from miltool.core.labels import check_bag_labels, unit_mean_weights
from miltool.core.outliers import OutlierPolicy
from miltool.core.params import CachedParamsEstimator, check_params
from miltool.core.resources import versions_of

_IS_INNER = ContextVar("is_inner", default=False)  # whether another estimator is at work


@dataclass(frozen=True)
class BagTags:
    """What an estimator can do, as `bag_tags` reports it.

    Parameters
    ----------
    task : str or None
        "classification", "regression" or "survival"; None for a transformer.
    takes_weights : bool
        Whether `fit` uses `sample_weight`.
    streams : bool
        Whether it can be fitted on bags that are too large for memory.
    poor_score : bool, default=False
        Whether it is a baseline that is not meant to learn, as `dummy` is, or is made only of such.

    Examples
    --------
    >>> import miltool
    >>> tags = miltool.MInDRegressor().bag_tags()
    >>> tags.task, tags.streams
    ('regression', True)
    """

    task: str | None
    takes_weights: bool
    streams: bool
    poor_score: bool = False


class BagEstimator(CachedParamsEstimator):
    """The base of every estimator of bags. A subclass writes hooks, such as `_fit`.

    The hooks get clean bags, numeric and with nothing missing, and positive weights at mean 1. The
    bags are float64 and in memory, unless they are large and the class streams.

    A subclass may override these class attributes:

    - `_takes_weights`: whether `_fit` uses its weights.
    - `_streams`: whether the hooks can read large bags, through `Bags.chunks`.
    - `_poor_score`: whether it is a baseline that is not meant to learn from the bags.
    - `_revision`: increase it when the predictions change, so that stored results are not reused.
    - `_libraries`: the optional packages that it runs on, whose versions are recorded.
    - `huge_value_policy`: how values that dwarf the rest of their feature are replaced. The default
      caps them and does not discard them, as a rare class may well depend on them.
    - `_keeps_units`: whether features in tiny or vast units must not be rescaled.

    Attributes
    ----------
    cleaner_ : Cleaner
        The preprocessing that was learnt from the training bags.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Only if the training features had names.
    """

    _takes_weights: ClassVar[bool] = True
    _streams: ClassVar[bool] = False
    _poor_score: ClassVar[bool] = False
    _revision: ClassVar[int] = 1
    _libraries: ClassVar[tuple[str, ...]] = ()
    huge_value_policy: OutlierPolicy | None = "capped"
    _keeps_units: ClassVar[bool] = False
    sampled_size: int | None = None  # the size that the training bags were sampled down to, if any
    familiarity_: Familiarity | None = None  # detects bags unlike those of training; see `_fitting`

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        check_hooks(cls)  # wraps a user's hooks, so that their outputs are validated

    def bag_tags(self) -> BagTags:
        """Return what the estimator can do.

        Returns
        -------
        BagTags
            The estimator's tags. `task` is its task, `takes_weights` says whether it accepts bag
            weights, and `streams` says whether it can read bags from disk a few at a time.
        """
        members = (part for part in self._bag_members() if isinstance(part, BagEstimator))
        streams = self._streams and all(member.bag_tags().streams for member in members)
        return BagTags(None, self._takes_weights, streams, self._poor_score)

    def _bag_members(self) -> list[Any]:
        """Return the nested estimators that get whole bags, and so must be able to stream."""
        return self.nested_estimators()

    def nested_estimators(self) -> list[Any]:
        """Return the estimators among the parameters, also those in a list."""
        items: list[Any] = []
        for value in self.get_params(deep=False).values():
            items += value if isinstance(value, list | tuple) else [value]
        return [item for item in items if hasattr(type(item), "__sklearn_tags__")]

    def all_estimators(self) -> list[Any]:
        """Return this estimator and all those inside it, at any depth."""
        parts: list[Any] = [self]
        for part in parts:  # the list grows as it is read
            parts += part.nested_estimators() if isinstance(part, BagEstimator) else []
        return parts

    def _is_built_in_throughout(self) -> bool:
        """Return whether the estimator holds no code or object of the user's.

        `library_of` is None for a class from outside miltool and scikit-learn. Parameters are
        *fingerprintable* if they hold only plain values and those libraries' unfitted objects.
        """
        return bool(library_of(type(self))) and is_fingerprintable(self.get_params(deep=False))

    def _candidates(self) -> list[tuple[str, Self]]:
        """Return the settings to tune among, each as a description and an estimator."""
        return [("", self)]

    def fit_device(self) -> str:
        """Return where a fit would run: "cuda" if any part of it takes a GPU, and else "cpu"."""
        for part in self.nested_estimators():
            if isinstance(part, BagEstimator) and (device := part.fit_device()) != "cpu":
                return device
        return "cpu"

    @contextmanager
    def _fitting(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> Iterator[tuple[Bags, NDArray[Any], Floats]]:
        """Prepare a fit, and yield the clean bags that have weight, their labels and their weights.

        If the block raises, the estimator is restored to its state before the call.

        The estimator is *outermost* unless it is a member of another method or the model of one
        fold, which the user never gets. Only an outermost one learns `familiarity_`, and notes its
        training bags, so that `check_test_bags` can refuse test bags of the same groups.
        `for_class_codes` clears any positive label that a member would mistake for a class code.
        `rescales` lets the cleaner rescale features in tiny or vast units.
        """
        for _, candidate in self._candidates():
            candidate.check_settings()
        all_bags = as_bags(X)
        bags, labels, weights = self._weighted_bags(all_bags, y, sample_weight)
        state = dict(vars(self))
        policy = self.huge_value_policy if self._is_built_in_throughout() else None
        is_predictor = self.bag_tags().task is not None  # a transformer's output keeps its units
        keeps_units = any(getattr(part, "_keeps_units", False) for part in self.all_estimators())
        try:
            self.n_features_in_ = bags.n_features
            self.cleaner_ = fit_cleaner(bags, policy, rescales=is_predictor and not keeps_units)
            self.sampled_size = all_bags.sampled_size
            self.familiarity_ = Familiarity.fit(bags) if is_predictor and is_outermost() else None
            self.__dict__.pop("feature_names_in_", None)
            if bags.features is not None:
                self.feature_names_in_ = np.array(bags.feature_names, dtype=object)
            with inner_estimator_scope():
                yield self.cleaner_.clean(bags).for_class_codes(), labels, weights
        except BaseException:
            self.__dict__ = state
            raise
        if is_outermost():
            note_training_bags(self, all_bags)

    def _weighted_bags(
        self, bags: Bags, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[Bags, NDArray[Any], Floats]:
        """Return the bags that have weight, still uncleaned, with their labels and weights."""
        labels, weights = check_bag_labels(y, bags), unit_mean_weights(sample_weight, len(bags))
        has_weight = weights > 0
        if not has_weight.all():
            bags, labels = bags[has_weight], labels[has_weight]
            weights = unit_mean_weights(weights[has_weight], len(bags))
        if not self._takes_weights and np.ptp(weights) > 0:
            warn(f"{type(self).__name__} takes no bag weights, so they are ignored.")
            weights = np.ones(len(bags))
        if bags.is_large and not self.bag_tags().streams:
            bags.refuse_if_large(f"{self._non_streaming_name()} cannot stream them")
            bags = bags.loaded()  # into memory, as they were not too large for that
        return bags, labels, weights

    def check_settings(self) -> None:
        """Raise `ConfigError` if the parameters are not valid. A subclass may add checks."""
        check_params(self)

    def _non_streaming_name(self) -> str:
        """Return the name of the class that keeps this estimator from streaming."""
        for member in self._bag_members() if self._streams else ():
            if isinstance(member, BagEstimator) and not member.bag_tags().streams:
                return member._non_streaming_name()
        return type(self).__name__

    def call_hook(
        self, hook: Callable[[Bags], Floats], X: Any, by_instance: bool = False
    ) -> Floats:
        """Validate and clean new bags, and return what `hook` gives for them.

        Large bags are passed a chunk at a time if need be. `by_instance` says that the hook scores
        instances, for which bags larger than those of training are no problem. `cleaner_.features`
        is None if the training features had no names, and names are *meaningful* unless they merely
        number the features, as f1 and f2 do.
        """
        check_is_fitted(self)
        bags = as_bags(X)
        check_test_bags(self, bags)
        limit = self.sampled_size
        if limit and bags.sizes.max() > limit and not by_instance:
            warn(
                f"the model learnt from samples of {limit} instances a bag, and larger bags can "
                f"mislead it; load them with max_instances={limit}."
            )
        if self.cleaner_.features is None and not _IS_INNER.get() and has_meaningful_names(bags):
            raise DataError(
                "the method was fitted on arrays without names, so it can match "
                f"{quoted_list(bags.feature_names, 3)} only by position. If they are in the order "
                "of training, pass arrays: [np.asarray(bag) for bag in bags]."
            )
        with inner_estimator_scope():
            if bags.is_large and not (self._streams and self.cleaner_.is_already_clean(bags)):
                return apply_in_chunks(lambda chunk: hook(self.cleaner_.clean(chunk)), bags)
            return hook(self.cleaner_.clean(bags))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cleaner_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.allow_nan = True
        return tags


def is_outermost() -> bool:
    """Return whether an estimator called now is the user's own, and no member or fold's model."""
    return not (_IS_INNER.get() or in_cache_scope())


@contextmanager
def inner_estimator_scope() -> Iterator[None]:
    """Mark the estimators that are called inside this block as inner ones."""
    token = _IS_INNER.set(True)
    try:
        yield
    finally:
        _IS_INNER.reset(token)


def optional_versions(estimator: BagEstimator) -> dict[str, str]:
    """Return the versions of the optional libraries that the estimator runs on.

    A user's code inside the estimator may run on any library, so then all imported libraries count.
    """
    parts = [part for part in estimator.all_estimators() if isinstance(part, BagEstimator)]
    declared = [name for part in parts for name in part._libraries]
    imported = [] if estimator._is_built_in_throughout() else list(sys.modules)
    return versions_of(declared + imported)


def apply_in_chunks(function: Callable[[Bags], Floats], bags: Bags) -> Floats:
    """Return `function(bags)`, loading large bags a chunk at a time.

    The result must have a row for each bag or for each instance.
    """
    if not bags.is_large:
        return function(bags)
    with cache_scope(False):  # or the cache would keep every chunk in memory
        return np.concatenate([function(chunk) for chunk in bags.chunks()])

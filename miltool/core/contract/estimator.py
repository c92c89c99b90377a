"""What all methods and transformers of bags have in common."""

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
from miltool.core.cleaning import Cleaner
from miltool.core.contract.hooks import check_hooks
from miltool.core.contract.splits import note_training_bags, refuse_cut_groups
from miltool.core.errors import DataError, listing, warn
from miltool.core.familiarity import Familiarity
from miltool.core.identity import is_plain, library_of
from miltool.core.inputs import as_bags, has_telling_names
from miltool.core.labels import bag_labels, unit_mean_weights
from miltool.core.outliers import OutlierPolicy
from miltool.core.params import QuickEstimator, check_params
from miltool.core.resources import versions_of
from miltool.core.sharing import is_sharing, sharing

_IS_INNER = ContextVar("is_inner", default=False)  # whether another estimator is at work


@dataclass(frozen=True)
class BagTags:
    """What an estimator can do. A transformer has no `task`."""

    task: str | None
    takes_weights: bool
    streams: bool


class BagEstimator(QuickEstimator):
    """The hooks of a subclass get clean bags, numeric and with nothing missing, and weights above 0
    at mean 1. The bags are float64 and in memory, unless `_streams` is set and they are large."""

    _takes_weights: ClassVar[bool] = True
    _streams: ClassVar[bool] = False
    _revision: ClassVar[int] = 1  # raise it when predictions change, to outdate stored results
    _libraries: ClassVar[tuple[str, ...]] = ()  # the optional ones that it runs on
    _huge_values: OutlierPolicy | None = "capped"  # a rare class may well hang on them
    _keeps_units: ClassVar[bool] = False  # whether tiny and vast features must not be rescaled
    _sampled_to: int | None = None  # as that of the training `Bags`
    _familiarity: Familiarity | None = None  # of a method that may become a model

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        check_hooks(cls)

    def bag_tags(self) -> BagTags:
        """The task, and whether it takes weights and streams bags from disk."""
        members = (one for one in self._bag_members() if isinstance(one, BagEstimator))
        streams = self._streams and all(member.bag_tags().streams for member in members)
        return BagTags(None, self._takes_weights, streams)

    def _bag_members(self) -> list[Any]:
        """The nested estimators that get the bags as they are."""
        return self._nested()

    def _nested(self) -> list[Any]:
        """The estimators among the parameters."""
        values = self.get_params(deep=False).values()
        flat = (
            one
            for value in values
            for one in (value if isinstance(value, list | tuple) else [value])
        )
        return [one for one in flat if hasattr(type(one), "__sklearn_tags__")]

    def _with_nested(self) -> list[Any]:
        """This estimator and those inside it, at any depth."""
        parts: list[Any] = [self]
        for part in parts:  # grows on the way
            parts += part._nested() if isinstance(part, BagEstimator) else []
        return parts

    def _is_all_ours(self) -> bool:
        """Whether it holds no code or object of the user's."""
        return library_of(type(self)) is not None and is_plain(self.get_params(deep=False))

    def _candidates(self) -> list[tuple[str, Self]]:
        """The settings to choose among, each in words and as an estimator."""
        return [("", self)]

    def _device(self) -> str:
        """Where a fit would run: cuda if any part of it takes a GPU, or else cpu."""
        parts = (part._device() for part in self._nested() if isinstance(part, BagEstimator))
        return next((device for device in parts if device != "cpu"), "cpu")

    @contextmanager
    def _fitting(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> Iterator[tuple[Bags, NDArray[Any], Floats]]:
        """The clean bags that have weight, their labels and weights. A failure changes nothing."""
        for _, candidate in self._candidates():
            candidate._check_settings()
        bags = given = as_bags(X)
        labels, weights = bag_labels(y, bags), unit_mean_weights(sample_weight, len(bags))
        if not (kept := weights > 0).all():
            bags, labels = bags[kept], labels[kept]
            weights = unit_mean_weights(weights[kept], len(bags))
        if not self._takes_weights and np.ptp(weights) > 0:
            warn(f"{type(self).__name__} takes no bag weights, so they are ignored.")
            weights = np.ones(len(bags))
        if bags.is_large and not self.bag_tags().streams:
            bags.refuse_if_large(f"{self._cannot_stream()} cannot stream them")
            bags = bags.loaded()
        before = dict(vars(self))
        taming = self._huge_values if self._is_all_ours() else None
        predicts = self.bag_tags().task is not None  # a transformer's vectors keep their units
        keeps_units = any(getattr(part, "_keeps_units", False) for part in self._with_nested())
        # Neither a member of another method nor a fold of an experiment reaches the user.
        is_kept = not (_IS_INNER.get() or is_sharing())
        try:
            self.n_features_in_ = bags.n_features
            self.cleaner_ = Cleaner.of(bags, taming, rescales=predicts and not keeps_units)
            self._sampled_to = given._sampled_to
            self._familiarity = Familiarity.learn(bags) if predicts and is_kept else None
            self.__dict__.pop("feature_names_in_", None)
            if bags.features is not None:
                self.feature_names_in_ = np.array(bags.feature_names, dtype=object)
            with as_inner():
                yield self.cleaner_.clean(bags).for_class_codes(), labels, weights
        except BaseException:
            self.__dict__ = before
            raise
        if is_kept:
            note_training_bags(self, given)

    def _check_settings(self) -> None:
        check_params(self)

    def _cannot_stream(self) -> str:
        for member in self._bag_members() if self._streams else ():
            if isinstance(member, BagEstimator) and not member.bag_tags().streams:
                return member._cannot_stream()
        return type(self).__name__

    def _ask(self, hook: Callable[[Bags], Floats], X: Any, by_instance: bool = False) -> Floats:
        """A hook's answer on new bags. If need be, large ones are taken a few at a time."""
        check_is_fitted(self)
        bags = as_bags(X)
        refuse_cut_groups(self, bags)
        if (most := self._sampled_to) and bags.sizes.max() > most and not by_instance:
            warn(
                f"the model learnt from samples of {most} instances a bag, and larger bags can "
                f"mislead it; load them with max_instances={most}."
            )
        if self.cleaner_.features is None and not _IS_INNER.get() and has_telling_names(bags):
            raise DataError(
                "the method was fitted on arrays without names, so it can match "
                f"{listing(bags.feature_names, 3)} only by position. If they are in the order of "
                "training, pass arrays: [np.asarray(bag) for bag in bags]."
            )
        with as_inner():
            if bags.is_large and not (self._streams and self.cleaner_.needs_no_copy(bags)):
                return in_chunks(lambda chunk: hook(self.cleaner_.clean(chunk)), bags)
            return hook(self.cleaner_.clean(bags))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "cleaner_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.allow_nan = True
        return tags


@contextmanager
def as_inner() -> Iterator[None]:
    """Inside this block, estimators serve another one, and get their bags from it."""
    token = _IS_INNER.set(True)
    try:
        yield
    finally:
        _IS_INNER.reset(token)


def libraries_of(estimator: BagEstimator) -> dict[str, str]:
    """The versions of the optional libraries that it runs on; for a user's code, of all loaded."""
    parts = [part for part in estimator._with_nested() if isinstance(part, BagEstimator)]
    declared = [name for part in parts for name in part._libraries]
    return versions_of(declared if estimator._is_all_ours() else [*declared, *sys.modules])


def in_chunks(function: Callable[[Bags], Floats], bags: Bags) -> Floats:
    """`function(bags)`, whose rows are bags or instances; large bags are loaded a few at a time."""
    if not bags.is_large:
        return function(bags)
    with sharing(False):  # or every chunk would be kept
        return np.concatenate([function(chunk) for chunk in bags.chunks()])

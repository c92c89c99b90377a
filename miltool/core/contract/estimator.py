"""What classifiers, regressors and transformers of bags have in common."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from miltool.core.bags import Bags, Floats
from miltool.core.cleaning import Cleaner
from miltool.core.contract.hooks import check_hooks, is_built_in
from miltool.core.errors import ConfigError, warn
from miltool.core.identity import is_plain, library_of
from miltool.core.inputs import as_bags
from miltool.core.labels import bag_labels, unit_mean_weights
from miltool.core.outliers import Taming
from miltool.core.params import Task, check_params
from miltool.core.sharing import sharing


@dataclass(frozen=True)
class BagTags:
    """What an estimator can do. A transformer has no `task`."""

    task: Task | None
    takes_weights: bool
    streams: bool


class BagEstimator(BaseEstimator):
    """The hooks of a subclass get clean bags, numeric and with nothing missing, and weights above 0
    at mean 1. The bags are float64 and in memory, unless `_streams` is set and they are large."""

    _task: ClassVar[Task | None] = None
    _takes_weights: ClassVar[bool] = True
    _streams: ClassVar[bool] = False
    _revision: ClassVar[int] = 1  # raise it when predictions change, to outdate stored results
    _huge_values: Taming | None = "capped"  # a rare class may well hang on them
    _sampled_to: int | None = None  # as that of the training `Bags`

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        check_hooks(cls)

    def bag_tags(self) -> BagTags:
        """The task, and whether it takes weights and streams bags from disk."""
        members = (one for one in self._bag_members() if isinstance(one, BagEstimator))
        streams = self._streams and all(member.bag_tags().streams for member in members)
        return BagTags(self._task, self._takes_weights, streams)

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

    def _uses_gpu(self) -> bool:
        return False

    @contextmanager
    def _fitting(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> Iterator[tuple[Bags, NDArray[Any], Floats]]:
        """The clean bags that have weight, their labels and weights. A failure changes nothing."""
        self._check_settings()
        bags = as_bags(X)
        sampled_to = bags._sampled_to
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
        is_ours = library_of(type(self)) is not None
        taming = self._huge_values if is_plain(self.get_params(deep=False)) and is_ours else None
        try:
            self.n_features_in_, self.cleaner_ = bags.n_features, Cleaner.of(bags, taming)
            self._sampled_to = sampled_to
            self.__dict__.pop("feature_names_in_", None)
            if bags.features is not None:
                self.feature_names_in_ = np.array(bags.feature_names, dtype=object)
            yield self.cleaner_.clean(bags), labels, weights
        except BaseException:
            self.__dict__ = before
            raise

    def _check_settings(self) -> None:
        check_params(self)
        wrong = {"classification": "regressor", "regression": "classifier"}.get(self._task or "")
        # A user's classifier may well be made of regressors, as boosting is.
        for member in self._nested() if wrong and is_built_in(type(self).__init__) else ():
            if member.__sklearn_tags__().estimator_type == wrong:
                ours, theirs = type(self).__name__, type(member).__name__
                raise ConfigError(f"{theirs} is a {wrong}, but {ours} is for {self._task}.")

    def _cannot_stream(self) -> str:
        for member in self._bag_members() if self._streams else ():
            if isinstance(member, BagEstimator) and not member.bag_tags().streams:
                return member._cannot_stream()
        return type(self).__name__

    def _ask(self, hook: Callable[[Bags], Floats], X: Any, by_instance: bool = False) -> Floats:
        """A hook's answer on new bags. If need be, large ones are taken a few at a time."""
        check_is_fitted(self)
        bags = as_bags(X)
        if (most := self._sampled_to) and bags.sizes.max() > most and not by_instance:
            warn(
                f"the model learnt from samples of {most} instances a bag, and larger bags can "
                f"mislead it; load them with max_instances={most}."
            )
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


def in_chunks(function: Callable[[Bags], Floats], bags: Bags) -> Floats:
    """`function(bags)`, whose rows are bags or instances; large bags are loaded a few at a time."""
    if not bags.is_large:
        return function(bags)
    with sharing(False):  # or every chunk would be kept
        return np.concatenate([function(chunk) for chunk in bags.chunks()])

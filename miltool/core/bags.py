"""The container that every method works on."""

from __future__ import annotations

import mmap
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from miltool.core import limits
from miltool.core.errors import DataError, flag

if TYPE_CHECKING:
    from miltool.core.sorting import SortedColumns

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]

_STACK_CELLS = 2**16  # few enough to stay in the cache
_OF_BAGS = ("groups", "positive", "covariates")
_OF_READING = ("_rest", "_sampled_to")
_KNOWN = ("is_finite", "_extremes", "_caps")  # of bags on disk, which workers need not read again

CUT_GROUPS = (
    "this split has bags of one group on both sides, which would make the scores too good. "
    "scikit-learn's splitters do not read Bags.groups; pass cv=miltool.BagFolds(), or take "
    "`train, test = next(miltool.BagFolds(5).split(bags, y))`. If the bags of a group are "
    "unrelated, set bags.groups = None before you split them."
)


@dataclass(frozen=True)
class Feature:
    """A column. A nominal one lists its categories, and its values are indices into that list."""

    name: str
    categories: tuple[str, ...] | None = None


class Packed(np.memmap):
    """A map that `Bags` leaves on disk even as float16, and widens to float32 as it is read."""


class Bags:
    """Bags of instances: one read-only array of all instances, and where each bag starts.

    It indexes like a sequence of 2-D arrays, so scikit-learn's model selection can split it. A
    subset shares the array.

    Parameters
    ----------
    instances : array of shape (n_instances, n_features)
        The instances, bag after bag. NaN is a missing value. float32 stays float32, and a memory
        map, as from `np.load(path, mmap_mode="r")`, stays on disk.
    sizes : array of shape (n_bags,)
        The number of instances in each bag.
    features : sequence of Feature, optional
        Names and categories. Named features are matched by name at prediction.
    groups : array of shape (n_bags,), optional
        Bags of one group, such as a patient's, stay on one side of every split that miltool
        makes. For scikit-learn's tools, pass `cv=miltool.BagFolds()`.
    positive : label, optional
        The positive class's label, for `fit` to take unless it is told another.
    covariates : DataFrame or array of shape (n_bags, n_covariates), optional
        Numbers or categories that describe whole bags, such as the age, with NaN where unknown.
        Every method weighs them beside its own score.
    """

    covariates: pd.DataFrame | None = None
    _caps: tuple[Floats, ...] = ()  # the steps of `_capped` and `_scaled`, taken as rows are read
    _rest: tuple[str, ...] = ()  # the labels that make up the negative class, if there are several
    _last_taken: NDArray[np.bool_] | None = None  # the bags that scikit-learn last asked for
    _sampled_to: int | None = None  # the size that larger bags were cut down to, if any was

    def __init__(
        self,
        instances: ArrayLike,
        sizes: ArrayLike,
        features: Sequence[Feature] | None = None,
        groups: ArrayLike | None = None,
        positive: int | float | str | None = None,
        covariates: pd.DataFrame | ArrayLike | None = None,
    ) -> None:
        instances = without_tensors(instances)
        dtype: Any = np.float32 if getattr(instances, "dtype", None) == np.float32 else np.float64
        dtype = instances.dtype if isinstance(instances, Packed) else dtype
        self._array: NDArray[Any] = np.ascontiguousarray(instances, dtype=dtype).view()
        self._array.flags.writeable = False
        self.file = _file_behind(instances, dtype)
        self.sizes: Ints = np.array(sizes, dtype=np.intp)
        self.offsets: Ints = np.concatenate([[0], np.cumsum(self.sizes)])
        self._starts = self.offsets[:-1]
        self.features = None if features is None else tuple(features)
        self.groups = None if groups is None else np.asarray(groups)
        self.positive = positive
        if covariates is not None and 0 not in np.shape(covariates)[1:]:
            self.covariates = pd.DataFrame(covariates)
        if (self.sizes < 1).any():
            raise DataError(f"bag {np.argmax(self.sizes < 1)} has no instances; remove it.")
        if self._array.ndim != 2 or len(self._array) != self.offsets[-1]:
            raise DataError(
                f"the sizes add up to {self.offsets[-1]} instances, "
                f"but the array of instances has shape {self._array.shape}."
            )
        if self.n_features == 0:
            raise DataError("the instances have no features.")
        if self.features is not None and len(self.features) != self.n_features:
            raise DataError(f"{len(self.features)} features describe {self.n_features} columns.")
        for noun, own in {"groups": self.groups, "rows of covariates": self.covariates}.items():
            if own is not None and len(own) != len(self):
                raise DataError(f"there are {len(own)} {noun} for {len(self)} bags.")

    @property
    def shape(self) -> tuple[int]:
        return (len(self),)

    @property
    def n_instances(self) -> int:
        return int(self.offsets[-1])

    @property
    def n_features(self) -> int:
        return self._array.shape[1]

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.promote_types(self._array.dtype, np.float32)

    @property
    def is_large(self) -> bool:
        """Whether there is too much, on disk or as float32, to be loaded whole as float64."""
        is_loaded = self.file is None and self.dtype == np.float64
        return not is_loaded and self._is_many

    @property
    def _is_many(self) -> bool:
        """As `is_large` by size alone, for a choice that must be the same on disk as in memory."""
        return self.n_instances * self.n_features > limits.MAX_LOADED_CELLS

    @cached_property
    def instances(self) -> Floats:
        """Shape (n_instances, n_features). A subset gathers them when it is first asked."""
        if not self._caps and (np.diff(self._starts) == self.sizes[:-1]).all():
            first = self._starts[0] if len(self) else 0
            instances = self._as_read(self._array[first : first + self.n_instances])
        else:
            self.refuse_if_large("all instances cannot be gathered at once")
            instances = self._as_read(self._array.take(self._positions(), axis=0))
        instances.flags.writeable = False
        return instances

    @property
    def feature_names(self) -> list[str]:
        if self.features is None:
            return [f"x{column}" for column in range(self.n_features)]
        return [feature.name for feature in self.features]

    @cached_property
    def is_finite(self) -> bool:
        """Whether no value is missing or infinite."""
        parts = self if self.is_large else [self.instances]
        return all(np.isfinite(part.sum()) or np.isfinite(part).all() for part in parts)

    @cached_property
    def _extremes(self) -> tuple[Floats, Floats]:
        """Each bag's lowest and highest known values, both of shape (n_bags, n_features)."""

        def of_some(some: Floats) -> Floats:
            by_place = np.ascontiguousarray(some.swapaxes(0, 1))  # quicker for few features
            return np.hstack([np.fmin.reduce(by_place), np.fmax.reduce(by_place)])

        ends = self._map(of_some)
        return ends[:, : self.n_features], ends[:, self.n_features :]

    @cached_property
    def sorted_columns(self) -> SortedColumns:
        from miltool.core.sorting import sort_columns  # numba is slow to import

        return sort_columns(self._by_column)

    @cached_property
    def _by_column(self) -> Floats:
        """`instances` with each column in one piece, as trees read them."""
        return np.asfortranarray(self.instances)

    def __len__(self) -> int:
        return len(self.sizes)

    def __iter__(self) -> Iterator[Floats]:
        return (self[bag] for bag in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        """One bag's array for an integer; `Bags` for a slice, a mask or an array of indices."""
        if isinstance(key, tuple):  # scikit-learn indexes with (rows, ...)
            key = key[0]
            self._refuse_cut_groups(key)
        if isinstance(key, int | np.integer):
            start = self._starts[key]
            return self._as_read(self._array[start : start + self.sizes[key]])
        chosen = np.arange(len(self))[key]
        subset = self._without_caches()
        if "_extremes" in vars(self):
            vars(subset)["_extremes"] = tuple(end[chosen] for end in self._extremes)
        subset._starts, subset.sizes = self._starts[chosen], self.sizes[chosen]
        subset.offsets = np.concatenate([[0], np.cumsum(subset.sizes)])
        subset.groups = None if self.groups is None else self.groups[chosen]
        subset.covariates = self._covariates_of(chosen)
        return subset

    def __copy__(self) -> Bags:
        twin = object.__new__(Bags)
        vars(twin).update(vars(self))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """Bags on disk travel as their path, and the others as just their own instances."""
        names = ("sizes", "features", *_OF_BAGS, *_OF_READING)
        state = {name: getattr(self, name) for name in names}
        if self.file is None:
            return state | {"instances": self.instances}
        known = {name: value for name, value in vars(self).items() if name in _KNOWN}
        return state | known | {"file": self.file, "_starts": self._starts, "offsets": self.offsets}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "file" not in state:  # asarray, as the map that a worker may get is not ours to keep
            state["instances"] = np.asarray(state["instances"])
            vars(self).update({name: state.pop(name) for name in state.keys() & {*_OF_READING}})
            Bags.__init__(self, **state)
            return
        vars(self).update(state)
        path, offset, shape, dtype = state["file"]
        if not Path(path).is_file():
            raise DataError(f"these bags lay in {path}, which is not there; load them again.")
        self._array = np.asarray(np.memmap(path, dtype, "r", offset, shape))

    def __repr__(self) -> str:
        return f"Bags({len(self)} bags, {self.n_instances} instances, {self.n_features} features)"

    def with_instances(
        self, instances: ArrayLike, features: Sequence[Feature] | None = None
    ) -> Bags:
        """The same bags, described by other columns."""
        return Bags(instances, self.sizes, features, self.groups, covariates=self.covariates)

    def for_class_codes(self) -> Bags:
        """Return the bags to fit on class codes, in which 1 always marks the positive class.

        A `positive` label of 0 is dropped, since `fit` would take it for the code 0.
        """
        if str(self.positive) != "0":
            return self
        bags = copy(self)
        bags.positive = None
        return bags

    def loaded(self) -> Bags:
        """The same bags in memory, as float64; this very object if they are so already."""
        if self.file is None and self.dtype == np.float64:
            return self
        self.refuse_if_large("they cannot be loaded")
        instances = np.concatenate(list(self), dtype=np.float64)
        twin = self.with_instances(instances, self.features)
        vars(twin).update({name: getattr(self, name) for name in ("positive", *_OF_READING)})
        return twin

    def _pieces(self, owners: Ints, starts: Ints, ends: Ints) -> Bags:
        """Runs of instances as bags of their own. Each lies within one of these bags."""
        twin = self._without_caches()
        twin._starts, twin.sizes = self._starts[owners] + starts, ends - starts
        twin.offsets = np.concatenate([[0], np.cumsum(twin.sizes)])
        twin.groups = twin.covariates = None
        return twin

    def _with_covariates(self, table: pd.DataFrame | None) -> Bags:
        twin = copy(self)
        twin.covariates = table
        return twin

    def _capped(self, floor: Floats, ceiling: Floats, low: Floats, high: Floats) -> Bags:
        """With `low` for each value under its column's floor, and `high` for each over its
        ceiling. Nothing is copied until it is read."""
        twin = self._without_caches()
        twin._caps = (*self._caps, np.array([floor, ceiling, low, high, np.ones(len(low))]))
        return twin

    def _scaled(self, factors: Floats) -> Bags:
        """With each column times its factor. Nothing is copied until it is read."""
        twin, endless = self._without_caches(), np.full(len(factors), np.inf)
        twin._caps = (*self._caps, np.array([-endless, endless, -endless, endless, factors]))
        return twin

    def refuse_if_large(self, problem: str) -> None:
        if self.file is not None and self.is_large:
            most = max(1, limits.MAX_LOADED_CELLS // (len(self) * self.n_features))
            raise DataError(
                f"the bags are on disk and too large for memory, and {problem}. Sample each bag "
                f"with the reading option {flag('max_instances', most)}, or use a method "
                "that streams."
            )

    def rows(self, indices: Ints) -> Floats:
        """`instances[indices]` as float64, reading no others."""
        indices = np.arange(self.n_instances)[indices]
        owners = self.offsets.searchsorted(indices, side="right") - 1
        rows = self._as_read(self._array[indices + (self._starts - self.offsets[:-1])[owners]])
        return rows.astype(np.float64, copy=False)

    def sample(self) -> Floats:
        """All instances or, of large bags, evenly spaced ones: enough to estimate a scale from."""
        if not self.is_large:
            return self.instances
        count = max(100, limits.CHUNK_CELLS // self.n_features)
        return self.rows(np.unique(np.linspace(0, self.n_instances - 1, count).astype(np.intp)))

    def chunks(self, instances: int | None = None) -> Iterator[Bags]:
        """Runs of whole bags with about so many instances each, in memory and as float64."""
        step = max(1, limits.CHUNK_CELLS // self.n_features if instances is None else instances)
        starts = np.flatnonzero(np.diff(self.offsets[:-1] // step, prepend=-1))
        for first, last in zip(starts, [*starts[1:], len(self)], strict=True):
            if self.is_large:
                rows = np.concatenate([self[bag] for bag in range(first, last)], dtype=np.float64)
            else:
                rows = self.instances[self.offsets[first] : self.offsets[last]]
            sizes, covariates = self.sizes[first:last], self._covariates_of(slice(first, last))
            yield Bags(np.asarray(rows, np.float64), sizes, self.features, covariates=covariates)

    def spread(self, per_bag: NDArray[Any]) -> NDArray[Any]:
        """Give each instance its bag's value."""
        return np.repeat(per_bag, self.sizes, axis=0)

    def pool(self, ufunc: np.ufunc, per_instance: NDArray[Any]) -> NDArray[Any]:
        """Reduce the instances' values (the first axis) bag by bag, say with `np.maximum`."""
        return ufunc.reduceat(per_instance, self.offsets[:-1], axis=0)

    def mean(self, per_instance: NDArray[Any]) -> Floats:
        """Average the instances' values (the first axis) bag by bag."""
        return (self.pool(np.add, per_instance.astype(float, copy=False)).T / self.sizes).T

    def instance_weights(self, bag_weights: Floats) -> Floats:
        """Share each bag's weight among its instances, at mean 1: N/(M·nᵢ) for equal bags."""
        return self.spread(bag_weights * self.n_instances / bag_weights.sum() / self.sizes)

    def _map(self, function: Callable[[Floats], Floats]) -> Floats:
        """An answer for each bag, from a function of bags of one size: (n_some, size, n_features).

        It takes neither a Python call for each small bag, nor a copy of a large one.
        """
        order, answers = self.sizes.argsort(kind="stable"), np.empty(0)
        for alike in np.split(order, np.flatnonzero(np.diff(self.sizes[order])) + 1):
            size = self.sizes[alike[0]]
            step = max(1, _STACK_CELLS // (size * self.n_features))
            for first in range(0, len(alike), step):
                if len(some := alike[first : first + step]) == 1:
                    part = function(self[some[0]][None])
                else:
                    rows = self._starts[some, None] + np.arange(size)
                    part = function(self._as_read(self._array.take(rows, axis=0)))
                answers = answers if len(answers) else np.empty((len(self), *part.shape[1:]))
                answers[some] = part
        return answers

    def _covariates_of(self, bags: Ints | slice) -> pd.DataFrame | None:
        return None if self.covariates is None else self.covariates.iloc[bags]

    def _without_caches(self) -> Bags:
        twin = copy(self)
        for name in ("instances", "sorted_columns", "_by_column", "_extremes", "_last_taken"):
            vars(twin).pop(name, None)
        if not vars(self).get("is_finite"):
            vars(twin).pop("is_finite", None)
        return twin

    def _as_read(self, rows: Floats) -> Floats:
        rows = rows.astype(np.float32) if rows.dtype == np.float16 else rows
        for floor, ceiling, low, high, factors in self._caps:
            if (under := rows < floor).any() | (over := rows > ceiling).any():
                rows = np.select([under, over], [low, high], rows).astype(self.dtype)
            if (factors != 1).any():
                rows = (rows * factors).astype(self.dtype, copy=False)
        return rows

    def _positions(self) -> Ints:
        return np.arange(self.n_instances) + self.spread(self._starts - self.offsets[:-1])

    def _refuse_cut_groups(self, key: Any) -> None:
        """Stop a split that has a group on both sides; scikit-learn takes one after the other.

        One part alone may cut a group without harm, as the training bags of a learning curve do.
        """
        if self.groups is None or not np.ndim(key):
            return
        taken = np.zeros(len(self), dtype=bool)
        taken[key] = True
        before, self._last_taken = self._last_taken, taken
        if before is None or (before & taken).any():
            return
        self._last_taken = None
        if np.isin(self.groups[taken], self.groups[before]).any():
            raise DataError(CUT_GROUPS)


def rows_of(sizes: Ints, chosen: Ints) -> Ints:
    """Where the chosen bags' instances lie, among those of all bags with these sizes."""
    own = sizes[chosen]
    return np.arange(own.sum()) + np.repeat(np.cumsum(sizes)[chosen] - np.cumsum(own), own)


def without_tensors(values: Any) -> Any:
    """A PyTorch tensor as an array, wherever it lies and whether or not it has a gradient."""
    if not hasattr(values, "requires_grad"):
        return values
    is_narrow = values.is_floating_point() and values.element_size() < 4
    return (values.float() if is_narrow else values).numpy(force=True)


def _file_behind(array: Any, dtype: Any) -> tuple[str, int, tuple[int, ...], str] | None:
    """The path, offset, shape and type of a whole memory map that can be used as it is."""
    is_map = isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap)
    if is_map and array.mode != "c" and array.flags.c_contiguous and array.dtype == dtype:
        return str(array.filename), array.offset, array.shape, array.dtype.str
    return None

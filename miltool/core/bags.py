"""`Bags`, the container of multiple-instance data that every method works on.

A *bag* is a set of *instances*, each a row of features, and it is the bag that has a label. The
instances of all bags lie in one read-only array, which may be a memory map. Subsets share that
array, which is `storage`, so a `Bags` records where in it each of its own bags starts.

Bags are *large* if they are on disk or float32, and have too many values to be loaded whole as
float64. A method *streams* if it can work on large bags, by reading them in `chunks`.

The `*_CELLS` limits count values: instances × features. `flag` spells an option as users write it.
"""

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
from miltool.core.group_leaks import check_subset_pair

if TYPE_CHECKING:
    from miltool.core.sorting import SortedColumns

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]

_STACK_CELLS = 2**16  # the values of a batch of bags: few enough to stay in the CPU's cache
_CONSTRUCTOR_FIELDS = ("sizes", "features", "groups", "positive", "covariates")
_READING_FIELDS = ("rest_labels", "sampled_size", "class_codes")  # set when a data set is read
_CACHES = ("instances", "sorted_columns", "instances_by_column", "min_max", "last_indexed")
# What bags on disk pickle. It includes results that workers would otherwise read the file for.
_PICKLED_WITH_FILE = ("file", "storage_starts", "offsets", "_transforms", "is_finite", "min_max")


@dataclass(frozen=True)
class Feature:
    """The description of one column of the instances.

    Parameters
    ----------
    name : str
        The name by which the column is matched at prediction.
    categories : tuple of str, default=None
        The categories of a nominal feature, whose values are then indices into this tuple. None
        for a numeric feature.

    Examples
    --------
    >>> import miltool
    >>> features = [miltool.Feature("size"), miltool.Feature("colour", ("red", "green"))]
    >>> bags = miltool.Bags([[1.5, 0], [2.5, 1]], sizes=[2], features=features)
    >>> bags.feature_names
    ['size', 'colour']
    >>> bags.features[1].categories[int(bags[0][1, 1])]
    'green'
    """

    name: str
    categories: tuple[str, ...] | None = None


class PackedMemmap(np.memmap):
    """A memory map that `Bags` leaves on disk even as float16, and reads as float32."""


class Bags:
    """A sequence of bags of instances, held as one read-only array.

    It indexes like a list of 2-D arrays, so scikit-learn's model selection can split it. An integer
    gives one bag's array. A slice, a mask or an array of indices gives `Bags` that share the array.

    Parameters
    ----------
    instances : array-like of shape (n_instances, n_features)
        The instances, bag after bag. NaN is a missing value. float32 stays float32, and a memory
        map, as from `np.load(path, mmap_mode="r")`, stays on disk.
    sizes : array-like of shape (n_bags,)
        The number of instances in each bag. No bag may be empty.
    features : sequence of Feature, default=None
        The names and categories of the columns. Named features are matched by name at prediction.
    groups : array-like of shape (n_bags,), default=None
        Bags of one group, such as a patient's, stay on one side of every split that miltool
        makes. For scikit-learn's tools, pass `cv=miltool.BagFolds()`.
    positive : label, default=None
        The positive class, which `fit` takes unless it is given another.
    covariates : DataFrame or array-like of shape (n_bags, n_covariates), default=None
        Numbers or categories that describe whole bags, such as the age, with NaN where unknown.
        Every method weighs them beside its own score.

    Attributes
    ----------
    offsets : ndarray of shape (n_bags + 1,)
        Bag i is `instances[offsets[i]:offsets[i + 1]]`.
    file : tuple or None
        The path, byte offset, shape and dtype of the memory map, if the bags are on disk.

    Examples
    --------
    >>> import miltool
    >>> import numpy as np
    >>> bags = miltool.Bags([[1.0, 0.0], [3.0, 2.0], [5.0, 4.0]], sizes=[2, 1])
    >>> bags
    Bags(2 bags, 3 instances, 2 features)
    >>> bags[1]
    array([[5., 4.]])
    >>> bags.pool(np.maximum, bags.instances[:, 0])
    array([3., 5.])
    """

    covariates: pd.DataFrame | None = None
    _transforms: tuple[Floats, ...] = ()  # from `with_caps` and `with_scaling`, applied on reading
    rest_labels: tuple[str, ...] = ()  # the labels that the negative class merges, if several
    class_codes: Ints | None = None  # each bag's class index, if mistakable for a label
    last_indexed: NDArray[np.bool_] | None = None  # the bags that scikit-learn last selected
    sampled_size: int | None = None  # the size that larger bags were sampled down to, if any was

    def __init__(
        self,
        instances: ArrayLike,
        sizes: ArrayLike,
        features: Sequence[Feature] | None = None,
        groups: ArrayLike | None = None,
        positive: int | float | str | None = None,
        covariates: pd.DataFrame | ArrayLike | None = None,
    ) -> None:
        instances = tensor_to_array(instances)
        dtype: Any = np.float32 if getattr(instances, "dtype", None) == np.float32 else np.float64
        dtype = instances.dtype if isinstance(instances, PackedMemmap) else dtype
        self.storage: NDArray[Any] = np.ascontiguousarray(instances, dtype=dtype).view()
        self.storage.flags.writeable = False
        self.file = _memmap_location(instances, dtype)
        self.sizes: Ints = np.array(sizes, dtype=np.intp)
        self.offsets: Ints = np.concatenate([[0], np.cumsum(self.sizes)])
        self.storage_starts = self.offsets[:-1]  # each bag's first row in `storage`
        self.features = None if features is None else tuple(features)
        self.groups = None if groups is None else np.asarray(groups)
        self.positive = positive
        if covariates is not None and 0 not in np.shape(covariates)[1:]:
            self.covariates = pd.DataFrame(covariates)
        if (self.sizes < 1).any():
            raise DataError(f"bag {np.argmax(self.sizes < 1)} has no instances; remove it.")
        if self.storage.ndim != 2 or len(self.storage) != self.offsets[-1]:
            raise DataError(
                f"the sizes add up to {self.offsets[-1]} instances, "
                f"but the array of instances has shape {self.storage.shape}."
            )
        if self.n_features == 0:
            raise DataError("the instances have no features.")
        if self.features is not None and len(self.features) != self.n_features:
            raise DataError(f"{len(self.features)} features describe {self.n_features} columns.")
        for noun, values in {"groups": self.groups, "rows of covariates": self.covariates}.items():
            if values is not None and len(values) != len(self):
                raise DataError(f"there are {len(values)} {noun} for {len(self)} bags.")

    @property
    def shape(self) -> tuple[int]:
        """The tuple (n_bags,), which scikit-learn reads."""
        return (len(self),)

    @property
    def n_instances(self) -> int:
        """The number of instances in all the bags."""
        return int(self.offsets[-1])

    @property
    def n_features(self) -> int:
        """The number of features of each instance."""
        return self.storage.shape[1]

    @property
    def dtype(self) -> np.dtype[Any]:
        """The dtype of the instances as they are read: float32 or float64."""
        return np.promote_types(self.storage.dtype, np.float32)

    @property
    def is_large(self) -> bool:
        """Whether the bags are on disk or float32, and too many values to load whole as float64."""
        is_loaded = self.file is None and self.dtype == np.float64
        return not is_loaded and self.exceeds_load_limit

    @property
    def exceeds_load_limit(self) -> bool:
        """Whether the bags have too many values to load, whatever their dtype and location.

        Unlike `is_large`, it is the same on disk as in memory, so a method's results may depend
        on it.
        """
        return self.n_instances * self.n_features > limits.MAX_LOADED_CELLS

    @cached_property
    def instances(self) -> Floats:
        """All instances, of shape (n_instances, n_features). A subset gathers them on first use."""
        if not self._transforms and (np.diff(self.storage_starts) == self.sizes[:-1]).all():
            first = self.storage_starts[0] if len(self) else 0
            instances = self._transformed(self.storage[first : first + self.n_instances])
        else:
            self.refuse_if_large("all instances cannot be gathered at once")
            shifts = self.storage_starts - self.offsets[:-1]
            rows = np.arange(self.n_instances) + self.spread(shifts)
            instances = self._transformed(self.storage.take(rows, axis=0))
        instances.flags.writeable = False
        return instances

    @property
    def feature_names(self) -> list[str]:
        """The name of each feature: "x0", "x1" and so on if they have none."""
        if self.features is None:
            return [f"x{column}" for column in range(self.n_features)]
        return [feature.name for feature in self.features]

    @cached_property
    def is_finite(self) -> bool:
        """Whether no value is missing or infinite."""
        parts = self if self.is_large else [self.instances]
        return all(np.isfinite(part.sum()) or np.isfinite(part).all() for part in parts)

    @cached_property
    def min_max(self) -> tuple[Floats, Floats]:
        """Each bag's minima and maxima, ignoring NaN, both of shape (n_bags, n_features)."""

        def batch_extremes(batch: Floats) -> Floats:
            by_position = np.ascontiguousarray(batch.swapaxes(0, 1))  # quicker for few features
            return np.hstack([np.fmin.reduce(by_position), np.fmax.reduce(by_position)])

        extremes = self.map_by_size(batch_extremes)
        return extremes[:, : self.n_features], extremes[:, self.n_features :]

    @cached_property
    def sorted_columns(self) -> SortedColumns:
        """The instances with each column sorted once, for the tree learners."""
        from miltool.core.sorting import sort_columns  # numba is slow to import

        return sort_columns(self.instances_by_column)

    @cached_property
    def instances_by_column(self) -> Floats:
        """`instances` in Fortran order, with each column in one piece, as trees read them."""
        return np.asfortranarray(self.instances)

    def __len__(self) -> int:
        return len(self.sizes)

    def __iter__(self) -> Iterator[Floats]:
        return (self[bag] for bag in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        """Return one bag's array for an integer, and `Bags` for a slice, a mask or indices."""
        if isinstance(key, tuple):  # scikit-learn indexes with (rows, ...)
            key = key[0]
            check_subset_pair(self, key)  # raises if training and test bags share a group
        if isinstance(key, int | np.integer):
            start = self.storage_starts[key]
            return self._transformed(self.storage[start : start + self.sizes[key]])
        indices = np.arange(len(self))[key]
        subset = self._view(self.storage_starts[indices], self.sizes[indices])
        if "min_max" in vars(self):
            vars(subset)["min_max"] = tuple(extreme[indices] for extreme in self.min_max)
        subset.class_codes = None if self.class_codes is None else self.class_codes[indices]
        subset.groups = None if self.groups is None else self.groups[indices]
        subset.covariates = self._covariates_of(indices)
        return subset

    def __copy__(self) -> Bags:
        bags = object.__new__(Bags)
        vars(bags).update(vars(self))
        return bags

    def __getstate__(self) -> dict[str, Any]:
        """Pickle bags on disk as their path, and any others as just their own instances."""
        state = {name: getattr(self, name) for name in _CONSTRUCTOR_FIELDS + _READING_FIELDS}
        if self.file is None:
            return state | {"instances": self.instances}
        on_disk = {name: value for name, value in vars(self).items() if name in _PICKLED_WITH_FILE}
        return state | on_disk

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "file" not in state:  # joblib may hand over a temporary map, so do not record its file
            state["instances"] = np.asarray(state["instances"])
            vars(self).update({name: state.pop(name) for name in state.keys() & {*_READING_FIELDS}})
            Bags.__init__(self, **state)
            return
        vars(self).update(state)
        path, offset, shape, dtype = state["file"]
        if not Path(path).is_file():
            raise DataError(f"these bags lay in {path}, which is not there; load them again.")
        self.storage = np.asarray(np.memmap(path, dtype, "r", offset, shape))

    def __repr__(self) -> str:
        return f"Bags({len(self)} bags, {self.n_instances} instances, {self.n_features} features)"

    def with_instances(
        self, instances: ArrayLike, features: Sequence[Feature] | None = None
    ) -> Bags:
        """Return the same bags, groups and covariates, with other columns for the instances.

        Parameters
        ----------
        instances : array-like of shape (n_instances, n_new_features)
        features : sequence of Feature, default=None

        Returns
        -------
        Bags
        """
        return Bags(instances, self.sizes, features, self.groups, covariates=self.covariates)

    def default_positive(self, y: ArrayLike) -> object:
        """Return the positive class to take for this y, unless the caller names another.

        That is `positive`, but None if y is the bags' `class_codes` and not their labels: the
        positive label may be 0, while the positive code is always 1.
        """
        if self.class_codes is None:
            return self.positive
        is_codes = np.asarray(tensor_to_array(y)).tolist() == self.class_codes.tolist()
        return None if is_codes else self.positive

    def for_class_codes(self) -> Bags:
        """Return the bags to fit on class codes, in which 1 always marks the positive class.

        A `positive` label of 0 is dropped, since `fit` would take it for the code 0.
        `default_positive` prevents that mistake only if y equals `class_codes`, and the two differ
        once another positive class has been chosen.
        """
        if str(self.positive) != "0":
            return self
        bags = copy(self)
        bags.positive = None
        return bags

    def loaded(self) -> Bags:
        """Return the bags in memory and as float64, or this very object if they already are.

        Returns
        -------
        Bags
        """
        if self.file is None and self.dtype == np.float64:
            return self
        self.refuse_if_large("they cannot be loaded")
        instances = np.concatenate(list(self), dtype=np.float64)
        bags = self.with_instances(instances, self.features)
        vars(bags).update({name: getattr(self, name) for name in ("positive", *_READING_FIELDS)})
        return bags

    def split_into_runs(self, bag_indices: Ints, starts: Ints, ends: Ints) -> Bags:
        """Return runs of instances as bags of their own, without groups or covariates.

        Run i is `self[bag_indices[i]][starts[i]:ends[i]]`.
        """
        bags = self._view(self.storage_starts[bag_indices] + starts, ends - starts)
        bags.groups = bags.covariates = bags.class_codes = None
        return bags

    def with_covariates(self, covariates: pd.DataFrame | None) -> Bags:
        """Return the same bags with other covariates, or with none."""
        bags = copy(self)
        bags.covariates = covariates
        return bags

    def with_caps(self, floor: Floats, ceiling: Floats, low: Floats, high: Floats) -> Bags:
        """Return the bags with `low` for values under `floor`, and `high` for those over `ceiling`.

        Each argument has a value for each feature. Nothing is copied until it is read.
        """
        bags = self._view(self.storage_starts, self.sizes)
        bags._transforms += (np.array([floor, ceiling, low, high, np.ones(len(low))]),)
        return bags

    def with_scaling(self, factors: Floats) -> Bags:
        """Return the bags with each feature times its factor, which is applied as rows are read."""
        bags, infinity = self._view(self.storage_starts, self.sizes), np.full(len(factors), np.inf)
        bags._transforms += (np.array([-infinity, infinity, -infinity, infinity, factors]),)
        return bags

    def refuse_if_large(self, problem: str) -> None:
        """Raise if the bags are on disk and too large to load.

        Parameters
        ----------
        problem : str
            What cannot be done for that reason, as a clause of the message.
        """
        if self.file is not None and self.is_large:
            max_instances = max(1, limits.MAX_LOADED_CELLS // (len(self) * self.n_features))
            raise DataError(
                f"the bags are on disk and too large for memory, and {problem}. Sample each bag "
                f"with the reading option {flag('max_instances', max_instances)}, or use a method "
                "that streams."
            )

    def rows(self, indices: Ints) -> Floats:
        """Return `instances[indices]` as float64, without reading any other instance.

        Parameters
        ----------
        indices : array-like of int

        Returns
        -------
        ndarray of shape (n_indices, n_features)
        """
        indices = np.arange(self.n_instances)[indices]
        bag_of_row = self.offsets.searchsorted(indices, side="right") - 1
        rows = self.storage[indices + (self.storage_starts - self.offsets[:-1])[bag_of_row]]
        return self._transformed(rows).astype(np.float64, copy=False)

    def sample(self) -> Floats:
        """Return all instances or, of large bags, enough evenly spaced ones to estimate a scale.

        Returns
        -------
        ndarray of shape (n_sampled, n_features)
        """
        if not self.is_large:
            return self.instances
        n_rows = max(100, limits.CHUNK_CELLS // self.n_features)
        return self.rows(np.unique(np.linspace(0, self.n_instances - 1, n_rows).astype(np.intp)))

    def chunks(self, instances: int | None = None) -> Iterator[Bags]:
        """Iterate over runs of whole bags, each in memory and as float64.

        Parameters
        ----------
        instances : int, default=None
            Roughly how many instances a chunk has. By default it has about four million values.

        Yields
        ------
        Bags
        """
        step = max(1, limits.CHUNK_CELLS // self.n_features if instances is None else instances)
        starts = np.flatnonzero(np.diff(self.offsets[:-1] // step, prepend=-1))
        for first, last in zip(starts, [*starts[1:], len(self)], strict=True):
            if self.is_large:
                rows = np.concatenate([self[bag] for bag in range(first, last)], dtype=np.float64)
                if self.file is not None:
                    _unmap_pages(self.storage)
            else:
                rows = self.instances[self.offsets[first] : self.offsets[last]]
            sizes, covariates = self.sizes[first:last], self._covariates_of(slice(first, last))
            yield Bags(np.asarray(rows, np.float64), sizes, self.features, covariates=covariates)

    def spread(self, per_bag: NDArray[Any]) -> NDArray[Any]:
        """Repeat each bag's value for each of its instances.

        Parameters
        ----------
        per_bag : ndarray of shape (n_bags, ...)

        Returns
        -------
        ndarray of shape (n_instances, ...)
        """
        return np.repeat(per_bag, self.sizes, axis=0)

    def pool(self, ufunc: np.ufunc, per_instance: NDArray[Any]) -> NDArray[Any]:
        """Reduce the instances' values bag by bag.

        Parameters
        ----------
        ufunc : numpy.ufunc
            The reduction, such as `np.maximum` or `np.add`.
        per_instance : ndarray of shape (n_instances, ...)

        Returns
        -------
        ndarray of shape (n_bags, ...)
        """
        return ufunc.reduceat(per_instance, self.offsets[:-1], axis=0)

    def mean(self, per_instance: NDArray[Any]) -> Floats:
        """Average the instances' values bag by bag.

        Parameters
        ----------
        per_instance : ndarray of shape (n_instances, ...)

        Returns
        -------
        ndarray of shape (n_bags, ...)
        """
        return (self.pool(np.add, per_instance.astype(float, copy=False)).T / self.sizes).T

    def instance_weights(self, bag_weights: Floats) -> Floats:
        """Divide each bag's weight equally among its instances, and scale the result to mean 1.

        Parameters
        ----------
        bag_weights : ndarray of shape (n_bags,)

        Returns
        -------
        ndarray of shape (n_instances,)
        """
        return self.spread(bag_weights * self.n_instances / bag_weights.sum() / self.sizes)

    def map_by_size(self, function: Callable[[Floats], Floats]) -> Floats:
        """Return a row for each bag, computed by `function` on batches of bags of one size.

        `function` takes an array of shape (n_batch, size, n_features), and returns a row for each
        of its bags. So there is neither a Python call for each small bag, nor a copy of a large
        one.
        """
        order, results = self.sizes.argsort(kind="stable"), np.empty(0)
        for same_size in np.split(order, np.flatnonzero(np.diff(self.sizes[order])) + 1):
            size = self.sizes[same_size[0]]
            batch_size = max(1, _STACK_CELLS // (size * self.n_features))
            for first in range(0, len(same_size), batch_size):
                batch = same_size[first : first + batch_size]
                if len(batch) == 1:
                    batch_results = function(self[batch[0]][None])
                else:
                    rows = self.storage_starts[batch, None] + np.arange(size)
                    batch_results = function(self._transformed(self.storage.take(rows, axis=0)))
                if not len(results):
                    results = np.empty((len(self), *batch_results.shape[1:]))
                results[batch] = batch_results
        return results

    def _covariates_of(self, indices: Ints | slice) -> pd.DataFrame | None:
        return None if self.covariates is None else self.covariates.iloc[indices]

    def _view(self, storage_starts: Ints, sizes: Ints) -> Bags:
        """Return a shallow copy whose bags are these runs of the array, and that has no caches.

        A cached `is_finite` is kept if it is true, since it then holds for any of the rows.
        """
        bags = copy(self)
        bags.storage_starts, bags.sizes = storage_starts, sizes
        bags.offsets = np.concatenate([[0], np.cumsum(sizes)])
        for name in _CACHES:
            vars(bags).pop(name, None)
        if not vars(self).get("is_finite"):
            vars(bags).pop("is_finite", None)
        return bags

    def _transformed(self, rows: Floats) -> Floats:
        """Return rows of the array as callers see them: at least float32, capped and scaled."""
        rows = rows.astype(np.float32) if rows.dtype == np.float16 else rows
        for floor, ceiling, low, high, factors in self._transforms:
            under, over = rows < floor, rows > ceiling
            if under.any() or over.any():
                rows = np.select([under, over], [low, high], rows).astype(self.dtype)
            if (factors != 1).any():
                rows = (rows * factors).astype(self.dtype, copy=False)
        return rows


def instance_indices(sizes: Ints, indices: Ints) -> Ints:
    """Return the rows of the instances of the bags `indices`, among all bags of these `sizes`."""
    chosen_sizes = sizes[indices]
    shifts = np.cumsum(sizes)[indices] - np.cumsum(chosen_sizes)
    return np.arange(chosen_sizes.sum()) + np.repeat(shifts, chosen_sizes)


def tensor_to_array(values: Any) -> Any:
    """Return a PyTorch tensor as an array, from any device, and anything else as it is."""
    if not hasattr(values, "requires_grad"):
        return values
    is_half_precision = values.is_floating_point() and values.element_size() < 4
    return (values.float() if is_half_precision else values).numpy(force=True)


def _unmap_pages(array: Any) -> None:
    """Unmap what has been read of a memory map, which would count as the process's memory.

    The system still caches the file, and maps a page again when it is needed.
    """
    while isinstance(array, np.ndarray):
        array = array.base
    if hasattr(mmap, "MADV_DONTNEED"):  # Windows lacks it
        array.madvise(mmap.MADV_DONTNEED)


def _memmap_location(array: Any, dtype: Any) -> tuple[str, int, tuple[int, ...], str] | None:
    """Return the path, offset, shape and dtype of a whole memory map that is usable as it is.

    For any other array, such as a copy-on-write map (mode "c"), return None.
    """
    is_map = isinstance(array, np.memmap) and isinstance(array.base, mmap.mmap)
    if is_map and array.mode != "c" and array.flags.c_contiguous and array.dtype == dtype:
        return str(array.filename), array.offset, array.shape, array.dtype.str
    return None

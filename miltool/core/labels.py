"""Labels, targets and weights as users give them, and which of two labels is the positive one."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from miltool.core.bags import Bags, Floats, Ints, without_tensors
from miltool.core.errors import DataError, flag, listing

Label = int | bool | float | str

_NEGATIVE_TO_POSITIVE = {
    "-": "+",
    "absent": "present",
    "benign": "malignant",
    "f": "t",
    "false": "true",
    "n": "y",
    "neg": "pos",
    "negative": "positive",
    "no": "yes",
}
_ORDINARY = {"background", "control", "healthy", "negative", "none", "normal", "other", "rest"}
_GOOD_NEWS = {"benign", "survivor", "wildtype", "wt"}  # whose negation may be the finding
_NEGATIONS = ("non", "not", "no", "in", "un")


def parse_labels(names: Iterable[str]) -> tuple[Label, ...]:
    """Return the labels that these class names stand for, all of one type.

    They are integers, booleans or floats if `str` gives every name back from its value. Otherwise,
    as with "007" or "+1", they stay text. So the name of a class is always `str(label)`.
    """
    names = tuple(names)
    for parse in (int, "True".__eq__, float):
        with suppress(ValueError):
            labels = tuple(map(parse, names))
            if tuple(map(str, labels)) == names and np.array(labels).dtype != object:
                return labels
    return names


def is_text(labels: NDArray[Any]) -> bool:
    """Return whether the labels are strings, whichever dtype holds them."""
    return pd.api.types.infer_dtype(labels) == "string"


def evident_positive(first: object, second: object) -> int | None:
    """The position (0 or 1) of the positive label, or None if the two names do not tell."""
    names = [str(label).strip().lower() for label in (first, second)]
    try:
        return int(float(names[1]) > float(names[0]))
    except ValueError:
        verdicts = [_opposes(names[1], names[0]), _opposes(names[0], names[1])]
        return verdicts.index(True) if verdicts.count(True) == 1 else None


def _opposes(negative: str, positive: str) -> bool:
    if _NEGATIVE_TO_POSITIVE.get(negative) == positive or negative in _ORDINARY:
        return True
    negative, positive = (re.sub(r"^is\b|[\W_]", "", name) for name in (negative, positive))
    if positive in _GOOD_NEWS:
        return False
    return any(negative == prefix + positive for prefix in _NEGATIONS)


def bag_labels(y: ArrayLike, bags: Bags) -> NDArray[Any]:
    """y as an array with one known value for each bag."""
    is_ragged = isinstance(y, list | tuple) and len({np.shape(one) for one in y}) > 1
    labels = np.empty(0) if is_ragged else np.asarray(without_tensors(y))
    if labels.dtype.names:  # records, which their task checks
        if labels.shape != (len(bags),):
            raise DataError(f"expected one record for each of {len(bags)} bags, not {labels.size}.")
        return labels
    if labels.shape != (len(bags),) or np.ndim(labels[0]):
        is_nested = is_ragged or any(map(np.ndim, labels.ravel()[:1]))
        by_instance = is_nested or labels.size == bags.n_instances
        raise DataError(
            f"expected one label for each of {len(bags)} bags"
            + (
                ", not one for each instance. If a bag is positive when any instance is, pass "
                "[max(labels) for labels in y], or use from_frame(..., instance_labels=True)."
                if by_instance and labels.shape != (len(bags), 1)
                else f", not shape {labels.shape}."
            )
        )
    if pd.isna(labels).any():
        raise DataError(f"bag {np.argmax(pd.isna(labels))} has no label; leave it out of training.")
    if labels.dtype == object and not any(isinstance(label, str) for label in labels):
        return np.array(labels.tolist())  # scikit-learn's metrics refuse numbers held as objects
    return labels


def are_measurements(labels: NDArray[Any]) -> bool:
    """Whether the labels are too many different numbers to be classes."""
    if labels.dtype.kind not in "fiu":
        return False
    distinct = np.unique(labels)
    return len(distinct) > (10 if (distinct % 1).any() else max(20, len(labels) / 2))


def encode_labels(labels: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """The sorted classes, and each bag's index into them."""
    if "?" in _plain(labels, "labels").tolist():
        raise DataError("'?' marks a bag without a label; leave those out, as `labelled()` does.")
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise DataError(f"every training bag has the class '{classes[0]}'; two classes are needed.")
    if are_measurements(labels):
        raise DataError(
            f"the labels are {len(classes)} different numbers, which are measurements and not "
            f"classes. Use a regressor, such as AutoRegressor, or name them with {flag('target')}."
        )
    return classes, codes


def positive_is_first(classes: NDArray[Any], chosen: object, loaded_with: object) -> bool:
    """Whether the positive class is the first of two: as chosen, as loaded, or as named."""
    names = classes.tolist()
    if chosen is None:
        if len(names) != 2:
            return False
        if loaded_with is not None and str(loaded_with) in map(str, names):
            return str(loaded_with) == str(names[0])
        return evident_positive(*names) == 0
    matches = [chosen == name or str(chosen) == str(name) for name in names]
    if not any(matches):
        raise DataError(f"positive={chosen!r} is none of the classes {listing(classes)}.")
    if len(names) != 2:
        raise DataError("`positive` needs two classes; for one against the rest, fit y == it.")
    return matches[0]


def numeric_targets(labels: NDArray[Any]) -> Floats:
    targets = pd.to_numeric(pd.Series(_plain(labels, "targets")), errors="coerce").to_numpy(float)
    if not np.isfinite(targets).all():
        bag = np.argmin(np.isfinite(targets))
        raise DataError(f"the target of bag {bag} is '{labels[bag]}', which is not a number.")
    return targets


def _plain(labels: NDArray[Any], wanted: str) -> NDArray[Any]:
    if fields := labels.dtype.names:
        raise DataError(
            f"this takes {wanted}, but y holds records of {listing(fields)}. Use a method for "
            "survival, such as AutoSurvival."
        )
    return labels


def checked_weights(sample_weight: ArrayLike | None, n: int) -> Floats:
    if sample_weight is None:
        return np.ones(n)
    weights = np.asarray(without_tensors(sample_weight), dtype=float)
    if weights.shape != (n,) or not np.isfinite(weights).all() or (weights < 0).any():
        raise DataError(f"sample_weight must be {n} finite numbers, none negative.")
    if not weights.any():
        raise DataError("every sample_weight is zero; at least one weight must be above zero.")
    return weights


def unit_mean_weights(sample_weight: ArrayLike | None, n_bags: int) -> Floats:
    """Bag weights at mean 1, since C4.5, ADTree and the SVM depend on their scale."""
    weights = checked_weights(sample_weight, n_bags)
    return np.ones(n_bags) if np.ptp(weights) == 0 else weights / weights.mean()

"""Validate the labels, targets and weights that users give, and find the positive class.

Of two classes, the *positive* one is the class whose bags contain the key instances. Many methods
treat the two classes differently, so the choice matters. Unless the user makes it, the classes'
names may decide it. `tensor_to_array` converts a PyTorch tensor, and passes anything else through.
For survival, y is a structured array of *records*, each an event and a time.
"""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from miltool.core.bags import Bags, Floats, Ints, tensor_to_array
from miltool.core.errors import DataError, flag, quoted_list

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
_NEGATIVE = {"background", "control", "healthy", "negative", "none", "normal", "other", "rest"}
_FAVOURABLE = {"benign", "survivor", "wildtype", "wt"}  # "non-survivor" is not negative
_NEGATIONS = ("non", "not", "no", "in", "un")


def parse_labels(names: Iterable[str]) -> tuple[Label, ...]:
    """Return the labels that these class names stand for, all of one type.

    They are integers, booleans or floats if `str` gives every name back from its value. Otherwise,
    as with "007" or "+1", they stay text. So the name of a class is always `str(label)`.
    """
    names = tuple(names)
    for parse in (int, lambda name: name == "True", float):
        with suppress(ValueError):
            labels = tuple(map(parse, names))
            if tuple(map(str, labels)) == names and np.array(labels).dtype != object:
                return labels
    return names


def is_text(labels: NDArray[Any]) -> bool:
    """Return whether the labels are strings, whichever dtype holds them."""
    return pd.api.types.infer_dtype(labels) == "string"


def positive_by_name(first: object, second: object) -> int | None:
    """Return the position (0 or 1) of the positive label, or None if the names do not tell.

    Of two numbers the larger is positive.
    """
    names = [str(label).strip().lower() for label in (first, second)]
    try:
        return int(float(names[1]) > float(names[0]))
    except ValueError:
        is_positive = [_is_negative_of(names[1], names[0]), _is_negative_of(names[0], names[1])]
        return is_positive.index(True) if is_positive.count(True) == 1 else None


def _is_negative_of(negative: str, positive: str) -> bool:
    """Return whether the first name negates the second, or is one that is always negative."""
    if _NEGATIVE_TO_POSITIVE.get(negative) == positive or negative in _NEGATIVE:
        return True
    negative, positive = (re.sub(r"^is\b|[\W_]", "", name) for name in (negative, positive))
    if positive in _FAVOURABLE:
        return False
    return any(negative == prefix + positive for prefix in _NEGATIONS)


def check_bag_labels(y: ArrayLike, bags: Bags) -> NDArray[Any]:
    """Return y as an array, and raise unless it has one known value for each bag."""
    is_ragged = isinstance(y, list | tuple) and len({np.shape(item) for item in y}) > 1
    labels = np.empty(0) if is_ragged else np.asarray(tensor_to_array(y))
    if labels.dtype.names:  # survival records, which their task checks
        if labels.shape != (len(bags),):
            raise DataError(f"expected one record for each of {len(bags)} bags, not {labels.size}.")
        return labels
    if labels.shape != (len(bags),) or np.ndim(labels[0]):
        is_nested = is_ragged or any(map(np.ndim, labels.ravel()[:1]))
        is_per_instance = is_nested or labels.size == bags.n_instances
        expected = f"expected one label for each of {len(bags)} bags"
        if not is_per_instance or labels.shape == (len(bags), 1):
            raise DataError(f"{expected}, not shape {labels.shape}.")
        raise DataError(
            f"{expected}, not one for each instance. If a bag is positive when any instance is, "
            "pass [max(labels) for labels in y], or use from_frame(..., instance_labels=True)."
        )
    if pd.isna(labels).any():
        raise DataError(f"bag {np.argmax(pd.isna(labels))} has no label; leave it out of training.")
    if labels.dtype == object and not any(isinstance(label, str) for label in labels):
        return np.array(labels.tolist())  # scikit-learn's metrics refuse numbers held as objects
    return labels


def look_like_targets(labels: NDArray[Any]) -> bool:
    """Return whether the labels are too many different numbers to be classes."""
    if labels.dtype.kind not in "fiu":
        return False
    distinct = np.unique(labels)
    return len(distinct) > (10 if (distinct % 1).any() else max(20, len(labels) / 2))


def encode_labels(labels: NDArray[Any]) -> tuple[NDArray[Any], Ints]:
    """Return the sorted classes and each bag's *code*, which is its index into them."""
    _refuse_survival_records(labels, "labels")
    if "?" in labels.tolist():
        raise DataError("'?' marks a bag without a label; leave those out, as `labelled()` does.")
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        raise DataError(f"every training bag has the class '{classes[0]}'; two classes are needed.")
    if look_like_targets(labels):
        raise DataError(
            f"the labels are {len(classes)} different numbers, which are measurements and not "
            f"classes. Use a regressor, such as AutoRegressor, or name them with {flag('target')}."
        )
    return classes, codes


def positive_is_first(classes: NDArray[Any], positive: object, default_positive: object) -> bool:
    """Return whether the positive class is the first of two sorted classes.

    The positive class is `positive` if that is given, as a label or as its text. Next comes
    `default_positive`, the class that the bags were loaded with, if it is one of the two classes.
    Failing both, the names decide.
    """
    labels = classes.tolist()
    if positive is None:
        if len(labels) != 2:
            return False
        if default_positive is not None and str(default_positive) in map(str, labels):
            return str(default_positive) == str(labels[0])
        return positive_by_name(*labels) == 0
    matches = [positive == label or str(positive) == str(label) for label in labels]
    if not any(matches):
        raise DataError(f"positive={positive!r} is none of the classes {quoted_list(classes)}.")
    if len(labels) != 2:
        raise DataError(f"for one class against the rest, fit on `y == {positive!r}` instead.")
    return matches[0]


def numeric_targets(labels: NDArray[Any]) -> Floats:
    """Return the targets of a regression as floats, and raise unless all are finite numbers."""
    _refuse_survival_records(labels, "targets")
    targets = pd.to_numeric(pd.Series(labels), errors="coerce").to_numpy(float)
    if not np.isfinite(targets).all():
        bag = np.argmin(np.isfinite(targets))
        raise DataError(f"the target of bag {bag} is '{labels[bag]}', which is not a number.")
    return targets


def _refuse_survival_records(labels: NDArray[Any], expected: str) -> None:
    """Raise if y holds survival records. `expected` is the noun for what y should hold."""
    if fields := labels.dtype.names:
        raise DataError(
            f"this takes {expected}, but y holds records of {quoted_list(fields)}. Use a method "
            "for survival, such as AutoSurvival."
        )


def check_weights(sample_weight: ArrayLike | None, n: int) -> Floats:
    """Return `n` weights as floats, all 1 for None. Raise if any is negative or all are 0."""
    if sample_weight is None:
        return np.ones(n)
    weights = np.asarray(tensor_to_array(sample_weight), dtype=float)
    if weights.shape != (n,) or not np.isfinite(weights).all() or (weights < 0).any():
        raise DataError(f"sample_weight must be {n} finite numbers, none negative.")
    if not weights.any():
        raise DataError("every sample_weight is zero; at least one weight must be above zero.")
    return weights


def unit_mean_weights(sample_weight: ArrayLike | None, n_bags: int) -> Floats:
    """Return the weights scaled to mean 1, since C4.5, ADTree and the SVM depend on their scale."""
    weights = check_weights(sample_weight, n_bags)
    return np.ones(n_bags) if np.ptp(weights) == 0 else weights / weights.mean()

"""Makes a user's function a metric like any other, for tables, intervals, tests and tuning.

Nothing is known of such a function, so it is treated as a metric of ranks: it never gets the scores
of two models together, and the order of the bags never decides a tie.
"""

import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from miltool.core.errors import ConfigError, MiltoolError
from miltool.core.metrics import METRICS, WITHIN, Array, Metric, own_metric

MetricFunction = Callable[[Any, Any], float]
_MAX_ORDERS = 100  # over which a function that breaks ties by position is averaged
_TAKEN = re.compile(  # by the columns of folds.csv, and by the other files of a run
    "method|dataset|repeat|fold|n_train|n_test|folds|predictions|instances|tuning|choices"
    "|confusion|classes|subgroups|differences|ratios|summary|comparison|populations|methods"
    rf"|curves.*|selection|con|prn|aux|nul|.*_(std|interval)|.*{WITHIN}"
)


def register_metric(name: str, function: MetricFunction, higher_is_better: bool = True) -> None:
    """Register your metric under a name that you can use in configs, `metrics` and `tuning`.

    The tables show the values exactly as your function returns them. The metric gets the same
    confidence intervals and tests as any other metric. You can open saved results without
    registering the function again.

    Parameters
    ----------
    name : str
        The name of the metric. It has up to 60 ASCII letters, digits and underscores, starts with a
        letter, and is not a built-in name. Registering a name again replaces its function.
    function : callable
        A function `function(y_true, y_score)` that returns one number for the bags of a test fold
        or a test set. Its arguments depend on the task.

        With two classes, `y_true` holds 0 and 1, and a value above 0 in `y_score` predicts the
        positive class, 1. With more classes, `y_true` holds each bag's index into the sorted
        classes, counted from 0, and `y_score` has one column of probabilities per class.

        For regression, `y_true` holds the targets and `y_score` holds the predictions. For
        survival, `y_true` is a structured array with the fields "event" and "time", and `y_score`
        holds the predicted risks.
    higher_is_better : bool, default=True
        Whether higher values are better. Pass False for an error or a cost.

    Examples
    --------
    >>> import miltool
    >>> def enrichment(y_true, y_score):
    ...     top = y_score.argsort()[::-1][: max(len(y_true) // 10, 1)]
    ...     return y_true[top].mean() / y_true.mean()
    >>> miltool.register_metric("enrichment", enrichment)
    >>> bags = [[[centre + step / 10], [centre]] for centre in (0, 5) for step in range(4)]
    >>> data = bags, [0] * 4 + [1] * 4
    >>> miltool.compare(data, "minb", 2, 1, jobs=1, metrics="enrichment").table()
            data
    method
    minb     2.0
    """
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z]\w{0,59}", name, re.ASCII):
        raise ConfigError(f"{name!r} cannot be a metric's name; use letters, digits and _.")
    lowered = name.lower()  # as some systems take the names of files
    is_built_in = lowered in METRICS and not METRICS[lowered].is_own
    has_twin = any(other != name and other.lower() == lowered for other in METRICS.registered)
    if is_built_in or has_twin or _TAKEN.fullmatch(lowered):
        raise ConfigError(f"the name '{name}' is taken; choose another for your metric.")
    if not callable(function):
        raise ConfigError(f"register_metric takes a function(y_true, y_score), not {function!r}.")
    if not isinstance(higher_is_better, bool | np.bool_):
        raise ConfigError(f"higher_is_better must be True or False, not {higher_is_better!r}.")
    by_fold = partial(_mean_over_folds, partial(_call, name, function))
    METRICS.registered[name] = own_metric(name, bool(higher_is_better), by_fold)


def metrics_of_tuning(method: Any) -> list[Metric]:
    """Return the user's metrics by which any part of a bag method tunes itself."""
    parts = (part for part in method.all_estimators() if getattr(part, "uses_own_metric", False))
    return [METRICS.registered[part.metric] for part in parts]


def _mean_over_folds(
    function: MetricFunction, y_true: Array, y_score: Array, folds: Array | None
) -> float:
    """Return the function's mean over the folds on which it has a value, weighted by their sizes.

    It is NaN if every fold is a single bag. `y_score` is `Predictions.ranking_values`, of which the
    real part has the probabilities.
    """
    masks = [slice(None)] if folds is None else [folds == fold for fold in np.unique(folds)]
    if len(masks) >= len(y_true):
        return np.nan
    values = np.array([_on_one_fold(function, y_true[mask], y_score.real[mask]) for mask in masks])
    sizes = np.array([len(y_true[mask]) for mask in masks])
    has_value = np.isfinite(values)
    return (
        float(np.average(values[has_value], weights=sizes[has_value])) if any(has_value) else np.nan
    )


def _on_one_fold(function: MetricFunction, y_true: Array, y_score: Array) -> float:
    """Return the function's value, or NaN if it refuses bags of one outcome, as an AUC must."""
    if (y_true != y_true[:1]).any():
        return _with_fair_ties(function, y_true, y_score)
    with suppress(MiltoolError), warnings.catch_warnings(action="ignore"):
        return function(y_true.copy(), y_score.copy())
    return np.nan


def _with_fair_ties(function: MetricFunction, y_true: Array, y_score: Array) -> float:
    """Return the function's value, or its mean over many orders if that of tied bags matters.

    Files often list the positive bags first. A function that takes the first of tied bags would
    then rate a constant score as perfect.
    """
    order = np.argsort(y_true, kind="stable")
    value = function(y_true.copy(), y_score.copy())  # it may change its arguments
    if all(len(np.unique(column)) == len(y_true) for column in np.atleast_2d(y_score.T)):
        return value
    extremes = [function(y_true[rows], y_score[rows]) for rows in (order, order[::-1])]
    if np.allclose(extremes, value, rtol=1e-9, atol=0, equal_nan=True):
        return value
    shuffled = np.random.default_rng(0).permutation(order)
    shifts = np.unique(np.arange(_MAX_ORDERS) * len(order) // _MAX_ORDERS)
    orders = (np.roll(shuffled, shift) for shift in shifts)  # a bag comes to every place alike
    return float(np.mean([function(y_true[rows], y_score[rows]) for rows in orders]))


def _call(name: str, function: MetricFunction, y_true: Array, y_score: Array) -> float:
    """Return the function's value as a float, and raise any failure as an error that names it."""
    try:
        value = function(y_true, y_score)
    except (Exception, SystemExit) as error:
        given = f"{len(y_true)} bags, with scores of shape {y_score.shape}"
        problem = f"{type(error).__name__}: {error}"
        hint = " (With two classes, `y_score` is a signed score: the class is `y_score > 0`.)"
        hint = hint if y_true.dtype.kind in "iu" and y_score.ndim == 1 else ""
        raise MiltoolError(f"the metric '{name}' failed on {given}: {problem}{hint}") from error
    if np.ndim(value) or np.asarray(value).dtype.kind not in "biuf":
        raise MiltoolError(f"the metric '{name}' must return one number, not {value!r:.60}.")
    return float(value)

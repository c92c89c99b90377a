"""Permutation importance (Breiman 2001) of features and covariates, for `Model.importance`.

Whole bags are permuted: each bag takes one feature's values from another bag, its *donor*. That
keeps how the feature varies within a bag, which shuffling the instances would not. A *covariate*
describes a whole bag, as a patient's age does. The jackknife leaves out one *block* of bags at a
time. `flag` spells an option as the user would write it.

`bags.file` is set if the bags lie on disk, and `bags.is_large` if they are too large to load whole.
`bags.spread` repeats each bag's value for its instances, and `bags.offsets` has the row at which
each bag starts. A *cell* in `limits` is one value of one instance.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from miltool.core import limits
from miltool.core.bags import Bags, Floats, Ints
from miltool.core.caching import cache_scope
from miltool.core.errors import DataError, MiltoolError, did_you_mean, flag, warn
from miltool.core.metrics import METRICS, Predictions, scaled_metrics
from miltool.datasets.dataset import Dataset
from miltool.models.jackknife import jackknife_metrics, standard_error, t_test
from miltool.models.outputs import make_predictions, predict_outputs
from miltool.models.skewed_targets import skew_factor

_JACKKNIFE_BLOCKS = 30


def select_inputs(
    features: Sequence[str], covariates: Sequence[str], requested: Sequence[str], bags: Bags
) -> tuple[dict[str, int], list[str]]:
    """Return what to permute: the features' column indices by name, and the covariates' names.

    They are the `requested` ones or else all, but only the covariates if the features are too many.
    """
    if unknown := [name for name in requested if name not in (*features, *covariates)]:
        hint = did_you_mean(unknown[0], [*covariates, *features])
        raise MiltoolError(f"the model has no feature '{unknown[0]}'. {hint}")
    is_too_much = len(features) > limits.MAX_PERMUTED_FEATURES or bool(bags.file and bags.is_large)
    if covariates and is_too_much and not requested:
        reason = "the features are too many or too large to permute"
        warn(f"only the covariates are ranked, as {reason}.")
        return {}, list(covariates)
    selected = set(requested or [*features, *covariates])
    columns = {name: column for column, name in enumerate(features) if name in selected}
    check_feature_count(len(columns))
    return columns, [name for name in covariates if name in selected]


def check_feature_count(n_features: int) -> None:
    """Raise DataError if these are too many features to permute one by one."""
    if n_features > limits.MAX_PERMUTED_FEATURES:
        raise DataError(
            f"{n_features} features pass the limit of {limits.MAX_PERMUTED_FEATURES}, as each takes"
            f" several passes over the bags. Name some with {flag('feature')}. The single "
            "dimensions of an embedding tell little; `explain` shows the instances that matter."
        )


def permutation_importance(
    estimator: Any,
    data: Dataset,
    columns: dict[str, int],
    covariates: Sequence[str],
    metric: str,
    n_repeats: int,
    on_progress: Callable[[int, int], None],
) -> pd.DataFrame:
    """Return how much worse the metric gets when each feature or covariate is permuted.

    The table has the columns "feature", "importance", and "low" and "high" for a 95% jackknife
    interval, with the most important first. `columns` maps the features' names to their indices.
    `on_progress` gets the number done and the total. `skew_factor` widens the interval if the
    metric is a regression error and the targets are skewed. Rounding the losses to 12 decimals
    removes rounding errors.
    """
    if len(data.bags) < 2:
        raise DataError("there is only one bag, and none to swap its values with.")
    if columns:
        _check_work_limit(data.bags, len(columns) * n_repeats)
    with cache_scope():  # the instances are then scored once for all covariates
        before = _jackknife_scores(metric, _predict_copies(estimator, data, data.bags, 1))
        if np.isnan(before[0]):
            title = METRICS[metric].title
            raise DataError(f"these bags give no {title}; choose another with {flag('metric')}.")
        by_covariate = list(_permute_covariates(estimator, data, covariates, n_repeats))
    rows: list[tuple[Any, ...]] = []
    total, sign = len(columns) + len(covariates), 1 if METRICS[metric].lower_is_better else -1
    on_progress(0, total)
    by_feature = _permute_features(estimator, data, columns, n_repeats)
    for name, repeats in chain(by_covariate, by_feature):
        losses = sign * (_jackknife_scores(metric, repeats) - before).round(12) + 0.0  # never -0.0
        error = float(standard_error(losses[1:])) * skew_factor(metric, data.y)
        test = t_test(losses[0], error, df=len(losses) - 2)  # `difference` is losses[0]
        rows.append((name, test.difference, test.low, test.high))
        on_progress(len(rows), total)
    table = pd.DataFrame(rows, columns=["feature", "importance", "low", "high"])
    return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def _permute_features(
    estimator: Any, data: Dataset, columns: dict[str, int], n_repeats: int
) -> Iterator[tuple[str, list[Predictions]]]:
    """Yield each feature's name, with the predictions after each of its permutations."""
    if not columns:
        return
    bags, rng = data.bags.loaded(), np.random.default_rng(0)  # the bags in memory, as float64
    donor_rows = [_donor_rows(bags, rng) for _ in range(n_repeats)]
    batch_size = max(1, limits.CHUNK_CELLS // bags.instances.size)  # as each call has an overhead
    for name, column in columns.items():
        repeats = []
        for start in range(0, n_repeats, batch_size):
            batch = donor_rows[start : start + batch_size]
            repeats += _predict_copies(estimator, data, _permuted(bags, column, batch), len(batch))
        yield name, repeats


def _permute_covariates(
    estimator: Any, data: Dataset, names: Sequence[str], n_repeats: int
) -> Iterator[tuple[str, list[Predictions]]]:
    """Yield each covariate's name, with the predictions after each of its permutations."""
    table: Any = data.bags.covariates
    rng = np.random.default_rng(0)
    permutations = [_donor_bags(len(data.bags), rng) for _ in range(n_repeats)]
    for name in names:
        repeats = []
        for donors in permutations:
            permuted = table.assign(**{name: table[name].array.take(donors)})
            repeats += _predict_copies(estimator, data, data.bags.with_covariates(permuted), 1)
        yield f"{name} (covariate)" if name in data.bags.feature_names else name, repeats


def _check_work_limit(bags: Bags, n_passes: int) -> None:
    """Raise DataError if the bags do not fit in memory, or so many passes would take too long."""
    bags.refuse_if_large("their features cannot be permuted there")
    if (n_values := n_passes * bags.n_instances * bags.n_features) > limits.MAX_PERMUTED_CELLS:
        raise DataError(
            f"{n_passes} passes over these bags would read {n_values:.1e} values, and the limit is "
            f"{limits.MAX_PERMUTED_CELLS:.1e}. Name fewer with {flag('feature')}, or lower "
            f"{flag('repeats')} or {flag('max_instances')}."
        )


def _donor_bags(n_bags: int, rng: np.random.Generator) -> Ints:
    """Return a random permutation in which no bag keeps its place."""
    order = rng.permutation(n_bags)
    return np.roll(order, 1)[np.argsort(order)]


def _donor_rows(bags: Bags, rng: np.random.Generator) -> Ints:
    """Return for each instance the row of a random instance in its bag's donor.

    A bag that is larger than its donor takes some rows more than once.
    """
    bag_index = bags.spread(np.arange(len(bags)))
    donor = _donor_bags(len(bags), rng)[bag_index]
    shuffled_within_bags = np.lexsort([rng.random(len(bag_index)), bag_index])
    position = np.arange(len(bag_index)) - bags.offsets[bag_index]
    return shuffled_within_bags[bags.offsets[donor] + position % bags.sizes[donor]]


def _permuted(bags: Bags, column: int, donor_rows: list[Ints]) -> Bags:
    """Return one copy of the bags for each of `donor_rows`, with that column from those rows.

    The copies keep `bags.features`, the columns' names and categories.
    """
    n_copies = len(donor_rows)
    instances = np.tile(bags.instances, (n_copies, 1))
    instances[:, column] = bags.instances[np.concatenate(donor_rows), column]
    covariates = None if bags.covariates is None else pd.concat([bags.covariates] * n_copies)
    return Bags(instances, np.tile(bags.sizes, n_copies), bags.features, covariates=covariates)


def _predict_copies(estimator: Any, data: Dataset, bags: Bags, n_copies: int) -> list[Predictions]:
    """Predict `bags`, which are consecutive copies of those of `data`, and split by copy."""
    outputs: Any = predict_outputs(estimator, bags, data.class_names)
    parts = {name: np.split(array, n_copies) for name, array in outputs.items()}
    by_copy: Any = [{name: parts[name][copy] for name in parts} for copy in range(n_copies)]
    return [make_predictions(data, slice(None), copy_outputs) for copy_outputs in by_copy]


def _jackknife_scores(metric: str, repeats: Sequence[Predictions]) -> Floats:
    """Return the metric on all bags and then without each block of them, as means over repeats.

    The values are scaled as tables show them, such as percentages.
    """
    on_all_bags = [scaled_metrics([metric], repeat) for repeat in repeats]
    by_block = [jackknife_metrics([metric], repeat, _JACKKNIFE_BLOCKS)[:, 0] for repeat in repeats]
    return np.hstack([on_all_bags, by_block]).mean(axis=0)

"""Permutation importance (Breiman 2001), with whole bags as the units that are permuted."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from miltool.core import limits
from miltool.core.bags import Bags, Ints
from miltool.core.errors import DataError, MiltoolError, flag, suggestion, warn
from miltool.core.metrics import METRICS, Predictions, shown
from miltool.core.sharing import sharing
from miltool.datasets.dataset import Dataset
from miltool.models.answers import answers_of, evidence_of
from miltool.models.jackknife import standard_error, t_test, without_each
from miltool.models.tails import skew_allowance

_PARTS = 30  # of the bags, for the jackknife
_Trials = Iterator[tuple[str, list[Predictions]]]  # by name, what each permutation leads to


def chosen_inputs(
    features: Sequence[str], covariates: Sequence[str], wanted: Sequence[str], bags: Bags
) -> tuple[dict[str, int], list[str]]:
    """The features' columns by name, and the covariates: those `wanted`, or all that can be."""
    for name in (name for name in wanted if name not in (*features, *covariates)):
        hint = suggestion(name, [*covariates, *features])
        raise MiltoolError(f"the model has no feature '{name}'. {hint}")
    is_too_much = len(features) > limits.MAX_PERMUTED_FEATURES or bool(bags.file and bags.is_large)
    if covariates and is_too_much and not wanted:
        warn(
            "only the covariates are ranked, as the features are too many or too large to permute."
        )
        return {}, list(covariates)
    columns = {name: at for at, name in enumerate(features) if name in wanted or not wanted}
    refuse_many_features(len(columns))
    return columns, [name for name in covariates if name in wanted or not wanted]


def refuse_many_features(count: int) -> None:
    if count > limits.MAX_PERMUTED_FEATURES:
        raise DataError(
            f"{count} features pass the limit of {limits.MAX_PERMUTED_FEATURES}, as each takes "
            f"several passes over the bags. Name some with {flag('feature')}. The single "
            "dimensions of an embedding tell little; `explain` shows the instances that matter."
        )


def permutation_importance(
    estimator: Any,
    data: Dataset,
    columns: dict[str, int],
    covariates: Sequence[str],
    metric: str,
    repeats: int,
    on_progress: Callable[[int, int], None],
) -> pd.DataFrame:
    """How much worse the metric gets when each bag has another bag's values of one feature.

    That keeps how a feature varies within a bag, which shuffling the instances would not.
    """
    if len(data.bags) < 2:
        raise DataError("there is only one bag, and none to swap its values with.")
    if columns:
        _refuse_much_work(data.bags, len(columns) * repeats)
    with sharing():  # the instances are then scored once for all covariates
        before = _figures(metric, _evidence(estimator, data, data.bags, 1))
        if np.isnan(before[0]):
            title = METRICS[metric].title
            raise DataError(f"these bags give no {title}; choose another with {flag('metric')}.")
        by_covariate = list(_by_covariate(estimator, data, covariates, repeats))
    rows: list[tuple[Any, ...]] = []
    on_progress(0, count := len(columns) + len(covariates))
    for name, after in chain(by_covariate, _by_feature(estimator, data, columns, repeats)):
        sign = 1 if METRICS[metric].lower_is_better else -1
        loss, *left_out = sign * (_figures(metric, after) - before).round(12) + 0.0
        error = float(standard_error(np.array(left_out))) * skew_allowance(metric, data.y)
        rows.append((name, *t_test(loss, error, len(left_out) - 1)[:3]))
        on_progress(len(rows), count)
    table = pd.DataFrame(rows, columns=["feature", "importance", "low", "high"])
    return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def _by_feature(estimator: Any, data: Dataset, columns: dict[str, int], repeats: int) -> _Trials:
    if not columns:
        return
    bags, random = data.bags.loaded(), np.random.default_rng(0)
    donors = [_donor_rows(bags, random) for _ in range(repeats)]
    together = max(1, limits.CHUNK_CELLS // bags.instances.size)  # as a call has its own cost
    batches = [donors[start : start + together] for start in range(0, repeats, together)]
    for name, column in columns.items():
        copies = ((_permuted(bags, column, batch), len(batch)) for batch in batches)
        yield name, [one for pair in copies for one in _evidence(estimator, data, *pair)]


def _by_covariate(estimator: Any, data: Dataset, names: Sequence[str], repeats: int) -> _Trials:
    table: Any = data.bags.covariates
    random = np.random.default_rng(0)
    donors = [_donors(len(data.bags), random) for _ in range(repeats)]
    for name in names:
        tables = (table.assign(**{name: table[name].array.take(donor)}) for donor in donors)
        copies = map(data.bags._with_covariates, tables)
        shown = f"{name} (covariate)" if name in data.bags.feature_names else name
        yield shown, [one for bags in copies for one in _evidence(estimator, data, bags, 1)]


def _refuse_much_work(bags: Bags, passes: int) -> None:
    bags.refuse_if_large("their features cannot be permuted there")
    if (cells := passes * bags.n_instances * bags.n_features) > limits.MAX_PERMUTED_CELLS:
        raise DataError(
            f"{passes} passes over these bags would read {cells:.1e} values, and the limit is "
            f"{limits.MAX_PERMUTED_CELLS:.1e}. Name fewer with {flag('feature')}, or lower "
            f"{flag('repeats')} or {flag('max_instances')}."
        )


def _donors(n_bags: int, random: np.random.Generator) -> Ints:
    """For each bag, another."""
    order = random.permutation(n_bags)
    return np.roll(order, 1)[np.argsort(order)]


def _donor_rows(bags: Bags, random: np.random.Generator) -> Ints:
    """For each instance, one of another bag. A larger bag takes some of its donor's twice."""
    donor, owner = _donors(len(bags), random), bags.spread(np.arange(len(bags)))
    shuffled = np.lexsort([random.random(len(owner)), owner])
    place = np.arange(len(owner)) - bags.offsets[owner]
    return shuffled[bags.offsets[donor[owner]] + place % bags.sizes[donor[owner]]]


def _permuted(bags: Bags, column: int, donors: list[Ints]) -> Bags:
    """The bags once for each of the donors, one copy after the other."""
    instances = np.tile(bags.instances, (len(donors), 1))
    instances[:, column] = bags.instances[np.concatenate(donors), column]
    covariates = None if bags.covariates is None else pd.concat([bags.covariates] * len(donors))
    return Bags(instances, np.tile(bags.sizes, len(donors)), bags.features, covariates=covariates)


def _evidence(estimator: Any, data: Dataset, bags: Bags, copies: int) -> list[Predictions]:
    answers: Any = answers_of(estimator, bags, data.class_names)
    parts: Any = zip(*(np.split(one, copies) for one in answers.values()), strict=True)
    return [evidence_of(data, slice(None), dict(zip(answers, one, strict=True))) for one in parts]  # type: ignore[arg-type]


def _figures(metric: str, copies: Sequence[Predictions]) -> Any:
    """The metric on all bags and then without each part of them, as means over the copies."""
    each = [[*shown([metric], one), *without_each([metric], one, _PARTS)[:, 0]] for one in copies]
    return np.mean(each, axis=0)

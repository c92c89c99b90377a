"""Permutation importance (Breiman 2001), with whole bags as the units that are permuted."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from miltool.core import limits
from miltool.core.bags import Bags, Ints
from miltool.core.errors import DataError, flag
from miltool.core.metrics import METRICS, Evidence, shown
from miltool.datasets.dataset import Dataset
from miltool.models.answers import answers_of, evidence_of
from miltool.models.jackknife import standard_error, t_test, without_each

_PARTS = 30  # of the bags, for the jackknife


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
    metric: str,
    repeats: int,
    on_progress: Callable[[int, int], None],
) -> pd.DataFrame:
    """How much worse the metric gets when each bag has another bag's values of one feature.

    That keeps how a feature varies within a bag, which shuffling the instances would not.
    """
    _refuse_much_work(data.bags, len(columns) * repeats)
    bags, random = data.bags.loaded(), np.random.default_rng(0)
    donors = [_donor_rows(bags, random) for _ in range(repeats)]
    before = _figures(metric, _evidence(estimator, data, bags, 1))
    if np.isnan(before[0]):
        title = METRICS[metric].title
        raise DataError(f"these bags give no {title}; choose another with {flag('metric')}.")
    together = max(1, limits.CHUNK_CELLS // bags.instances.size)  # as a call has its own cost
    batches = [donors[start : start + together] for start in range(0, repeats, together)]
    rows: list[tuple[Any, ...]] = []
    for name, column in columns.items():
        on_progress(len(rows), len(columns))
        after = [
            evidence
            for batch in batches
            for evidence in _evidence(estimator, data, _permuted(bags, column, batch), len(batch))
        ]
        sign = 1 if METRICS[metric].lower_is_better else -1
        loss, *left_out = sign * (_figures(metric, after) - before).round(12) + 0.0
        error = float(standard_error(np.array(left_out)))
        rows.append((name, *t_test(loss, error, len(left_out) - 1)[:3]))
    on_progress(len(rows), len(columns))
    table = pd.DataFrame(rows, columns=["feature", "importance", "low", "high"])
    return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True)


def _refuse_much_work(bags: Bags, passes: int) -> None:
    if len(bags) < 2:
        raise DataError("there is only one bag, and none to swap its values with.")
    bags.refuse_if_large("their features cannot be permuted there")
    if (cells := passes * bags.n_instances * bags.n_features) > limits.MAX_PERMUTED_CELLS:
        raise DataError(
            f"{passes} passes over these bags would read {cells:.1e} values, and the limit is "
            f"{limits.MAX_PERMUTED_CELLS:.1e}. Name fewer with {flag('feature')}, or lower "
            f"{flag('repeats')} or {flag('max_instances')}."
        )


def _donor_rows(bags: Bags, random: np.random.Generator) -> Ints:
    """For each instance, one of another bag. A larger bag takes some of its donor's twice."""
    order = random.permutation(len(bags))
    donor = np.roll(order, 1)[np.argsort(order)]
    owner = bags.spread(np.arange(len(bags)))
    shuffled = np.lexsort([random.random(len(owner)), owner])
    place = np.arange(len(owner)) - bags.offsets[owner]
    return shuffled[bags.offsets[donor[owner]] + place % bags.sizes[donor[owner]]]


def _permuted(bags: Bags, column: int, donors: list[Ints]) -> Bags:
    """The bags once for each of the donors, one copy after the other."""
    instances = np.tile(bags.instances, (len(donors), 1))
    instances[:, column] = bags.instances[np.concatenate(donors), column]
    return Bags(instances, np.tile(bags.sizes, len(donors)), bags.features)


def _evidence(estimator: Any, data: Dataset, bags: Bags, copies: int) -> list[Evidence]:
    answers: Any = answers_of(estimator, bags, data.classes)
    parts: Any = zip(*(np.split(one, copies) for one in answers.values()), strict=True)
    return [evidence_of(data, slice(None), dict(zip(answers, one, strict=True))) for one in parts]  # type: ignore[arg-type]


def _figures(metric: str, copies: Sequence[Evidence]) -> Any:
    """The metric on all bags and then without each part of them, as means over the copies."""
    each = [[*shown([metric], one), *without_each([metric], one, _PARTS)[:, 0]] for one in copies]
    return np.mean(each, axis=0)

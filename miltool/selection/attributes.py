"""Selects among the attributes of bags' instances."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone

from miltool.core.bags import Bags, Floats
from miltool.core.errors import DataError, flag
from miltool.core.tasks import Task
from miltool.selection.discretisation import MAX_STATES
from miltool.selection.mrmr import CORRELATION_CRITERIA, MRMR


def fit_selector(
    task: Task,
    selector: MRMR,
    bags: Bags,
    y: NDArray[Any],
    weights: Floats,
    nominal: ArrayLike = (),
) -> MRMR:
    """A fitted copy. An instance takes its bag's label and an equal share of its bag's weight."""
    groups = np.arange(len(bags)) if bags.groups is None else bags.groups
    return clone(selector).fit(
        bags.instances,
        bags.spread(task.for_selection(y, weights)),
        bags.instance_weights(weights),
        groups=bags.spread(groups),
        nominal=nominal,
        numeric=not task.has_classes,
    )


def rank_attributes(task: Task, selector: MRMR, bags: Bags, y: NDArray[Any]) -> pd.DataFrame:
    """The selected attributes of bags as they were read, with gaps and nominal attributes.

    Categories have no correlation, so for fcd and fcq each of three or more is a 0/1 feature.
    """
    names = bags.feature_names
    sources = list(range(bags.n_features))
    nominal = _categories_shown(bags)
    if selector.criterion in CORRELATION_CRITERIA and any(len(n) > 2 for n in nominal.values()):
        bags, names, sources = _with_indicators(bags, nominal)
        nominal = {}
    fitted = fit_selector(task, selector, bags, y, np.ones(len(bags)), list(nominal))
    ranked = {
        "name": [names[column] for column in fitted.ranking_],
        "index": [sources[column] for column in fitted.ranking_],
        "relevance": fitted.relevance_,
        "redundancy": fitted.redundancy_,
        "score": fitted.scores_,
    }
    return pd.DataFrame(ranked, pd.RangeIndex(1, len(fitted.ranking_) + 1, name="rank"))


def _categories_shown(bags: Bags) -> dict[int, dict[int, str]]:
    """For each nominal column, the codes that occur, with their names."""
    shown = {}
    for column, feature in enumerate(bags.features or ()):
        if feature.categories is not None:
            codes = np.unique(bags.instances[:, column])
            shown[column] = {int(code): feature.categories[int(code)] for code in codes[codes >= 0]}
            if len(shown[column]) > MAX_STATES:
                raise DataError(
                    f"feature '{feature.name}' has {len(shown[column])} categories, "
                    f"too many to rank; leave it out with {flag('ignore')}."
                )
    return shown


def _with_indicators(
    bags: Bags, nominal: dict[int, dict[int, str]]
) -> tuple[Bags, list[str], list[int]]:
    columns = []
    for source, (name, values) in enumerate(zip(bags.feature_names, bags.instances.T, strict=True)):
        if len(nominal.get(source, ())) <= 2:
            columns.append((name, source, values))
            continue
        columns += [
            (f"{name}={category}", source, np.where(np.isnan(values), np.nan, values == code))
            for code, category in nominal[source].items()
        ]
    names, sources, instances = map(list, zip(*columns, strict=True))
    return bags.with_instances(np.column_stack(instances)), names, sources

"""The site check: finds the columns that describe bags, such as the site, and predict the outcome.

Instances can tell a site by its scanner or its stain. If the sites also differ in the outcome, a
method then scores well without having learnt anything of the disease. It cannot do so among the
bags of one site, so a run also compares bags within the values of such a *confounder*.

Only the columns of the options `subgroup` and `stratify` are checked. The check chooses how methods
are judged, and no method ever sees its result.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import chdtrc  # the survival function of χ²

from miltool.core.bags import Ints
from miltool.core.tasks import Task
from miltool.datasets.dataset import Dataset

_ALPHA = 0.05


def find_confounders(data: Dataset, in_training: Iterable[str] = ()) -> pd.DataFrame:
    """Return the bags' values of each column that varies among them and predicts the outcome.

    The columns `in_training` count too. They predicted it among separate training bags, where a
    method would have learnt that.
    """
    known, found = {name.casefold() for name in in_training}, {}
    for name, values in _candidates(data).items():
        is_known = name.casefold() in known and len(set(values)) > 1
        if is_known or association_p(data.task_type, values, data.y, data.bags.groups) < _ALPHA:
            found[name] = values
    return pd.DataFrame(found)


def stratum_codes(confounders: pd.DataFrame) -> Ints | None:
    """Return a code from 0 for each bag's combination of values; None without any confounder."""
    if confounders.empty:
        return None
    return np.asarray(confounders.groupby(list(confounders)).ngroup(), np.intp)


def association_p(task: Task, values: NDArray[Any], y: NDArray[Any], groups: Any = None) -> float:
    """Return the p-value of the test that the outcome is the same for all of a column's values.

    That is Pearson's χ² test for classes, Kruskal and Wallis's test for a target, and the log-rank
    test (with the variance of permutation) for survival. Each measures how much of the variance
    lies between the values: of the classes' indicators, the ranks, or the martingale residuals.
    The bags of a value count for less if they are in `groups` with like outcomes.
    """
    if task.has_classes:
        outcome = pd.get_dummies(y, dtype=float)
        scale, n_free = np.sqrt(outcome.mean()), outcome.shape[1] - 1
    else:
        outcome = pd.DataFrame(task.selection_target(y, np.ones(len(y))))
        outcome = outcome if task.has_times else outcome.rank()
        scale, n_free = outcome.std(), 1
    scores = (outcome - outcome.mean()) / scale
    means, sizes = scores.groupby(values).mean(), scores.groupby(values).size().astype(float)
    if groups is not None:
        sizes /= _design_effects(scores, values, groups)
    deviations = means.to_numpy() - np.average(means, axis=0, weights=sizes)
    statistic, df = sizes @ np.square(deviations).sum(axis=1), n_free * (len(means) - 1)
    return float(np.nan_to_num(chdtrc(df, statistic), nan=1)) if df else 1.0


def _design_effects(scores: pd.DataFrame, values: NDArray[Any], groups: Any) -> pd.Series:
    """Return the factor by which groups raise the variance of each value's mean score."""
    of_groups = (scores.groupby([values, groups]).sum() ** 2).sum(axis=1).groupby(level=0).sum()
    return (of_groups / (scores**2).sum(axis=1).groupby(values).sum()).fillna(1).clip(lower=1)


def _candidates(data: Dataset) -> dict[str, NDArray[Any]]:
    """Return each bag's value, as text, of the columns to check. The outcome's own are not."""
    columns = data.bag_columns
    values = {name: columns.table[name].to_numpy() for name in columns.subgroups}
    if columns.stratify and columns.stratify not in values:
        cells, strata = columns.table[columns.stratify].to_numpy(), columns.strata()
        is_cut_into_ranges = len(set(strata)) < len(set(cells))
        ranges = np.array([f"range {code + 1}" for code in strata], object)
        values[columns.stratify] = ranges if is_cut_into_ranges else cells
    of_outcome = {data.roles.get(option) for option in ("label", "target", "time", "event")}
    return {name: column for name, column in values.items() if name not in of_outcome}

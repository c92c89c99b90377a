"""mRMR feature selection on bags, for which each instance is a row with its bag's label.

It serves the methods that select features before they fit, and the command `miltool select`. A
*nominal* feature is one whose values are codes of categories. `bags.spread` repeats a bag's value
for each of its instances. A `Task` is classification, regression or survival, and its
`selection_target` gives the classes or numbers against which the features are ranked.
"""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import clone

from miltool.core.bags import Bags, Floats
from miltool.core.errors import DataError, flag
from miltool.core.tasks import Task
from miltool.selection.discretisation import MAX_STATES
from miltool.selection.mrmr import CORRELATION_CRITERIA, MRMR


def fit_selector(
    task: Task, selector: MRMR, bags: Bags, y: np.ndarray, weights: Floats, nominal: ArrayLike = ()
) -> MRMR:
    """Return a copy of the selector, fitted on the instances of the bags.

    An instance takes its bag's label and an equal share of its bag's weight. `nominal` lists the
    indices of the nominal features. `numeric` tells the selector that the target is a number.
    `groups`, such as patients, stay together in any folds that the selector makes.
    """
    groups = np.arange(len(bags)) if bags.groups is None else bags.groups
    return clone(selector).fit(
        bags.instances,
        bags.spread(task.selection_target(y, weights)),
        bags.instance_weights(weights),
        groups=bags.spread(groups),
        nominal=nominal,
        numeric=not task.has_classes,
    )


def rank_features(task: Task, selector: MRMR, bags: Bags, y: np.ndarray) -> pd.DataFrame:
    """Return a table of the selected features, best first, with their relevance and redundancy.

    The bags are as they were read, so they may have missing values and nominal features. Categories
    have no correlation, so for the criteria that use correlation, a feature with three or more
    categories becomes one 0/1 feature for each. The column `index` is the position of the original
    feature.
    """
    names = bags.feature_names
    source_columns = list(range(bags.n_features))
    nominal = _observed_categories(bags)
    if selector.criterion in CORRELATION_CRITERIA and any(len(c) > 2 for c in nominal.values()):
        bags, names, source_columns = _one_hot_encode(bags, nominal)
        nominal = {}
    fitted = fit_selector(task, selector, bags, y, np.ones(len(bags)), list(nominal))
    table = {
        "name": [names[column] for column in fitted.ranking_],
        "index": [source_columns[column] for column in fitted.ranking_],
        "relevance": fitted.relevance_,
        "redundancy": fitted.redundancy_,
        "score": fitted.scores_,
    }
    return pd.DataFrame(table, pd.RangeIndex(1, len(fitted.ranking_) + 1, name="rank"))


def _observed_categories(bags: Bags) -> dict[int, dict[int, str]]:
    """Return, for each nominal column, the codes that occur in it with their categories' names.

    `bags.features` describes the columns. `flag` spells an option as the user writes it.
    """
    seen = {}
    for column, feature in enumerate(bags.features or ()):
        if feature.categories is not None:
            codes = np.unique(bags.instances[:, column])
            seen[column] = {int(code): feature.categories[int(code)] for code in codes[codes >= 0]}
            if len(seen[column]) > MAX_STATES:  # the most values that mRMR can tell apart
                raise DataError(
                    f"feature '{feature.name}' has {len(seen[column])} categories, "
                    f"too many to rank; leave it out with {flag('ignore')}."
                )
    return seen


def _one_hot_encode(
    bags: Bags, nominal: dict[int, dict[int, str]]
) -> tuple[Bags, list[str], list[int]]:
    """Replace each column of three or more categories by a 0/1 column for each category.

    Return the new bags, the names of their columns, and the original column of each.
    """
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

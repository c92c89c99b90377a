"""Reads the *population* of each instance: its kind, such as a cell's type or its cluster.

The option `populations` names the column. No method sees it but the baseline `proportions`.
"""

import numpy as np
import pandas as pd

from miltool.core.errors import DataError, flag
from miltool.core.limits import MAX_POPULATIONS
from miltool.datasets.options import Y_OPTIONS
from miltool.datasets.roles import Roles

UNKNOWN_POPULATION = "(unknown)"


def read_populations(roles: Roles) -> pd.Categorical | None:
    """Return each instance's population, sorted by bag; None if the option names no column.

    Names stay as written, as the clusters 1.1 and 1.10 differ, and "Unknown" may be a real one.
    Instances without a value make up a population of their own.
    """
    if (column := roles.column("populations")) is None:
        return None
    bag_rows, option = roles.bag_rows, flag("populations", column.name)
    if column in roles.columns(*Y_OPTIONS, "outcomes"):
        raise DataError(f"{option} is what is to be predicted, and would give the answer away.")
    per_instance = bag_rows.per_instance(column).take(bag_rows.order)
    if (n_values := len(per_instance.as_ids.values)) > MAX_POPULATIONS:
        raise DataError(
            f"{option} has {n_values:,} values, and the limit is {MAX_POPULATIONS}. Name a column "
            "of kinds of instance, such as cell types or clusters."
        )
    if bag_rows.is_bag_level(column):
        raise DataError(
            f"{option} does not vary within any bag. Name a column of kinds of instance, such as "
            f"cell types. For a column of whole bags, such as the batch, use {flag('subgroup')}."
        )
    codes, names = per_instance.as_ids
    if not column.is_nominal:  # a typed name may differ in its case
        spellings = {name.casefold(): name for name in reversed(names)}
        names = tuple(spellings[name.casefold()] for name in names)
    values = np.array([*names, UNKNOWN_POPULATION], object)[codes]
    return pd.Categorical(values, sorted(set(values)))

"""Reads the columns that `covariates` names: a number or a category for each bag."""

from typing import Any

import numpy as np
import pandas as pd

from miltool.core.errors import DataError, flag, listing, warn
from miltool.core.spreadsheets import GAPS
from miltool.datasets.assembly.classes import may_mean_unknown
from miltool.datasets.assembly.features import FEW
from miltool.datasets.assembly.membership import Membership
from miltool.datasets.assembly.own_columns import named_columns, outcome_columns
from miltool.datasets.assembly.roles import Roles
from miltool.datasets.formats.table import CellError, Column, Table, in_order, warn_of_lookalikes
from miltool.datasets.options import ReadOptions

_CODES = [sign * code for code in (9, 99, 999, 9999) for sign in (-1, 1)]  # often meant as gaps


def read_covariates(
    table: Table, roles: Roles, members: Membership, options: ReadOptions, training: bool
) -> pd.DataFrame | None:
    """Of new bags, a column that is not all numbers is left as text, for the model to judge."""
    answers = (*roles.answers, roles.instance_truth, *outcome_columns(table, options))
    names = {column.name.casefold() for column in answers if column}  # both tables may have one
    found = {}
    for column in (one for option, one in named_columns(table, options) if option == "covariates"):
        if column.name.casefold() in names:
            raise DataError(f"'{column.name}' is to be predicted, so it cannot be a covariate.")
        found[column.name] = values = _values(column, members, training)
        if training:
            _check(column, values, roles)
    return pd.DataFrame(found) if found else None


def _values(column: Column, members: Membership, training: bool) -> Any:
    what, cure = f"the '{column.name}' values", "A covariate has one value for each bag."
    try:
        numbers = None if column.is_nominal or column.numeric is False else column.numbers()
    except CellError:
        if training:
            raise
        numbers = None
    if numbers is not None:
        return members.numbers(numbers, what, cure).astype(float)
    codes, found = column.coded(missing=GAPS)
    warn_of_lookalikes(found, column)
    values = pd.Categorical.from_codes(members.agreed(codes, found, what, cure), pd.Index(found))
    return values.reorder_categories(in_order(found))


def _check(column: Column, values: Any, roles: Roles) -> None:
    known = values[~pd.isna(values)]
    n_values = len(pd.unique(known))
    names_bags = isinstance(values, pd.Categorical) and n_values == len(known) >= FEW
    if column is roles.bag or names_bags:
        raise DataError(
            f"no two bags share a value of '{column.name}', so as a covariate it tells nothing. "
            f"Leave it out of {flag('covariates')}, or write it as a number."
        )
    if doubtful := _may_be_gaps(known):
        warn(
            f"the covariate '{column.name}' has {doubtful}. If that means unknown, leave it empty."
        )
    if n_values < 2:
        warn(f"the covariate '{column.name}' {'never varies' if n_values else 'has no values'}.")


def _may_be_gaps(known: Any) -> str:
    if isinstance(known, pd.Categorical):
        return listing(word for word in known.categories if may_mean_unknown(word))
    if len(np.unique(others := known[~np.isin(known, _CODES)])) < 3:
        return ""
    far = known[np.abs(known - others.mean()) > 2 * np.ptp(others)]
    return f"{far[0]:g}" if far.size else ""

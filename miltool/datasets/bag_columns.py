"""The columns that describe whole bags, such as the site, for the design of a study.

They decide which bags are held out, how folds are balanced, and for which subgroups metrics are
reported. A `Dataset` keeps them beside its bags, and no method ever sees them.
"""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from miltool.core.bags import Ints, Mask
from miltool.core.errors import DataError, flag
from miltool.core.limits import MAX_SUBGROUPS
from miltool.datasets.conditions import Condition, describe
from miltool.datasets.formats.cells import sort_values, to_number

UNKNOWN = "(missing)"  # stands in the table where a bag has no value
_MAX_STRATA, _N_QUANTILES = 20, 5


@dataclass(frozen=True, eq=False)
class BagColumns:
    """A table with a row for each bag, and what the study uses each of its columns for.

    Attributes
    ----------
    table : DataFrame
        Strings, with "(missing)" where a bag has no value.
    holdout : str or None
        The column that marks the test set.
    held_out_values : tuple of str
        The values of that column whose bags are the test set.
    holdout_conditions : tuple of Condition
        What the user asked of that column.
    stratify : str or None
        The column on which folds are balanced.
    subgroups : tuple of str
        The columns for whose values metrics are reported separately.
    possible_ids : tuple of str
        Unused columns that may identify patients. A test set is checked for overlap in them.
    decimal_marks : dict
        The decimal mark of the numbers in each column that an option named.
    outcomes : array of shape (n_bags, n_outcomes) or None
        If an experiment predicts several outcomes, each bag's class in each; -1 for no label.
    """

    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    holdout: str | None = None
    held_out_values: tuple[str, ...] = ()
    holdout_conditions: tuple[Condition, ...] = ()
    stratify: str | None = None
    subgroups: tuple[str, ...] = ()
    possible_ids: tuple[str, ...] = ()
    decimal_marks: dict[str, str] = field(default_factory=dict)
    outcomes: Ints | None = None

    def take(self, bags: Ints) -> "BagColumns":
        """Return the rows of the bags with these indices."""
        table = self.table if self.table.empty else self.table.take(bags)
        outcomes = None if self.outcomes is None else self.outcomes[bags]
        return replace(self, table=table, outcomes=outcomes)

    @property
    def is_held_out(self) -> NDArray[np.bool_]:
        """A mask of the bags in the test set. `holdout` must be set."""
        return self.table[self.holdout].isin(self.held_out_values).to_numpy()

    @property
    def holdout_name(self) -> str:
        """The test set's name in messages and tables, such as "site=B|C" or "date>=2021"."""
        return describe(self.holdout_conditions)

    def with_holdout(self, conditions: tuple[Condition, ...], is_held_out: Mask) -> "BagColumns":
        """Mark as the test set these bags, which satisfy conditions on a column of the table."""
        column = conditions[0].column
        values = tuple(self.table[column][is_held_out].unique())
        return replace(self, holdout=column, held_out_values=values, holdout_conditions=conditions)

    def strata(self) -> Ints:
        """Return a code for each bag's value of `stratify`.

        A column of more than `_MAX_STRATA` different numbers is cut into quantiles, with one more
        code for a missing value. `to_number` gives None for text that is no number.
        """
        codes, values = pd.factorize(self.table[self.stratify], sort=True)
        numbers = [np.nan if value == UNKNOWN else to_number(value) for value in values]
        if len(values) <= _MAX_STRATA or None in numbers:
            return codes
        bins = pd.qcut(np.array(numbers)[codes], _N_QUANTILES, labels=False, duplicates="drop")
        return np.nan_to_num(bins, nan=_N_QUANTILES).astype(np.intp)

    def subgroup_masks(self) -> dict[tuple[str, str], NDArray[Any]]:
        """Return a mask of the bags in each subgroup, by its column and its value."""
        masks: dict[tuple[str, str], NDArray[Any]] = {}
        for column in self.subgroups:
            cells = self.table[column].to_numpy()
            values = sort_values(set(cells))  # numbers by size, then other text by alphabet
            if len(values) > MAX_SUBGROUPS:
                raise DataError(
                    f"{flag('subgroup', column)}: it has {len(values)} values, and the limit is "
                    f"{MAX_SUBGROUPS}. Add a column that sorts them into a few ranges or kinds."
                )
            masks |= {(column, value): cells == value for value in values}
        return masks

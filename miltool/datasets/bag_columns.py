"""The columns that describe whole bags, such as the site, and what a study does with them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from miltool.core.bags import Ints
from miltool.core.errors import DataError, flag
from miltool.core.limits import MAX_SUBGROUPS
from miltool.datasets.formats.cells import in_order, to_number

UNKNOWN = "(missing)"
_MOST_STRATA, _RANGES = 20, 5  # numbers with more values than the first are cut into the second


@dataclass(frozen=True, eq=False)
class BagColumns:
    """`table` has a row of text for each bag. The other fields name its columns; the bags with
    one of the `held_values` in the `holdout` column are the test set. If an experiment has
    several `outcomes`, each has a column of the bags' classes there, with -1 for no label."""

    table: pd.DataFrame = field(default_factory=pd.DataFrame)
    holdout: str | None = None
    held_values: tuple[str, ...] = ()
    stratify: str | None = None
    subgroups: tuple[str, ...] = ()
    possible_ids: tuple[str, ...] = ()
    outcomes: Ints | None = None

    def take(self, bags: Ints) -> "BagColumns":
        table = self.table if self.table.empty else self.table.take(bags)
        outcomes = None if self.outcomes is None else self.outcomes[bags]
        return replace(self, table=table, outcomes=outcomes)

    @property
    def is_held_out(self) -> NDArray[np.bool_]:
        return self.table[self.holdout].isin(self.held_values).to_numpy()

    @property
    def held_name(self) -> str:
        return f"{self.holdout}={'|'.join(self.held_values)}"

    def strata(self) -> Ints:
        """A code for each bag's value of `stratify`, or for its range if those are measurements."""
        codes, values = pd.factorize(self.table[self.stratify], sort=True)
        numbers = [np.nan if value == UNKNOWN else to_number(value) for value in values]
        if len(values) <= _MOST_STRATA or None in numbers:
            return codes
        ranges = pd.qcut(np.array(numbers)[codes], _RANGES, labels=False, duplicates="drop")
        return np.nan_to_num(ranges, nan=_RANGES).astype(np.intp)

    def levels(self) -> dict[tuple[str, str], NDArray[Any]]:
        """By column and value, which bags are of that subgroup."""
        found: dict[tuple[str, str], NDArray[Any]] = {}
        for column in self.subgroups:
            cells = self.table[column].to_numpy()
            if len(values := in_order(set(cells))) > MAX_SUBGROUPS:
                raise DataError(
                    f"{flag('subgroup', column)}: it has {len(values)} values, and the limit is "
                    f"{MAX_SUBGROUPS}. Add a column that sorts them into a few ranges or kinds."
                )
            found |= {(column, value): cells == value for value in values}
        return found
